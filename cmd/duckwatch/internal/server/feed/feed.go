// Package feed shares one duck's objects and their changes among any number of
// clients.
//
// Each version of an object is encoded once, into a [Record]. Changes go to one
// log, and a client is a position in it, so publishing never waits for a client
// and copies nothing for one. A feed knows nothing of filters or access.
package feed

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// treeDegree keeps small what a change has to copy while a client reads the state.
const treeDegree = 16

// A Summary is a feed at one moment, without its records.
type Summary struct {
	*Coverage
	Counts Counts
	// Survey is the latest look at the server's kinds, or nil.
	Survey *kinds.Survey
	// Subscribers counts the open streams, and Encoded the records made so far.
	Subscribers int
	Encoded     uint64
}

// A Feed holds the current records of one duck. It is safe for concurrent use.
type Feed struct {
	duck *duck.Definition

	mu        sync.Mutex
	records   *btree.BTree[*Record]
	unhealthy sets.Set[*Record]
	counts    Counts
	size      int64 // of records
	encoded   uint64
	kinds     map[kinds.Kind]*kinds.Kind // one copy of each, for its records to share
	settled   bool
	reported  follow.Coverage // by the informers
	contact   contact
	coverage  *Coverage // from those two
	news      gatherer
	survey    *kinds.Survey
	log       changeLog
	kept      []keptListing // oldest first
}

func newFeed(d *duck.Definition, options Options) *Feed {
	return &Feed{
		duck: d, records: btree.New(treeDegree, isBefore), unhealthy: sets.New[*Record](), counts: newCounts(),
		kinds:    map[kinds.Kind]*kinds.Kind{},
		coverage: newCoverage(follow.Coverage{Gaps: []error{ErrSyncing}}, options.Discreet),
		log:      changeLog{maxBacklog: options.MaxBacklog, readers: map[*Subscription]struct{}{}},
	}
}

// Summary describes the feed now.
func (f *Feed) Summary() Summary {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.summary()
}

// Unhealthy returns the records that are not healthy, in no order.
func (f *Feed) Unhealthy() []*Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unhealthy.UnsortedList()
}

func (f *Feed) summary() Summary {
	return Summary{Coverage: f.coverage, Counts: Counts{f.counts.tree.Clone()}, Survey: f.survey, Subscribers: f.log.streams, Encoded: f.encoded}
}

func (f *Feed) shared(kind kinds.Kind) *kinds.Kind {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := kind.Key(nil)
	if f.kinds[id] == nil {
		f.kinds[id] = new(id)
	}
	return f.kinds[id]
}

// transformFor has the informers of a kind cache its objects packed.
func (f *Feed) transformFor(t follow.Target) func(duck.Object) duck.Object {
	k := newPacker(f.duck, f.shared(t.Kind))
	return func(obj duck.Object) duck.Object { return k.pack(obj) }
}

func (f *Feed) onEvent(e follow.Event[duck.Object]) {
	if e.Type == informerfactory.SyncChanged {
		f.onCoverage(e.Coverage)
		return
	}
	p, isPacked := e.Object.(*packed)
	if !isPacked { // the informer keeps a stand-in as it is
		p = newPacker(f.duck, f.shared(e.Target.Kind)).pack(e.Object)
	}
	record := &Record{packed: p}
	f.mu.Lock()
	defer f.mu.Unlock()
	change := Change{New: record, Deleted: e.Type == watch.Deleted}
	var present *Record
	if change.Deleted {
		change.Old, _ = f.records.Delete(record)
	} else {
		change.Old, _ = f.records.ReplaceOrInsert(record)
		present = record
	}
	record.date(change.Old, time.Now())
	f.counts.move(change.Old, present)
	f.size += present.size() - change.Old.size()
	f.unhealthy.Delete(change.Old)
	if present != nil && present.Health != duck.Healthy {
		f.unhealthy.Insert(present)
	}
	if change.Deleted || change.Old == nil || !p.repeats(change.Old.packed) {
		f.encoded++
		f.log.append(change, f.size)
	}
}

func (f *Feed) setSurvey(survey *kinds.Survey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.survey = survey
}
