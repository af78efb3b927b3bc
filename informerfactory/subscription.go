package informerfactory

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/closed"
)

// SyncChanged is the Type of an Event that holds a new Sync, and no object. Only
// those who subscribe with SubscribeWithSync get one.
const SyncChanged watch.EventType = store.SyncChanged

// An Event is one change to a lease's cache. Its objects may be stand-ins
// (duck.Failure) or stubs (duck.IsStub).
type Event[T duck.Object] struct {
	// Type is watch.Added, watch.Modified, watch.Deleted or [SyncChanged]. Deleted
	// means that the object left this cache; turning malformed is Modified.
	Type watch.EventType
	// Object is the new state or, for Deleted, the last one known.
	Object T
	// Old is the previous state, for Modified only.
	Old T
	// Initial marks the additions that replay what the cache already held, or
	// that fill it for the first time.
	Initial bool
	// Sync is set for SyncChanged only.
	Sync Sync
}

// A Subscription is a handler's registration. The zero value has synced, and
// has nothing to cancel.
type Subscription struct {
	informer *informer.Informer // any of the lease's, as they stop together
	// synced is closed once the handler has had the initial events of every informer.
	synced, cancelled chan struct{}
	cancel            func()
}

// Subscribe calls handler with an addition for each cached object, and then
// with every change, until the Subscription is cancelled or the lease released.
//
// Calls come one at a time, and in order for any one object. The cache is at
// least as new as the event. Listing again yields only what has changed, and an
// object replaced by another of its name is Deleted and then Added. A slow
// handler delays no other: its events queue up, without limit.
func (l *Lease[T]) Subscribe(handler func(Event[T])) (*Subscription, error) {
	return l.subscribe(handler, false)
}

// SubscribeWithSync is Subscribe for a handler that also wants to know how far
// it can trust what it has been told. It starts out [Syncing], and gets a
// [SyncChanged] event whenever the Phase or the kind of cause changes.
//
// Synced and Missing wait their turn: they come after every event that makes
// them true, and not at all if they have ceased to be true by then. Any other
// Phase overtakes the events that are queued.
func (l *Lease[T]) SubscribeWithSync(handler func(Event[T])) (*Subscription, error) {
	return l.subscribe(handler, true)
}

func (l *Lease[T]) subscribe(handler func(Event[T]), withSync bool) (*Subscription, error) {
	s := &Subscription{informer: l.informers[0], synced: make(chan struct{}), cancelled: make(chan struct{})}
	to := &subscriber[T]{Subscription: s, handler: handler, unsynced: len(l.informers)}
	if withSync {
		to.places = make(map[*store.Store]int, len(l.informers))
		for n, i := range l.informers {
			to.places[i.Store], to.heard = n, append(to.heard, syncOf(i.Filling()))
		}
	}
	queue := store.NewQueue(to.handle)
	s.cancel = sync.OnceFunc(func() {
		close(s.cancelled)
		queue.Cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.subscriptions, s)
	})
	if err := l.register(s, queue); err != nil {
		s.Cancel()
		return nil, err
	}
	return s, nil
}

// register holds the lock throughout, so that a handler that releases the lease
// at once finds its subscription complete.
func (l *Lease[T]) register(s *Subscription, queue *store.Queue) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, i := range l.informers {
		if l.live(i) != nil || !i.Store.Subscribe(queue) {
			return l.live(i)
		}
	}
	l.subscriptions[s] = struct{}{}
	return nil
}

// HasSynced reports whether the handler has returned from the Initial events of the
// first list, or the resource is Missing.
func (s *Subscription) HasSynced() bool { return s.synced == nil || closed.Is(s.synced) }

// WaitForSync waits until HasSynced holds. It gives [ErrStopped] if the
// subscription ends first.
func (s *Subscription) WaitForSync(ctx context.Context) error {
	if s.HasSynced() {
		return nil
	}
	reason := ErrStopped
	select {
	case <-s.synced:
	case <-s.cancelled:
	case <-s.informer.Stopped():
	case <-ctx.Done():
		reason = context.Cause(ctx)
	}
	if !s.HasSynced() {
		return fmt.Errorf("waiting for a handler of %s: %w", informer.ResourceName(s.informer.Source.Resource), reason)
	}
	return nil
}

// Cancel drops the events that have not begun. It does not wait for one that
// has, so the handler may call it.
func (s *Subscription) Cancel() {
	if s.cancel != nil {
		s.cancel()
	}
}

// A subscriber turns the events of a lease's stores into its handler's.
type subscriber[T duck.Object] struct {
	*Subscription
	handler func(Event[T])
	// unsynced counts the stores whose initial events have yet to end.
	unsynced int
	// heard has the state that each store last told of, at its place. Both are
	// nil unless the handler wants the Sync.
	heard  []Sync
	places map[*store.Store]int
}

func (s *subscriber[T]) handle(e store.Event) {
	switch e.Type {
	case store.InitialEnded:
		if s.unsynced--; s.unsynced == 0 {
			close(s.synced)
		}
	case store.SyncChanged:
		s.hear(e)
	case watch.Modified:
		s.update(e.Old.(T), e.Object.(T))
	default:
		s.handler(Event[T]{Type: e.Type, Object: e.Object.(T), Initial: e.IsInitial})
	}
}

func (s *subscriber[T]) hear(e store.Event) {
	if s.heard == nil {
		return
	}
	heard, now := &s.heard[s.places[e.Store]], syncOf(*e.Sync)
	// The handler starts out Syncing, so that needs no telling.
	isNews := now.Phase != Syncing || heard.Phase != Syncing || cause.Of(now.Err) != cause.Of(heard.Err)
	if *heard = now; isNews {
		s.handler(Event[T]{Type: SyncChanged, Sync: combine(s.heard)})
	}
}

func (s *subscriber[T]) update(before, after T) {
	switch {
	case store.IsReplaced(before, after):
		s.handler(Event[T]{Type: watch.Deleted, Object: before})
		if !closed.Is(s.cancelled) {
			s.handler(Event[T]{Type: watch.Added, Object: after})
		}
	// An equal version is not enough: a CRD's new defaults change no version.
	case before.GetResourceVersion() != after.GetResourceVersion() || !reflect.DeepEqual(before, after):
		s.handler(Event[T]{Type: watch.Modified, Object: after, Old: before})
	}
}
