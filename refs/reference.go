package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// A Reference names one object of any kind, or selects several.
type Reference struct {
	// APIVersion is the group and version. Leave it empty and set Group for the
	// version that the server prefers. With neither, the group is the core one.
	APIVersion string
	Group      string
	Kind       string
	// Namespace defaults to the referrer's. A cluster-scoped kind ignores it.
	Namespace string
	// Set one of Name and Selector. An empty Selector picks everything.
	Name     string
	Selector *metav1.LabelSelector
}

// A ReadOption changes what [Get], [List] and [Address] accept.
type ReadOption func(*readOptions)

type readOptions struct{ crossNamespace bool }

// AllowCrossNamespace lets a reference name another namespace than its
// referrer's. Whoever can write the referrer can then reach that namespace with
// the controller's rights. A cluster-scoped referrer does not need it.
func AllowCrossNamespace() ReadOption {
	return func(o *readOptions) { o.crossNamespace = true }
}

// Get returns the object that ref names, as the duck T, and tracks it for
// referrer. The object is shared: copy it before changing it.
//
// Tracking starts before the read and holds whatever the outcome, so the
// referrer is enqueued when an error ends and need not be retried for it. Get
// waits only for a kind's first sync, and for at most Options.SyncTimeout.
//
// [Reason] sorts the errors. A missing object gives apierrors.IsNotFound, a
// missing kind informerfactory.ErrNotServed too, and a malformed object
// apierrors.IsInvalid.
func Get[T duck.Object](ctx context.Context, referrer *Referrer, ref Reference, opts ...ReadOption) (T, error) {
	var none T
	if ref.Name == "" {
		return none, fmt.Errorf("%w: it needs a name", ErrInvalidReference)
	}
	found, err := referrer.read(ctx, duck.ShapeOf(none), ref, opts)
	if err != nil {
		return none, err
	}
	return found[0].(T), nil
}

// List is [Get] for a reference that has either a name or a selector. It
// returns the objects in order of name. If some that are selected are
// malformed, it returns the others along with a 422 error (apierrors.IsInvalid).
func List[T duck.Object](ctx context.Context, referrer *Referrer, ref Reference, opts ...ReadOption) ([]T, error) {
	var none T
	found, err := referrer.read(ctx, duck.ShapeOf(none), ref, opts)
	var items []T
	for _, obj := range found {
		items = append(items, obj.(T))
	}
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return items, err
}

func (r *Referrer) read(ctx context.Context, shape duck.Shape, ref Reference, opts []ReadOption) ([]duck.Object, error) {
	kind, to, err := ref.parse()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidReference, err)
	}
	var options readOptions
	for _, opt := range opts {
		opt(&options)
	}
	own := r.key.Namespace
	if to.namespace = cmp.Or(to.namespace, own); to.namespace != own && own != "" && !options.crossNamespace {
		return nil, fmt.Errorf("%s in %q, referred to from %q: %w", kind, to.namespace, own, ErrCrossNamespace)
	}
	key := feedKey{shape: shape, kind: kind}
	if len(r.tracker.resolver.namespaces) > 0 {
		key.namespace = to.namespace
	}
	f, err := r.track(key, to)
	if err != nil {
		return nil, err
	}
	for {
		state, err := f.await(ctx)
		if err != nil {
			return nil, err
		}
		found, err := r.readFrom(ctx, f, state, to)
		isPassing := errors.Is(err, informerfactory.ErrStale) || errors.Is(err, informerfactory.ErrNotServed) || isStopped(err)
		if !isPassing || state.problem() != nil || f.owe(state.lease) {
			return found, err
		}
	}
}

func (r *Referrer) readFrom(ctx context.Context, f *feed, state feedState, to target) ([]duck.Object, error) {
	switch {
	case state.kind.Namespaced && to.namespace == "" && !state.outdated:
		return nil, fmt.Errorf("%w: %s is namespaced and the referrer is not, so it needs a namespace", ErrInvalidReference, f.key.kind)
	case state.problem() != nil:
		return nil, state.problem()
	case !state.kind.Namespaced && to.namespace != "":
		to.namespace = ""
		if _, err := r.track(f.key, to); err != nil {
			return nil, err
		}
	}
	if to.name == "" {
		return state.lease.List(to.namespace, to.selector)
	}
	obj, err := state.lease.Get(ctx, to.namespace, to.name)
	if err != nil {
		return nil, err
	}
	return []duck.Object{obj}, nil
}

func (ref Reference) parse() (duck.KindRef, target, error) {
	to := target{namespace: ref.Namespace, name: ref.Name}
	gv, err := schema.ParseGroupVersion(ref.APIVersion)
	switch {
	case err != nil:
		err = fmt.Errorf("apiVersion %q is not of the form group/version", ref.APIVersion)
	case ref.APIVersion != "" && ref.Group != "" && ref.Group != gv.Group:
		err = fmt.Errorf("apiVersion %q is not in group %q", ref.APIVersion, ref.Group)
	case ref.Kind == "":
		err = errors.New("it needs a kind")
	case (ref.Name == "") == (ref.Selector == nil):
		err = errors.New("it needs a name or a selector, and not both")
	case ref.Selector != nil:
		to.selector, err = metav1.LabelSelectorAsSelector(ref.Selector)
	}
	return duck.KindRef{Group: cmp.Or(gv.Group, ref.Group), Version: gv.Version, Kind: ref.Kind}, to, err
}
