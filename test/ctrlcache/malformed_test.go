package ctrlcache

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestAMalformedVersionHasNotArrived(t *testing.T) { testMalformedObjects(t, false) }
func TestStandInsReachOnlyHandlers(t *testing.T)      { testMalformedObjects(t, true) }

func testMalformedObjects(t *testing.T, standIns bool) {
	t.Parallel()
	for name, opts := range map[string]cache.Options{
		"by default":           {},
		"in chosen namespaces": {DefaultNamespaces: map[string]cache.Config{"default": {}, cache.AllNamespaces: {}}},
		"without copies":       {DefaultUnsafeDisableDeepCopy: new(true)},
		"in a user's informer": {NewInformer: toolscache.NewSharedIndexInformer},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := install(t,
				`{metadata: {name: bad}, spec: {size: large}}`,
				`{metadata: {name: good, labels: {tier: web}}, spec: {size: 1, color: red}}`,
				`{metadata: {name: refused}, spec: {size: 13}}`)
			// Both functions would panic on a stand-in, and the transform would unmark it.
			opts.DefaultTransform = func(obj any) (any, error) {
				w := obj.(*Widget)
				if w.Annotations = nil; w.Name != "" && *w.Spec.Size == 13 {
					return nil, errors.New("unlucky")
				}
				return w, nil
			}
			c := start(t, ctrlcache.Options{StandIns: standIns}.New, server.Config(), kind, opts)
			must(t, c.IndexField(t.Context(), &Widget{}, "size", func(obj client.Object) []string {
				return []string{fmt.Sprint(*obj.(*Widget).Spec.Size)}
			}))

			for name, want := range map[string]string{"bad": "spec.size: expected an integer", "refused": "unlucky"} {
				var w Widget
				if err := c.Get(t.Context(), key(name), &w); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) || w.Name != "" {
					t.Errorf("Get(%s) gave %q and %v, want nothing and a 422 with %q", name, w.Name, err, want)
				}
			}
			awaitPartialList(t, c, "good=red")
			awaitPartialList(t, c, "good=red", client.InNamespace("default"), client.Limit(1))
			awaitPartialList(t, c, "good=red", client.MatchingFields{"size": "1"})
			awaitList(t, c, "good=red", client.MatchingLabels{"tier": "web"})
			awaitList(t, c, "", client.InNamespace("other"))

			var blanks, deletes atomic.Int32
			look := func(obj any) {
				if obj.(*Widget).Spec.Size == nil {
					blanks.Add(1)
				}
			}
			informer, err := c.GetInformer(t.Context(), &Widget{})
			must(t, err)
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
				AddFunc: look, UpdateFunc: func(old, obj any) { look(old); look(obj) }, DeleteFunc: func(obj any) { look(obj); deletes.Add(1) },
			})
			must(t, err)
			kind.Delete(t, "", "refused")
			kind.PutYAML(t, `{metadata: {name: good}, spec: {size: 1, color: 7}}`)
			kind.PutYAML(t, `{metadata: {name: bad}, spec: {size: 1, color: blue}}`)
			wantDeletes := int32(1)
			if standIns {
				wantDeletes++
				awaitPartialList(t, c, "bad=blue", client.MatchingFields{"size": "1"})
			} else {
				awaitList(t, c, "bad=blue good=red", client.MatchingFields{"size": "1"})
			}
			if err := c.Get(t.Context(), key("good"), &Widget{}); apierrors.IsInvalid(err) != standIns || (err != nil) != standIns {
				t.Errorf("Get of the object that turned malformed: %v", err)
			}
			kind.Delete(t, "", "good")
			awaitList(t, c, "bad=blue")
			fixture.Eventually(t, func() error {
				if deletes.Load() != wantDeletes || (blanks.Load() > 0) != standIns {
					return fmt.Errorf("handlers got %d deletes and %d blanks", deletes.Load(), blanks.Load())
				}
				return nil
			})
		})
	}
}

func TestTheLastGoodVersionStaysIfATransformDropsItsUID(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]cache.Options{"by default": {}, "in a user's informer": {NewInformer: toolscache.NewSharedIndexInformer}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := install(t, `{metadata: {name: a}, spec: {color: red}}`)
			opts.DefaultTransform = func(obj any) (any, error) {
				obj.(*Widget).UID = ""
				return obj, nil
			}
			proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
			c := start(t, ctrlcache.New, proxy.Config(), kind, opts)
			awaitList(t, c, "a=red")
			kind.PutYAML(t, `{metadata: {name: a}, spec: {color: 7}}`)
			kind.PutYAML(t, `{metadata: {name: watched}}`)
			awaitList(t, c, "a=red watched=")

			proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Fault: faultproxy.ErrorEvent(http.StatusGone)})
			proxy.CutConnections()
			kind.PutYAML(t, `{metadata: {name: listed}}`)
			awaitList(t, c, "a=red listed= watched=")
		})
	}
}

func TestAStandInWakesItsReconciler(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: w}, spec: {size: large}}`)
	mgr, err := ctrl.NewManager(server.Config(), ctrl.Options{
		NewCache: ctrlcache.Options{StandIns: true}.New, Scheme: schemeOf(kind), Metrics: metricsserver.Options{BindAddress: "0"},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapperOf(kind), nil },
		Controller:     config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	var seen sync.Map
	must(t, ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		var w Widget
		err := mgr.GetClient().Get(ctx, req.NamespacedName, &w)
		seen.Store(req.Name, string(apierrors.ReasonForError(err))+w.Spec.Color)
		return ctrl.Result{}, nil
	})))
	run(t, mgr.Start)
	sees := func(want string) {
		t.Helper()
		fixture.Eventually(t, func() error {
			if got, _ := seen.Load("w"); got != want {
				return fmt.Errorf("the reconciler last saw %v, want %s", got, want)
			}
			return nil
		})
	}
	sees("Invalid")
	kind.PutYAML(t, `{metadata: {name: w}, spec: {color: red}}`)
	sees("red")
	kind.PutYAML(t, `{metadata: {name: w}, spec: {color: [red]}}`)
	sees("Invalid")
	kind.Delete(t, "", "w")
	sees("NotFound")
	if states := mgr.GetCache().(ctrlcache.Cache).States(); len(states) != 1 || states[0].ConversionFailures != 2 {
		t.Errorf("the states are %+v, want one with two failures", states)
	}
}
