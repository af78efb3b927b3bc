package ctrlcache

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestObjectsAreThoseOfTheStockCache(t *testing.T) {
	t.Parallel()
	specs := []string{
		`{size: 1, color: red, tags: [a, b]}`,
		`{Size: large, COLOR: red, pair: [{Left: x}]}`,
		`{color: red, Color: blue, tags: [], pair: [{left: x}]}`,
		`{extra: {whole: 9007199254740993, part: 0.5, list: [1, null]}, size: null}`,
	}
	kind := install(t)
	put := func(prefix string) {
		for i, spec := range specs {
			kind.PutYAML(t, fmt.Sprintf(`{metadata: {name: %s%d, labels: {a: b}}, Metadata: {name: other}, spec: %s}`, prefix, i, spec))
		}
	}
	put("listed")
	ours, stock := start(t, ctrlcache.New, server.Config(), kind, cache.Options{}), start(t, cache.New, server.Config(), kind, cache.Options{})
	agree := func(prefix string) {
		for _, example := range []client.Object{&Widget{}, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}} {
			example.GetObjectKind().SetGroupVersionKind(kind.GVK())
			for i := range specs {
				got, want := example.DeepCopyObject().(client.Object), example.DeepCopyObject().(client.Object)
				fixture.Eventually(t, func() error { return stock.Get(t.Context(), key(fmt.Sprint(prefix, i)), want) })
				fixture.Eventually(t, func() error { return ours.Get(t.Context(), key(fmt.Sprint(prefix, i)), got) })
				if diff := cmp.Diff(want, got); diff != "" || len(got.GetManagedFields()) == 0 {
					t.Errorf("%T lacks managedFields, or differs (-stock +ours):\n%s", got, diff)
				}
			}
		}
	}
	agree("listed")
	put("watched")
	agree("watched")
}

func TestScopesAreAppliedByTheServer(t *testing.T) {
	t.Parallel()
	kind := install(t,
		`{metadata: {name: a, namespace: one, labels: {tier: web}}}`, `{metadata: {name: b, namespace: one}}`,
		`{metadata: {name: c, namespace: namespaces}}`, `{metadata: {name: d, namespace: namespaces}}`,
		`{metadata: {name: e, labels: {tier: db}}}`, `{metadata: {name: f}}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	c := start(t, ctrlcache.New, proxy.Config(), kind, cache.Options{
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{"tier": "db"}),
		ByObject: map[client.Object]cache.ByObject{&Widget{}: {EnableWatchBookmarks: new(false), Namespaces: map[string]cache.Config{
			"one":               {LabelSelector: labels.SelectorFromSet(labels.Set{"tier": "web"})},
			"namespaces":        {LabelSelector: labels.Everything(), FieldSelector: fields.OneTermEqualSelector("metadata.name", "c")},
			cache.AllNamespaces: {},
		}}},
	})
	awaitList(t, c, "a= c= e=")
	if err := c.Get(t.Context(), client.ObjectKey{Namespace: "namespaces", Name: "d"}, &Widget{}); !apierrors.IsNotFound(err) {
		t.Errorf("an object outside the selector gave %v, want NotFound", err)
	}
	watches := proxy.RequestsFor(faultproxy.AnyWatch, kind.GVR())
	if states := c.(ctrlcache.Cache).States(); len(states) != 3 || len(watches) < 3 {
		t.Errorf("%d informers made %d watches, want three of each", len(states), len(watches))
	}
	for _, watch := range watches {
		if watch.Query.Has("allowWatchBookmarks") {
			t.Errorf("%s asks for bookmarks", watch)
		}
	}
}

type countingTransport struct {
	http.RoundTripper
	watches atomic.Int32
}

func (c *countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("watch") {
		c.watches.Add(1)
	}
	return c.RoundTripper.RoundTrip(r)
}

func TestTheHTTPClientAndTheSyncPeriodAreUsed(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}}`)
	next, err := rest.TransportFor(server.Config())
	must(t, err)
	transport := &countingTransport{RoundTripper: next}
	c := start(t, ctrlcache.New, &rest.Config{Host: server.Config().Host}, kind, cache.Options{
		HTTPClient: &http.Client{Transport: transport}, SyncPeriod: new(1200 * time.Millisecond),
	})
	informer, err := c.GetInformer(t.Context(), &Widget{})
	must(t, err)
	var resyncs atomic.Int32
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { resyncs.Add(1) }})
	must(t, err)
	fixture.Eventually(t, func() error {
		if resyncs.Load() == 0 || transport.watches.Load() == 0 {
			return fmt.Errorf("%d resyncs and %d watches", resyncs.Load(), transport.watches.Load())
		}
		return nil
	})
}

func TestRemoveInformerStopsItsWatch(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	c := start(t, ctrlcache.New, proxy.Config(), kind, cache.Options{})
	informer, err := c.GetInformer(t.Context(), &Widget{})
	must(t, err)
	must(t, c.RemoveInformer(t.Context(), &Widget{}))
	fixture.Eventually(t, func() error {
		watches := proxy.RequestsFor(faultproxy.AnyWatch, kind.GVR())
		if last := watches[len(watches)-1]; !last.Done || !informer.IsStopped() || len(c.(ctrlcache.Cache).States()) > 0 {
			return fmt.Errorf("the informer still runs; its last watch is %s", last)
		}
		return nil
	})
	awaitList(t, c, "a=")
}

func TestASplitCacheReadsStubsLive(t *testing.T) {
	t.Parallel()
	kind := install(t,
		`{metadata: {name: whole, labels: {cache: full}}, spec: {color: red}}`,
		`{metadata: {name: stub, labels: {a: b}}, spec: {color: blue}}`,
		`{metadata: {name: bad}, spec: {color: 1}}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	full := labels.SelectorFromSet(labels.Set{"cache": "full"})
	split := ctrlcache.Options{Full: map[client.Object]labels.Selector{&Widget{}: full}}
	c := start(t, split.New, proxy.Config(), kind, cache.Options{DefaultTransform: func(obj any) (any, error) {
		w := obj.(*Widget)
		w.Annotations, w.Spec.Color = nil, strings.ToUpper(w.Spec.Color)
		return w, nil
	}})
	reads := func(want int) {
		t.Helper()
		if got := len(proxy.RequestsFor(faultproxy.Get, kind.GVR())); got != want {
			t.Errorf("%d live reads, want %d", got, want)
		}
	}
	awaitList(t, c, "whole=RED", client.MatchingLabelsSelector{Selector: full})
	reads(0)
	var w Widget
	if must(t, c.Get(t.Context(), key("stub"), &w)); w.Spec.Color != "BLUE" || w.Kind != "Widget" || len(w.ManagedFields) == 0 {
		t.Errorf("got %+v, want it whole and transformed", w)
	}
	reads(1)
	if err := c.Get(t.Context(), key("bad"), &w); !apierrors.IsInvalid(err) {
		t.Errorf("a malformed stub gave %v, want a 422", err)
	}
	awaitPartialList(t, c, "stub=BLUE whole=RED")
	reads(4)

	refusal := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Get, Fault: faultproxy.Status(http.StatusForbidden)})
	var list WidgetList
	if err := c.List(t.Context(), &list); !apierrors.IsForbidden(err) || len(list.Items) > 0 || refusal.Hits() == 0 {
		t.Errorf("without the right to get, listed %d with %v; want nothing and a 403", len(list.Items), err)
	}
}

func TestASplitCacheListsRightlyByAnIndex(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		opts   cache.Options
		isLate bool
	}{
		"by default":           {},
		"added after the sync": {isLate: true},
		"without copies":       {opts: cache.Options{DefaultUnsafeDisableDeepCopy: new(true)}},
		"in a user's informer": {opts: cache.Options{NewInformer: toolscache.NewSharedIndexInformer}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := install(t,
				`{metadata: {name: whole, labels: {cache: full}, annotations: {owner: me}}, spec: {color: red}}`,
				`{metadata: {name: mine, annotations: {owner: me}}, spec: {color: red}}`,
				`{metadata: {name: other}, spec: {color: blue}}`)
			proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
			split := ctrlcache.Options{Full: map[client.Object]labels.Selector{&Widget{}: labels.Set{"cache": "full"}.AsSelector()}}
			tc.opts.Scheme, tc.opts.Mapper = schemeOf(kind), mapperOf(kind)
			c, err := split.New(proxy.Config(), tc.opts)
			must(t, err)
			steps := []func(){func() {
				must(t, c.IndexField(t.Context(), &Widget{}, "color", byColor))
				must(t, c.IndexField(t.Context(), &Widget{}, "owner", func(obj client.Object) []string { return []string{obj.GetAnnotations()["owner"]} }))
			}, func() {
				run(t, c.Start)
				awaitList(t, c, "whole=red", client.MatchingLabels{"cache": "full"})
			}}
			if tc.isLate {
				slices.Reverse(steps)
			}
			for _, step := range steps {
				step()
			}

			awaitList(t, c, "mine=red whole=red", client.MatchingFields{"owner": "me"})
			if reads := proxy.RequestsFor(faultproxy.Get, kind.GVR()); len(reads) != 1 {
				t.Errorf("an index on metadata made the live reads %v, want that of its one stub", reads)
			}
			awaitList(t, c, "mine=red whole=red", client.MatchingFields{"color": "red"})
			awaitList(t, c, "", client.MatchingFields{"color": ""})
			awaitList(t, c, "", client.MatchingFields{"color": "blue", "owner": "me"})
			awaitList(t, c, "other=blue", client.MatchingFields{"color": "blue"}, client.Limit(1))
		})
	}
}
