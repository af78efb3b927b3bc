package ctrlcache

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func awaitPhase(t *testing.T, c cache.Cache, want informerfactory.Phase) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if states := c.(ctrlcache.Cache).States(); len(states) != 1 || states[0].Sync.Phase != want {
			return fmt.Errorf("the states are %+v, want one that is %s", states, want)
		}
		return nil
	})
}

// refusesToList checks that a cache with no evidence gives its cause, and no empty list.
func refusesToList(t *testing.T, c cache.Cache) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := c.List(ctx, &WidgetList{}); !apierrors.IsTimeout(err) || !strings.Contains(err.Error(), "grant list and watch") {
		t.Errorf("List gave %v, want a timeout with its cause", err)
	}
}

func TestTheSyncStateIsToldThroughTrouble(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}}`, `{metadata: {name: bad}, spec: 1}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	forbid := faultproxy.Rule{Verbs: faultproxy.AnyList | faultproxy.Watch, Fault: faultproxy.Status(http.StatusForbidden)}
	proxy.Add(forbid)
	registry := prometheus.NewRegistry()
	var refusals atomic.Int32
	c := start(t, ctrlcache.Options{Metrics: registry}.New, proxy.Config(), kind, cache.Options{
		DefaultWatchErrorHandler: func(_ context.Context, r *toolscache.Reflector, err error) {
			if apierrors.IsForbidden(err) && strings.Contains(r.TypeDescription(), "Widget") {
				refusals.Add(1)
			}
		},
	})
	_, err := c.GetInformer(t.Context(), &Widget{}, cache.BlockUntilSynced(false))
	must(t, err)
	awaitPhase(t, c, informerfactory.Failed)
	refusesToList(t, c)

	proxy.Clear()
	awaitPhase(t, c, informerfactory.Synced)
	if refusals.Load() == 0 {
		t.Error("the error handler was not told of the 403")
	}
	if err := c.Get(t.Context(), key("b"), &Widget{}); !apierrors.IsNotFound(err) || errors.Is(err, informerfactory.ErrStale) {
		t.Errorf("an absent object gave %v, want a plain NotFound", err)
	}
	must(t, testutil.GatherAndCompare(registry, strings.NewReader(fmt.Sprintf(`
# HELP duckwatch_informer_malformed_objects Cached objects that do not fit the duck.
# TYPE duckwatch_informer_malformed_objects gauge
duckwatch_informer_malformed_objects{duck="ctrlcache.Widget",group=%q,namespace="",resource="widgets",version="v1"} 1
`, kind.GVK().Group)), "duckwatch_informer_malformed_objects"))

	proxy.Add(forbid)
	proxy.CutConnections()
	awaitPhase(t, c, informerfactory.Stale)
	kind.PutYAML(t, `{metadata: {name: b}}`)
	awaitPartialList(t, c, "a=")
	if err := c.Get(t.Context(), key("b"), &Widget{}); !apierrors.IsNotFound(err) || !errors.Is(err, informerfactory.ErrStale) {
		t.Errorf("an object that a stale cache lacks gave %v, want NotFound and ErrStale", err)
	}
	proxy.Clear()
	awaitPartialList(t, c, "a= b=")
}

func TestAKindThatComesBackIsNotCalledEmpty(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	c := start(t, ctrlcache.New, proxy.Config(), kind, cache.Options{})
	awaitList(t, c, "a=")
	kind.Uninstall(t)
	awaitPhase(t, c, informerfactory.Missing)
	if err := c.Get(t.Context(), key("a"), &Widget{}); !apierrors.IsNotFound(err) || !errors.Is(err, informerfactory.ErrNotServed) {
		t.Errorf("Get gave %v, want NotFound and ErrNotServed", err)
	}
	if err := c.List(t.Context(), &WidgetList{}); !errors.Is(err, informerfactory.ErrNotServed) {
		t.Errorf("List gave %v, want ErrNotServed", err)
	}

	proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyList | faultproxy.Watch, Fault: faultproxy.Status(http.StatusForbidden)})
	kind.Install(t)
	kind.PutYAML(t, `{metadata: {name: b}}`)
	awaitPhase(t, c, informerfactory.Failed)
	for call, err := range map[string]error{"Get": c.Get(t.Context(), key("b"), &Widget{}), "List": c.List(t.Context(), &WidgetList{})} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s gave %v, want the refusal", call, err)
		}
	}
	// Every controller that starts waits for this, whatever kinds it watches.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if !c.WaitForCacheSync(ctx) {
		t.Error("the cache has ceased to be synced")
	}
	proxy.Clear()
	awaitList(t, c, "b=")
}

func TestAWithdrawnVersionKeepsItsObjects(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), fixture.AlsoServing("v2"))
	kind.PutYAML(t, `{metadata: {name: a}}`)
	c := start(t, ctrlcache.New, server.Config(), kind, cache.Options{})
	awaitList(t, c, "a=")
	kind.SetServed(t, false)
	fixture.Eventually(t, func() error {
		must(t, c.Get(t.Context(), key("a"), &Widget{}))
		if now := c.(ctrlcache.Cache).States()[0].Sync; now.Phase != informerfactory.Stale || !strings.Contains(now.Err.Error(), "/v2") {
			return fmt.Errorf("the state is %+v", now)
		}
		return nil
	})
	awaitList(t, c, "a=")
}

func TestAStubOfAWithdrawnVersionIsNotAbsent(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), fixture.AlsoServing("v2"))
	kind.PutYAML(t, `{metadata: {name: a}}`)
	c := start(t, ctrlcache.Options{Full: map[client.Object]labels.Selector{&Widget{}: labels.Nothing()}}.New, server.Config(), kind, cache.Options{})
	awaitList(t, c, "a=")
	kind.SetServed(t, false)
	awaitPhase(t, c, informerfactory.Stale)
	for call, err := range map[string]error{"Get": c.Get(t.Context(), key("a"), &Widget{}), "List": c.List(t.Context(), &WidgetList{})} {
		if err == nil || apierrors.IsNotFound(err) {
			t.Errorf("%s gave %v, want an error that is no NotFound", call, err)
		}
	}
}

// A server cuts the watch of a client that is behind, so a pause would make it worse.
func TestCutWatchesThatBringChangesAreResumedAtOnce(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	c := start(t, ctrlcache.New, proxy.Config(), kind, cache.Options{})
	awaitList(t, c, "a=")
	proxy.SilenceStreams()
	for i := range 61 {
		kind.PutYAML(t, fmt.Sprintf(`{metadata: {name: a}, spec: {color: c%d}}`, i))
	}
	cuts := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Fault: faultproxy.EndAfter(800)})
	proxy.CutConnections()
	if awaitList(t, c, "a=c60"); cuts.Hits() < 20 {
		t.Errorf("only %d watches were cut, too few for pauses to outlast the wait", cuts.Hits())
	}
}
