package faults

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/google/go-cmp/cmp"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

type event = informerfactory.Event[addressable]

// withFactory runs test from both sources, on what only leases can do.
func withFactory(t *testing.T, test func(*rig, *informerfactory.Factory)) {
	t.Parallel()
	for _, source := range []string{"direct", "dynamic"} {
		t.Run(source, func(t *testing.T) {
			r := newRig(t, server.Config(), source, faultproxy.Options{HTTP2: true})
			f := informerfactory.New(r.client, informerfactory.Options{})
			r.api.stop = f.Close
			defer r.stopAndCheckForLeaks()
			test(r, f)
		})
	}
}

func (r *rig) acquire(f *informerfactory.Factory, scope informerfactory.Scope, handler func(event), opts ...informerfactory.AcquireOption) (lease *informerfactory.Lease[addressable]) {
	r.Helper()
	var err error
	r.labelled(func() {
		if lease, err = informerfactory.Acquire[addressable](r.Context(), f, r.GVR(), scope, opts...); err != nil {
			return
		}
		var subscription *informerfactory.Subscription
		if subscription, err = lease.Subscribe(handler); err == nil {
			err = subscription.WaitForSync(r.Context())
		}
	})
	if err != nil {
		r.Fatal(err)
	}
	return lease
}

// A journal writes events down as text.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) write(e event) {
	line := fmt.Sprintf("%s %s/%s", e.Type, e.Object.Namespace, e.Object.Name)
	if e.Initial {
		line += " initial"
	}
	if duck.IsStandIn(e.Old) {
		line += " was malformed"
	}
	if duck.IsStandIn(e.Object) {
		line += " is malformed"
	}
	j.add(line)
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

// next checks that exactly these lines are the new ones.
func (j *journal) next(want ...string) func() error {
	return func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if diff := cmp.Diff(want, j.lines); diff != "" {
			return fmt.Errorf("events (-want +got):\n%s", diff)
		}
		j.lines = nil
		return nil
	}
}

func TestTypedEventsAcrossNamespaces(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		putIn := func(namespace, host string) {
			w := widget("w", host)
			w["metadata"].(map[string]any)["namespace"] = namespace
			r.Put(r.T, w)
		}
		r.Install(r.T)
		putIn("a", "a")
		var j journal
		lease := r.acquire(f, informerfactory.Scope{Namespaces: []string{"a", "default"}}, j.write)
		r.eventually(j.next("ADDED a/w initial"))

		putIn("outside", "a")
		r.put("w", malformed)
		r.eventually(j.next("ADDED default/w is malformed"))
		state := lease.States()[1]
		if failures := lease.Failures(); len(failures) != 1 || state.Sync.Phase != informerfactory.Synced || state.Objects != 1 || state.Malformed != 1 || state.ConversionFailures != 1 {
			r.Errorf("failures: %v; state: %+v", failures, state)
		}
		r.put("w", "a")
		r.eventually(j.next("MODIFIED default/w was malformed"))

		// A second list shows nothing for a/w, and a new object as a new object.
		r.proxy.SilenceStreams()
		r.remove("w")
		r.put("w", "a")
		expiry := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Times: 2, Fault: faultproxy.ErrorEvent(410)})
		r.proxy.CutConnections()
		r.met(expiry, 2)
		r.eventually(j.next("DELETED default/w", "ADDED default/w"))
		putIn("a", "b")
		r.eventually(j.next("MODIFIED a/w"))
	})
}

func TestLeaseTakenBeforeItsCRD(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		var j journal
		lease := r.acquire(f, informerfactory.Scope{}, j.write, informerfactory.AllowMissing())
		if _, err := lease.Get(r.Context(), "default", "w"); !isNotServed(err) || !isNotServed(lease.Err()) {
			r.Errorf("Get: %v; Err: %v", err, lease.Err())
		}
		early := r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Fault: faultproxy.Status(404)}) // so that w is in the first list
		r.Install(r.T)
		r.put("w", "a")
		early.Remove()
		fixture.Within(r.T, 15*time.Second, j.next("ADDED default/w initial"))
		if _, err := lease.Get(r.Context(), "default", "w"); err != nil {
			r.Errorf("Get: %v", err)
		}
		r.eventually(lease.Err) // which comes after the objects
	})
}

// The heap's size says little beside a server and other tests, so this asks the
// collector whether each cycle's cache and handler are gone.
func TestAThousandLeasesLeaveNothing(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		r.Install(r.T)
		r.put("w", "a")
		var caches []weak.Pointer[duckv1.AddressableType]
		var handlers []weak.Pointer[journal]
		cycle := func() addressable {
			j := &journal{}
			lease := r.acquire(f, informerfactory.Scope{}, j.write)
			defer lease.Release()
			handlers = append(handlers, weak.Make(j))
			obj, err := lease.Get(r.Context(), "default", "w")
			if err != nil {
				r.Fatal(err)
			}
			return obj
		}
		for range 1000 {
			caches = append(caches, weak.Make(cycle()))
		}
		// And again on an informer that another lease keeps running.
		r.acquire(f, informerfactory.Scope{}, func(event) {})
		for range 1000 {
			cycle()
		}
		r.eventually(func() error {
			runtime.GC()
			if c, h := alive(caches), alive(handlers); c > 0 || h > 0 || len(f.States()) != 1 {
				return fmt.Errorf("%d caches and %d handlers are still held; running: %v", c, h, f.States())
			}
			return nil
		})
	})
}

func alive[T any](pointers []weak.Pointer[T]) (n int) {
	for _, p := range pointers {
		if p.Value() != nil {
			n++
		}
	}
	return n
}
