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

// An Event is one change to a lease's cache. Its objects may be stand-ins
// (duck.Failure) or stubs (duck.IsStub).
type Event[T duck.Object] struct {
	// Type is watch.Added, watch.Modified or watch.Deleted. Deleted means that
	// the object left this cache; turning malformed is Modified.
	Type watch.EventType
	// Object is the new state or, for Deleted, the last one known.
	Object T
	// Old is the previous state, for Modified only.
	Old T
	// Initial marks the additions that replay what the cache already held.
	Initial bool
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
	s := &Subscription{cancelled: make(chan struct{})}
	h := &typedHandler[T]{handler: handler, cancelled: s.cancelled}
	s.cancel = sync.OnceFunc(func() {
		close(s.cancelled)
		l.mu.Lock()
		delete(l.subscriptions, s)
		l.mu.Unlock()
		for _, r := range s.registrations {
			r.informer.removeHandler(r.handle)
		}
	})
	if err := l.register(s, h); err != nil {
		s.Cancel()
		return nil, err
	}
	return s, nil
}

// register holds the lock throughout, so that a handler that releases the lease
// at once finds its subscription complete.
func (l *Lease[T]) register(s *Subscription, h cache.ResourceEventHandler) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, i := range l.informers {
		if err := l.live(i); err != nil {
			return err
		}
		handle, err := i.shared.AddEventHandler(h)
		if err != nil {
			return fmt.Errorf("%s: %w", &i.spec, ErrStopped)
		}
		s.registrations = append(s.registrations, registration{informer: i, handle: handle})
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

// A typedHandler merges the notifications of a lease's informers into Events.
type typedHandler[T duck.Object] struct {
	mu        sync.Mutex
	handler   func(Event[T])
	cancelled <-chan struct{}
}

func (h *typedHandler[T]) deliver(event Event[T]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !isClosed(h.cancelled) {
		h.handler(event)
	}
}

func (h *typedHandler[T]) OnAdd(obj any, initial bool) {
	h.deliver(Event[T]{Type: watch.Added, Object: obj.(T), Initial: initial})
}

func (h *typedHandler[T]) OnUpdate(oldObj, newObj any) {
	before, after := oldObj.(T), newObj.(T)
	switch {
	case before.GetUID() != after.GetUID():
		h.deliver(Event[T]{Type: watch.Deleted, Object: before})
		h.deliver(Event[T]{Type: watch.Added, Object: after})
	// An equal version is not enough: a CRD's new defaults change no version.
	case before.GetResourceVersion() != after.GetResourceVersion() || !reflect.DeepEqual(before, after):
		h.deliver(Event[T]{Type: watch.Modified, Object: after, Old: before})
	}
}

func (h *typedHandler[T]) OnDelete(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	// A tombstone is empty only for an object that was never in the store.
	if last, ok := obj.(T); ok {
		h.deliver(Event[T]{Type: watch.Deleted, Object: last})
	}
}
