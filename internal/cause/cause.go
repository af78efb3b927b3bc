// Package cause tells whether the errors of different resources are one trouble,
// so that it can be reported once.
package cause

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gist is equal for errors that differ only in the resource that was asked for.
func Gist(err error) string {
	if err == nil {
		return ""
	}
	if apierrors.IsForbidden(err) { // whose message ends with the resource
		return string(metav1.StatusReasonForbidden)
	}
	text := err.Error()
	if i := strings.LastIndex(text, ": "); i >= 0 {
		text = text[i:]
	}
	return text
}
