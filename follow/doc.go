// Package follow keeps a live cache of one duck across all of its kinds, as CRDs
// come and go. A [Flock] is used as an informerfactory.Lease is. A kind that
// cannot be read is retried, harms no other, and shows in the [Coverage].
//
// It holds an informer for every kind that implements the duck, so to read one
// kind, or one reference, use informerfactory or refs.
//
// With the right to list and watch CRDs it notices a new kind at once, and an
// idle cluster costs it no lists. Without, that takes up to ten seconds.
package follow
