package refs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/closed"
	"github.com/duckwatch/duckwatch/internal/idle"
	"github.com/duckwatch/duckwatch/kinds"
)

const (
	// kindAge is how long a working feed goes without consulting discovery, and
	// so how late it may follow a new preferred version.
	kindAge = 5 * time.Minute
	// idleGrace is how long a feed outlasts its last reference, so that a
	// reconcile that returns early does not cost a list.
	idleGrace = 15 * time.Second
	// teardownTime outlasts the second or so for which a server keeps a deleted
	// CRD's watches open, and the five for which a lease then stays Synced. Until
	// then the lease does not show the objects of a CRD that replaces it.
	teardownTime = 15 * time.Second
)

type feedKey struct {
	shape duck.Shape
	kind  duck.KindRef
	// namespace is set only if the Resolver is limited to some.
	namespace    string
	onlyOnChange bool
}

func (k feedKey) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.kind.Group, Kind: k.kind.Kind}
}

// A feed keeps one kind readable as one duck for as long as anything refers to
// it. It holds a lease that heals itself, and takes another when discovery says
// that the kind is now another resource.
type feed struct {
	tracker *Tracker
	key     feedKey
	started time.Time
	stop    context.CancelFunc
	// isSame, if set, finds the updates that wake no one.
	isSame func(a, b duck.Object) bool
	// Guarded by the tracker's lock.
	interests interests
	idle      idle.Timer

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
	view
	// phase is the last that the feed has heard from the lease.
	phase informerfactory.Phase
	err   error
	// An object of the other scope sets both. The next survey clears outdated.
	outdated, suspect bool
	// objects counts what the feed has heard of, and emptied is since when that is 0.
	objects int
	emptied time.Time
}

func (t *Tracker) startFeed(key feedKey) (*feed, error) {
	r := t.resolver
	ctx, stop := context.WithCancel(r.life.ctx)
	patience, done := context.WithTimeout(ctx, r.options.SyncTimeout)
	f := &feed{
		tracker: t, key: key, started: time.Now(), stop: stop, interests: newInterests(),
		doubt: make(chan struct{}, 1), answered: make(chan struct{}), patience: patience.Done(),
		state: feedState{err: fmt.Errorf("%s: %w: waiting for discovery", key.kind, ErrNotSynced)},
	}
	if key.onlyOnChange {
		f.isSame = sameness(key.shape)
	}
	options := kinds.WatchOptions{Changed: f.doubt}
	if f.isOfHealth() {
		options.Duck = apis.HealthDuck // only a schema tells that a kind has no status
	}
	return f, r.life.start(func() {
		defer done()
		r.finder.Watch(ctx, options, func(s *kinds.Survey) time.Duration { return f.adopt(ctx, s) })
		f.replace(feedState{err: fmt.Errorf("%s: %w", key.kind, informerfactory.ErrStopped)})
	})
}

func (f *feed) isOfHealth() bool { return f.key.shape == f.tracker.resolver.health }

// await returns the current state, waiting only at the feed's start.
func (f *feed) await(ctx context.Context) (feedState, error) {
	select {
	case <-f.answered:
	case <-f.patience:
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !closed.Is(f.answered) {
		if f.owed = true; ctx.Err() != nil {
			return f.state, fmt.Errorf("%s: %w: %w", f.key.kind, ErrNotSynced, context.Cause(ctx))
		}
	}
	return f.state, nil
}

// adopt returns how long the survey will do.
func (f *feed) adopt(ctx context.Context, survey *kinds.Survey) time.Duration {
	kind, err := f.find(ctx, survey)
	kind.HasStatus = kind.HasStatus || !f.isOfHealth() // no other duck is read anew for it
	f.mu.Lock()
	now := f.state
	f.mu.Unlock()
	switch {
	// The lease weighs its own evidence. It keeps its objects if only its version
	// is withdrawn, or the discovery of a starting server lacks the kind.
	case err != nil && now.lease != nil && (now.phase == informerfactory.Synced || now.phase == informerfactory.Stale):
		return 0
	case err != nil:
		f.replace(feedState{err: err})
		return 0
	case now.kind.Key(f.key.shape) != kind.Key(f.key.shape):
		f.connect(ctx, kind)
	case now.suspect || mayHaveMoved(now.phase):
		f.update(func(now *feedState) { now.outdated = false })
		return 0
	}
	return kindAge
}

// find takes the kind from any survey, but its absence only from one that began after the feed did.
func (f *feed) find(ctx context.Context, survey *kinds.Survey) (kinds.Kind, error) {
	kind, err := survey.Find(f.key.kind)
	if !errors.Is(err, kinds.ErrNotServed) {
		return kind, err
	}
	r := f.tracker.resolver
	// Surveys are a second apart, which a storm of unknown kinds must not wait for one by one.
	if !closed.Is(f.answered) && !r.freshSurveys.Allow() {
		f.replace(feedState{err: fmt.Errorf("find %s: %w, unless it has just been installed", f.key.kind, kinds.ErrNotServed)})
	}
	if survey, err = r.finder.Survey(ctx, time.Since(f.started)); err != nil {
		return kind, fmt.Errorf("find %s: %w", f.key.kind, err)
	}
	return survey.Find(f.key.kind)
}

// mayHaveMoved reports whether discovery may have another resource or version for the kind.
func mayHaveMoved(phase informerfactory.Phase) bool {
	return phase == informerfactory.Missing || phase == informerfactory.Stale || phase == informerfactory.Failed
}

func (f *feed) connect(ctx context.Context, kind kinds.Kind) {
	state := feedState{phase: informerfactory.Syncing}
	if state.view, state.err = f.viewOf(kind); state.err == nil {
		state.err = state.acquire(ctx, informerfactory.NoWait())
	}
	if f.replace(state); state.lease == nil {
		return
	}
	if _, err := state.lease.SubscribeWithSync(func(e informerfactory.Event[duck.Object]) { f.handle(state.lease, kind, e) }); err != nil {
		f.replace(feedState{view: view{kind: kind}, err: err})
	}
}

// viewOf returns a view that has no lease yet.
func (f *feed) viewOf(kind kinds.Kind) (view, error) {
	r := f.tracker.resolver
	v := view{resolver: r, kind: kind, shape: f.key.shape, scope: r.scopeOf(kind.GroupKind())}
	allowed := v.scope.Namespaces
	if len(allowed) == 0 || !kind.Namespaced {
		return v, nil
	}
	if !slices.Contains(allowed, f.key.namespace) {
		return v, fmt.Errorf("%s: namespace %q is %w (%s)", f.key.kind, f.key.namespace, informerfactory.ErrOutOfScope, strings.Join(allowed, ", "))
	}
	v.scope.Namespaces = []string{f.key.namespace}
	return v, nil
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
	if event.Type != watch.Modified {
		f.count(from, event.Type)
	}
	switch {
	case event.Type == informerfactory.SyncChanged:
		f.update(func(now *feedState) {
			if now.lease == from {
				now.phase, now.err = event.Sync.Phase, nil
				if now.phase != informerfactory.Stale || f.isOfHealth() {
					now.err = event.Sync.Err
				}
			}
		})
		if mayHaveMoved(event.Sync.Phase) {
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
	case event.Type == watch.Modified && f.isSame != nil && f.isSame(event.Old, event.Object):
	// No one reads a lease before it has synced, so what fills it is never news.
	case !event.Initial:
		f.tracker.wake(func(into referrers) { f.interests.affectedBy(event, into) })
	}
}

func (f *feed) count(from *informerfactory.Lease[duck.Object], event watch.EventType) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch now := &f.state; {
	case now.lease != from:
	case event == watch.Added:
		now.objects, now.emptied = now.objects+1, time.Time{}
	case event == watch.Deleted:
		if now.objects--; now.objects == 0 {
			now.emptied = time.Now()
		}
	}
}

// mayBeReplaced reports whether the kind may have changed its scope unseen. A CRD
// loses all its objects before it goes, and its successor's come with a new list.
func (f *feed) mayBeReplaced(read *feedState) bool {
	if !strings.Contains(f.key.kind.Group, ".") { // as the group of every CRD does
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now := &f.state
	return now.lease != read.lease || now.suspect || read.phase != informerfactory.Synced || time.Since(now.emptied) < teardownTime
}

// update changes the state, and wakes the referrers if that tells them more.
func (f *feed) update(change func(*feedState)) {
	f.mu.Lock()
	before := f.state
	change(&f.state)
	now, wasRead := f.state, f.owed || closed.Is(f.answered)
	isAnswer := now.phase != informerfactory.Syncing || now.lease == nil
	if isAnswer && !closed.Is(f.answered) {
		close(f.answered)
	}
	was, is := before.problem(), now.problem()
	isNews := Reason(was) != Reason(is) || apierrors.IsNotFound(was) != apierrors.IsNotFound(is) || (f.owed && now.phase == informerfactory.Synced)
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
