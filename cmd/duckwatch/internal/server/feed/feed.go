// Package feed shares one duck's objects and their changes among any number of
// clients.
//
// Each version of an object is encoded once, into a [Record]. Changes go to one
// log, and a client is a position in it, so publishing never waits for a client
// and copies nothing for one. A feed knows nothing of filters or access.
package feed

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// Idle is the state of a kind whose duck nobody has asked for.
const Idle informerfactory.Phase = "idle"

// ErrSyncing is among the Gaps of a feed until each kind has been read or has failed.
var ErrSyncing = errors.New("the duck's kinds are being read for the first time")

// A Tally counts the objects of one kind in one namespace that are in one state.
type Tally struct {
	Kind      *kinds.Kind
	Namespace string
	State     duck.State
}

// A Summary is a feed at one moment, without its records.
type Summary struct {
	*follow.Coverage
	Counts map[Tally]int
	// Survey is the latest look at the server's kinds, or nil.
	Survey *kinds.Survey
	// Subscribers counts the open subscriptions, and Encoded the records made so far.
	Subscribers int
	Encoded     uint64
}

type key struct {
	kind            *kinds.Kind
	namespace, name string
}

func (r *Record) key() key { return key{r.Kind, r.Namespace, r.Name} }

// A Feed holds the current records of one duck. It is safe for concurrent use.
type Feed struct {
	duck *duck.Definition

	mu       sync.Mutex
	records  store
	counts   map[Tally]int
	size     int64 // of records
	encoded  uint64
	kinds    map[kinds.Kind]*kinds.Kind // one copy of each, for its records to share
	settled  bool
	coverage *follow.Coverage
	survey   *kinds.Survey
	log      changeLog
}

func newFeed(d *duck.Definition, maxBacklog int64) *Feed {
	return &Feed{
		duck: d, records: store{index: map[key]int{}}, counts: map[Tally]int{},
		kinds:    map[kinds.Kind]*kinds.Kind{},
		coverage: &follow.Coverage{Gaps: []error{ErrSyncing}},
		log:      changeLog{maxBacklog: maxBacklog, readers: map[*Subscription]struct{}{}},
	}
}

// Summary describes the feed now.
func (f *Feed) Summary() Summary {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.summary()
}

// Snapshot returns the records, in no order, and the Summary of the same moment.
func (f *Feed) Snapshot() ([]*Record, Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Concat(f.records.pages...), f.summary()
}

func (f *Feed) summary() Summary {
	return Summary{Coverage: f.coverage, Counts: maps.Clone(f.counts), Survey: f.survey, Subscribers: len(f.log.readers), Encoded: f.encoded}
}

// identity leaves out how a kind was found, which may change while it is followed.
func identity(kind kinds.Kind) kinds.Kind {
	kind.Via, kind.HasStatus, kind.StatusSubresource, kind.ScaleSubresource = "", false, false, false
	return kind
}

func (f *Feed) shared(kind kinds.Kind) *kinds.Kind {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := identity(kind)
	if f.kinds[id] == nil {
		f.kinds[id] = new(id)
	}
	return f.kinds[id]
}

func (f *Feed) onEvent(e follow.Event[duck.Object]) {
	if e.Type == informerfactory.SyncChanged {
		f.onCoverage(e.Coverage)
		return
	}
	record := newRecord(f.duck, f.shared(e.Target.Kind), e.Object)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.encoded++
	change := Change{New: record, Deleted: e.Type == watch.Deleted}
	if change.Deleted {
		change.Old = f.records.remove(record.key())
	} else {
		change.Old = f.records.put(record)
		f.count(record, 1)
	}
	if change.Old != nil {
		f.count(change.Old, -1)
	}
	f.log.append(change, f.size)
}

func (f *Feed) count(r *Record, delta int) {
	tally := Tally{r.Kind, r.Namespace, r.State}
	if f.counts[tally] += delta; f.counts[tally] == 0 {
		delete(f.counts, tally)
	}
	f.size += int64(delta) * r.size()
}

// onCoverage logs it like any change, so that a client hears that a kind has
// synced only after it has had that kind's objects.
func (f *Feed) onCoverage(coverage follow.Coverage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.settled = f.settled || coverage.Settled(); !f.settled {
		isFirstSurvey := func(gap error) bool { return errors.Is(gap, informerfactory.ErrNotSynced) }
		coverage.Gaps = append(slices.DeleteFunc(slices.Clone(coverage.Gaps), isFirstSurvey), ErrSyncing)
	}
	if len(f.kinds) > len(coverage.Kinds) {
		clear(f.kinds)
		for tally := range f.counts {
			f.kinds[*tally.Kind] = tally.Kind
		}
	}
	f.coverage = &coverage
	f.log.append(Change{Coverage: f.coverage}, f.size)
}

func (f *Feed) setSurvey(survey *kinds.Survey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.survey = survey
}
