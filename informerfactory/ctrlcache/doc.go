// Package ctrlcache is controller-runtime's cache, read by informerfactory:
//
//	mgr, err := ctrl.NewManager(config, ctrl.Options{NewCache: ctrlcache.New})
//
// The options, defaults, indexes and copying are controller-runtime's own, and
// objects have the values that its cache would give them. It costs less, and says
// how far it can be trusted.
//
// Cached objects share their equal parts, so changing one that was not copied, as
// in an event handler, changes others too. A transform may change all that it is given.
//
// # Malformed objects
//
// An object that does not fit its Go type, or that a transform refuses, harms only
// itself. Get returns its 422 (apierrors.IsInvalid), and List leaves it out. Event
// handlers and predicates are given a stand-in, which wakes its reconciler: a value
// of the usual type that has only metadata, and for which duck.IsStandIn is true.
// Transforms and index functions never see one.
package ctrlcache
