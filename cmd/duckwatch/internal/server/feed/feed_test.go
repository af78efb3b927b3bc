package feed

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

var widgets = follow.Target{Kind: kinds.Kind{Kind: "Widget", Namespaced: true}}

func publish(f *Feed, eventType watch.EventType, name string, version int) {
	obj := &apis.Addressable{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, ResourceVersion: strconv.Itoa(version)}}
	publishTo(f, widgets, eventType, obj)
}

func publishTo(f *Feed, target follow.Target, eventType watch.EventType, obj duck.Object) {
	f.onEvent(follow.Event[duck.Object]{Target: target, Event: informerfactory.Event[duck.Object]{Type: eventType, Object: obj}})
}

// drain reads for as long as the subscription says that it is ready.
func drain(t *testing.T, s *Subscription) []string {
	t.Helper()
	describe := func(r *Record) string {
		if r == nil {
			return ""
		}
		return r.Name + r.version
	}
	var got []string
	for len(s.Ready()) > 0 {
		<-s.Ready()
		changes, err := s.Read(make([]Change, 2))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range changes {
			switch {
			case c.EndOfState:
				got = append(got, "end")
			case c.Coverage != nil:
				got = append(got, string(c.Coverage.Kinds[0].Phase))
			case c.Deleted:
				got = append(got, describe(c.Old)+">gone")
			default:
				got = append(got, describe(c.Old)+">"+describe(c.New))
			}
		}
	}
	return got
}

func TestSubscriptionGetsTheStateAndThenEveryChangeInOrder(t *testing.T) {
	f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1 << 20})
	publish(f, watch.Added, "a", 1)
	publish(f, watch.Added, "b", 2)
	publish(f, watch.Modified, "b", 3)
	s, _ := f.Subscribe()
	publish(f, watch.Deleted, "a", 4)
	publish(f, watch.Added, "c", 5)
	f.onCoverage(follow.Coverage{Kinds: []follow.KindSync{{Target: widgets, Sync: informerfactory.Sync{Phase: informerfactory.Synced}}}})
	publish(f, watch.Modified, "b", 6)

	want := []string{">a1", ">b3", "end", "a1>gone", ">c5", "synced", "b3>b6"}
	if diff := cmp.Diff(want, drain(t, s)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	records, tallies := f.Unhealthy(), slices.Collect(f.Summary().Counts.In())
	if len(records) != 2 || len(tallies) != 1 || *tallies[0] != (Tally{records[0].Part(), duck.StatePending, duck.Unknown, 2}) {
		t.Errorf("%d records with counts %v, want 2 that are pending", len(records), tallies)
	}
}

func TestObjectIsTheSameInAnotherVersion(t *testing.T) {
	f, moved := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1 << 20}), widgets
	moved.Resource.Version = "v2"
	publish(f, watch.Added, "a", 1)
	s, _ := f.Subscribe()
	publishTo(f, moved, watch.Modified, &apis.Addressable{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", ResourceVersion: "2"}})
	tallies := slices.Collect(f.Summary().Counts.In())
	if got := drain(t, s); !slices.Equal(got, []string{">a1", "end", "a1>a2"}) || len(tallies) != 1 || tallies[0].Kind.Resource != moved.Resource {
		t.Errorf("got %v, with counts %v", got, tallies)
	}
}

func TestSlowSubscriptionIsDroppedAndHoldsNothing(t *testing.T) {
	for name, readFirst := range map[string]int{"at its start": 1, "within the state": 3, "after the state": 20} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1000})
			for i := range 10 {
				publish(f, watch.Added, fmt.Sprint("w", i), 1)
			}
			slow, _ := f.Subscribe()
			if _, err := slow.Read(make([]Change, readFirst)); err != nil {
				t.Fatal(err)
			}
			quick, _ := f.Subscribe()
			drain(t, quick)
			for i := range 1000 {
				publish(f, watch.Modified, "w0", i)
				if got := drain(t, quick); len(got) != 1 || len(f.log.entries) > 50 {
					t.Fatalf("change %d: the quick reader got %v, and the log holds %d", i, got, len(f.log.entries))
				}
			}
			if _, err := slow.Read(make([]Change, 1)); !errors.Is(err, ErrBehind) || slow.state != nil {
				t.Errorf("got %v and the state %v, want ErrBehind and none", err, slow.state)
			}
		})
	}
}

func TestWholeKindMayComeOrGoAtOnce(t *testing.T) {
	f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1})
	s, _ := f.Subscribe()
	drain(t, s)
	for _, eventType := range []watch.EventType{watch.Added, watch.Deleted} {
		for i := range 500 {
			publish(f, eventType, fmt.Sprint("w", i), 1)
		}
		if got := drain(t, s); len(got) != 500 {
			t.Errorf("%s: got %d changes, want 500", eventType, len(got))
		}
	}
	s.Close()
	publish(f, watch.Added, "a", 1)
	if len(f.log.entries) > 0 {
		t.Errorf("the log holds %d changes for nobody", len(f.log.entries))
	}
}

func TestUnhealthyObjectsAreDated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFeed(apis.HealthDuck, Options{}), time.Now().Unix()
		const none = math.MinInt
		// Each step comes ten seconds after the last, and times are seconds from the first.
		for i, step := range []struct {
			health                 duck.Health
			says, since, unhealthy int64
		}{
			{duck.Progressing, none, 0, 0},
			{duck.Progressing, none, 0, 0},
			{duck.Degraded, none, 20, 0},
			{duck.Progressing, 28, 28, 0},
			{duck.Suspended, none, 40, 40},
			{duck.Progressing, none, 50, 50},
			{duck.Healthy, none, -start, -start},
			{duck.Failed, -500, -500, -500},
			{duck.Healthy, 75, 75, -start},
			{duck.Terminating, 120, 120, 90},
		} {
			obj := &apis.Checkup{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: duck.Diagnosis{Health: step.health}}
			if step.says != none {
				obj.Status.Since = metav1.Unix(start+step.says, 0)
			}
			publishTo(f, widgets, watch.Modified, obj)
			r, _ := f.records.Min()
			if r.since-start != step.since || r.UnhealthySince-start != step.unhealthy || (len(f.Unhealthy()) == 0) != (step.health == duck.Healthy) {
				t.Errorf("step %d: since %d and unhealthy since %d, want %+v", i, r.since-start, r.UnhealthySince-start, step)
			}
			if row := decode[Row](t, r.Row()); max(row.Since.Unix(), 0) != r.since {
				t.Errorf("step %d: the row says since %s", i, row.Since)
			}
			time.Sleep(10 * time.Second)
		}
	})
}
