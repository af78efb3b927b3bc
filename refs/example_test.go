package refs_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	discoveryfake "k8s.io/client-go/discovery/fake"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
)

// This reconciler reads its sink, edits it, and is enqueued by the change. With
// a cluster, NewResolverForConfig takes the place of the fakes.
func Example() {
	ctx := context.Background()
	client := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Broker",
		"metadata": map[string]any{"namespace": "team", "name": "main"},
		"status":   map[string]any{"address": map[string]any{"url": "http://main.team"}},
	}})
	kinds := &discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{{
		GroupVersion: "example.com/v1",
		APIResources: []metav1.APIResource{{Name: "brokers", Kind: "Broker", Namespaced: true}},
	}}}}
	factory := informerfactory.New(client, informerfactory.Options{})
	defer factory.Close()
	resolver := refs.NewResolver(factory, kinds, refs.Options{})
	defer resolver.Close()

	queue := make(chan types.NamespacedName, 1)
	tracker := resolver.NewTracker(func(key types.NamespacedName) { queue <- key })

	referrer := tracker.Begin(types.NamespacedName{Namespace: "team", Name: "my-source"})
	defer referrer.End()
	sink, err := refs.Get[*duckv1.AddressableType](ctx, referrer, refs.Reference{Group: "example.com", Kind: "Broker", Name: "main"})
	if err != nil {
		panic(err)
	}
	fmt.Println(sink.Status.Address.URL)

	_, err = refs.Edit(ctx, resolver, sink, func(sink *duckv1.AddressableType) error {
		sink.Labels = map[string]string{"used": "true"}
		return nil
	})
	if err != nil {
		panic(err)
	}
	fmt.Println("enqueued", <-queue)
	// Output:
	// http://main.team
	// enqueued team/my-source
}
