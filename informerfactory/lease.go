package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
)

// Lister is the reading half of a [Lease], for consumers to depend on.
type Lister[T duck.Object] interface {
	Get(ctx context.Context, namespace, name string) (T, error)
	List(namespace string, selector labels.Selector) ([]T, error)
}

// Notifier is the event half of a [Lease], for consumers to depend on. A fake
// can return a zero Subscription.
type Notifier[T duck.Object] interface {
	Subscribe(handler func(Event[T])) (*Subscription, error)
	HasSynced() bool
}

var (
	_ Lister[duck.Object]   = (*Lease[duck.Object])(nil)
	_ Notifier[duck.Object] = (*Lease[duck.Object])(nil)
)

// A Lease is a claim on a live cache, which it reads as one however many
// namespaces it spans. It is safe for concurrent use.
//
// The objects that it yields are shared with other leases: copy before changing.
type Lease[T duck.Object] struct {
	informers   []*informer.Informer
	byNamespace map[string]*informer.Informer // nil if one informer covers them all
	released    atomic.Bool

	mu            sync.Mutex
	subscriptions map[*Subscription]struct{}
}

func newLease[T duck.Object](informers []*informer.Informer) *Lease[T] {
	l := &Lease[T]{informers: informers, subscriptions: map[*Subscription]struct{}{}}
	if informers[0].Source.Namespace != metav1.NamespaceAll {
		l.byNamespace = make(map[string]*informer.Informer, len(informers))
		for _, i := range informers {
			l.byNamespace[i.Source.Namespace] = i
		}
	}
	return l
}

// Get returns one object. The namespace of a cluster-scoped one is "". ctx is
// used only for the live read that replaces a stub.
//
// The error tells why there is none: apierrors.IsInvalid if it is malformed,
// [ErrOutOfScope], [ErrStopped], or apierrors.IsNotFound, which comes with
// [ErrNotServed] or [ErrStale] where the cache cannot vouch for it. A cache
// that is Syncing or Failed gives the Err of its [Sync] instead.
func (l *Lease[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	var none T
	i, err := l.informerFor(namespace)
	if err != nil {
		return none, err
	}
	obj, err := i.Get(namespace, name)
	if err == nil && i.Source.Full != nil && duck.IsStub(obj) {
		obj, err = i.GetLive(ctx, namespace, name)
	}
	if err != nil {
		return none, err
	}
	return obj.(T), nil
}

// List returns the objects in a namespace whose labels match, in no order. An
// empty namespace means all that the lease covers, and a nil selector all labels.
//
// If some are malformed, it returns the others along with a 422 error
// (apierrors.IsInvalid). In a split cache, stubs are returned as they are.
func (l *Lease[T]) List(namespace string, selector labels.Selector) ([]T, error) {
	informers := l.informers
	if namespace != metav1.NamespaceAll {
		i, err := l.informerFor(namespace)
		if err != nil {
			return nil, err
		}
		informers = []*informer.Informer{i}
	}
	return l.collect(informers, func(i *informer.Informer) (store.Listing, error) { return i.List(namespace, selector) })
}

func (l *Lease[T]) collect(informers []*informer.Informer, find func(*informer.Informer) (store.Listing, error)) ([]T, error) {
	var items []T
	var standIns []duck.Object
	for _, i := range informers {
		if err := l.live(i); err != nil {
			return nil, err
		}
		found, err := find(i)
		if err != nil {
			return nil, err
		}
		items, standIns = informer.Typed(items, found.Items), append(standIns, found.StandIns...)
	}
	return items, informer.Malformed(standIns...)
}

// WaitFor returns once the cache shows a write: it has that version of the
// object or a later one, or rightly lacks it. written is the server's answer to
// the write, as any type and in any API version.
//
// For a write that leaves the object outside the Scope, it is enough that the
// cache lacks the object, since no event need come. With a field selector on
// more than the name and the namespace, finding that out may take one request.
//
// It returns nil if the cache is there already, even if ctx has ended. Otherwise
// the end of ctx gives [ErrNotSynced], with any trouble that the cache is in.
func (l *Lease[T]) WaitFor(ctx context.Context, written metav1.Object) error {
	i, err := l.informerFor(written.GetNamespace())
	if errors.Is(err, ErrOutOfScope) {
		return nil
	} else if err != nil {
		return err
	}
	return i.WaitFor(ctx, written)
}

// Failures returns the stand-ins of the malformed objects, ordered by namespace
// and name. duck.Failure gives the Status of each.
func (l *Lease[T]) Failures() []T {
	var standIns []T
	for _, i := range l.informers {
		for _, standIn := range i.Store.Unreadable() {
			standIns = append(standIns, standIn.(T))
		}
	}
	return standIns
}

// Sync says how far the cache can be trusted now. It is that of the namespace
// that fares worst, with the causes of all. A lease that has stopped is Stale.
func (l *Lease[T]) Sync() Sync {
	parts := make([]Sync, len(l.informers))
	for n, i := range l.informers {
		if err := l.live(i); err != nil {
			return Sync{Phase: Stale, Err: err}
		}
		parts[n] = syncOf(i.Sync())
	}
	return combine(parts)
}

// Err returns nil while the cache follows the server. Otherwise it gives
// [ErrStale] or [ErrNotServed] with the cause in each namespace, or [ErrStopped].
func (l *Lease[T]) Err() error { return l.Sync().Err }

// HasSynced reports whether the first list is in the cache, or the resource was
// found missing. [Subscription.HasSynced] covers a handler too.
func (l *Lease[T]) HasSynced() bool {
	return !slices.ContainsFunc(l.informers, func(i *informer.Informer) bool { return !i.Store.HasSynced() })
}

// States describes the informer of each namespace.
func (l *Lease[T]) States() []State { return statesOf(l.informers) }

// Informer returns the client-go informer that covers a namespace. Its store
// holds values of type T, stand-ins and stubs among them. It is shared and
// already running; handlers added to it directly outlast the lease.
func (l *Lease[T]) Informer(namespace string) (cache.SharedIndexInformer, error) {
	i, err := l.informerFor(namespace)
	if err != nil {
		return nil, err
	}
	return i.Shared(), nil
}

// Release cancels the lease's subscriptions, and stops each informer that no
// other lease holds. It does not wait for them, so a handler may call it.
// Further calls do nothing.
func (l *Lease[T]) Release() {
	l.mu.Lock()
	first := !l.released.Swap(true)
	subscriptions := slices.Collect(maps.Keys(l.subscriptions))
	l.mu.Unlock()
	if !first {
		return
	}
	for _, s := range subscriptions {
		s.Cancel()
	}
	for _, i := range l.informers {
		i.Release()
	}
}

func (l *Lease[T]) informerFor(namespace string) (*informer.Informer, error) {
	i := l.informers[0]
	if l.byNamespace != nil {
		if i = l.byNamespace[namespace]; i == nil {
			return nil, fmt.Errorf("%s: namespace %q is %w (%s)", informer.ResourceName(l.informers[0].Source.Resource),
				namespace, ErrOutOfScope, strings.Join(slices.Sorted(maps.Keys(l.byNamespace)), ", "))
		}
	}
	return i, l.live(i)
}

func (l *Lease[T]) live(i *informer.Informer) error {
	if l.released.Load() {
		return fmt.Errorf("%s: %w", i, ErrStopped)
	}
	return i.Err()
}
