package informerfactory

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Test for these with errors.Is. An object that is simply absent gives
// apierrors.IsNotFound and none of these, and a malformed one apierrors.IsInvalid.
var (
	// ErrNotServed means that the server does not have the resource: its CRD
	// is missing, or that version is not served. apierrors.IsNotFound holds too.
	ErrNotServed = errors.New("the resource is not served")

	// ErrStale means that the informer has lost its watch and is retrying, so
	// the cache may be behind. Listers still return what is cached, and add
	// ErrStale to a NotFound.
	ErrStale = errors.New("the cache may be out of date")

	// ErrOutOfScope means that the informer does not cover what was asked for,
	// so it cannot say whether that exists.
	ErrOutOfScope = errors.New("out of the informer's scope")

	// ErrStopped means that the lease was released or the factory was stopped.
	ErrStopped = errors.New("the informer is stopped")
)

// isExpired reports whether a resourceVersion is of no further use, which the
// reflector mends by listing again.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// explain says what was attempted and what would help.
func (s *spec) explain(verb string, err error) error {
	switch {
	case apierrors.IsNotFound(err) && s.source.Namespace != "":
		return fmt.Errorf("%s %s: %w, or has no namespaces: %w", verb, s, ErrNotServed, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s %s: %w: %w", verb, s, ErrNotServed, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s %s: %w; grant list and watch", verb, s, err)
	}
	return fmt.Errorf("%s %s: %w", verb, s, err)
}
