package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

// A shepherd follows the addressable duck on a server of its own, where no other
// test's kinds come and go.
type shepherd struct {
	*rig
	own     *pond.Server
	factory *informerfactory.Factory
	flock   *follow.Flock[*apis.Addressable]

	mu       sync.Mutex
	objects  map[string]bool // as the handler has been told
	deletes  int
	coverage follow.Coverage
	whole    []int // how many objects it had whenever it heard that it had them all
}

var isAddressable = fixture.Labels(map[string]string{"duck.knative.dev/addressable": "true"})

func newShepherd(t *testing.T) *shepherd {
	t.Parallel()
	own := pond.New(t)
	s := &shepherd{rig: newRig(t, own.Config(), "direct", faultproxy.Options{HTTP2: true}), own: own, objects: map[string]bool{}}
	s.factory = informerfactory.New(s.client, informerfactory.Options{})
	t.Cleanup(s.factory.Close)
	s.Install(t, isAddressable)
	return s
}

func (s *shepherd) start() {
	finder, err := kinds.NewFinder(s.proxy.Config())
	if err == nil {
		s.flock, err = follow.Start[*apis.Addressable](s.Context(), s.factory, finder, apis.AddressableDuck, informerfactory.Scope{})
	}
	if err == nil {
		s.Cleanup(s.flock.Stop)
		_, err = s.flock.SubscribeWithSync(s.note)
	}
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shepherd) note(e follow.Event[*apis.Addressable]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Type == informerfactory.SyncChanged {
		if s.coverage = e.Coverage; e.Coverage.Err() == nil {
			s.whole = append(s.whole, len(s.objects))
		}
	} else if key := e.Target.Resource.Group + "/" + e.Object.Name; e.Type == watch.Deleted {
		s.deletes++
		delete(s.objects, key)
	} else {
		s.objects[key] = true
	}
}

// expect waits for the handler's kinds and count of objects, as in "v1 synced, 1 objects, gaps".
func (s *shepherd) expect(want string) follow.Coverage {
	s.Helper()
	var coverage follow.Coverage
	s.eventually(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		var parts []string
		coverage = s.coverage
		for _, k := range coverage.Kinds {
			parts = append(parts, k.Resource.Version+" "+string(k.Phase))
		}
		slices.Sort(parts)
		if parts = append(parts, fmt.Sprint(len(s.objects), " objects")); len(coverage.Gaps) > 0 {
			parts = append(parts, "gaps")
		}
		if got := strings.Join(parts, ", "); got != want {
			return errors.Join(fmt.Errorf("got %s, want %s", got, want), coverage.Err())
		}
		return nil
	})
	return coverage
}

func (s *shepherd) patchCRD(patch string) {
	s.Helper()
	crds := dynamic.NewForConfigOrDie(s.own.Config()).Resource(kinds.CRDs)
	if _, err := crds.Patch(s.Context(), s.CRD().Name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		s.Fatal(err)
	}
}

func TestAFlockOutlastsAnOutageAndAChangeOfVersion(t *testing.T) {
	s := newShepherd(t)
	s.put("a", "a")
	s.put("broken", malformed)
	s.start()
	if items, err := s.flock.List("", nil); len(items) != 1 || items[0].Kind.Kind != "Widget" || !apierrors.IsInvalid(err) {
		t.Errorf("List() = %v, %v; want the good object with its kind, and a 422", items, err)
	}
	s.expect("v1 synced, 2 objects")

	outage := s.proxy.Add(faultproxy.Rule{Fault: faultproxy.NoRoute()})
	s.proxy.CutConnections()
	s.expect("v1 stale, 2 objects, gaps")
	refusal := s.proxy.Add(faultproxy.Rule{Resource: s.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	outage.Remove()
	s.eventually(func() error {
		if cause := s.expect("v1 stale, 2 objects").Err(); !apierrors.IsForbidden(cause) {
			return fmt.Errorf("the last cause announced is %q, want the newer one", fmt.Sprint(cause))
		}
		return nil
	})
	refusal.Remove()
	s.expect("v1 synced, 2 objects")

	s.patchCRD(`[
		{"op": "copy", "from": "/spec/versions/0", "path": "/spec/versions/-"},
		{"op": "replace", "path": "/spec/versions/1/name", "value": "v2"},
		{"op": "replace", "path": "/spec/versions/1/storage", "value": false}]`)
	s.expect("v2 synced, 2 objects")

	s.flock.Stop()
	if running := s.factory.States(); len(running) > 0 || !errors.Is(s.flock.Kinds().Err(), informerfactory.ErrStopped) {
		t.Errorf("after Stop: %v, with the informers %+v", s.flock.Kinds().Err(), running)
	}
	if slices.ContainsFunc(s.whole, func(n int) bool { return n != 2 }) {
		t.Errorf("called complete with %v of 2 objects", s.whole)
	}
	if s.deletes > 0 {
		t.Errorf("%d objects that exist were called deleted", s.deletes)
	}
}

func TestAFlockDeletesOnlyWhatIsGoneWhenAVersionIs(t *testing.T) {
	s := newShepherd(t)
	s.put("stays", "a")
	s.put("goes", "a")
	s.start()
	s.expect("v1 synced, 2 objects")
	finder, err := kinds.NewFinder(s.proxy.Config())
	if err != nil {
		t.Fatal(err)
	}
	var surveysWithout atomic.Int32
	pinned, err := follow.Start[*apis.Addressable](t.Context(), s.factory, finder, apis.AddressableDuck, informerfactory.Scope{}, follow.Select(func(survey *kinds.Survey) follow.Selection {
		kind, err := survey.Find(duck.KindRef{Group: s.GVR().Group, Version: "v1", Kind: "Widget"})
		if err != nil {
			surveysWithout.Add(1)
			return follow.Selection{}
		}
		return follow.Selection{Targets: []follow.Target{{Kind: kind}}}
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer pinned.Stop()

	held := s.proxy.Add(faultproxy.Rule{Resource: s.GVR().GroupResource().WithVersion(""), Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	s.proxy.CutConnections()
	s.expect("v1 stale, 2 objects")
	s.remove("goes")
	s.patchCRD(`[
		{"op": "copy", "from": "/spec/versions/0", "path": "/spec/versions/-"},
		{"op": "replace", "path": "/spec/versions/1/name", "value": "v2"},
		{"op": "replace", "path": "/spec/versions/1/storage", "value": false},
		{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`)
	s.expect("v2 failed, 2 objects")
	held.Remove()
	s.expect("v2 synced, 1 objects")
	s.eventually(func() error {
		if items, _ := pinned.List("", nil); len(items) != 2 || pinned.Kinds().Err() == nil {
			t.Fatalf("a flock of the withdrawn version has %d objects, and %v", len(items), pinned.Kinds().Err())
		}
		if surveysWithout.Load() < 3 {
			return errors.New("too few surveys have lacked the version")
		}
		return nil
	})
	if s.flock.Stop(); s.deletes != 1 {
		t.Errorf("%d deletes, want that of the one object that has gone", s.deletes)
	}
}

func TestAFlockIsCompleteOnlyWithEveryObject(t *testing.T) {
	s := newShepherd(t)
	s.PutMany(t, 20, func(i int) map[string]any { return widget(fmt.Sprint("w", i), "a") })
	s.multiply()
	s.start()
	s.expect("v1 synced, 20000 objects")
	s.expireWhile(func() {})
	s.SetServed(t, false)
	s.expect("0 objects")
	s.SetServed(t, true)
	s.expect("v1 synced, 20000 objects")
	s.flock.Stop()
	if slices.ContainsFunc(s.whole, func(n int) bool { return n != 0 && n != 20_000 }) {
		t.Errorf("called complete with %v of 20,000 objects", s.whole)
	}
}

func TestAnIdleFlockListsNothingAndSeesANewKind(t *testing.T) {
	s := newShepherd(t)
	s.put("a", "a")
	s.start()
	s.expect("v1 synced, 1 objects")
	surveyed := func(times int) {
		s.proxy.ResetRequests()
		s.eventually(func() error {
			if all := s.proxy.Requests(); len(slices.DeleteFunc(all, func(q faultproxy.Request) bool { return q.Path != "/apis" })) < times {
				return errors.New("no survey has come")
			}
			return nil
		})
	}
	surveyed(1)
	surveyed(3)
	if lists := s.proxy.RequestsFor(faultproxy.AnyList, schema.GroupVersionResource{}); len(lists) > 0 {
		t.Errorf("listed while idle: %v", lists)
	}

	other := fixture.Install(t, s.own.Config(), isAddressable)
	other.Put(t, widget("b", "b"))
	s.expect("v1 synced, v1 synced, 2 objects")
	other.Uninstall(t)
	s.expect("v1 synced, 1 objects")
}

func TestAFlockOutlastsDiscoveryThatDoesNotAnswer(t *testing.T) {
	s := newShepherd(t)
	s.start()
	s.expect("v1 synced, 0 objects")
	hang := s.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Hang()})
	fixture.Install(t, s.own.Config(), isAddressable).Put(t, widget("newcomer", "a"))
	if err := s.expect("v1 synced, 0 objects, gaps").Err(); hang.Hits() == 0 || !strings.Contains(err.Error(), "no answer") {
		t.Errorf("after %d unanswered requests: %v", hang.Hits(), err)
	}
	hang.Remove()
	s.expect("v1 synced, v1 synced, 1 objects")
}

func TestAFlockDeletesNothingThatOnlyDiscoveryLacks(t *testing.T) {
	s := newShepherd(t)
	s.put("a", "a")
	s.start()
	s.expect("v1 synced, 1 objects")
	var hidden atomic.Int32
	s.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Rewrite(func(line []byte) []byte {
		var list apidiscoveryv2.APIGroupDiscoveryList
		if json.Unmarshal(line, &list) != nil || len(list.Items) == 0 {
			return line
		}
		hidden.Add(1)
		list.Items = slices.DeleteFunc(list.Items, func(group apidiscoveryv2.APIGroupDiscovery) bool { return group.Name == s.GVR().Group })
		line, _ = json.Marshal(list)
		return line
	})})
	for n := range 3 { // each takes a survey
		fixture.Install(t, s.own.Config(), isAddressable)
		s.expect(strings.Repeat("v1 synced, ", n+2) + "1 objects")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deletes > 0 || hidden.Load() < 3 {
		t.Errorf("%d deletions in %d surveys without the group", s.deletes, hidden.Load())
	}
}

func TestAKindThatCannotBeWatchedIsListedAgain(t *testing.T) {
	s := newShepherd(t)
	s.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Rewrite(func(line []byte) []byte {
		return []byte(strings.ReplaceAll(string(line), `,"watch"`, ""))
	})})
	watches := s.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyWatch, Resource: s.GVR(), Fault: faultproxy.Status(http.StatusMethodNotAllowed)})
	s.put("a", "a")
	s.start()
	s.expect("v1 synced, 1 objects")
	s.put("b", "b")
	if s.expect("v1 synced, 2 objects"); watches.Hits() > 0 {
		t.Errorf("it was watched %d times", watches.Hits())
	}
}

func TestTheFollowExample(t *testing.T) {
	s := newShepherd(t)
	s.put("a", "a")
	cmd := exec.CommandContext(t.Context(), "go", "run", "../../examples/follow")
	// client-go reads this as it starts, and then takes each duck for a runtime.Object.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.proxy.Kubeconfig(t), "KUBE_WATCHLIST_INCONSISTENCY_DETECTOR=true")
	if out, err := cmd.CombinedOutput(); string(out) != "Widget a http://a\n" || err != nil {
		t.Errorf("it printed %q: %v", out, err)
	}
}

func TestAKindIsStatuslessOnlyWhileItsSchemaSaysSo(t *testing.T) {
	s := newShepherd(t)
	s.Put(t, map[string]any{"metadata": map[string]any{"name": "a"}})
	noCRDs := s.proxy.Add(faultproxy.Rule{Resource: kinds.CRDs, Fault: faultproxy.Status(http.StatusForbidden)})
	trailing := s.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Status(http.StatusServiceUnavailable).At("/openapi/")})
	finder, err := kinds.NewFinder(s.proxy.Config(), apis.HealthDuck)
	if err != nil {
		t.Fatal(err)
	}
	flock, err := follow.Start[*apis.Checkup](t.Context(), s.factory, finder, apis.HealthDuck, informerfactory.Scope{}, follow.Select(func(survey *kinds.Survey) follow.Selection {
		kind, _ := survey.Find(duck.KindRef{Group: s.GVR().Group, Kind: "Widget"})
		return follow.Selection{Targets: []follow.Target{{Kind: kind}}}
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer flock.Stop()
	expect := func(want duck.Health) {
		t.Helper()
		s.eventually(func() error {
			if items, err := flock.List("", nil); len(items) != 1 || items[0].Object.Status.Health != want {
				return errors.Join(fmt.Errorf("got %v, want one that is %s", items, want), err)
			}
			return nil
		})
	}
	if expect(duck.Unknown); noCRDs.Hits() == 0 || trailing.Hits() == 0 {
		t.Error("a schema could be read")
	}
	s.proxy.Clear()
	expect(duck.Healthy)
	s.patchCRD(`[{"op": "add", "path": "/spec/versions/0/subresources", "value": {"status": {}}}]`)
	expect(duck.Unknown)
}
