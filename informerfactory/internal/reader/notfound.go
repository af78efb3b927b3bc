package reader

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
)

// explainNotFound finds out what a 404 means. A gateway without a route gives one too, and so
// does a version that is no longer served while its objects live on in another.
// Unless the resource is gone, the error does not pass for an absence.
func (r *Reader) explainNotFound(ctx context.Context, notFound error) (isGone bool, _ error) {
	unconfirmed := cause.Unconfirmed.Errorf("%w (a 404 that the API server has not confirmed)", cause.Opaque(notFound))
	err := r.lookUp(ctx)
	// A CRD loses its objects before it goes. While one version takes another's
	// place, though, discovery may list neither for a moment.
	if errors.Is(err, kinds.ErrNotServed) && !r.isFake && !r.sink.IsEmpty() {
		r.report(unconfirmed, 0)
		backoff.Sleep(ctx, 2*backoff.Shortest, nil)
		err = r.lookUp(ctx)
	}
	switch {
	case errors.Is(err, kinds.ErrNotServed):
		return true, fmt.Errorf("%w: %w", err, notFound)
	case cause.Of(err) == cause.Withdrawn:
		return false, r.explain("watch", err)
	case apierrors.IsForbidden(err) && !apierrors.IsUnexpectedServerError(err):
		return false, cause.Withdrawn.Errorf("%w; discovery is forbidden, so another version may be served", cause.Opaque(notFound))
	}
	return false, unconfirmed
}

// lookUp gives kinds.ErrNotServed if discovery says that there can be no objects to read.
func (r *Reader) lookUp(ctx context.Context) error {
	if r.isFake {
		return kinds.ErrNotServed
	}
	isNamespaced, err := discover(ctx, r.Source.Client, r.Source.Resource)
	if err == nil && !isNamespaced && r.Source.Namespace != "" {
		return fmt.Errorf("%w in a namespace, as it has none", kinds.ErrNotServed)
	}
	return err
}
