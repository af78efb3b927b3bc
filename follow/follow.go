package follow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// A Flock is a live cache of one duck across its kinds, with one lease for each.
// It is safe for concurrent use.
//
// The objects that it yields are shared: copy before changing.
type Flock[T duck.Object] struct {
	factory *informerfactory.Factory
	duck    *duck.Definition
	scope   informerfactory.Scope
	options
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu            sync.Mutex
	roster        *roster
	subscriptions map[*Subscription]struct{} // nil once stopped
}

// A roster is what a Flock follows after one survey. It never changes.
type roster struct {
	members []member // in order
	gaps    []error
}

type member struct {
	Target
	lease *informerfactory.Lease[duck.Object]
}

// An Option changes what [Start] follows, or how it waits.
type Option func(*options)

type options struct {
	noWait bool
	pick   func(*kinds.Survey) Selection
	// transformFor is for objects of the type transformed.
	transformFor func(Target) informerfactory.AcquireOption
	transformed  reflect.Type
}

// NoWait has Start return at once.
func NoWait() Option { return func(o *options) { o.noWait = true } }

// Select has pick choose what to follow from each survey, in place of every kind
// that implements the duck.
func Select(pick func(*kinds.Survey) Selection) Option { return func(o *options) { o.pick = pick } }

// Transform gives each kind the informerfactory.Transform that forKind returns
// when the kind is first followed. T is the Flock's.
func Transform[T duck.Object](forKind func(Target) func(T) T) Option {
	return func(o *options) {
		o.transformed, o.transformFor = reflect.TypeFor[T](), func(t Target) informerfactory.AcquireOption {
			f := forKind(t)
			if f == nil {
				return informerfactory.Transform[duck.Object](nil) // which is refused
			}
			return informerfactory.Transform(func(obj duck.Object) duck.Object { return f(obj.(T)) })
		}
	}
}

// Start follows every kind that implements d, until [Flock.Stop]. T is d's Type,
// or duck.Object for a duck that is chosen at run time. scope applies to each
// kind, though its Namespaces do not limit one that is cluster-scoped.
//
// It returns once the Coverage has Settled. A kind or a survey that fails is no
// error here: it is retried, and [Flock.Kinds] tells. ctx bounds only this call.
func Start[T duck.Object](ctx context.Context, factory *informerfactory.Factory, finder *kinds.Finder, d *duck.Definition, scope informerfactory.Scope, opts ...Option) (*Flock[T], error) {
	if _, ok := d.New().(T); !ok {
		return nil, fmt.Errorf("follow %s: its objects are %T, not %T", d, d.New(), *new(T))
	}
	f := &Flock[T]{factory: factory, duck: d, scope: scope, roster: &roster{gaps: []error{errNoSurvey}}, subscriptions: map[*Subscription]struct{}{}}
	for _, opt := range opts {
		opt(&f.options)
	}
	if own := reflect.TypeFor[T](); f.transformed != nil && f.transformed != own {
		return nil, fmt.Errorf("follow %s: the Transform is for %s, not %s", d, f.transformed, own)
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f.cancel = cancel
	f.running.Go(func() { f.followKinds(life, finder) })
	if f.noWait {
		return f, nil
	}
	s, err := f.subscribe(nil, true)
	if err == nil {
		defer s.Cancel()
		err = s.WaitForSync(ctx)
	}
	if err != nil {
		err = errors.Join(fmt.Errorf("follow %s: %w", d, err), f.Kinds().Err())
		f.Stop()
		return nil, err
	}
	return f, nil
}

// Stop cancels the subscriptions and releases every lease. It waits for running
// handlers, so a handler must not call it. Further calls do nothing.
func (f *Flock[T]) Stop() {
	f.cancel()
	f.mu.Lock()
	last, subscriptions := f.roster, f.subscriptions
	f.roster, f.subscriptions = &roster{gaps: []error{f.errStopped()}}, nil
	f.mu.Unlock()
	for s := range subscriptions {
		s.Cancel()
	}
	f.running.Wait()
	for _, m := range last.members {
		m.lease.Release()
	}
}

func (f *Flock[T]) errStopped() error {
	return fmt.Errorf("follow %s: %w", f.duck, informerfactory.ErrStopped)
}

func (f *Flock[T]) current() *roster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.roster
}

// Kinds returns each kind with the state of its cache, and whether there may be
// more. A handler may be behind that, and has an Event's Coverage to go by.
func (f *Flock[T]) Kinds() Coverage {
	r := f.current()
	c := Coverage{Gaps: r.gaps}
	for _, m := range r.members {
		c.Kinds = append(c.Kinds, KindSync{m.Target, m.lease.Sync()})
	}
	return c
}

// An Item is one object, and the kind that it was read as.
type Item[T duck.Object] struct {
	Kind   kinds.Kind
	Object T
}

// List returns the objects in a namespace whose labels match, kind by kind. An
// empty namespace means all that the Flock covers, cluster-scoped objects
// included, and a nil selector all labels.
//
// If some were left out, it returns the others along with an error that has each
// cause: a gap, a kind that has not been read, or a malformed object
// (apierrors.IsInvalid). As on a lease, a Stale kind gives what it holds.
func (f *Flock[T]) List(namespace string, selector labels.Selector) ([]Item[T], error) {
	r := f.current()
	var items []Item[T]
	errs := slices.Clone(r.gaps)
	for _, m := range r.members {
		if namespace != metav1.NamespaceAll && !m.Namespaced {
			continue
		}
		objects, err := m.lease.List(namespace, selector)
		switch {
		case errors.Is(err, informerfactory.ErrStopped) && f.current() != r:
			return f.List(namespace, selector) // the kind was dropped just now
		case errors.Is(err, informerfactory.ErrOutOfScope):
			return nil, err
		case apierrors.IsInvalid(err): // first, as that function sees only the first Status
			errs = slices.Insert(errs, 0, err)
		case !errors.Is(err, informerfactory.ErrNotServed):
			errs = append(errs, err)
		}
		for _, obj := range objects {
			items = append(items, Item[T]{m.Kind, obj.(T)})
		}
	}
	return items, errors.Join(errs...)
}
