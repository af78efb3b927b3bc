package refs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/kinds"
)

const (
	// kindAge is how long a working feed goes without consulting discovery, and
	// so how late it may follow a new preferred version.
	kindAge = 5 * time.Minute
	// idleGrace is how long a feed outlasts its last reference, so that a
	// reconcile that returns early does not cost a list.
	idleGrace = 15 * time.Second
)

type feedKey struct {
	shape duck.Shape
	kind  duck.KindRef
	// namespace is set only if the Resolver is limited to some.
	namespace string
}

// A feed keeps one kind readable as one duck for as long as anything refers to
// it. It holds a lease that heals itself, and takes another when discovery says
// that the kind is now another resource.
type feed struct {
	tracker *Tracker
	key     feedKey
	stop    context.CancelFunc
	// Guarded by the tracker's lock.
	interests interests
	idle      *time.Timer

	// doubt brings the next survey forward.
	doubt chan struct{}
	// Reads wait until there is an answer, or until patience is closed.
	answered chan struct{}
	patience <-chan struct{}

	mu    sync.Mutex
	state feedState
	// owed is set when a read has had no answer, or one that no event will correct.
	owed bool
}

// A feedState has a lease, or else an error. Its kind is zero if discovery gave none.
type feedState struct {
	kind  kinds.Kind
	lease *informerfactory.Lease[duck.Object]
	// phase is the last that the feed has heard from the lease.
	phase informerfactory.Phase
	err   error
	// An object of the other scope sets both. The next survey clears outdated.
	outdated, suspect bool
}

func (t *Tracker) startFeed(key feedKey) (*feed, error) {
	r := t.resolver
	ctx, stop := context.WithCancel(r.life.ctx)
	patience, done := context.WithTimeout(ctx, r.syncTimeout)
	f := &feed{
		tracker: t, key: key, stop: stop, interests: newInterests(),
		doubt: make(chan struct{}, 1), answered: make(chan struct{}), patience: patience.Done(),
		state: feedState{err: fmt.Errorf("%s: %w: waiting for discovery", key.kind, ErrNotSynced)},
	}
	return f, r.life.start(func() {
		defer done()
		r.finder.Watch(ctx, kinds.WatchOptions{Changed: f.doubt}, func(s *kinds.Survey) time.Duration { return f.adopt(ctx, s) })
		f.replace(feedState{err: fmt.Errorf("%s: %w", key.kind, informerfactory.ErrStopped)})
	})
}

// await returns the current state, waiting only at the feed's start.
func (f *feed) await(ctx context.Context) (feedState, error) {
	select {
	case <-f.answered:
	case <-f.patience:
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !isClosed(f.answered) {
		if f.owed = true; ctx.Err() != nil {
			return f.state, fmt.Errorf("%s: %w: %w", f.key.kind, ErrNotSynced, context.Cause(ctx))
		}
	}
	return f.state, nil
}

// adopt returns how long the survey will do.
func (f *feed) adopt(ctx context.Context, survey *kinds.Survey) time.Duration {
	kind, err := survey.Find(f.key.kind)
	f.mu.Lock()
	now := f.state
	f.mu.Unlock()
	switch {
	case err != nil:
		f.replace(feedState{err: err})
		return 0
	case now.kind.Resource != kind.Resource || now.kind.Namespaced != kind.Namespaced || now.kind.Watchable != kind.Watchable:
		f.connect(ctx, kind)
	case now.suspect || now.phase == informerfactory.Missing:
		f.update(func(now *feedState) { now.outdated = false })
		return 0
	}
	return kindAge
}

func (f *feed) connect(ctx context.Context, kind kinds.Kind) {
	r, state := f.tracker.resolver, feedState{kind: kind, phase: informerfactory.Syncing}
	var scope informerfactory.Scope
	if len(r.namespaces) > 0 {
		scope.Namespaces = []string{f.key.namespace}
	}
	if kind.Namespaced && len(r.namespaces) > 0 && !slices.Contains(r.namespaces, f.key.namespace) {
		state.err = fmt.Errorf("%s: namespace %q is %w (%s)", f.key.kind, f.key.namespace, informerfactory.ErrOutOfScope, strings.Join(r.namespaces, ", "))
	} else {
		state.lease, state.err = informerfactory.AcquireShape(ctx, r.factory, f.key.shape, kind.Resource, scope, informerfactory.NoWait(), informerfactory.ForKind(kind))
	}
	if f.replace(state); state.lease == nil {
		return
	}
	if _, err := state.lease.SubscribeWithSync(func(e informerfactory.Event[duck.Object]) { f.handle(state.lease, kind, e) }); err != nil {
		f.replace(feedState{kind: kind, err: err})
	}
}

func (f *feed) replace(state feedState) {
	f.update(func(now *feedState) {
		if now.lease != nil {
			now.lease.Release()
		}
		*now = state
	})
}

func (f *feed) handle(from *informerfactory.Lease[duck.Object], kind kinds.Kind, event informerfactory.Event[duck.Object]) {
	switch {
	case event.Type == informerfactory.SyncChanged:
		f.update(func(now *feedState) {
			if now.lease == from {
				now.phase, now.err = event.Sync.Phase, nil
				if now.phase != informerfactory.Synced && now.phase != informerfactory.Stale {
					now.err = event.Sync.Err
				}
			}
		})
		if event.Sync.Phase == informerfactory.Missing {
			backoff.Wake(f.doubt)
		}
	// A CRD that is replaced at once may never be seen to be missing.
	case kind.Namespaced != (event.Object.GetNamespace() != "") && event.Type != watch.Deleted:
		f.update(func(now *feedState) {
			if now.lease == from && !now.suspect {
				now.outdated, now.suspect = true, true
				backoff.Wake(f.doubt)
			}
		})
	// No one reads a lease before it has synced, so what fills it is never news.
	case !event.Initial:
		f.tracker.wake(func(into referrers) { f.interests.affectedBy(event, into) })
	}
}

// update changes the state, and wakes the referrers if that tells them more.
func (f *feed) update(change func(*feedState)) {
	f.mu.Lock()
	before := f.state
	change(&f.state)
	now, wasRead := f.state, f.owed || isClosed(f.answered)
	isAnswer := now.phase != informerfactory.Syncing || now.lease == nil
	if isAnswer && !isClosed(f.answered) {
		close(f.answered)
	}
	isNews := Reason(before.problem()) != Reason(now.problem()) || (f.owed && now.phase == informerfactory.Synced)
	wake := wasRead && isAnswer && isNews && !isStopped(now.err)
	f.owed = f.owed && now.phase != informerfactory.Synced
	f.mu.Unlock()
	if wake {
		f.tracker.wake(f.interests.all)
	}
}

// problem says why the lease is not to be read.
func (s feedState) problem() error {
	switch {
	case s.outdated:
		return fmt.Errorf("%s: %w: its scope has changed", s.kind, ErrNotSynced)
	case s.err == nil && s.phase == informerfactory.Syncing:
		return fmt.Errorf("%s: %w", s.kind, ErrNotSynced)
	}
	return s.err
}

// owe has the referrers woken when the lease is next Synced. It returns false if
// the lease may have got there since the read, which is then to be made again.
func (f *feed) owe(lease *informerfactory.Lease[duck.Object]) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.owed = true
	return f.state.lease == lease && lease.Err() != nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
