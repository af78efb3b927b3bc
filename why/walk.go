package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// Options tunes a [Walker]. The zero value is ready.
type Options struct {
	// Duck judges the objects. The default is apis.HealthDuck. Give what
	// apis.HealthRules.Apply makes of it to go by rules of your own.
	Duck *duck.Definition
	// MayList is for walking a cluster on behalf of someone with fewer rights than
	// the client has. It is asked before every read, concurrently, and an empty
	// namespace means the whole cluster. What it returns an error for is not read,
	// and is [Unreadable] with that cause. By default all may be.
	MayList func(ctx context.Context, resource schema.GroupResource, namespace string) error
}

func (o Options) duck() *duck.Definition { return cmp.Or(o.Duck, apis.HealthDuck) }

// A Walker answers for the objects of a cluster or a dump. It reads a namespace
// once and keeps what it found, so use a new one for each fresh answer. It is not
// safe for concurrent use.
type Walker struct {
	duck   *duck.Definition
	source source
}

// A source is where a Walker's objects come from.
type source interface {
	// get gives apierrors.IsNotFound for an object that is known to be absent.
	get(ctx context.Context, ref Ref) (duck.Object, error)
	// around has what an object in a namespace may own.
	around(ctx context.Context, namespace string) *index
	// absence ends the sentence about an owner that get did not find.
	absence() string
}

// Walk returns the tree of one object. It fails only if that object cannot be
// read, with an error that wraps the server's or MayList's, or if ctx ends.
// Namespace is ignored if the kind has none.
func (w *Walker) Walk(ctx context.Context, ref Ref) (*Tree, error) {
	root, err := w.source.get(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", ref, err)
	}
	k := &walk{Walker: w, index: w.source.around(ctx, root.GetNamespace()), isAbove: map[Ref]bool{}, owners: map[Ref]ownerLookup{}}
	top := k.visit(ctx, root, 0)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("walk from %s: %w", ref, context.Cause(ctx))
	}
	tree := &Tree{Root: top.Node, Unreadable: k.unreadable}
	if top.Health != duck.Healthy {
		cause := *top.cause.Node
		cause.Owns, cause.Folded, tree.Cause = nil, nil, &cause
	}
	return tree, nil
}

// maxDepth bounds a tree, which a dump could make as deep as it is long.
const maxDepth = 32

// A walk is the making of one Tree.
type walk struct {
	*Walker
	*index
	// isAbove has each object that was reached, and is true while it is on the way down.
	isAbove map[Ref]bool
	owners  map[Ref]ownerLookup
}

// A branch is a Node while its tree is made.
type branch struct {
	*Node
	object duck.Object
	depth  int
	// cause is the branch, at or below this one, that explains it. It is nil if
	// all is healthy.
	cause *branch
	// likeness is equal for branches that one can stand for.
	likeness string
}

func (k *walk) visit(ctx context.Context, obj duck.Object, depth int) *branch {
	j := k.duck.Judge(obj)
	b := &branch{object: obj, depth: depth, Node: &Node{
		Ref:       refOf(obj),
		Diagnosis: duck.Diagnosis{Health: j.Health, Reason: j.Reason, Message: j.Message, Since: j.Since, Rule: j.Rule},
	}}
	k.isAbove[b.Ref] = true
	var shown []*branch
	for _, owned := range k.ownedBy(obj) {
		switch isAbove, reached := k.isAbove[refOf(owned)]; {
		case isAbove:
			b.Notes = append(b.Notes, fmt.Sprintf("it owns %s, which makes a cycle", refOf(owned)))
		case reached: // through another of its owners
		case depth == maxDepth:
			b.Notes = []string{fmt.Sprintf("what it owns is left out, past the limit of %d levels", maxDepth)}
		default:
			if child := k.visit(ctx, owned, depth+1); child.cause != nil || len(child.Notes) > 0 || len(child.Owns) > 0 {
				shown = append(shown, child)
			} else {
				b.fold(child)
			}
		}
	}
	k.isAbove[b.Ref] = false

	if depth == 0 || b.Health != duck.Healthy {
		b.Events = k.warningsOf(obj)
		b.Notes = append(b.Notes, k.describeOwners(ctx, obj, depth == 0)...)
	}
	slices.SortFunc(shown, worstFirst)
	shown = merge(shown)
	b.cause, b.likeness = b.causeAmong(shown), b.describe(shown)
	for _, child := range shown {
		b.Owns = append(b.Owns, child.Node)
	}
	return b
}

func (b *branch) fold(child *branch) {
	if b.Folded == nil {
		b.Folded = map[string]int{}
	}
	b.Folded[child.Kind]++
	for kind, n := range child.Folded {
		b.Folded[kind] += n
	}
}
