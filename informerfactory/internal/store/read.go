package store

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/closed"
)

// Sync returns the state.
func (s *Store) Sync() Sync { return *s.sync.Load() }

// Synced is closed once the Store has had a list, or has been told that there can be none.
func (s *Store) Synced() <-chan struct{} { return s.synced }

// HasSynced reports whether Synced is closed.
func (s *Store) HasSynced() bool { return closed.Is(s.synced) }

// Indexer returns the objects in client-go's form. A read of it says nothing of the state.
func (s *Store) Indexer() cache.Indexer { return s.indexer }

// Version returns the resource version that the content is at.
func (s *Store) Version() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.version
}

// Get returns the object under key, or else its stand-in, or else nil, and the state of that moment.
func (s *Store) Get(key string) (duck.Object, *Sync) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	obj := s.cached(key)
	if obj == nil {
		obj = s.malformed[key]
	}
	return obj, s.sync.Load()
}

// A Listing is what a search found at one moment.
type Listing struct {
	// Items has no stand-ins.
	Items []any
	// StandIns are those of the objects that have no good version here: all of them
	// unless stand-ins are cached, and otherwise those that the search found.
	StandIns []duck.Object
	Sync     *Sync
}

// List returns what search finds in the indexer.
func (s *Store) List(search func(cache.Indexer) ([]any, error)) (Listing, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	items, err := search(s.indexer)
	found := Listing{Items: items, Sync: s.sync.Load()}
	switch {
	case len(s.malformed) == 0:
	case s.keepsLastGood:
		found.StandIns = s.unreadable()
	default:
		found.Items = slices.DeleteFunc(items, func(item any) bool {
			isStandIn := duck.IsStandIn(item)
			if isStandIn {
				found.StandIns = append(found.StandIns, item.(duck.Object))
			}
			return isStandIn
		})
	}
	return found, err
}

// Unreadable returns the stand-ins of the objects that have no good version here, ordered by key.
func (s *Store) Unreadable() []duck.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.unreadable()
}

func (s *Store) unreadable() []duck.Object {
	standIns := slices.Collect(maps.Values(s.malformed))
	if s.keepsLastGood {
		standIns = slices.DeleteFunc(standIns, func(obj duck.Object) bool { return s.cached(KeyOf(obj)) != nil })
	}
	slices.SortFunc(standIns, func(a, b duck.Object) int { return strings.Compare(KeyOf(a), KeyOf(b)) })
	return standIns
}

// Counts are the sizes of a Store.
type Counts struct {
	// Objects includes the malformed ones.
	Objects, Malformed int
	// Failures counts the malformed versions that it has seen.
	Failures uint64
}

// Counts takes time only in proportion to the malformed objects.
func (s *Store) Counts() Counts {
	s.mu.RLock()
	defer s.mu.RUnlock()
	counts := Counts{Objects: s.size, Malformed: len(s.malformed), Failures: s.failures}
	for key := range s.malformed {
		if s.cached(key) == nil {
			counts.Objects++
		}
	}
	return counts
}

// IsEmpty reports whether the Store knows of no object, good or malformed.
func (s *Store) IsEmpty() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.size == 0 && len(s.malformed) == 0
}
