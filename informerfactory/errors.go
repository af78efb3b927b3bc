package informerfactory

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/kinds"
)

// Test for these with errors.Is. An object that is simply absent gives
// apierrors.IsNotFound and none of these, and a malformed one apierrors.IsInvalid.
var (
	// ErrNotServed means that the server does not have the resource: its CRD
	// is missing, or that version is not served. apierrors.IsNotFound holds too.
	ErrNotServed = kinds.ErrNotServed

	// ErrStale means that the cache may be behind, and that the informer is
	// retrying. Listers of a cache that was synced still return what it holds,
	// and add ErrStale to a NotFound.
	ErrStale = errors.New("the cache may be out of date")

	// ErrNotSynced means that the cache is still being filled. It is an ErrStale.
	ErrNotSynced error = alsoStale{errors.New("not synced yet")}

	// ErrOutOfScope means that the informer does not cover what was asked for,
	// so it cannot say whether that exists.
	ErrOutOfScope = errors.New("out of the informer's scope")

	// ErrStopped means that the lease was released or the factory was stopped.
	ErrStopped = errors.New("the informer is stopped")
)

// alsoStale reads as its error alone, and is an ErrStale too.
type alsoStale struct{ error }

func (e alsoStale) Unwrap() []error { return []error{e.error, ErrStale} }

// isExpired reports whether a resourceVersion is of no further use.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// isRefusal reports whether asking in another way would get the same answer.
func isRefusal(err error) bool {
	return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsTooManyRequests(err)
}

// explain says what was attempted and what would help.
func (s *spec) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s %s: %w; grant list and watch", verb, s, err)
	}
	return fmt.Errorf("%s %s: %w", verb, s, err)
}
