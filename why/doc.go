// Package why finds the root cause of an object's trouble. It walks through what
// the object owns and what it refers to, judges the health of each part, and
// names the most relevant cause.
//
// Built-in kinds have a table of their references. In any other kind a reference
// is found by its shape, such as a kind beside a name, so no vendor is known here.
// Its target exists, is known to be missing, or cannot be checked, and only the
// first two are ever blamed.
//
// Nothing leads from an owner to what it owns, so for a custom kind a walk on a
// cluster lists every kind in the object's namespace. That suits a person's
// question and not a reconcile loop. Of a Secret, only the metadata is asked for.
package why
