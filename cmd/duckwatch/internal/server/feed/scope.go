package feed

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// ErrSecrets is among the Gaps of a duck that names Secrets. Even their
// metadata can hold their data, in kubectl's last-applied annotation.
var ErrSecrets = errors.New("the duck names Secrets, which the service never reads")

// A Scope is the part of the cluster that feeds cover. The zero value is all of it.
type Scope struct {
	Namespaces []string
	// ClusterScoped keeps the cluster-scoped kinds, which Namespaces otherwise leaves out.
	ClusterScoped bool
	Labels        labels.Selector
	Shard         informerfactory.Shard
}

// Covers reports whether it takes in a kind in a namespace or, if that is empty, in all.
func (s Scope) Covers(kind kinds.Kind, namespace string) bool {
	return len(s.Namespaces) == 0 || (kind.Namespaced && slices.Contains(s.Namespaces, namespace)) || (!kind.Namespaced && s.ClusterScoped)
}

func (s Scope) narrow(found kinds.Found) follow.Selection {
	selection := follow.SelectionOf(found)
	isSecret := func(t follow.Target) bool { return t.Resource.GroupResource() == corev1.Resource("secrets") }
	if slices.ContainsFunc(selection.Targets, isSecret) {
		selection.Gaps = append(selection.Gaps, ErrSecrets)
	}
	selection.Targets = slices.DeleteFunc(selection.Targets, func(t follow.Target) bool {
		return isSecret(t) || (!t.Namespaced && !s.Covers(t.Kind, ""))
	})
	return selection
}
