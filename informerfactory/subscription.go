package informerfactory

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// SyncChanged is the Type of an Event that holds a new Sync, and no object. Only
// those who subscribe with SubscribeWithSync get one.
const SyncChanged watch.EventType = "SYNC"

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
	registrations []registration
	cancelled     chan struct{}
	cancel        func()
}

type registration struct {
	informer *informer
	handle   cache.ResourceEventHandlerRegistration
}

// Subscribe calls handler with an addition for each cached object, and then
// with every change, until the Subscription is cancelled or the lease released.
//
// Calls come one at a time, and in order for any one object. The cache is at
// least as new as the event. Listing again yields only what has changed, and an
// object replaced by another of its name is Deleted and then Added. A slow
// handler delays no other: its events queue up, without limit.
func (l *Lease[T]) Subscribe(handler func(Event[T])) (*Subscription, error) {
	return l.subscribe(handler, nil)
}

// SubscribeWithSync is Subscribe for a handler that also wants to know how far
// it can trust what it has been told. It starts out [Syncing], and gets a
// [SyncChanged] event whenever the Phase or the kind of cause changes.
//
// Synced and Missing wait their turn: they come after every event that makes
// them true, and not at all if they have ceased to be true by then. Any other
// Phase overtakes the events that are queued. Trouble that passed before the
// handler could be told shows only as Synced again.
func (l *Lease[T]) SubscribeWithSync(handler func(Event[T])) (*Subscription, error) {
	return l.subscribe(handler, newAudience(l.informers))
}

func (l *Lease[T]) subscribe(handler func(Event[T]), a *audience) (*Subscription, error) {
	s := &Subscription{cancelled: make(chan struct{})}
	s.cancel = sync.OnceFunc(func() {
		close(s.cancelled)
		l.mu.Lock()
		delete(l.subscriptions, s)
		l.mu.Unlock()
		for _, r := range s.registrations {
			r.informer.removeHandler(r.handle)
		}
	})
	if err := l.register(s, &subscriber[T]{handler: handler, cancelled: s.cancelled, audience: a}); err != nil {
		s.Cancel()
		return nil, err
	}
	return s, nil
}

// register holds the lock throughout, so that a handler that releases the lease
// at once finds its subscription complete.
func (l *Lease[T]) register(s *Subscription, to *subscriber[T]) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n, i := range l.informers {
		if err := l.live(i); err != nil {
			return err
		}
		h := typedHandler[T]{to, i, n}
		handle, err := i.shared.AddEventHandler(h)
		if err != nil {
			return i.errStopped()
		}
		s.registrations = append(s.registrations, registration{informer: i, handle: handle})
		if to.audience == nil {
			continue
		}
		if !l.pool.spawn(h.relayBadNews) {
			return i.errStopped()
		}
		// The claim's own mark may have gone by.
		if latest := i.ledger.read().latest; latest.Phase.isClaim() {
			i.pump.sendMark(&mark{claim: latest})
		}
	}
	l.subscriptions[s] = struct{}{}
	return nil
}

func (i *informer) removeHandler(handle cache.ResourceEventHandlerRegistration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.ctx.Err() == nil {
		_ = i.shared.RemoveEventHandler(handle) // fails only for a foreign handle
	}
}

// HasSynced reports whether the handler has returned from every Initial event.
func (s *Subscription) HasSynced() bool {
	for _, r := range s.registrations {
		if !r.handle.HasSynced() {
			return false
		}
	}
	return true
}

// WaitForSync waits until HasSynced holds. It gives [ErrStopped] if the
// subscription ends first.
func (s *Subscription) WaitForSync(ctx context.Context) error {
	for _, r := range s.registrations {
		synced := r.handle.HasSyncedChecker().Done()
		cause := ErrStopped
		select {
		case <-synced:
		case <-s.cancelled:
		case <-r.informer.ctx.Done():
		case <-ctx.Done():
			cause = context.Cause(ctx)
		}
		if !isClosed(synced) {
			return fmt.Errorf("waiting for a handler of %s: %w", &r.informer.spec, cause)
		}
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

// A subscriber merges the notifications of a lease's informers into Events.
type subscriber[T duck.Object] struct {
	mu        sync.Mutex
	handler   func(Event[T])
	cancelled <-chan struct{}
	audience  *audience // nil unless the handler wants the Sync
}

// A typedHandler is a subscriber's handler on the informer at one place in the lease.
type typedHandler[T duck.Object] struct {
	*subscriber[T]
	informer *informer
	place    int
}

// deliver gives the handler any change of Sync that is due, and then events.
func (h typedHandler[T]) deliver(passed *news, events ...Event[T]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.audience != nil {
		if now, changed := h.audience.hear(h.place, passed); changed && !isClosed(h.cancelled) {
			h.handler(Event[T]{Type: SyncChanged, Sync: now})
		}
	}
	for _, event := range events {
		if !isClosed(h.cancelled) {
			h.handler(event)
		}
	}
}

// relayBadNews is for when no event comes that the news could go ahead of.
func (h typedHandler[T]) relayBadNews() {
	for {
		changed, isLast := h.informer.ledger.read().changed, h.informer.ctx.Err() != nil
		if h.deliver(nil); isLast {
			return
		}
		select {
		case <-changed:
		case <-h.informer.ctx.Done():
		case <-h.cancelled:
			return
		}
	}
}

func (h typedHandler[T]) OnAdd(obj any, initial bool) {
	h.deliver(nil, Event[T]{Type: watch.Added, Object: obj.(T), Initial: initial})
}

func (h typedHandler[T]) OnUpdate(oldObj, newObj any) {
	before, after := oldObj.(T), newObj.(T)
	switch {
	case before.GetUID() != after.GetUID():
		h.deliver(nil, Event[T]{Type: watch.Deleted, Object: before}, Event[T]{Type: watch.Added, Object: after})
	// An equal version is not enough: a CRD's new defaults change no version.
	case before.GetResourceVersion() != after.GetResourceVersion() || !reflect.DeepEqual(before, after):
		h.deliver(nil, Event[T]{Type: watch.Modified, Object: after, Old: before})
	}
}

func (h typedHandler[T]) OnDelete(obj any) {
	if m := markIn(obj); m != nil {
		if m.claim != nil && h.audience != nil {
			h.informer.meetMark(obj) // the informer's own handler may be behind this one
			h.deliver(m.claim)
		}
		return
	}
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	h.deliver(nil, Event[T]{Type: watch.Deleted, Object: obj.(T)})
}
