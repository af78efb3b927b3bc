package knative_test

import (
	"context"
	"fmt"
	"reflect"
	"testing"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	kduck "knative.dev/pkg/apis/duck"
	duckv1beta1 "knative.dev/pkg/apis/duck/v1beta1"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	"knative.dev/pkg/client/injection/ducks/duck/v1/authstatus"
	"knative.dev/pkg/client/injection/ducks/duck/v1/binding"
	"knative.dev/pkg/client/injection/ducks/duck/v1/conditions"
	"knative.dev/pkg/client/injection/ducks/duck/v1/kresource"
	"knative.dev/pkg/client/injection/ducks/duck/v1/podspecable"
	"knative.dev/pkg/client/injection/ducks/duck/v1/source"
	addressablev1beta1 "knative.dev/pkg/client/injection/ducks/duck/v1beta1/addressable"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	fakedynamicclient "knative.dev/pkg/injection/clients/dynamicclient/fake"
	"knative.dev/pkg/logging"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs/knative"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func TestRegisterReplacesEachFactoryWithOneOfTheSameDuck(t *testing.T) {
	ctx := controller.WithResyncPeriod(t.Context(), time.Hour)
	config := &rest.Config{Host: "http://127.0.0.1:0"} // never dialled
	defer func(global injection.Interface) { injection.Default = global }(injection.Default)
	stock, _ := injection.EnableInjectionOrDie(ctx, config)
	ducks := &recordedDucks{Interface: injection.Default}
	injection.Default = ducks
	knative.Register(func(f *informerfactory.TypedInformerFactory) { f.Namespace = "team" },
		knative.Duck(addressablev1beta1.Key{}, &duckv1beta1.Addressable{}))
	ours := ducks.last(stock)

	for _, get := range []func(context.Context) kduck.InformerFactory{
		addressable.Get, authstatus.Get, binding.Get, conditions.Get, kresource.Get, podspecable.Get, source.Get,
		addressablev1beta1.Get,
	} {
		want := get(stock).(*kduck.CachedInformerFactory).Delegate.(*kduck.TypedInformerFactory)
		got := get(ours).(*informerfactory.TypedInformerFactory)
		_, direct := got.Client.(*watchproxy.Client)
		if reflect.TypeOf(got.Type) != reflect.TypeOf(want.Type) || got.ResyncPeriod != time.Hour ||
			got.StopChannel != want.StopChannel || got.Namespace != "team" || !direct {
			t.Errorf("in place of %+v, got %+v", want, got)
		}
	}
}

// recordedDucks keeps a registration out of the process-wide list.
type recordedDucks struct {
	injection.Interface
	last injection.DuckFactoryInjector
}

func (r *recordedDucks) RegisterDuck(duck injection.DuckFactoryInjector) { r.last = duck }

// A malformed Broker does not keep its neighbour from being read.
func ExampleWithDucks() {
	broker := func(name string, url any) runtime.Object {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/v1", "kind": "Broker",
			"metadata": map[string]any{"namespace": "team", "name": name},
			"status":   map[string]any{"address": map[string]any{"url": url}},
		}}
	}
	ctx, cancel := context.WithCancel(logging.WithLogger(context.Background(), zap.NewNop().Sugar()))
	defer cancel()
	ctx, _ = fakedynamicclient.With(ctx, runtime.NewScheme(), broker("good", "http://good.team"), broker("bad", true))

	ctx = knative.WithDucks(ctx)

	_, lister, err := addressable.Get(ctx).Get(ctx, schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "brokers"})
	if err != nil {
		panic(err)
	}
	for _, name := range []string{"good", "bad"} {
		_, err := lister.ByNamespace("team").Get(name)
		fmt.Println(name, "is malformed:", apierrors.IsInvalid(err))
	}
	// Output:
	// good is malformed: false
	// bad is malformed: true
}
