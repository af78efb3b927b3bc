package informerfactory

import (
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/kinds"
)

// Test for these with errors.Is. An object that is simply absent gives
// apierrors.IsNotFound and none of these, and a malformed one apierrors.IsInvalid.
var (
	// ErrNotServed means that the server has the resource in no version, as
	// when its CRD is missing. apierrors.IsNotFound holds too.
	ErrNotServed = kinds.ErrNotServed

	// ErrStale means that the cache may be behind, and that the informer is
	// retrying. Listers of a cache that was synced still return what it holds,
	// and add ErrStale to a NotFound.
	ErrStale = informer.ErrStale

	// ErrNotSynced means that the cache is still being filled. It is an ErrStale.
	ErrNotSynced = informer.ErrNotSynced

	// ErrOutOfScope means that the informer does not cover what was asked for,
	// so it cannot say whether that exists.
	ErrOutOfScope = informer.ErrOutOfScope

	// ErrStopped means that the lease was released or the factory was stopped.
	ErrStopped = informer.ErrStopped
)
