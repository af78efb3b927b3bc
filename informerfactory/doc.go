// Package informerfactory keeps live, typed caches of any Kubernetes resource,
// seen through any duck.
//
// [TypedInformerFactory] replaces Knative's type of that name: its informers
// last until its stop channel closes. A [Factory] hands out typed leases through
// [Acquire], and stops an informer with its last lease. Give either a
// *watchproxy.Client for the lowest cost, or any other dynamic.Interface.
//
// # Malformed objects
//
// An object that does not fit the duck harms only itself. It is cached as a
// stand-in, which holds only metadata and for which duck.Failure returns a 422
// Status. Handlers and index functions see stand-ins like any other object;
// listers never return one.
//
// # Sync state
//
// Each cache has one [Sync], from which its errors and metrics derive. It is
// [Synced] only on evidence, and only once the store has it all. No failure stops
// an informer that someone holds: it keeps its objects and retries, and empties
// only when the API server itself says that the resource is gone.
// [Lease.SubscribeWithSync] delivers the state in order with the objects.
//
// A duck is only part of an object, so never send a cached one back in an
// update. Patch instead.
package informerfactory
