package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
)

// The bounds on what is read for one object.
const (
	maxLookups = 2000 // objects by name, and lists of one kind
	maxSweeps  = 10   // namespaces in which every kind is listed
	parallel   = 16
)

// An excuse is an error of our own or the caller's, whose text anyone may be told.
type excuse struct{ error }

func (e excuse) Unwrap() error { return e.error }

var (
	errLookups     = excuse{fmt.Errorf("past the limit of %d lookups", maxLookups)}
	errSweeps      = excuse{fmt.Errorf("past the limit of %d namespaces", maxSweeps)}
	errNoNamespace = excuse{errors.New("no namespace is named")}
	errRemote      = excuse{errors.New("in another cluster")}
)

// brief says why something was not read, without the server's words, which may name the client's account.
func brief(err error) string {
	if e, ok := errors.AsType[excuse](err); ok {
		return e.Error()
	}
	return string(cause.Of(err))
}

// A place is a kind in a namespace, or one object of it.
type place struct {
	kind            schema.GroupKind
	namespace, name string
}

func placeOf(kind kinds.Kind, namespace, name string) place {
	if !kind.Namespaced {
		namespace = metav1.NamespaceNone
	}
	return place{kind.GroupKind(), namespace, name}
}

// A reader is one walk's way to its source: within its rights and its bounds. Only
// its lookups may be made concurrently.
type reader struct {
	*Walker
	*catalog
	unreadable []Unreadable

	mu      sync.Mutex
	charged map[place]bool
	// The bounds apply to these, which start again for each object that is asked about.
	lookups, sweeps int
}

// charge counts a lookup of a place, once, and reports whether it is within the bound.
func (r *reader) charge(at place) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.charged[at] && r.lookups < maxLookups {
		r.charged[at] = true
		r.lookups++
	}
	return r.charged[at]
}

// admit is called before each read of a place.
func (r *reader) admit(ctx context.Context, kind kinds.Kind, at place) error {
	if !r.charge(at) {
		return errLookups
	}
	return r.may(ctx, kind.Resource.GroupResource(), at.namespace)
}

func (r *reader) may(ctx context.Context, resource schema.GroupResource, namespace string) error {
	if r.maySee != nil {
		if err := r.maySee(ctx, resource, namespace); err != nil {
			return excuse{err}
		}
	}
	return nil
}

// unserved returns err, the absence of a kind, if the caller could have learned of its presence.
func (r *reader) unserved(ctx context.Context, kind schema.GroupKind, namespace string, err error) error {
	resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	if refused := r.admit(ctx, kinds.Kind{Resource: resource}, place{kind: kind, namespace: namespace}); refused != nil {
		return refused
	}
	return err
}

// get is [source.get] by a reference.
func (r *reader) get(ctx context.Context, ref Ref) (*object, error) {
	kind, err := r.find(ref.groupKind())
	if err != nil {
		return nil, r.unserved(ctx, ref.groupKind(), ref.Namespace, err)
	}
	return r.lookUp(ctx, kind, ref.Namespace, ref.Name)
}

func (r *reader) lookUp(ctx context.Context, kind kinds.Kind, namespace, name string) (*object, error) {
	at := placeOf(kind, namespace, name)
	if err := r.admit(ctx, kind, at); err != nil {
		return nil, err
	}
	return r.source.get(ctx, kind, at.namespace, name)
}

// list gives no error for a kind that is known not to be served.
func (r *reader) list(ctx context.Context, kind schema.GroupKind, namespace string) ([]*object, error) {
	s, err := r.shelf(ctx, kind, namespace)
	if err != nil {
		return nil, err
	}
	if k, _ := r.find(kind); !k.Namespaced {
		namespace = metav1.NamespaceAll
	}
	return s.in[namespace], nil
}

func (r *reader) shelf(ctx context.Context, groupKind schema.GroupKind, namespace string) (*shelf, error) {
	kind, err := r.find(groupKind)
	if errors.Is(err, kinds.ErrNotServed) {
		return &shelf{}, nil
	} else if err != nil {
		return nil, err
	}
	at := placeOf(kind, namespace, "")
	if err := r.admit(ctx, kind, at); err != nil {
		return nil, err
	}
	return r.source.shelf(ctx, kind, at.namespace)
}

// sweep lists in a namespace, or everywhere, each kind that is wanted. Events and Secrets never are.
func (r *reader) sweep(ctx context.Context, namespace string, wanted func(kinds.Kind) bool) (all []*object) {
	if r.sweeps++; r.sweeps > maxSweeps {
		r.report("", errSweeps)
		return nil
	}
	// What cannot be watched, such as metrics, is made up on request and has no owner.
	swept := slices.DeleteFunc(slices.Clone(r.all), func(k kinds.Kind) bool {
		return !k.Watchable || k.GroupKind() == secrets || isEvent(k.GroupKind()) || (namespace != "" && !k.Namespaced) || !wanted(k)
	})
	objects, errs := make([][]*object, len(swept)), make([]error, len(swept))
	each(len(swept), func(i int) {
		var s *shelf
		if s, errs[i] = r.source.shelf(ctx, swept[i], namespace); errs[i] == nil {
			objects[i] = s.in[namespace]
		}
	})

	// Empty kinds are asked about until one is refused, so that whether there is a refusal says nothing of what exists.
	wasRefused := false
	for i, kind := range swept {
		err := errs[i]
		if len(objects[i]) > 0 || err != nil || !wasRefused {
			if refused := r.may(ctx, kind.Resource.GroupResource(), namespace); refused != nil {
				err, wasRefused = refused, true
			}
		}
		if err != nil {
			r.report(kind.String(), err)
			continue
		}
		all = append(all, objects[i]...)
	}
	for _, gap := range r.gaps {
		r.report("", gap)
	}
	return all
}

func everyKind(kinds.Kind) bool { return true }

// each calls do with the numbers below n, a few at a time.
func each(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // none fails
}

// report adds a resource, which may be unknown, to those that were not read for the cause of err.
func (r *reader) report(resource string, err error) {
	if errors.Is(err, errNotInDump) {
		return // nobody expects a dump to have every kind
	}
	at := slices.IndexFunc(r.unreadable, func(u Unreadable) bool {
		return u.Cause == err.Error() || resource != "" && len(u.Resources) > 0 && cause.Of(err) != cause.Other && cause.Of(err) == cause.Of(u.Err)
	})
	if at < 0 {
		at, r.unreadable = len(r.unreadable), append(r.unreadable, Unreadable{Cause: err.Error(), Err: err})
	}
	if u := &r.unreadable[at]; resource != "" && !slices.Contains(u.Resources, resource) {
		u.Resources = append(u.Resources, resource)
	}
}

// listOrReport is list for a kind whose absence leaves a hole in the whole answer.
func (r *reader) listOrReport(ctx context.Context, groupKind schema.GroupKind, namespace string) []*object {
	objects, err := r.list(ctx, groupKind, namespace)
	if err != nil {
		kind, _ := r.find(groupKind)
		r.report(kind.String(), err)
	}
	return objects
}
