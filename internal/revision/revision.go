// Package revision compares resource versions, which a fake client's are not fit for.
package revision

import "k8s.io/apimachinery/pkg/util/resourceversion"

// IsOlder is false where either version is not a number.
func IsOlder(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// HasReached reports whether version is goal, or a later one.
func HasReached(version, goal string) bool { return version == goal || IsOlder(goal, version) }
