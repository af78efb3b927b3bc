package informerfactory

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A Phase says how far a cache can be trusted.
type Phase string

// The phases.
const (
	// Syncing means that it is being filled, at first or after it was Missing.
	Syncing Phase = "syncing"
	// Synced means that it holds all of the last list, and follows a watch that
	// has shown that it works.
	Synced Phase = "synced"
	// Stale means that it was Synced, and may now be behind. It keeps its objects.
	Stale Phase = "stale"
	// Failed means that it could not be filled.
	Failed Phase = "failed"
	// Missing means that the API server says that it does not serve the resource.
	// The cache is empty.
	Missing Phase = "missing"
)

// isClaim is true of the phases that say what the server has. They are told only
// after the events that make them true. The others are told at once.
func (p Phase) isClaim() bool { return p == Synced || p == Missing }

// Sync is the state of a cache. In every Phase but Synced it keeps trying.
type Sync struct {
	Phase Phase
	// Err is nil only if Synced. It wraps the cause, and [ErrNotServed] if
	// Missing or otherwise [ErrStale].
	Err error
	// Since is when the Phase began.
	Since time.Time
}

// combine gives the Sync of a cache that is made of parts.
func combine(parts []Sync) Sync {
	if len(parts) == 1 {
		return parts[0]
	}
	worstLast := []Phase{Synced, Missing, Stale, Syncing, Failed}
	all := slices.MaxFunc(parts, func(a, b Sync) int {
		if a.Phase == b.Phase {
			return a.Since.Compare(b.Since)
		}
		return slices.Index(worstLast, a.Phase) - slices.Index(worstLast, b.Phase)
	})
	var errs []error
	for _, part := range parts {
		if part.Phase == Synced && all.Phase == Missing { // one of them has yet to notice
			return Sync{Stale, fmt.Errorf("%w: %s", ErrStale, all.Err.Error()), all.Since}
		}
		// Missing beside trouble would pass for the whole cache's.
		if part.Phase != Missing || all.Phase == Missing {
			errs = append(errs, part.Err)
		}
	}
	all.Err = errors.Join(errs...)
	return all
}

// news is one Sync of an informer. It never changes.
type news struct {
	Sync
	cause error
	// gist is equal for news that differ only in details, as retries do.
	gist string
	// before is, for a claim, the news that it follows.
	before *news
}

func newsOf(s *spec, phase Phase, cause error) *news {
	n := &news{Sync: Sync{Phase: phase, Err: cause, Since: time.Now()}, cause: cause, gist: string(phase) + " " + gistOf(cause)}
	switch {
	case phase == Syncing && cause == nil:
		n.Err = fmt.Errorf("%s: %w", s, ErrNotSynced)
	case phase == Syncing:
		n.Err = fmt.Errorf("%w: %w", ErrNotSynced, cause)
	case phase == Stale:
		n.Err = fmt.Errorf("%w: %w", ErrStale, cause)
	case phase == Failed:
		n.Err = alsoStale{cause}
	}
	return n
}

func gistOf(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Sprint(status.ErrStatus.Code, status.ErrStatus.Reason)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprint(err)
}

// A ledger holds an informer's Sync, and wakes those who follow it.
type ledger struct {
	// current is what holds for the store.
	current atomic.Pointer[news]

	mu sync.Mutex
	// latest is what the reader said last: current, or a claim on its way there.
	latest  *news
	changed chan struct{}
}

func newLedger(first *news) *ledger {
	l := &ledger{latest: first, changed: make(chan struct{})}
	l.current.Store(first)
	return l
}

// post records what the reader says, and returns what it said before. Bad news
// holds at once. A new claim holds only from confirm on.
func (l *ledger) post(n *news) (last *news) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last = l.latest
	switch {
	case !n.Phase.isClaim():
		if current := l.current.Load(); current.Phase == n.Phase {
			n.Since = current.Since
		}
		l.latest = n
		l.current.Store(n)
	case n.Phase != last.Phase:
		l.latest, n.before = n, last
		return last
	}
	l.wake()
	return last
}

// confirm says that the store has every event that came before a claim.
func (l *ledger) confirm(claim *news) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == claim && l.current.Swap(claim) != claim {
		l.wake()
	}
}

func (l *ledger) wake() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// A page is a ledger at one moment. changed is closed when there is more to read,
// even if that is only the same news again.
type page struct {
	current, latest *news
	changed         <-chan struct{}
}

func (l *ledger) read() page {
	l.mu.Lock()
	defer l.mu.Unlock()
	return page{l.current.Load(), l.latest, l.changed}
}
