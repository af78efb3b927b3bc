package refs

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func patchCRD(t *testing.T, kind *fixture.Kind, patch string) {
	t.Helper()
	must(t, errOf(dynamic.NewForConfigOrDie(server.Config()).Resource(kinds.CRDs).Patch(t.Context(), kind.CRD().Name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})))
}

func TestWhatCannotBeReadIsNeverNotFound(t *testing.T) {
	t.Parallel()
	refuse := func(fault faultproxy.Fault) func(*testing.T, *fixture.Kind, *faultproxy.Proxy) {
		return func(_ *testing.T, kind *fixture.Kind, proxy *faultproxy.Proxy) {
			proxy.Add(faultproxy.Rule{Resource: kind.GVR(), Fault: fault})
			proxy.CutConnections()
		}
	}
	for name, breakIt := range map[string]func(*testing.T, *fixture.Kind, *faultproxy.Proxy){
		"a gateway without a route": refuse(faultproxy.NoRoute()),
		"an outage":                 refuse(faultproxy.Status(http.StatusServiceUnavailable)),
		"a withdrawn version": func(t *testing.T, kind *fixture.Kind, _ *faultproxy.Proxy) {
			patchCRD(t, kind, `[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
				older := crd.Spec.Versions[0]
				older.Name, older.Storage = "v1beta1", false
				crd.Spec.Versions = append(crd.Spec.Versions, older)
			})
			putSink(t, kind, "", "held", "http://held", red)
			putSink(t, kind, "", "stub", "http://stub", nil)
			ctx, proxy, stored := t.Context(), faultproxy.New(t, server.Config(), faultproxy.Options{}), asChannel(kind.Get(t, "", "held"))
			resolver := newResolver(t, proxy.Config(), scoped(kind, informerfactory.Scope{Full: labels.SelectorFromSet(red)}))
			held := follow(t, resolver, refTo(kind, "held"))
			watches, err := refs.WatchSecondaries(ctx, resolver, refs.Secondaries[addressable]{
				Resources: []schema.GroupVersionResource{kind.GVR()}, OwnerAnnotation: "owner", Enqueue: func(types.NamespacedName) {},
			})
			must(t, err)

			breakIt(t, kind, proxy)
			fixture.Eventually(t, func() error {
				if held.reconcile(t); held.answer != "http://held" {
					t.Fatalf("the object that was held is %q (%v)", held.answer, held.err)
				}
				if sync := resolver.Factory().States()[0].Sync; sync.Phase != informerfactory.Stale {
					return fmt.Errorf("the cache is %s", sync.Phase)
				}
				return nil
			})
			referrer, fresh := held.Begin(me), newReferrer(newResolver(t, proxy.Config(), refs.Options{}))
			for call, err := range map[string]error{
				"one that is not held": errOf(refs.Get[addressable](ctx, referrer, refTo(kind, "new"))),
				"a stub":               errOf(refs.Get[addressable](ctx, referrer, refTo(kind, "stub"))),
				"another duck":         errOf(refs.Health(ctx, referrer, refTo(kind, "held"))),
				"a new Resolver":       errOf(refs.Get[addressable](ctx, fresh, refTo(kind, "held"))),
				"a secondary":          errOf(watches.Lister(kind.GVR()).Get(ctx, "default", "new")),
				"a secondary's stub":   errOf(watches.Lister(kind.GVR()).Get(ctx, "default", "stub")),
				"an edit":              errOf(refs.Edit(ctx, resolver, stored, markReady)),
				"an apply":             errOf(refs.Apply(ctx, resolver.With(refs.FieldManager("me")), stored)),
			} {
				if err == nil || apierrors.IsNotFound(err) {
					t.Errorf("%s: got %v, want an error that is no NotFound", call, err)
				}
			}
			if held.reconcile(t); held.answer != "http://held" {
				t.Errorf("the object that was held is %q (%v)", held.answer, held.err)
			}
		})
	}
}

func TestAGroupFollowsItsVersionsAndAListSaysWhenAllAreGone(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config())
	putSink(t, kind, "", "a", "http://a", nil)
	resolver := newResolver(t, server.Config(), refs.Options{})
	all := follow(t, resolver, refs.Reference{Group: kind.GVK().Group, Kind: kind.GVK().Kind, Selector: &metav1.LabelSelector{}})
	patchCRD(t, kind, `[{"op": "copy", "from": "/spec/versions/0", "path": "/spec/versions/-"}, {"op": "replace", "path": "/spec/versions/0/served", "value": false},
		{"op": "replace", "path": "/spec/versions/1/name", "value": "v2"}, {"op": "replace", "path": "/spec/versions/1/storage", "value": false}]`)
	fixture.Eventually(t, func() error {
		if all.reconcile(t); all.answer == "" || apierrors.IsNotFound(all.err) {
			t.Fatalf("it exists, but: %q (%v)", all.answer, all.err)
		}
		if states := resolver.Factory().States(); len(states) != 1 || states[0].Resource.Version != "v2" {
			return fmt.Errorf("running: %+v", states)
		}
		return nil
	})
	all.await(t, "http://a")
	kind.Uninstall(t)
	if all.await(t, "KindNotServed"); !apierrors.IsNotFound(all.err) || !errors.Is(all.err, informerfactory.ErrNotServed) {
		t.Errorf("got %v", all.err)
	}
}

func TestAStatusThatHasLostItsSubresourceIsNotAMissingObject(t *testing.T) {
	t.Parallel()
	kind, resolver := fixture.Install(t, server.Config(), fixture.StatusSubresource()), newResolver(t, server.Config(), refs.Options{})
	c := asChannel(kind.PutYAML(t, "metadata: {name: c}"))
	must(t, errOf(refs.Edit(t.Context(), resolver, c, subscribe)))
	patchCRD(t, kind, `[{"op": "remove", "path": "/spec/versions/0/subresources"}]`)
	fixture.Eventually(t, func() error {
		if err := errOf(kind.Client("default").Get(t.Context(), "c", metav1.GetOptions{}, "status")); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the subresource gives: %w", err)
		}
		return nil
	})
	if err := errOf(refs.EditStatus(t.Context(), resolver, c, markReady)); apierrors.IsNotFound(err) {
		t.Errorf("it exists, but: %v", err)
	}
}
