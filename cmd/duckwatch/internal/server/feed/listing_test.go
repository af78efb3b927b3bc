package feed

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/apis"
)

// readAll gives the name and version of each record that is left.
func readAll(t *testing.T, l *Listing) (got []string) {
	t.Helper()
	defer l.Close()
	for {
		changes, err := l.Read(make([]Change, 7))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range changes {
			if c.EndOfState {
				return got
			}
			got = append(got, c.New.Name+" "+c.New.version)
		}
	}
}

func TestListingsOutlastChanges(t *testing.T) {
	f, model, random := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1 << 30}), map[string]string{}, rand.New(rand.NewPCG(1, 2))
	moments := map[*Listing][]string{}
	// The feed grows, and shrinks down to nothing.
	for _, putsInTen := range []int{9, 1, 7, 0, 5} {
		for step := range 2000 {
			name := fmt.Sprintf("w%03d", random.IntN(200))
			if random.IntN(10) < putsInTen {
				publish(f, watch.Modified, name, step)
				model[name] = fmt.Sprint(name, " ", step)
			} else {
				publish(f, watch.Deleted, name, step)
				delete(model, name)
			}
			if step%97 == 0 {
				l, _ := f.List("", Position{})
				moments[l] = slices.Sorted(maps.Values(model))
			}
		}
	}
	if len(f.log.entries) > 0 {
		t.Errorf("the log holds %d changes, which no listing reads", len(f.log.entries))
	}
	for l, want := range moments {
		if diff := cmp.Diff(want, readAll(t, l)); diff != "" {
			t.Fatalf("a listing has changed since its moment (-want +got):\n%s", diff)
		}
	}
}

func TestKeptMoment(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(f *Feed, moment string)
		want      string
	}{
		"is there for the next page": {func(*Feed, string) {}, "b 1"},
		"expires":                    {func(*Feed, string) { time.Sleep(keepTime + time.Second) }, "b 2"},
		"is forgotten":               {(*Feed).Forget, "b 2"},
		"falls behind": {func(f *Feed, _ string) {
			for n := range 100 {
				publish(f, watch.Modified, "a", 3+n)
			}
		}, "b 2"},
		"gives way to newer ones": {func(f *Feed, _ string) {
			for range maxKept {
				l, summary := f.List("", Position{})
				l.Keep(summary)
			}
		}, "b 2"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1000})
				publish(f, watch.Added, "a", 1)
				publish(f, watch.Added, "b", 1)
				first, summary := f.List("", Position{})
				first.Keep(summary)
				first.Close()
				publish(f, watch.Modified, "b", 2)
				test.meanwhile(f, first.Moment)

				next, _ := f.List(first.Moment, Position{Namespace: "ns", Name: "a"})
				if got := readAll(t, next); !slices.Equal(got, []string{test.want}) || (next.Moment == first.Moment) != (test.want == "b 1") {
					t.Errorf("got %q, want %q; of the same moment: %t", got, test.want, next.Moment == first.Moment)
				}
			})
		})
	}
}

func TestSlowListingIsDroppedAndHoldsNothing(t *testing.T) {
	f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1000})
	publish(f, watch.Added, "a", 1)
	slow, _ := f.List("", Position{})
	for i := range 100 {
		publish(f, watch.Modified, "a", i)
	}
	if _, err := slow.Read(make([]Change, 1)); !errors.Is(err, ErrBehind) || slow.state != nil || len(f.log.readers) > 0 {
		t.Errorf("got %v and the state %v, want ErrBehind and none", err, slow.state)
	}
}

// fill gives a feed so many objects of each kind in each namespace.
func fill(f *Feed, kinds, namespaces, objects int) {
	for k := range kinds {
		target := widgets
		target.Resource.Resource = fmt.Sprintf("r%03d", k)
		pack := f.transformFor(target)
		for i := range namespaces * objects {
			meta := metav1.ObjectMeta{Namespace: fmt.Sprint("n", i/objects), Name: fmt.Sprintf("r%03d-n%d-%02d", k, i/objects, i%objects)}
			publishTo(f, target, watch.Added, pack(&apis.Addressable{ObjectMeta: meta}))
		}
	}
}

func partsIn(summary Summary, namespaces ...string) (parts []Part) {
	for tally := range summary.Counts.In(namespaces...) {
		parts = append(parts, tally.Part)
	}
	return parts
}

func TestNarrowedListingHasItsPartsFromAnyPosition(t *testing.T) {
	f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 1 << 30})
	fill(f, 3, 4, 9)
	var want []string
	positions := []Position{{}}
	f.records.Ascend(func(r *Record) bool {
		if r.Namespace == "n1" || r.Namespace == "n3" {
			want, positions = append(want, r.Name+" "), append(positions, r.Position())
		}
		return true
	})
	for i, after := range positions {
		l, summary := f.List("", after)
		publish(f, watch.Added, fmt.Sprint("later", i), 1)
		l.Narrow(slices.Repeat(partsIn(summary, "n3", "absent", "n1"), 2))
		if got := readAll(t, l); !slices.Equal(got, want[i:]) {
			t.Fatalf("after %v: got %q, want %q", after, got, want[i:])
		}
		if counted := slices.Collect(summary.Counts.In("ns")); i > 0 && counted[0].Objects != i {
			t.Fatalf("the counts have changed since their moment: %d, want %d", counted[0].Objects, i)
		}
	}
}

// BenchmarkKeptMoments has 210,000 objects, of 300 kinds in 100 namespaces. Each
// operation changes one and begins a paged list of one namespace, which is kept.
func BenchmarkKeptMoments(b *testing.B) {
	f := newFeed(apis.AddressableDuck, Options{MaxBacklog: 16 << 20})
	fill(f, 300, 100, 7)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	before, page := heap(), make([]Change, 10)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		publish(f, watch.Added, fmt.Sprint(i), 1)
		l, summary := f.List("", Position{})
		l.Keep(summary)
		l.Narrow(partsIn(summary, "n99"))
		if got, err := l.Read(page); err != nil || len(got) != len(page) {
			b.Fatalf("got %d objects and %v", len(got), err)
		}
		l.Close()
	}
	b.ReportMetric(heap()-before, "kept-MB")
	runtime.KeepAlive(f)
}
