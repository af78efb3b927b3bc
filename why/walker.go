package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// Options tunes a [Walker]. The zero value is ready.
type Options struct {
	// Duck judges the objects. The default is apis.HealthDuck. Give what
	// apis.HealthRules.Apply makes of it to go by rules of your own.
	Duck *duck.Definition
	// MayList is for walking a cluster with fewer rights than the client has. It is
	// asked before every read, concurrently, and an empty namespace means the whole
	// cluster. What it returns an error for is not read, and cannot be checked for
	// that cause. By default all may be.
	MayList func(ctx context.Context, resource schema.GroupResource, namespace string) error
}

func (o Options) duck() *duck.Definition { return cmp.Or(o.Duck, apis.HealthDuck) }

// A Walker answers for the objects of a cluster or a dump. It keeps what it has
// read, so use a new one for each fresh answer. It is safe for concurrent use.
type Walker struct {
	source source
	maySee func(ctx context.Context, resource schema.GroupResource, namespace string) error
}

// For returns a Walker that shares what w reads, and answers with only what maySee
// allows. So a server can read once for many callers. maySee is called as
// [Options.MayList] is, but where every kind is listed it is spared most of those that
// have no objects. The Resources of an [Unreadable] that it caused therefore show
// what exists: keep them from the caller.
func (w *Walker) For(maySee func(ctx context.Context, resource schema.GroupResource, namespace string) error) *Walker {
	return &Walker{w.source, maySee}
}

// Walk returns the tree of one object. It fails only if that object cannot be
// read, with an error that wraps the server's or MayList's, or if ctx ends.
// Namespace is ignored if the kind has none.
func (w *Walker) Walk(ctx context.Context, ref Ref) (*Tree, error) {
	k, err := w.begin(ctx)
	if err != nil {
		return nil, fmt.Errorf("walk from %s: %w", ref, err)
	}
	root, err := k.get(ctx, ref)
	if root == nil && (err == nil || errors.Is(err, errNotInDump)) {
		kind, _ := k.find(ref.groupKind())
		err = apierrors.NewNotFound(schema.GroupResource{Group: ref.Group, Resource: cmp.Or(kind.Resource.Resource, ref.Kind)}, ref.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", ref, err)
	}
	k.asked = root
	top := k.visit(ctx, root, 0)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("walk from %s: %w", ref, context.Cause(ctx))
	}
	tree := draw(top)
	tree.Unreadable = k.unreadable
	return tree, nil
}
