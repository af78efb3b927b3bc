// Package refs is what a reconciler calls to work with objects of kinds that it
// was not compiled against.
//
// A program has one [Resolver], and each controller a [Tracker]. Within a
// reconcile, [Get], [List], [Address] and [Health] read a reference and have
// the referrer enqueued when the answer changes. [WatchSecondaries] enqueues
// the owners of the objects that a controller creates. [Patch], [Edit] and [Apply]
// write a duck without harming the fields that it lacks. They fail if the server
// does not keep the change, and later reads show it.
//
// Reading a kind caches all of its objects, in every namespace unless
// [Options] limits them, so the package is a poor fit for one read of one
// object. The sub-packages knative and ctrlruntime fit it to those frameworks;
// this one links neither.
package refs
