// Package store holds the objects of one resource and their sync state.
//
// Each change is applied, and queued for every subscriber, under one lock. So a reader never
// sees a state before the objects that make it true, and nor does a subscriber. The store
// knows nothing of servers.
package store

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
)

// A Store is safe for concurrent use.
type Store struct {
	// keepsLastGood has a malformed version count as an update that has not arrived.
	// Otherwise its stand-in is cached like any other object.
	keepsLastGood bool
	// synced is closed by the first list, or by learning that there can be none.
	synced chan struct{}
	// changed, if not nil, is closed by the next change.
	changed atomic.Pointer[chan struct{}]
	sync    atomic.Pointer[Sync]
	// handlers counts the goroutines that deliver events.
	handlers sync.WaitGroup

	mu      sync.RWMutex
	indexer cache.Indexer
	size    int
	version string
	// malformed has the stand-in of each object whose latest version is malformed.
	malformed map[string]duck.Object
	failures  uint64
	hasListed bool
	// queues is nil once the store has stopped.
	queues map[*Queue]struct{}
}

// New returns an empty Store in the state first.
func New(first Sync, keepsLastGood bool) *Store {
	s := &Store{
		keepsLastGood: keepsLastGood, synced: make(chan struct{}), queues: map[*Queue]struct{}{},
		indexer:   cache.NewIndexer(cache.DeletionHandlingMetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		malformed: map[string]duck.Object{},
	}
	s.sync.Store(&first)
	return s
}

// KeyOf returns the key that an object is cached under.
func KeyOf(obj duck.Object) string { return cache.MetaObjectToName(obj).String() }

// IsReplaced reports whether obj is known to be another object than old, whose name it has.
// A transform may have dropped the UID of either.
func IsReplaced(old, obj duck.Object) bool {
	was, is := old.GetUID(), obj.GetUID()
	return was != is && was != "" && is != ""
}

// Apply makes one change, or only moves the version for a bookmark. It reports whether obj
// is a malformed version that the Store has not seen before.
func (s *Store) Apply(eventType watch.EventType, obj duck.Object, version string) (isNewFailure bool) {
	s.mu.Lock()
	defer s.unlock()
	s.version = version
	defer s.indexer.Bookmark(version)
	if eventType == watch.Bookmark {
		return false
	}
	key, isStandIn := KeyOf(obj), duck.IsStandIn(obj)
	old := s.cached(key)
	if isStandIn && eventType != watch.Deleted {
		isNewFailure = s.countFailure(key, obj)
		s.malformed[key] = obj
	} else {
		delete(s.malformed, key)
	}
	switch isHidden := isStandIn && s.keepsLastGood; {
	case eventType != watch.Deleted && !isHidden:
		_ = s.indexer.Update(obj) // fails only for what has no metadata
		s.announce(old, obj, false)
	case old == nil:
	case !isHidden:
		s.remove(Event{Type: watch.Deleted, Object: obj})
	case eventType == watch.Deleted || IsReplaced(old, obj):
		s.remove(Event{Type: watch.Deleted, Object: old})
	}
	return isNewFailure
}

// Replace makes items the content, and returns the malformed versions that are new among them.
func (s *Store) Replace(items []duck.Object, version string) (newFailures []duck.Object) {
	s.mu.Lock()
	defer s.unlock()
	newFailures = s.replace(items, version)
	s.hasListed = true
	return newFailures
}

// Fill is Replace and SetSync in one step, so that no read finds the one without the other.
func (s *Store) Fill(items []duck.Object, version string, state Sync) (newFailures []duck.Object) {
	s.mu.Lock()
	defer s.unlock()
	newFailures = s.replace(items, version)
	s.hasListed = true
	s.setSync(state)
	return newFailures
}

// Empty deletes every object and sets the state, for a resource that does not exist.
func (s *Store) Empty(state Sync) {
	s.mu.Lock()
	defer s.unlock()
	s.replace(nil, "")
	s.setSync(state)
}

func (s *Store) replace(items []duck.Object, version string) (newFailures []duck.Object) {
	unlisted := make(map[string]duck.Object, s.size)
	for _, item := range s.indexer.List() {
		unlisted[KeyOf(item.(duck.Object))] = item.(duck.Object)
	}
	content, malformed := make([]any, 0, len(items)), map[string]duck.Object{}
	for _, obj := range items {
		if duck.IsStandIn(obj) {
			key := KeyOf(obj)
			if malformed[key] = obj; s.countFailure(key, obj) {
				newFailures = append(newFailures, obj)
			}
			if s.keepsLastGood {
				if old := unlisted[key]; old != nil && !IsReplaced(old, obj) {
					content = append(content, old)
				}
				continue
			}
		}
		content = append(content, obj)
	}
	// A handler may read the indexer, which does not wait for the lock, at its first event.
	_ = s.indexer.Replace(content, version) // fails only for what has no metadata
	for _, item := range content {
		var old duck.Object
		obj := item.(duck.Object)
		if len(unlisted) > 0 { // a first list is spared the keys
			key := KeyOf(obj)
			old = unlisted[key]
			delete(unlisted, key)
		}
		if obj != old {
			s.announce(old, obj, !s.hasListed)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unlisted)) {
		s.broadcast(Event{Type: watch.Deleted, Object: unlisted[key], IsUnseen: true})
	}
	s.size, s.version, s.malformed = len(content), version, malformed
	if !s.HasSynced() {
		close(s.synced)
		s.broadcast(Event{Type: InitialEnded})
	}
	return newFailures
}

func (s *Store) cached(key string) duck.Object {
	item, _, _ := s.indexer.GetByKey(key) // which never fails
	obj, _ := item.(duck.Object)
	return obj
}

func (s *Store) announce(old, obj duck.Object, isInitial bool) {
	if old == nil {
		s.size++
		s.broadcast(Event{Type: watch.Added, Object: obj, IsInitial: isInitial})
	} else {
		s.broadcast(Event{Type: watch.Modified, Object: obj, Old: old})
	}
}

func (s *Store) remove(e Event) {
	_ = s.indexer.Delete(e.Object) // fails only for what has no metadata
	s.size--
	s.broadcast(e)
}

// countFailure counts each malformed version once, however often it is listed.
func (s *Store) countFailure(key string, standIn duck.Object) (isNew bool) {
	last := s.malformed[key]
	// The message tells versions apart where a fake gives no resourceVersion.
	if last != nil && last.GetResourceVersion() == standIn.GetResourceVersion() && duck.Failure(last).Message == duck.Failure(standIn).Message {
		return false
	}
	s.failures++
	return true
}

// SetSync sets the state. Subscribers are told if the Phase or the kind of cause has changed.
func (s *Store) SetSync(state Sync) {
	s.mu.Lock()
	defer s.unlock()
	s.setSync(state)
}

func (s *Store) setSync(state Sync) {
	last := s.sync.Load()
	if state.Phase == last.Phase {
		if state.Phase.isClaim() {
			return
		}
		state.Since = last.Since
	}
	s.sync.Store(&state)
	if state.Phase != last.Phase || cause.Of(state.Err) != cause.Of(last.Err) {
		s.broadcast(Event{Type: SyncChanged, Sync: &state})
	}
}

func (s *Store) unlock() {
	s.mu.Unlock()
	if changed := s.changed.Swap(nil); changed != nil {
		close(*changed)
	}
}

// Changed returns a channel that the next write closes, even one that repeats the state.
func (s *Store) Changed() <-chan struct{} {
	for {
		if changed := s.changed.Load(); changed != nil {
			return *changed
		}
		s.changed.CompareAndSwap(nil, new(make(chan struct{})))
	}
}
