package refs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestANamedTargetIsFollowedThroughItsWholeLife(t *testing.T) {
	t.Parallel()
	kind := fixture.NewKind(t, server.Config(), fixture.Names("Gateway", "gateways"))
	resolver := newResolver(t, server.Config(), refs.Options{})
	f := follow(t, resolver, refTo(kind, "a"))
	if f.answer != "KindNotServed" || !apierrors.IsNotFound(f.err) {
		t.Fatalf("before the CRD: %v", f.err)
	}
	kind.Install(t)
	f.await(t, "NotFound")
	putSink(t, kind, "", "sibling", true, nil)
	for _, step := range []struct {
		url  any
		want string
	}{{"http://one", "http://one"}, {"http://two", "http://two"}, {7, "Malformed"}, {"http://three", "http://three"}} {
		putSink(t, kind, "", "a", step.url, nil)
		f.await(t, step.want)
	}
	kind.Delete(t, "", "a")
	f.await(t, "NotFound")
	kind.Uninstall(t)
	f.await(t, "KindNotServed")

	kind.Install(t, fixture.Names("Gateway", "portals"), fixture.ClusterScoped())
	putSink(t, kind, "", "a", "http://four", nil)
	f.await(t, "http://four")
	putSink(t, kind, "", "a", "http://five", nil)
	f.await(t, "http://five")
	awaitInformers(t, resolver, "portals/")
}

func TestASelectorIsFollowedAsLabelsComeAndGo(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config())
	putSink(t, kind, "", "b", "http://b", red)
	putSink(t, kind, "elsewhere", "c", "http://c", red)
	putSink(t, kind, "", "a", "http://a", nil)
	ref := refTo(kind, "")
	ref.Selector = &metav1.LabelSelector{MatchLabels: red}
	f := follow(t, newResolver(t, server.Config(), refs.Options{}), ref)
	f.await(t, "http://b")
	putSink(t, kind, "", "a", "http://a", red)
	f.await(t, "http://a http://b")
	putSink(t, kind, "", "b", false, red)
	f.await(t, "http://a Malformed")
	putSink(t, kind, "", "b", false, nil)
	f.await(t, "http://a")
	kind.Delete(t, "", "a")
	f.await(t, "")
}

func TestNoChangeFallsBetweenReadingAndTracking(t *testing.T) {
	t.Parallel()
	kind, resolver := fixture.Install(t, server.Config()), newResolver(t, server.Config(), refs.Options{})
	for n := range 30 {
		url := fmt.Sprintf("http://v%d", n)
		var writer sync.WaitGroup
		writer.Go(func() {
			sink := map[string]any{"metadata": map[string]any{"name": "a"}, "status": map[string]any{"address": map[string]any{"url": url}}}
			if _, err := kind.TryPut(t.Context(), sink); err != nil {
				t.Error(err)
			}
		})
		f := follow(t, resolver, refTo(kind, "a"))
		writer.Wait()
		f.await(t, url)
		if n < 20 { // these rounds race with an informer's start, the rest with a running one
			f.Forget(me)
		}
	}
}

func TestTrackingManyTimesGivesOneCallback(t *testing.T) {
	t.Parallel()
	kind, queue := fixture.Install(t, server.Config()), &journal{}
	putSink(t, kind, "", "a", "http://one", nil)
	tracker := newResolver(t, server.Config(), refs.Options{}).NewTracker(queue.enqueue)
	for range 10_000 {
		referrer := tracker.Begin(me)
		if _, err := refs.Get[addressable](t.Context(), referrer, refTo(kind, "a")); err != nil {
			t.Fatal(err)
		}
		referrer.End()
	}
	// Events come in order, so the marker's shows that all of a's have come.
	marker := tracker.Begin(types.NamespacedName{Namespace: "default", Name: "marker"})
	if _, err := refs.Get[addressable](t.Context(), marker, refTo(kind, "z")); !apierrors.IsNotFound(err) {
		t.Fatal(err)
	}
	putSink(t, kind, "", "a", "http://two", nil)
	putSink(t, kind, "", "z", "http://z", nil)
	queue.expect(t, "default/me", "default/marker")
}

func TestAnInformerStopsWithItsLastReference(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	widgets, mice := fixture.Install(t, server.Config()), fixture.Install(t, server.Config(), fixture.Names("Mouse", "mice"))
	resolver := newResolver(t, proxy.Config(), refs.Options{})
	first, second := follow(t, resolver, refTo(widgets, "a")), follow(t, resolver, refTo(widgets, "b"))
	awaitInformers(t, resolver, "widgets/")
	first.ref = refTo(mice, "a")
	first.reconcile(t)
	awaitInformers(t, resolver, "mice/", "widgets/")
	second.Forget(me)
	awaitInformers(t, resolver, "mice/")
	first.Begin(me).End()
	awaitInformers(t, resolver)
	fixture.Eventually(t, func() error {
		for _, request := range proxy.Requests() {
			if !request.Done {
				return fmt.Errorf("still open: %s", request)
			}
		}
		return nil
	})
}

func TestAGroupAloneFollowsThePreferredVersion(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		v2 := crd.Spec.Versions[0]
		v2.Name, v2.Storage = "v2", false
		crd.Spec.Versions = append(crd.Spec.Versions, v2)
	})
	putSink(t, kind, "", "a", "http://a", nil)
	referrer := newResolver(t, server.Config(), refs.Options{}).NewTracker(func(types.NamespacedName) {}).Begin(me)
	isAt := func(version string) error {
		got, err := refs.Get[metadata](t.Context(), referrer, refs.Reference{Group: kind.GVK().Group, Kind: "Widget", Name: "a"})
		if err == nil && got.GroupVersionKind().Version != version {
			return fmt.Errorf("got %s, want %s", got.APIVersion, version)
		}
		return err
	}
	if err := isAt("v2"); err != nil {
		t.Fatal(err)
	}
	crds := fixture.For(t, server.Config(), apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	retire := []byte(`[{"op": "remove", "path": "/spec/versions/1"}]`)
	if _, err := crds.Client("").Patch(t.Context(), kind.CRD().Name, types.JSONPatchType, retire, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	fixture.Eventually(t, func() error { return isAt("v1") })
}

func TestAStormOfUnknownKindsSharesDiscovery(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kind := fixture.NewKind(t, server.Config())
	resolver := newResolver(t, proxy.Config(), refs.Options{})
	referrer := resolver.NewTracker(func(types.NamespacedName) {}).Begin(me)
	start := time.Now()
	for n := range 2000 {
		ref := refs.Reference{APIVersion: fmt.Sprintf("g%d.example.com/v1", n), Kind: "Ghost", Name: "a"}
		if _, err := refs.Get[metadata](t.Context(), referrer, ref); refs.Reason(err) != "KindNotServed" {
			t.Fatal(err)
		}
	}
	f := follow(t, resolver, refTo(kind, "a"))
	kind.Install(t)
	f.await(t, "NotFound")
	// One reading is /api and /apis, and there is at most one a second.
	requests := proxy.RequestsFor(faultproxy.Any, schema.GroupVersionResource{})
	others := len(proxy.RequestsFor(faultproxy.Any, kind.GVR()))
	if got, limit := len(requests)-others, 2*(int(time.Since(start).Seconds())+1); got > limit {
		t.Errorf("%d discovery requests, want at most %d", got, limit)
	}
}

func TestAKindThatCannotSyncHoldsUpNoReconcileAndIsRetried(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		fault faultproxy.Fault
		want  string
	}{
		"silent":    {faultproxy.Hang(), "NotSynced"},
		"throttled": {faultproxy.Status(http.StatusTooManyRequests), "NotSynced"},
		"forbidden": {faultproxy.Status(http.StatusForbidden), "Forbidden"},
		"failing":   {faultproxy.Status(http.StatusInternalServerError), "Unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
			stuck, healthy := fixture.Install(t, server.Config()), fixture.Install(t, server.Config())
			putSink(t, stuck, "", "a", "http://stuck", nil)
			putSink(t, healthy, "", "a", "http://healthy", nil)
			rule := proxy.Add(faultproxy.Rule{Resource: stuck.GVR(), Fault: tc.fault})
			resolver := newResolver(t, proxy.Config(), refs.Options{SyncTimeout: time.Second})
			f := follow(t, resolver, refTo(stuck, "a"))
			f.await(t, tc.want)
			for range 1000 { // were each to wait, the test would time out
				f.reconcile(t)
			}
			follow(t, resolver, refTo(healthy, "a")).await(t, "http://healthy")
			if hits := rule.Hits(); hits == 0 || hits > 100 {
				t.Errorf("%d requests met the fault", hits)
			}
			rule.Remove()
			proxy.CutConnections()
			f.await(t, "http://stuck")
		})
	}
}

func TestSilentDiscoveryHoldsUpNeitherReadsNorClose(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	rule := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Hang()})
	config := proxy.Config()
	config.Timeout = time.Hour
	resolver := newResolver(t, config, refs.Options{SyncTimeout: time.Second})
	if f := follow(t, resolver, refTo(kind, "a")); f.answer != "NotSynced" || !strings.Contains(f.err.Error(), "discovery") {
		t.Errorf("got %v", f.err)
	}
	fixture.Eventually(t, func() error {
		if rule.Hits() == 0 {
			return errors.New("discovery was not asked")
		}
		return nil
	})
	resolver.Close()
}

func TestAReadThatGaveUpIsWokenByTheSync(t *testing.T) {
	t.Parallel()
	proxy, kind, queue := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config()), &journal{}
	rule := proxy.Add(faultproxy.Rule{Resource: kind.GVR(), Fault: faultproxy.Status(http.StatusTooManyRequests)})
	referrer := newResolver(t, proxy.Config(), refs.Options{}).NewTracker(queue.enqueue).Begin(me)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := refs.Get[addressable](ctx, referrer, refTo(kind, "a")); !errors.Is(err, refs.ErrNotSynced) || !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	rule.Remove()
	queue.expect(t, "default/me")
}

func TestAStaleNotFoundIsRevisitedWhenTheWatchReturns(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	f := follow(t, newResolver(t, proxy.Config(), refs.Options{}), refTo(kind, "a"))
	rule := proxy.Add(faultproxy.Rule{Resource: kind.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	proxy.CutConnections()
	fixture.Eventually(t, func() error {
		if f.reconcile(t); f.answer != "Unavailable" {
			return fmt.Errorf("the answer is %q", f.answer)
		}
		return nil
	})
	rule.Remove()
	f.await(t, "NotFound")
}

func TestNamespaceRules(t *testing.T) {
	t.Parallel()
	widgets := fixture.Install(t, server.Config())
	planets := fixture.Install(t, server.Config(), fixture.Names("Planet", "planets"), fixture.ClusterScoped())
	for _, namespace := range []string{"one", "two", "three"} {
		putSink(t, widgets, namespace, "a", "http://"+namespace, nil)
	}
	putSink(t, planets, "", "a", "http://planet", nil)
	resolver := newResolver(t, server.Config(), refs.Options{Namespaces: []string{"one", "two", "unused"}})
	tracker, allow := resolver.NewTracker(func(types.NamespacedName) {}), []refs.ReadOption{refs.AllowCrossNamespace()}
	for name, tc := range map[string]struct {
		kind     *fixture.Kind
		from, to string
		opts     []refs.ReadOption
		want     string
	}{
		"the referrer's by default":          {widgets, "one", "", nil, "one"},
		"another is refused":                 {widgets, "one", "two", nil, "CrossNamespace"},
		"another is allowed":                 {widgets, "one", "two", allow, "two"},
		"one that is not watched":            {widgets, "one", "three", allow, "OutOfScope"},
		"a cluster-scoped referrer":          {widgets, "", "two", nil, "two"},
		"a cluster-scoped referrer, to none": {widgets, "", "", nil, "InvalidReference"},
		"a cluster-scoped target":            {planets, "three", "three", nil, "planet"},
	} {
		ref := refTo(tc.kind, "a")
		ref.Namespace = tc.to
		obj, err := refs.Get[addressable](t.Context(), tracker.Begin(types.NamespacedName{Namespace: tc.from, Name: name}), ref, tc.opts...)
		got := refs.Reason(err)
		if err == nil {
			got = obj.Status.Address.URL.Host
		}
		if got != tc.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, tc.want)
		}
	}
	awaitInformers(t, resolver, "planets/", "widgets/one", "widgets/two")
}
