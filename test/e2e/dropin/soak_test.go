//go:build e2e

// Package dropin runs the stock caches of Knative and controller-runtime beside ours, on two API servers.
package dropin

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

var (
	soak = flag.Duration("soak", 0, "keep TestSoak going for this long, instead of for one round")
	seed = flag.Int64("seed", 1, "the seed of TestSoak's steps")
)

// What an object can be, other than at a host. No host is written twice.
const absent, malformed = "absent", "malformed"

func valueOf(obj addressable) string {
	if obj.Status.Address == nil || obj.Status.Address.URL == nil {
		return "blank"
	}
	return obj.Status.Address.URL.Host
}

// A history has each object's values in order. One is added just before it is written.
type history struct {
	mu     sync.Mutex
	values map[string][]string
}

func (h *history) add(name, value string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.values[name] = append(h.values[name], value)
}

func (h *history) latest(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if values := h.values[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return absent
}

func (h *history) find(obj addressable) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Index(h.values[obj.Name], valueOf(obj))
}

func (h *history) wasAbsentAfter(name string, at int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.values[name][at+1:], absent)
}

type soaker struct {
	*testing.T
	random    *rand.Rand
	pair      *cluster.Pair
	kind      *fixture.Kind
	history   *history
	observers []*observer
	// writer uses the version that is always served, on the first server.
	writer         *fixture.Resource
	writes, faults int
}

const objects = 12

// TestSoak mixes writes and malformed versions with a version that is withdrawn, a change of
// server, and a server that loses etcd. Ours may never show a value that the server did not
// hold, nor an absence that was not true. Once all is mended, all four must agree with the server.
func TestSoak(t *testing.T) {
	logf.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	t.Logf("-seed=%d", *seed)
	server := cluster.New(t)
	s := &soaker{T: t, random: rand.New(rand.NewSource(*seed)), pair: server.AddSecond(t), history: &history{values: map[string][]string{}}}
	s.kind = fixture.Install(t, server.Config(), fixture.AlsoServing("v2"))
	s.writer = fixture.For(t, server.Config(), s.kind.GVR().GroupResource().WithVersion("v2"))
	awaitServed(t, s.pair, s.kind)
	s.put("w0", "first")
	s.observers = []*observer{
		newKnative(t, s.pair.Config(), s.kind, s.history, true), newController(t, s.pair.Config(), s.kind, s.history, ctrlcache.New, true),
		newKnative(t, s.pair.Config(), s.kind, s.history, false), newController(t, s.pair.Config(), s.kind, s.history, cache.New, false),
	}
	for end := time.Now().Add(*soak); ; {
		s.round()
		if time.Now().After(end) || t.Failed() {
			break
		}
	}
	for _, o := range s.observers {
		o.mu.Lock()
		t.Logf("%s: %d of %d answers wrong, after %d writes and %d faults", o, len(o.wrong), o.checked, s.writes, s.faults)
		if o.isOurs && (len(o.wrong) > 0 || o.checked == 0) {
			t.Errorf("%s: %q", o, o.wrong[:min(len(o.wrong), 10)])
		}
		o.mu.Unlock()
	}
}

func (s *soaker) round() {
	faults := []func() (mend func()){
		func() func() {
			s.kind.SetServed(s.T, false)
			s.awaitStale()
			return func() { s.kind.SetServed(s.T, true) }
		},
		func() func() {
			s.moveTo(s.pair.First)
			return func() { s.moveTo(s.pair.Second) }
		},
		func() func() {
			s.pair.Link.Freeze()
			s.awaitStale()
			return s.pair.Link.Thaw
		},
	}
	for _, n := range s.random.Perm(len(faults)) {
		s.churn()
		s.agree(2) // so that the fault has a working cache to break
		mend := faults[n]()
		s.faults++
		s.churn()
		mend()
	}
	for n := range objects {
		if name := fmt.Sprint("w", n); s.history.latest(name) == malformed {
			s.put(name, fmt.Sprint("mended", s.writes))
		}
	}
	s.agree(len(s.observers))
}

func (s *soaker) moveTo(server string) {
	s.pair.Balancer.RouteTo(server)
	s.pair.Balancer.Cut()
}

func (s *soaker) put(name, value string) {
	s.history.add(name, value)
	s.writes++
	address := map[string]any{"url": "http://" + value}
	switch value {
	case absent:
		s.writer.Delete(s.T, "", name)
		return
	case malformed:
		address["audience"] = int64(7)
	}
	s.writer.Put(s.T, map[string]any{"metadata": map[string]any{"name": name}, "status": map[string]any{"address": address}})
}

func (s *soaker) churn() {
	for range 40 {
		name, value := fmt.Sprint("w", s.random.Intn(objects)), fmt.Sprint("h", s.writes)
		if dice := s.random.Intn(10); dice < 2 {
			value = malformed
		} else if dice < 4 && s.history.latest(name) != absent {
			value = absent
		}
		s.put(name, value)
		s.read()
	}
}

// read checks a Get and a List of each cache. A cache is never behind its handler, so what that
// has seen may be called absent only if it has been deleted since.
func (s *soaker) read() {
	for _, o := range s.observers {
		o.mu.Lock()
		seen := maps.Clone(o.seen)
		o.mu.Unlock()
		items, listErr := o.list()
		for _, obj := range items {
			o.held(s.history, "List", obj)
		}
		for name, at := range seen {
			mayBeGone := s.history.wasAbsentAfter(name, at)
			isListed := slices.ContainsFunc(items, func(obj addressable) bool { return obj.Name == name })
			o.judge(isListed || mayBeGone, "List left out %s, with the error %v", name, listErr)
			if obj, err := o.get(name); err == nil {
				o.held(s.history, "Get", obj)
			} else {
				o.judge(mayBeGone, "Get of %s gave %v", name, err)
			}
		}
	}
}

// awaitStale waits for the first observer to say that it is, which shows that a fault has fired.
func (s *soaker) awaitStale() {
	fixture.Eventually(s.T, func() error {
		s.read()
		if _, err := s.observers[0].get("none"); !errors.Is(err, informerfactory.ErrStale) {
			return fmt.Errorf("an absence is still certain: %w", err)
		}
		return nil
	})
}

// agree waits for the first n observers to have what the server has. The stock caches
// back off for up to a minute.
func (s *soaker) agree(n int) {
	fixture.Within(s.T, 3*time.Minute, func() (err error) {
		for _, o := range s.observers[:n] {
			for i := range objects {
				name := fmt.Sprint("w", i)
				obj, getErr := o.get(name)
				switch want := s.history.latest(name); {
				case want == absent && apierrors.IsNotFound(getErr) && !errors.Is(getErr, informerfactory.ErrStale):
				case want == malformed && (getErr == nil || apierrors.IsInvalid(getErr)):
				case getErr != nil || valueOf(obj) != want:
					err = errors.Join(err, fmt.Errorf("%s: %s is not %s", o, name, want), getErr)
				}
			}
		}
		return err
	})
}
