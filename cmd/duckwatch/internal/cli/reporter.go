package cli

import (
	"fmt"
	"sync"

	"github.com/duckwatch/duckwatch/follow"
)

// A kindReporter tells the user, on stderr, how the kinds of a follower fare.
type kindReporter struct {
	*app
	showsProgress bool

	mu      sync.Mutex
	states  map[string]follow.State
	syncing int
	started bool // the first kinds have been read
}

func (r *kindReporter) kind(k follow.KindState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := k.String()
	before := r.states[name]
	r.states[name] = k.State
	switch {
	case k.State == follow.Syncing:
		r.syncing++
	case before == follow.Syncing:
		r.syncing--
	}
	if r.showsProgress && !r.started {
		r.showProgress(fmt.Sprintf("Read %d of %d kinds", len(r.states)-r.syncing, len(r.states)))
	}

	switch k.State {
	case follow.Failed:
		r.notef("error: %v", k.Err)
	case follow.Stale:
		r.notef("warning: %v", k.Err)
	case follow.Missing, follow.Removed:
		if before != follow.Missing {
			r.notef("note: %s is gone", k.Kind)
		}
	case follow.Synced:
		if r.started {
			r.notef("note: watching %s", name)
		}
	case follow.Syncing:
	}
}

func (r *kindReporter) problems(errs []error) {
	for _, err := range errs {
		r.notef("warning: %v", err)
	}
}

func (r *kindReporter) endProgress() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
	r.showProgress("")
}
