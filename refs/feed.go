package refs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

const (
	// healthPoll is how often a feed looks at its lease. That sends no request.
	healthPoll = time.Second
	// mappingAge is how long a working feed goes without consulting discovery,
	// and so how late it may follow a new preferred version.
	mappingAge = 5 * time.Minute
)

type feedKey struct {
	shape duck.Shape
	kind  query
	// namespace is set only if the Resolver is limited to some.
	namespace string
}

// A feed keeps one kind readable as one duck for as long as anything refers to
// it. Its goroutine does all the waiting and retrying, so that no reconcile has to.
type feed struct {
	tracker   *Tracker
	key       feedKey
	stop      context.CancelFunc
	interests interests // guarded by the tracker's lock

	// settled is closed once state is set.
	settled chan struct{}
	state   atomic.Pointer[feedState]
	// owed is set when a read has had a passing failure that no event will
	// follow, so that referrers need waking once all is well.
	owed atomic.Bool
}

// A feedState has a lease or an error. Its mapping is zero if discovery gave none.
type feedState struct {
	mapping
	lease *informerfactory.Lease[duck.Object]
	err   error
	// slow says that the informer is still syncing.
	slow bool
}

// await returns the current state, waiting only if there has never been one.
func (f *feed) await(ctx context.Context) (*feedState, error) {
	if state := f.state.Load(); state != nil {
		return state, nil
	}
	select {
	case <-f.settled:
		return f.state.Load(), nil
	case <-ctx.Done():
		f.owed.Store(true)
		return nil, fmt.Errorf("%s: %w: %w", f.key.kind, ErrNotSynced, context.Cause(ctx))
	}
}

func (f *feed) run(ctx context.Context) {
	defer f.publish(&feedState{err: fmt.Errorf("%s: %w", f.key.kind, informerfactory.ErrStopped)})
	backoff, maxAge := newBackoff(), discoveryGap
	for {
		state := f.connect(ctx, maxAge)
		if state.lease == nil && (ctx.Err() != nil || isStopped(state.err)) {
			return
		}
		f.publish(state)
		maxAge = mappingAge
		switch {
		case state.slow: // asking again at once keeps the informer syncing
		case state.lease != nil || errors.Is(state.err, informerfactory.ErrOutOfScope):
			f.monitor(ctx, state)
			backoff, maxAge = newBackoff(), discoveryGap
		default:
			delay := backoff.Step()
			sleep(ctx, delay)
			if state.mapping == (mapping{}) || errors.Is(state.err, informerfactory.ErrNotServed) {
				maxAge = max(delay/2, discoveryGap)
			}
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// newBackoff gives 1, 2, 4 and then 8 seconds, each up to a fifth longer.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: 8 * time.Second}
}

// connect makes one attempt, of at most the sync timeout.
func (f *feed) connect(ctx context.Context, maxAge time.Duration) *feedState {
	r := f.tracker.resolver
	ctx, cancel := context.WithTimeoutCause(ctx, r.syncTimeout, ErrNotSynced)
	defer cancel()
	m, err := r.catalog.find(ctx, f.key.kind, maxAge, r.syncTimeout/2)
	if err != nil {
		return &feedState{err: err}
	}
	var scope informerfactory.Scope
	if m.namespaced && len(r.namespaces) > 0 {
		if !slices.Contains(r.namespaces, f.key.namespace) {
			return &feedState{mapping: m, err: fmt.Errorf("%s: namespace %q is %w (%s)",
				f.key.kind, f.key.namespace, informerfactory.ErrOutOfScope, strings.Join(r.namespaces, ", "))}
		}
		scope.Namespaces = []string{f.key.namespace}
	}
	lease, err := informerfactory.AcquireShape(ctx, r.factory, f.key.shape, m.resource, scope)
	if err != nil {
		return &feedState{mapping: m, err: err, slow: errors.Is(err, ErrNotSynced)}
	}
	if _, err := lease.Subscribe(f.handle); err != nil {
		lease.Release()
		return &feedState{mapping: m, err: err}
	}
	return &feedState{mapping: m, lease: lease}
}

func (f *feed) handle(event informerfactory.Event[duck.Object]) {
	// No one reads the lease before this handler is subscribed, so what it
	// replays is never news.
	if !event.Initial {
		f.tracker.wake(func(into referrers) { f.interests.affectedBy(event, into) })
	}
}

// publish replaces the state, and wakes the referrers if that tells them more.
func (f *feed) publish(state *feedState) {
	old := f.state.Swap(state)
	if old == nil {
		close(f.settled)
	} else if old.lease != nil {
		old.lease.Release()
	}
	changed := old != nil && (state.lease != nil || Reason(old.err) != Reason(state.err))
	if (f.owed.Swap(false) || changed) && !isStopped(state.err) {
		f.tracker.wake(f.interests.all)
	}
}

// monitor returns once the state's resource is no longer the one to read.
func (f *feed) monitor(ctx context.Context, state *feedState) {
	for sleep(ctx, healthPoll) {
		if state.lease != nil {
			err := state.lease.Err()
			if errors.Is(err, informerfactory.ErrNotServed) || isStopped(err) {
				return
			}
			if err == nil && f.owed.Swap(false) {
				f.tracker.wake(f.interests.all)
			}
		}
		m, err := f.tracker.resolver.catalog.find(ctx, f.key.kind, mappingAge, healthPoll)
		if err == nil && (m.resource != state.resource || m.namespaced != state.namespaced) {
			return
		}
	}
}
