// Package follow keeps a live cache of one duck across all of its kinds, as
// CRDs come and go. A kind that cannot be read is retried, and harms no other.
package follow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// Options says what to follow. Factory, Finder and Duck are required.
//
// The callbacks are called one at a time, from the Follower's goroutines. They
// may call Kinds and Problems, but not Stop. Events queue up behind a slow one.
type Options struct {
	Factory *informerfactory.Factory
	Finder  *kinds.Finder
	Duck    *duck.Definition
	// Select picks what to follow from each survey. The default is [KindsOf] the Duck.
	Select func(*kinds.Survey) Selection
	// Scope applies to each kind. Its Namespaces do not limit a cluster-scoped one.
	Scope informerfactory.Scope

	// OnEvent gets an addition for every object, and then each change. When a
	// kind goes away, it gets a deletion for each object that is left.
	OnEvent func(Event)
	// OnKind is told when a kind's State, or the reason for its error, changes.
	// Synced follows its last Initial event.
	OnKind func(KindState)
	// OnProblems is told when what [Follower.Problems] returns has changed.
	OnProblems func([]error)
}

// A Target is a kind or, with a Name, one object of it.
type Target struct {
	kinds.Kind
	Name string
}

// String gives the Target as it is written on a command line.
func (t Target) String() string {
	if t.Name == "" {
		return t.Kind.String()
	}
	return t.Kind.String() + "/" + t.Name
}

// key leaves out how the kind was found, which may change while it is followed.
func (t Target) key() Target {
	t.Via = ""
	return t
}

// A Selection is what to follow, and why that may not be everything. A kind
// that is already followed stays so while a *kinds.Gap in Problems covers it.
type Selection struct {
	Targets  []Target
	Problems []error
}

// KindsOf selects every kind that implements d.
func KindsOf(d *duck.Definition) func(*kinds.Survey) Selection {
	return func(survey *kinds.Survey) Selection { return SelectionOf(survey.KindsOf(d)) }
}

// SelectionOf selects all that was found.
func SelectionOf(found kinds.Found) Selection {
	var s Selection
	for _, kind := range found.Kinds {
		s.Targets = append(s.Targets, Target{Kind: kind})
	}
	for _, gap := range found.Gaps {
		s.Problems = append(s.Problems, gap)
	}
	return s
}

// An Event is one change. Its objects are shared, and may be stand-ins.
type Event struct {
	Target Target
	// Type is watch.Added, watch.Modified or watch.Deleted.
	Type watch.EventType
	// Object is the new state or, for Deleted, the last. Old is set for Modified.
	Object, Old duck.Object
	// Initial marks the objects that were there when the kind was first read.
	Initial bool
}

// A State says how far a kind's events can be trusted.
type State string

// The states.
const (
	Syncing State = "syncing" // being read for the first time
	Synced  State = "synced"  // following the server
	Stale   State = "stale"   // read once, but the watch is lost; retrying
	Failed  State = "failed"  // never read; retrying
	Missing State = "missing" // the server no longer serves it, so it has no objects
	Removed State = "removed" // no longer followed; only OnKind sees this
)

// KindState is the State of one Target. Err is set for Stale, Failed and Missing.
type KindState struct {
	Target
	State State
	Err   error
}

// A Follower holds one lease for each Target. It is safe for concurrent use.
type Follower struct {
	Options
	cancel  context.CancelFunc
	running sync.WaitGroup
	slots   chan struct{} // bounds the first reads under way
	synced  chan struct{}

	callbacks sync.Mutex // taken before mu

	mu       sync.Mutex
	members  map[Target]*member
	problems []error
	surveyed bool
}

// Start begins to follow, until ctx ends or Stop is called. It does not block.
func Start(ctx context.Context, opts Options) *Follower {
	if opts.Select == nil {
		opts.Select = KindsOf(opts.Duck)
	}
	f := &Follower{
		Options: opts, members: map[Target]*member{},
		slots: make(chan struct{}, parallelSyncs), synced: make(chan struct{}),
	}
	ctx, f.cancel = context.WithCancel(ctx)
	f.running.Go(func() { f.followKinds(ctx) })
	return f
}

// Stop releases every lease. No callback runs after it returns.
func (f *Follower) Stop() {
	f.cancel()
	f.running.Wait()
}

// Synced is closed once the first survey has ended, well or badly, and none of
// its kinds is still Syncing. The callbacks have been told by then.
func (f *Follower) Synced() <-chan struct{} { return f.synced }

// Kinds returns the state of each Target, ordered by group, resource and name.
func (f *Follower) Kinds() []KindState {
	f.mu.Lock()
	defer f.mu.Unlock()
	states := make([]KindState, 0, len(f.members))
	for m := range maps.Values(f.members) {
		states = append(states, m.state)
	}
	slices.SortFunc(states, func(a, b KindState) int {
		return cmp.Or(kinds.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return states
}

// Problems returns why there may be more kinds than Kinds has: the failure of
// the last survey, or the Problems of its Selection.
func (f *Follower) Problems() []error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.problems
}

// noteProgress closes f.synced if the time has come. The caller holds f.callbacks.
func (f *Follower) noteProgress() {
	select {
	case <-f.synced:
		return
	default:
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.members {
		if m.state.State == Syncing {
			return
		}
	}
	if f.surveyed {
		close(f.synced)
	}
}
