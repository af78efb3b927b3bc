package store

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
)

// The types of Event that hold no object.
const (
	// SyncChanged holds a new state. Synced and Missing wait their turn, and are dropped if
	// they have ceased to hold by then. Any other overtakes what is queued.
	SyncChanged watch.EventType = "SYNC"
	// InitialEnded follows the additions of what a Store held at first.
	InitialEnded watch.EventType = "INITIAL-ENDED"
)

// An Event is one item of a Queue.
type Event struct {
	Store       *Store
	Type        watch.EventType
	Object, Old duck.Object
	Sync        *Sync
	// IsInitial marks an addition that replays the content, or comes from the first list.
	IsInitial bool
	// IsUnseen marks a deletion that was inferred, whose Object is the last one known.
	IsUnseen bool
}

// A Queue hands the events of any number of stores to one handler, one at a time. It has no
// bound, so a slow handler delays no other. It has a goroutine only while it has events.
type Queue struct {
	handle func(Event)
	done   chan struct{}

	mu             sync.Mutex
	urgent, events []Event
	stores         []*Store
	isRunning      bool
	isCancelled    bool
}

// NewQueue returns a Queue that has no store yet.
func NewQueue(handle func(Event)) *Queue { return &Queue{handle: handle, done: make(chan struct{})} }

// Subscribe queues an addition for each object and the state, and from then on every change.
// It returns false if the Store has stopped or q has been cancelled.
func (s *Store) Subscribe(q *Queue) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues == nil || !q.join(s) {
		return false
	}
	s.queues[q] = struct{}{}
	for _, item := range s.indexer.List() {
		q.push(s, Event{Type: watch.Added, Object: item.(duck.Object), IsInitial: true})
	}
	if s.HasSynced() {
		q.push(s, Event{Type: InitialEnded})
	}
	q.push(s, Event{Type: SyncChanged, Sync: s.sync.Load()})
	return true
}

// Resync queues each object for q again, as modified to itself.
func (s *Store) Resync(q *Queue) (isSubscribed bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if _, isSubscribed = s.queues[q]; isSubscribed {
		for _, item := range s.indexer.List() {
			q.push(s, Event{Type: watch.Modified, Object: item.(duck.Object), Old: item.(duck.Object)})
		}
	}
	return isSubscribed
}

// Stop sets the last state, which is all that subscribers still get, and waits for their handlers.
func (s *Store) Stop(last Sync) {
	s.mu.Lock()
	for q := range s.queues {
		q.mu.Lock()
		q.events = nil
		q.mu.Unlock()
	}
	s.sync.Store(&last)
	s.broadcast(Event{Type: SyncChanged, Sync: &last})
	s.queues = nil
	s.unlock()
	s.handlers.Wait()
}

func (s *Store) broadcast(e Event) {
	for q := range s.queues {
		q.push(s, e)
	}
}

func (q *Queue) join(s *Store) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.isCancelled {
		q.stores = append(q.stores, s)
	}
	return !q.isCancelled
}

func (q *Queue) push(from *Store, e Event) {
	e.Store = from
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.isCancelled:
		return
	case e.Sync != nil && !e.Sync.Phase.isClaim():
		// Only the latest trouble is worth telling.
		q.urgent = append(slices.DeleteFunc(q.urgent, func(other Event) bool { return other.Store == from }), e)
	default:
		q.events = append(q.events, e)
	}
	if !q.isRunning {
		q.isRunning = true
		from.handlers.Go(q.run)
	}
}

func (q *Queue) run() {
	for e, ok := q.pop(); ok; e, ok = q.pop() {
		if e.Sync == nil || !e.Sync.Phase.isClaim() || e.Sync == e.Store.sync.Load() {
			q.handle(e)
		}
	}
}

func (q *Queue) pop() (e Event, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	list := &q.events
	if len(q.urgent) > 0 {
		list = &q.urgent
	}
	if len(*list) == 0 {
		if q.events, q.isRunning = nil, false; q.isCancelled {
			close(q.done)
		}
		return e, false
	}
	e, (*list)[0], *list = (*list)[0], Event{}, (*list)[1:]
	return e, true
}

// Cancel drops the events that have not begun. It does not wait for one that has, so the
// handler may call it.
func (q *Queue) Cancel() {
	q.mu.Lock()
	stores := q.stores
	if !q.isCancelled && !q.isRunning {
		close(q.done)
	}
	q.isCancelled, q.stores, q.urgent, q.events = true, nil, nil, nil
	q.mu.Unlock()
	for _, s := range stores {
		s.mu.Lock()
		delete(s.queues, q)
		s.mu.Unlock()
	}
}

// Done is closed once the Queue has been cancelled and its handler has returned.
func (q *Queue) Done() <-chan struct{} { return q.done }
