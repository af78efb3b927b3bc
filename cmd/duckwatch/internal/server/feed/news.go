package feed

import (
	"errors"
	"slices"
	"time"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// gatherTime is the least time from one logged Coverage to the next, but for the
// first bad news. That never comes twice in a row, so a second has at most two.
const gatherTime = time.Second

// A gatherer is the state by which a feed logs many changes of Coverage as one.
type gatherer struct {
	last    time.Time
	hurried bool        // the last one did not wait
	due     *time.Timer // nil unless one is waiting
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
		for tally := range f.counts.In() {
			f.kinds[*tally.Kind] = tally.Kind
		}
	}
	f.reported = coverage
	f.renewCoverage()
}

func (f *Feed) onContact(c contact) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.contact = c; len(f.reported.Kinds) > 0 {
		f.renewCoverage()
	}
}

func (f *Feed) renewCoverage() {
	before := f.coverage
	f.coverage = newCoverage(f.contact.apply(f.reported), before.discreet)

	switch wait := gatherTime - time.Since(f.news.last); {
	case f.coverage.unknowns() > before.unknowns() && (!f.news.hurried || wait <= 0):
		f.logCoverage(true)
	case wait <= 0:
		f.logCoverage(false)
	case f.news.due == nil:
		var due *time.Timer
		due = time.AfterFunc(wait, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.news.due == due { // or else it was overtaken as it fired
				f.logCoverage(false)
			}
		})
		f.news.due = due
	}
}

func (f *Feed) logCoverage(hurried bool) {
	if f.news.due != nil {
		f.news.due.Stop()
	}
	f.news = gatherer{last: time.Now(), hurried: hurried}
	f.log.append(Change{Coverage: f.coverage}, f.size)
}
