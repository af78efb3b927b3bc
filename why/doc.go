// Package why says what holds an object back. It walks down through what the
// object owns, judges the health of each part, and names the deepest cause.
//
// Only owner references are followed. What an object merely names, as a Pod does
// its volume, shows only in its messages and events.
//
// Nothing leads from an owner to what it owns, so a walk on a cluster lists every
// kind in the object's namespace or, from a cluster-scoped object, everywhere.
// That suits a person's question and not a reconcile loop. Secrets are not among
// those kinds, and of one that is named only the metadata is asked for.
package why
