package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// Discovery and the published schemas trail a CRD, so after a change the pause
// between surveys starts short and doubles. The longest pause is also how soon
// a kind is noticed without the right to watch CRDs, or in an aggregated API.
const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 10 * time.Second
	// firstSurveyAge lets a survey that the caller has just made serve as the first.
	firstSurveyAge = 2 * time.Second
)

func (f *Follower) followKinds(ctx context.Context) {
	changed := make(chan struct{}, 1)
	f.running.Go(func() { f.watchCRDs(ctx, changed) })

	since, pause := time.Now().Add(-firstSurveyAge), shortestPause
	for {
		survey, err := f.Finder.SurveySince(ctx, since)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			f.setProblems([]error{err})
		} else {
			f.reconcile(ctx, f.Select(survey))
		}

		// Sleeping the shortest pause in any case gathers a burst of changes.
		since = time.Now()
		if !sleep(ctx, shortestPause) {
			return
		}
		select {
		case <-changed:
			since, pause = time.Now(), shortestPause
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		case <-ctx.Done():
			return
		}
	}
}

// watchCRDs signals each change to a CRD. Followers of one Factory share the informer.
func (f *Follower) watchCRDs(ctx context.Context, changed chan<- struct{}) {
	signal := func(informerfactory.Event[*metav1.PartialObjectMetadata]) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for {
		lease, err := informerfactory.Acquire[*metav1.PartialObjectMetadata](ctx, f.Factory, kinds.CRDs, informerfactory.Scope{})
		if err == nil {
			if _, err = lease.Subscribe(signal); err == nil {
				<-ctx.Done()
			}
			lease.Release()
		}
		// The timed surveys go on meanwhile, so a failure here needs no report.
		if !sleep(ctx, time.Minute) {
			return
		}
	}
}

func (f *Follower) reconcile(ctx context.Context, selection Selection) {
	wanted := map[Target]bool{}
	for _, target := range selection.Targets {
		wanted[target.key()] = true
	}
	var added []*member
	f.mu.Lock()
	members := maps.Clone(f.members)
	for _, target := range selection.Targets {
		m := f.members[target.key()]
		if m == nil {
			m = newMember(ctx, target)
			f.members[target.key()], added = m, append(added, m)
		}
		m.state.Via = target.Via
	}
	f.mu.Unlock()

	// At a change of version, the new one is listed as Syncing throughout, and
	// starts only after the old one's objects are deleted.
	for key, m := range members {
		if !wanted[key] && (!selection.hides(key) || selection.hasOtherVersion(key)) {
			f.remove(m)
		}
	}
	for _, m := range added {
		f.setState(m, Syncing, nil)
		f.running.Go(func() { f.run(m) })
	}
	f.setProblems(selection.Problems)
}

// hides reports whether target may be absent only because its group could not be looked at.
func (s Selection) hides(target Target) bool {
	return slices.ContainsFunc(s.Problems, func(err error) bool {
		gap, ok := errors.AsType[*kinds.Gap](err)
		return ok && gap.Covers(target.Kind)
	})
}

func (s Selection) hasOtherVersion(target Target) bool {
	return slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Resource.GroupResource() == target.Resource.GroupResource() })
}

func (f *Follower) setProblems(problems []error) {
	f.callbacks.Lock()
	defer f.callbacks.Unlock()
	f.mu.Lock()
	same := fmt.Sprint(f.problems) == fmt.Sprint(problems)
	f.problems, f.surveyed = problems, true
	f.mu.Unlock()
	if !same && f.OnProblems != nil {
		f.OnProblems(problems)
	}
	f.noteProgress()
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
