package ducktest_test

import (
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/ducktest"
	"github.com/duckwatch/duckwatch/test/internal/contract"
)

func TestTheResolverKeepsTheContract(t *testing.T) {
	inMemory := func(t *testing.T, yaml string) (*refs.Resolver, string) {
		return ducktest.NewResolver(t, refs.Options{}, yaml), metav1.NamespaceDefault
	}
	contract.Custom(t, inMemory)
	contract.BuiltIn(t, inMemory)
}

func TestAFixtureNeedsNoCRD(t *testing.T) {
	resolver := ducktest.NewResolver(t, refs.Options{}, `
		{apiVersion: example.com/v1, kind: Gateway, metadata: {name: a, namespace: shop}}
		---
		{apiVersion: example.com/v1, kind: Mesh, metadata: {name: a}, spec: {paused: maybe}}`)
	woken := make(chan types.NamespacedName, 2)
	referrer := resolver.NewTracker(func(key types.NamespacedName) { woken <- key }).Begin(types.NamespacedName{Namespace: "shop", Name: "me"})
	if _, err := refs.Get[*Pausable](t.Context(), referrer, refs.Reference{Group: "example.com", Kind: "Mesh", Name: "a"}); refs.Reason(err) != "Malformed" {
		t.Errorf("the cluster-scoped Mesh: %v", err)
	}
	before, err := refs.Get[*Pausable](t.Context(), referrer, refs.Reference{Group: "example.com", Kind: "Gateway", Name: "a"})
	if err != nil {
		t.Fatal(err)
	}
	after, _ := duck.Copy(before)
	after.Spec.Paused = true
	if written, err := refs.Patch(t.Context(), resolver, before, after); err != nil || !written.Spec.Paused {
		t.Fatalf("got %+v, %v", written, err)
	}
	<-woken
	meshes := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "meshes"}
	if err := resolver.Factory().Client().Resource(meshes).Delete(t.Context(), "a", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	<-woken
}

func TestAFactorysCacheAndClientAgreeOnVersions(t *testing.T) {
	factory := ducktest.NewFactory(t, `{apiVersion: example.com/v1, kind: Gateway, metadata: {name: a}}`)
	gateways := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "gateways"}
	lease, err := informerfactory.Acquire[*Pausable](t.Context(), factory, gateways, informerfactory.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	written, err := factory.Client().Resource(gateways).Patch(t.Context(), "a", types.MergePatchType, []byte(`{"spec":{"paused":true}}`), metav1.PatchOptions{})
	if err == nil {
		err = lease.WaitFor(t.Context(), written)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := lease.Get(t.Context(), "", "a"); err != nil || !got.Spec.Paused || got.ResourceVersion != written.GetResourceVersion() {
		t.Errorf("got %+v, %v; want version %s", got, err, written.GetResourceVersion())
	}
}

func BenchmarkAListOfOneAfterManyWrites(b *testing.B) {
	resolver := ducktest.NewResolver(b, refs.Options{}, `{apiVersion: example.com/v1, kind: Gateway, metadata: {name: a, namespace: shop, labels: {the: one}}}`)
	for n := range 3000 {
		obj := &Pausable{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Gateway"}, ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: strconv.Itoa(n)}}
		if _, err := refs.Apply(b.Context(), resolver.With(refs.FieldManager("me")), obj); err != nil {
			b.Fatal(err)
		}
	}
	referrer := resolver.NewTracker(func(types.NamespacedName) {}).Begin(types.NamespacedName{Namespace: "shop", Name: "me"})
	one := refs.Reference{Group: "example.com", Kind: "Gateway", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"the": "one"}}}
	for b.Loop() {
		if found, err := refs.List[*Pausable](b.Context(), referrer, one); err != nil || len(found) != 1 {
			b.Fatalf("got %v, %v", found, err)
		}
	}
}
