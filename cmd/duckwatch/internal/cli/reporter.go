package cli

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// A kindReporter tells the user, on stderr, how the kinds of a flock fare.
type kindReporter struct {
	*app
	showsProgress bool

	mu      sync.Mutex
	last    follow.Coverage
	started bool // the first kinds have been read
}

func (r *kindReporter) report(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, now := r.last, e.Coverage
	r.last = now
	if r.showsProgress && !r.started && len(now.Kinds) > 0 {
		read := slices.DeleteFunc(slices.Clone(now.Kinds), func(k follow.KindSync) bool { return k.Phase == informerfactory.Syncing })
		r.showProgress(fmt.Sprintf("Read %d of %d kinds", len(read), len(now.Kinds)))
	}

	switch e.Sync.Phase {
	case informerfactory.Failed:
		r.notef("error: %v", e.Sync.Err)
	case informerfactory.Stale:
		r.notef("warning: %v", e.Sync.Err)
	case informerfactory.Missing:
		r.notef("note: %s is gone", e.Target.Kind)
	case informerfactory.Synced:
		if r.started {
			r.notef("note: watching %s", e.Target)
		}
	case informerfactory.Syncing:
		if apierrors.IsTooManyRequests(e.Sync.Err) {
			r.notef("warning: %v", e.Sync.Err)
		}
	default:
		r.reportSurvey(before, now)
	}
}

func (r *kindReporter) reportSurvey(before, now follow.Coverage) {
	for _, k := range before.Kinds {
		isKept := slices.ContainsFunc(now.Kinds, func(other follow.KindSync) bool { return other.String() == k.String() })
		if !isKept && k.Phase != informerfactory.Missing {
			r.notef("note: %s is gone", k.Kind)
		}
	}
	if fmt.Sprint(before.Gaps) == fmt.Sprint(now.Gaps) {
		return
	}
	for _, gap := range now.Gaps {
		if !errors.Is(gap, informerfactory.ErrNotSynced) {
			r.notef("warning: %v", gap)
		}
	}
}

func (r *kindReporter) kinds() []follow.KindSync {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last.Kinds
}

func (r *kindReporter) endProgress() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
	r.showProgress("")
}
