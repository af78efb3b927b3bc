// Package ctrlcache is controller-runtime's cache, read by informerfactory:
//
//	mgr, err := ctrl.NewManager(config, ctrl.Options{NewCache: ctrlcache.New})
//
// The options, defaults, indexes and copying are controller-runtime's own, and
// objects have the values that its cache would give them. It costs less, and says
// how far it can be trusted.
//
// Objects are cached packed, and unpacked where the stock cache would copy them. Each call
// of a handler gets objects of its own. A transform may change all that it is given.
//
// # Malformed objects
//
// A version that does not fit its Go type, or that a transform refuses, is an update that
// has not arrived: readers get the last good version, and handlers hear nothing. For an
// object that has had none, Get returns a 422 (apierrors.IsInvalid), and a List that would
// include it returns the others and that error.
package ctrlcache
