package feed

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// A newsRig changes the state of one kind at a time, and notes when a subscriber hears what.
type newsRig struct {
	feed         *Feed
	subscription *Subscription
	kinds        []follow.KindSync
	times        []time.Time
	gaps         int // in the last that it heard
}

func newNewsRig(t *testing.T, kinds int) *newsRig {
	synced := follow.KindSync{Target: widgets, Sync: informerfactory.Sync{Phase: informerfactory.Synced}}
	r := &newsRig{feed: newFeed(apis.AddressableDuck, Options{MaxBacklog: 1 << 20}), kinds: slices.Repeat([]follow.KindSync{synced}, kinds)}
	r.feed.onCoverage(follow.Coverage{Kinds: slices.Clone(r.kinds)})
	r.subscription, _ = r.feed.Subscribe()
	drain(t, r.subscription)
	return r
}

func (r *newsRig) set(t *testing.T, kind int, isStale bool) {
	if r.kinds[kind].Sync = (informerfactory.Sync{Phase: informerfactory.Synced}); isStale {
		r.kinds[kind].Sync = informerfactory.Sync{Phase: informerfactory.Stale, Err: errors.New("down")}
	}
	r.feed.onCoverage(follow.Coverage{Kinds: slices.Clone(r.kinds)})
	r.listen(t, 0)
}

func (r *newsRig) listen(t *testing.T, d time.Duration) {
	for end := time.After(d); ; {
		changes, err := r.subscription.Read(make([]Change, 1))
		if err != nil {
			t.Fatal(err)
		}
		if len(changes) > 0 {
			r.times, r.gaps = append(r.times, time.Now()), len(changes[0].Coverage.Explained())
			continue
		}
		select {
		case <-r.subscription.Ready():
		case <-end:
			return
		}
	}
}

func TestOutageIsToldAtOnceAndThenSummedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newNewsRig(t, 305)
		for _, isStale := range []bool{true, false} {
			for kind := range r.kinds {
				if r.set(t, kind, isStale); isStale && kind == 0 && r.gaps != 1 {
					t.Fatal("the first bad news had to wait")
				}
				r.listen(t, time.Millisecond)
			}
			if r.listen(t, 5*time.Second); (r.gaps == 305) != isStale || (r.gaps == 0) == isStale {
				t.Errorf("stale: %t, and %d gaps were told", isStale, r.gaps)
			}
		}
		if len(r.times) != 4 {
			t.Errorf("told at %v, want four times", r.times)
		}
	})
}

func TestNoSecondHasThreeCoverages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, random := newNewsRig(t, 3), rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			r.set(t, random.IntN(3), random.IntN(2) == 0)
			r.listen(t, time.Duration(random.IntN(1<<random.IntN(12)))*time.Millisecond)
		}
		for i := 2; i < len(r.times); i++ {
			if span := r.times[i].Sub(r.times[i-2]); span < time.Second {
				t.Fatalf("three came within %s", span)
			}
		}
		if r.listen(t, 2*gatherTime); r.gaps != r.feed.Summary().unknowns() || len(r.times) < 100 {
			t.Errorf("the last of %d told of %d gaps, want %d", len(r.times), r.gaps, r.feed.Summary().unknowns())
		}
	})
}
