package informerfactory_test

import (
	"fmt"
	"testing"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/tools/cache"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
)

// BenchmarkLookup reads one object, and the ten of one namespace, among others.
// client-go's lister reads the very same store.
func BenchmarkLookup(b *testing.B) {
	type addressable = *duckv1.AddressableType
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	for _, size := range []int{1_000, 100_000} {
		objects := make([]runtime.Object, size)
		for i := range objects {
			objects[i] = widget(fmt.Sprint("ns", i/10), fmt.Sprint("w", i), at("http://w"))
		}
		ctx, client := b.Context(), fake.NewSimpleDynamicClient(runtime.NewScheme(), objects...)
		typed := &informerfactory.TypedInformerFactory{Client: client, Type: &duckv1.AddressableType{}, StopChannel: ctx.Done(), Logger: zap.NewNop()}
		informer, generic, err := typed.Get(ctx, widgets)
		must(err)
		clientGo := cache.NewGenericLister(informer.GetIndexer(), widgets.GroupResource())
		factory := informerfactory.New(client, informerfactory.Options{})
		lease, err := informerfactory.Acquire[addressable](ctx, factory, widgets, scope{})
		must(err)
		index, err := lease.Index("namespace", func(obj addressable) []string { return []string{obj.Namespace} })
		must(err)

		run := func(name string, lookUp func() error) {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				for b.Loop() {
					must(lookUp())
				}
			})
		}
		for n, lister := range []cache.GenericLister{clientGo, generic} {
			name := []string{"client-go", "generic"}[n]
			run("get/"+name, func() error { return errOf(lister.ByNamespace("ns5").Get("w55")) })
			run("namespace/"+name, func() error { return errOf(lister.ByNamespace("ns5").List(labels.Everything())) })
		}
		run("get/lease", func() error { return errOf(lease.Get(ctx, "ns5", "w55")) })
		run("namespace/lease", func() error { return errOf(lease.List("ns5", nil)) })
		run("index/lease", func() error { return errOf(index.List("ns5")) })
		run("index/client-go", func() error { // with the casts that its caller has to make
			items, err := informer.GetIndexer().ByIndex(cache.NamespaceIndex, "ns5")
			ducks := make([]addressable, len(items))
			for i, item := range items {
				ducks[i] = item.(addressable)
			}
			return errOf(ducks, err)
		})
		factory.Close()
	}
}

func errOf[T any](_ T, err error) error { return err }
