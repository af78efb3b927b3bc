package follow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/closed"
)

// An Event is one change, as a lease gives it, and the Target that it is of.
//
// A SyncChanged has the Target and the Sync of the kind that it is about, or
// neither if the set of kinds or the gaps have changed.
type Event[T duck.Object] struct {
	informerfactory.Event[T]
	Target Target
	// Coverage is set for SyncChanged only. It describes what this handler has
	// been given so far.
	Coverage Coverage
}

// A Subscription is a handler's registration.
type Subscription struct {
	rosterChanged chan struct{}
	settled       chan struct{}
	ctx           context.Context
	cancel        context.CancelFunc
}

// Subscribe calls handler with an addition for each cached object, and then with
// every change, one at a time as on a lease. When a kind is dropped, the objects
// that are left of it are deleted. When it moves to another version they are modified,
// and have the new Target.
func (f *Flock[T]) Subscribe(handler func(Event[T])) (*Subscription, error) {
	return f.subscribe(handler, false)
}

// SubscribeWithSync is Subscribe for a handler that also gets an
// informerfactory.SyncChanged whenever its Coverage changes, in order with the
// objects. When that has no Err, the handler has been given every object.
func (f *Flock[T]) SubscribeWithSync(handler func(Event[T])) (*Subscription, error) {
	return f.subscribe(handler, true)
}

func (f *Flock[T]) subscribe(handler func(Event[T]), withSync bool) (*Subscription, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscriptions == nil {
		return nil, f.errStopped()
	}
	s := &Subscription{rosterChanged: make(chan struct{}, 1), settled: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	f.subscriptions[s] = struct{}{}
	f.running.Go(func() {
		to := &subscriber[T]{Subscription: s, handler: handler, withSync: withSync}
		for ; s.ctx.Err() == nil; s.awaitRoster() {
			to.adopt(f.current())
		}
		to.adopt(&roster{}) // which also waits for a running handler
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.subscriptions, s)
	})
	return s, nil
}

func (s *Subscription) awaitRoster() {
	select {
	case <-s.rosterChanged:
	case <-s.ctx.Done():
	}
}

// WaitForSync waits until the handler's Coverage has first Settled, and so it has
// had the objects of each kind that could be read. It gives
// informerfactory.ErrStopped if the subscription ends first.
func (s *Subscription) WaitForSync(ctx context.Context) error {
	cause := informerfactory.ErrStopped
	select {
	case <-s.settled:
	case <-s.ctx.Done():
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	if !closed.Is(s.settled) {
		return fmt.Errorf("waiting for the kinds to be read: %w", cause)
	}
	return nil
}

// Cancel drops the events that have not begun. It does not wait for one that
// has, so the handler may call it.
func (s *Subscription) Cancel() { s.cancel() }

// A subscriber merges the events of each member's lease for one handler.
type subscriber[T duck.Object] struct {
	*Subscription
	handler  func(Event[T]) // nil for one that only waits
	withSync bool

	mu    sync.Mutex
	parts []*part // in order
	gaps  []error
}

// A part is what a subscriber has had of one member.
type part struct {
	member
	subscription *informerfactory.Subscription
	sync         informerfactory.Sync
	delivered    map[cache.ObjectName]duck.Object // nil once dropped
	// inherited has what was delivered before the kind moved, and has not been since.
	inherited map[cache.ObjectName]inheritance
}

type inheritance struct {
	target Target
	object duck.Object
}

// leave ends the part, and returns all that the handler has of it.
func (p *part) leave() map[cache.ObjectName]inheritance {
	if p.subscription != nil {
		p.subscription.Cancel()
	}
	left := p.inherited
	if left == nil {
		left = make(map[cache.ObjectName]inheritance, len(p.delivered))
	}
	for name, obj := range p.delivered {
		left[name] = inheritance{p.Target, obj}
	}
	p.delivered, p.inherited = nil, nil
	return left
}

func (s *subscriber[T]) adopt(r *roster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := map[*informerfactory.Lease[duck.Object]]*part{}
	for _, p := range s.parts {
		old[p.lease] = p
	}
	var parts, added []*part
	for _, m := range r.members {
		p := old[m.lease]
		if delete(old, m.lease); p == nil {
			p = &part{delivered: map[cache.ObjectName]duck.Object{}, sync: informerfactory.Sync{
				Phase: informerfactory.Syncing, Err: fmt.Errorf("%s: %w", m.Target, informerfactory.ErrNotSynced), Since: time.Now(),
			}}
			added = append(added, p)
		}
		p.member, parts = m, append(parts, p)
	}
	// While a kind moves to another version, the handler must not think that it has all.
	gone := slices.DeleteFunc(slices.Clone(s.parts), func(p *part) bool { return old[p.lease] == nil })
	if s.parts, s.gaps = parts, r.gaps; len(added) > 0 {
		s.announce(Event[T]{})
	}
	for _, p := range gone {
		if at := slices.IndexFunc(added, func(heir *part) bool { return heir.hasSameObjects(p.Target) && heir.inherited == nil }); at >= 0 {
			added[at].inherited = p.leave()
		} else if s.ctx.Err() == nil {
			s.deleteAll(p.leave())
		} else if p.subscription != nil {
			p.subscription.Cancel()
		}
	}
	if len(added) == 0 {
		s.announce(Event[T]{})
	}
	for _, p := range added {
		// It fails only for a lease that has stopped, and that leaves the part Syncing.
		p.subscription, _ = p.lease.SubscribeWithSync(func(e informerfactory.Event[duck.Object]) { s.receive(p, e) })
	}
}

func (s *subscriber[T]) deleteAll(left map[cache.ObjectName]inheritance) {
	for _, name := range slices.SortedFunc(maps.Keys(left), func(a, b cache.ObjectName) int { return strings.Compare(a.String(), b.String()) }) {
		s.delete(left[name])
	}
}

func (s *subscriber[T]) delete(last inheritance) {
	s.deliver(Event[T]{Target: last.target, Event: informerfactory.Event[T]{Type: watch.Deleted, Object: last.object.(T)}})
}

func (s *subscriber[T]) receive(p *part, e informerfactory.Event[duck.Object]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event := Event[T]{Target: p.Target, Event: informerfactory.Event[T]{Type: e.Type, Initial: e.Initial, Sync: e.Sync}}
	switch {
	case p.delivered == nil:
		return
	case e.Type == informerfactory.SyncChanged:
		if p.sync = e.Sync; p.sync.Phase == informerfactory.Synced || p.sync.Phase == informerfactory.Missing {
			s.deleteAll(p.inherited)
			p.inherited = nil
		}
		s.announce(event)
		return
	case s.handler == nil:
		return
	case e.Type == watch.Deleted:
		delete(p.delivered, cache.MetaObjectToName(e.Object))
	default:
		p.delivered[cache.MetaObjectToName(e.Object)] = e.Object
	}
	event.Object = e.Object.(T)
	event.Old, _ = e.Old.(T)
	if last, ok := p.inherited[cache.MetaObjectToName(e.Object)]; ok {
		delete(p.inherited, cache.MetaObjectToName(e.Object))
		if last.object.GetUID() == e.Object.GetUID() {
			event.Type, event.Old, event.Initial = watch.Modified, last.object.(T), false
		} else {
			s.delete(last)
		}
	}
	s.deliver(event)
}

func (s *subscriber[T]) announce(event Event[T]) {
	if !s.withSync && closed.Is(s.settled) {
		return
	}
	event.Type, event.Coverage = informerfactory.SyncChanged, Coverage{Gaps: s.gaps, Kinds: make([]KindSync, len(s.parts))}
	for n, p := range s.parts {
		event.Coverage.Kinds[n] = KindSync{p.Target, p.sync}
	}
	if s.withSync {
		s.deliver(event)
	}
	if s.ctx.Err() == nil && !closed.Is(s.settled) && event.Coverage.Settled() {
		close(s.settled)
	}
}

func (s *subscriber[T]) deliver(event Event[T]) {
	if s.handler != nil && s.ctx.Err() == nil {
		s.handler(event)
	}
}
