// Package informerfactory keeps live, typed caches of any Kubernetes resource,
// seen through any duck.
//
// [TypedInformerFactory] replaces Knative's type of that name: its informers
// last until its stop channel closes. A [Factory] hands out typed leases through
// [Acquire], and stops an informer with its last lease. Give either a
// *watchproxy.Client for the lowest cost, or any other dynamic.Interface.
//
// # What a cache promises
//
// A cache holds what the server held a short while ago. It never holds a value that the
// server did not, and it never reports an object as deleted or absent because it could
// not read it. For one object, handlers get the versions in order, though perhaps not all
// of them, and the cache is at least as new as the event that a handler is given.
//
// Each cache has one [Sync], from which its errors and metrics derive. It is [Synced] only
// once it has a whole list, follows a watch, and has had evidence within the last
// SilenceTimeout that the watch's server reaches its storage. No failure stops an informer
// that someone holds: it turns [Stale], keeps its objects and retries. It empties only when
// the API server itself says that it has the resource in no version.
//
// An object that does not fit the duck harms only itself. To a lease it is a stand-in,
// which holds only metadata and for which duck.Failure returns a 422 Status. To the callers
// of a TypedInformerFactory it is an update that has not arrived. A list that has to leave
// an object out says so.
//
// # What it does not promise
//
// A cache is not a live read: see [Lease.WaitFor] for your own writes. Two caches, and two
// namespaces of one lease, are in no order with each other. Synced may trail the truth by
// up to SilenceTimeout, and by longer in the cases that docs/limits.md lists. A handler's
// queue has no bound.
//
// A duck is only part of an object, so never send a cached one back in an
// update. Patch instead.
package informerfactory
