package refs

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	discoveryfake "k8s.io/client-go/discovery/fake"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type metadata = *metav1.PartialObjectMetadata

// fakeTracker returns a Tracker on a cluster that has the kind Widget and no objects.
func fakeTracker(t testing.TB, enqueue func(types.NamespacedName)) *Tracker {
	widgets := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{widgets: "WidgetList"})
	discovery := &discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{{
		GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{{Name: "widgets", Kind: "Widget", Namespaced: true}},
	}}}}
	factory := informerfactory.New(client, informerfactory.Options{})
	resolver := NewResolver(factory, discovery, Options{})
	t.Cleanup(factory.Close)
	t.Cleanup(resolver.Close)
	return resolver.NewTracker(enqueue)
}

func widget(name string) Reference {
	return Reference{APIVersion: "example.com/v1", Kind: "Widget", Name: name}
}

func widgetsLabelled(app string) Reference {
	return Reference{Group: "example.com", Kind: "Widget", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}
}

// reconcile has the referrer ns/name refer to exactly these.
func reconcile(t testing.TB, tracker *Tracker, name string, references ...Reference) {
	referrer := tracker.Begin(types.NamespacedName{Namespace: "ns", Name: name})
	defer referrer.End()
	for _, ref := range references {
		if _, err := List[metadata](t.Context(), referrer, ref); err != nil && Reason(err) != "NotFound" {
			t.Error(err)
		}
	}
}

func object(namespace, name, app string) duck.Object {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}}
}

func deliver(tracker *Tracker, old, obj duck.Object) {
	for _, f := range tracker.feeds {
		f.handle(nil, kinds.Kind{Namespaced: true}, informerfactory.Event[duck.Object]{Type: watch.Modified, Old: old, Object: obj})
	}
}

func TestAnEventEnqueuesEachOfItsReferrersOnce(t *testing.T) {
	got := map[string]int{}
	tracker := fakeTracker(t, func(key types.NamespacedName) { got[key.Name]++ })
	red := widgetsLabelled("red")
	red.APIVersion = "example.com/v1"
	for range 10_000 {
		reconcile(t, tracker, "by-name", widget("a"), widget("a"))
	}
	reconcile(t, tracker, "by-label", red)
	reconcile(t, tracker, "by-both", widget("a"), red)
	reconcile(t, tracker, "moved-on", widget("a"), red)
	reconcile(t, tracker, "moved-on", widget("z"))

	for name, tc := range map[string]struct {
		old, obj duck.Object
		want     map[string]int
	}{
		"by name":           {nil, object("ns", "a", ""), map[string]int{"by-name": 1, "by-both": 1}},
		"by name and label": {nil, object("ns", "a", "red"), map[string]int{"by-name": 1, "by-label": 1, "by-both": 1}},
		"losing the label":  {object("ns", "b", "red"), object("ns", "b", ""), map[string]int{"by-label": 1, "by-both": 1}},
		"another label":     {nil, object("ns", "b", "blue"), map[string]int{}},
		"another namespace": {nil, object("other", "a", "red"), map[string]int{}},
	} {
		clear(got)
		deliver(tracker, tc.old, tc.obj)
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnUnusedInformerOutlastsAnEarlyReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := fakeTracker(t, func(types.NamespacedName) {})
		factory := tracker.resolver.Factory()
		for range 3 {
			reconcile(t, tracker, "r", widget("a"))
			reconcile(t, tracker, "r")
			time.Sleep(idleGrace - time.Second)
		}
		actions := factory.Client().(*dynamicfake.FakeDynamicClient).Actions()
		if len(actions) != 2 || len(factory.States()) != 1 {
			t.Errorf("want one list and one watch, still running: %v, %v", actions, factory.States())
		}
		time.Sleep(2 * time.Second)
		if states := factory.States(); len(states) != 0 {
			t.Errorf("still running after the grace period: %v", states)
		}
	})
}

func TestConcurrentReconcilesLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, reconcileConcurrently)
}

func reconcileConcurrently(t *testing.T) {
	tracker := fakeTracker(t, func(types.NamespacedName) {})
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			name := strconv.Itoa(worker)
			for n := range 30 {
				reconcile(t, tracker, name, widget(strconv.Itoa(n%3)), widgetsLabelled(strconv.Itoa(n%2)))
				if n%3 == 2 {
					tracker.Forget(types.NamespacedName{Namespace: "ns", Name: name})
				}
			}
		})
	}
	workers.Wait()
	time.Sleep(idleGrace + time.Second)
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	if len(tracker.feeds) != 0 || len(tracker.holds) != 0 {
		t.Errorf("%d feeds and %d referrers remain", len(tracker.feeds), len(tracker.holds))
	}
}

func TestAnEarlierReconcileDoesNotReleaseALaterOnesTargets(t *testing.T) {
	tracker := fakeTracker(t, func(types.NamespacedName) {})
	earlier := tracker.Begin(types.NamespacedName{Namespace: "ns", Name: "r"})
	reconcile(t, tracker, "r", widget("a"))
	earlier.End()
	if len(tracker.holds) != 1 {
		t.Errorf("got %d referrers, want 1", len(tracker.holds))
	}
}

func TestBadReferencesAreRefusedAndStartNothing(t *testing.T) {
	badSelector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}}
	tracker := fakeTracker(t, nil)
	for name, tc := range map[string]struct {
		ref  Reference
		want error
	}{
		"no kind":           {Reference{Name: "a"}, ErrInvalidReference},
		"no name":           {Reference{Kind: "Widget"}, ErrInvalidReference},
		"name and selector": {Reference{Kind: "Widget", Name: "a", Selector: &metav1.LabelSelector{}}, ErrInvalidReference},
		"bad apiVersion":    {Reference{APIVersion: "a/b/c", Kind: "Widget", Name: "a"}, ErrInvalidReference},
		"two groups":        {Reference{APIVersion: "a/v1", Group: "b", Kind: "Widget", Name: "a"}, ErrInvalidReference},
		"bad selector":      {Reference{Kind: "Widget", Selector: badSelector}, ErrInvalidReference},
		"another namespace": {Reference{Kind: "Widget", Namespace: "other", Name: "a"}, ErrCrossNamespace},
	} {
		_, err := List[metadata](t.Context(), tracker.Begin(types.NamespacedName{Namespace: "ns", Name: "r"}), tc.ref)
		if !errors.Is(err, tc.want) || len(tracker.feeds) != 0 {
			t.Errorf("%s: got %v and %d feeds, want %v and none", name, err, len(tracker.feeds), tc.want)
		}
	}
}

func TestAClosedResolverSaysSo(t *testing.T) {
	tracker := fakeTracker(t, nil)
	reconcile(t, tracker, "r", widget("a"))
	tracker.resolver.Close()
	if states := tracker.resolver.Factory().States(); len(states) != 0 {
		t.Errorf("still running: %v", states)
	}
	for _, ref := range []Reference{widget("a"), widgetsLabelled("new")} {
		_, err := List[metadata](t.Context(), tracker.Begin(types.NamespacedName{Namespace: "ns"}), ref)
		if !errors.Is(err, informerfactory.ErrStopped) {
			t.Errorf("got %v, want ErrStopped", err)
		}
	}
}

// eachCrowd runs a benchmark among n referrers, each of a target of its own.
func eachCrowd(b *testing.B, run func(*testing.B, *Tracker)) {
	for _, n := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprintf("referrers=%d", n), func(b *testing.B) {
			tracker := fakeTracker(b, func(types.NamespacedName) {})
			for i := range n {
				reconcile(b, tracker, strconv.Itoa(i), widget(strconv.Itoa(i)))
			}
			b.ReportAllocs()
			run(b, tracker)
		})
	}
}

func BenchmarkFindReferrersByName(b *testing.B) {
	eachCrowd(b, func(b *testing.B, tracker *Tracker) {
		obj := object("ns", "7", "")
		for b.Loop() {
			deliver(tracker, nil, obj)
		}
	})
}

func BenchmarkTrackAgain(b *testing.B) {
	eachCrowd(b, func(b *testing.B, tracker *Tracker) {
		for b.Loop() {
			reconcile(b, tracker, "7", widget("7"))
		}
	})
}
