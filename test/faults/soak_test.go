package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
)

var (
	soak = flag.Duration("soak", 0, "keep TestSoak going for this long, instead of for one round")
	seed = flag.Int64("seed", 1, "the seed of TestSoak's steps")
)

// TestSoak mixes writes, malformations and faults. Whenever a subscriber hears
// Synced, it must have what the server had at some time since the trouble began.
// After each round the cache and every handler must agree with the server.
func TestSoak(t *testing.T) {
	t.Logf("-seed=%d", *seed)
	everyWay(t, func(r *rig) {
		r.silence = 5 * time.Second
		r.Install(r.T)
		s := &soaker{rig: r, random: rand.New(rand.NewSource(*seed)), history: []moment{{objects: map[string]string{}}}}
		s.offset.Store(1e6 * era)
		r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Fault: faultproxy.ShiftVersions(&s.offset)})
		v := r.open()
		for end := time.Now().Add(*soak); ; {
			s.round(v)
			if time.Now().After(end) || r.Failed() {
				break
			}
		}
		r.Logf("%d faults, %d writes, %d events to handlers, %d claims checked", s.faults, s.writes, s.events.Load(), s.checked)
		if v.lease != nil && s.checked == 0 {
			r.Error("no claim was checked")
		}
	})
}

type soaker struct {
	*rig
	random  *rand.Rand
	offset  atomic.Int64
	history []moment

	faults, writes, checked int
	events                  atomic.Int64

	mu     sync.Mutex
	claims []claim
}

// A moment is what the server had from one write to the next.
type moment struct {
	objects map[string]string
	ended   time.Time // a little late; zero for the present
}

// A claim is what a subscriber had when it heard Synced, after trouble that began at since.
type claim struct {
	objects map[string]string
	since   time.Time
}

func (s *soaker) round(v *view) {
	var rules []*faultproxy.ActiveRule
	for range 5 {
		rules = append(rules, s.fault())
		for range s.random.Intn(int(min(60+soak.Seconds(), 1200))) {
			s.write()
		}
		if len(v.mirrors) < 4 {
			s.follow(v)
			s.listen(v)
		}
	}
	for _, rule := range rules {
		rule.Remove()
	}
	s.converges(v)
	s.checkClaims()
}

func (s *soaker) write() {
	name, host := fmt.Sprint("w", s.random.Intn(25)), fmt.Sprint("h", s.random.Int())
	last := &s.history[len(s.history)-1]
	objects, key := maps.Clone(last.objects), "default/"+name
	if s.random.Intn(5) == 0 {
		host = malformed
	}
	if s.random.Intn(10) < 3 && objects[key] != "" {
		s.remove(name)
		delete(objects, key)
	} else {
		objects[key] = digestStored(s.store(widget(name, host), objects[key]))
	}
	s.writes++
	last.ended = time.Now()
	s.history = append(s.history, moment{objects: objects})
}

// store takes one request, as the digest of what it replaces has the version.
func (s *soaker) store(obj map[string]any, replaced string) *unstructured.Unstructured {
	version, _, exists := strings.Cut(replaced, " ")
	if !exists {
		return s.Put(s.T, obj)
	}
	u := &unstructured.Unstructured{Object: obj}
	u.SetGroupVersionKind(s.GVK())
	u.SetResourceVersion(version)
	stored, err := s.Client("").Update(s.Context(), u, metav1.UpdateOptions{})
	if err != nil {
		s.Fatal(err)
	}
	return stored
}

// listen adds a subscriber that notes each claim, where the API has them.
func (s *soaker) listen(v *view) {
	v.subscribe(func(addressable, bool) { s.events.Add(1) })
	if v.lease == nil {
		return
	}
	m, since := &mirror{objects: map[string]string{}}, time.Time{}
	_, err := v.lease.SubscribeWithSync(func(e event) {
		switch {
		case e.Type != informerfactory.SyncChanged:
			s.events.Add(1)
			m.apply(e.Object, e.Type == watch.Deleted)
		case e.Sync.Phase == informerfactory.Missing:
			s.Errorf("a kind that was served all along was called missing: %v", e.Sync.Err)
		case e.Sync.Phase == informerfactory.Stale:
			since = e.Sync.Since
		case e.Sync.Phase == informerfactory.Synced:
			s.mu.Lock()
			defer s.mu.Unlock()
			s.claims = append(s.claims, claim{m.snapshot(), since})
		}
	})
	if err != nil {
		s.Fatal(err)
	}
}

func (s *soaker) checkClaims() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.claims {
		s.checked++
		if !slices.ContainsFunc(s.history, func(m moment) bool {
			return (m.ended.IsZero() || !m.ended.Before(c.since)) && maps.Equal(m.objects, c.objects)
		}) {
			s.Errorf("heard Synced with what the server has not had since %s: %v\n%v", c.since, c.objects, s.proxy.Requests())
		}
	}
	s.claims, s.history = nil, s.history[max(0, len(s.history)-10_000):]
	s.proxy.ResetRequests()
}

// fault returns once the informer has run into the fault.
func (s *soaker) fault() *faultproxy.ActiveRule {
	n := s.random.Intn(4000)
	rules := []faultproxy.Rule{
		{Fault: faultproxy.CutAfter(n)}, {Fault: faultproxy.EndAfter(n)}, {Fault: faultproxy.SilenceAfter(n)}, {Fault: faultproxy.Hang()},
		{Verbs: faultproxy.AnyWatch, Fault: faultproxy.CutAfter(n / 10)}, {Verbs: faultproxy.AnyWatch, Fault: faultproxy.EndAfter(0)},
		{Fault: faultproxy.Status(http.StatusForbidden), Resource: s.GVR()}, {Fault: faultproxy.Status(http.StatusInternalServerError)},
		{Fault: faultproxy.Status(http.StatusNotFound)}, {Fault: faultproxy.NoRoute()}, {Fault: faultproxy.TooManyRequests(1)},
		{Fault: faultproxy.ErrorEvent(http.StatusGone)}, {Fault: faultproxy.ErrorEvent(http.StatusInternalServerError)},
	}
	if s.random.Intn(len(rules)) == 0 {
		s.offset.Add(-era)
	}
	chosen := rules[s.random.Intn(len(rules))]
	chosen.Times = 1 + s.random.Intn(2)
	rule, next := s.proxy.Add(chosen), time.Now()
	s.eventually(func() error {
		if rule.Hits() > 0 {
			return nil
		}
		// A request that was on its way when the rule came has to be cut too.
		if time.Now().After(next) {
			s.proxy.CutConnections()
			next = time.Now().Add(3 * time.Second)
		}
		return fmt.Errorf("no request has met the fault: %v", s.proxy.Requests())
	})
	s.faults++
	return rule
}
