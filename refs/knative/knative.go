// Package knative puts duckwatch's informer factories into a Knative injection
// context, so that a controller built on knative.dev/pkg uses them and changes
// nothing else.
//
// It replaces the factories of the packages under
// knative.dev/pkg/client/injection/ducks/duck/v1: addressable, authstatus,
// binding, conditions, kresource, podspecable and source. Their callers still
// guess a kind's plural and keep every informer for good; for neither, use refs.
package knative

import (
	"context"

	"k8s.io/client-go/dynamic"
	kapis "knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	"knative.dev/pkg/client/injection/ducks/duck/v1/authstatus"
	"knative.dev/pkg/client/injection/ducks/duck/v1/binding"
	"knative.dev/pkg/client/injection/ducks/duck/v1/conditions"
	"knative.dev/pkg/client/injection/ducks/duck/v1/kresource"
	"knative.dev/pkg/client/injection/ducks/duck/v1/podspecable"
	"knative.dev/pkg/client/injection/ducks/duck/v1/source"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/clients/dynamicclient"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// ducks gives the type that Knative's own factory has under each context key.
var ducks = map[any]kapis.Listable{
	addressable.Key{}: (&duckv1.Addressable{}).GetFullType(),
	authstatus.Key{}:  (&duckv1.AuthStatus{}).GetFullType(),
	binding.Key{}:     (&duckv1.Binding{}).GetFullType(),
	conditions.Key{}:  (&duckv1.Conditions{}).GetFullType(),
	kresource.Key{}:   (&duckv1.KResource{}).GetFullType(),
	podspecable.Key{}: (&duckv1.PodSpecable{}).GetFullType(),
	source.Key{}:      (&duckv1.Source{}).GetFullType(),
}

// An Option adjusts each factory before its first use: to set its Namespace or
// KeepManagedFields, for example.
type Option func(*informerfactory.TypedInformerFactory)

// Register has every later injection setup end with [WithDucks]. Call it in
// main, before sharedmain.Main or injection.EnableInjectionOrDie.
func Register(opts ...Option) {
	// Knative's own injectors were registered when this package imported them,
	// and the last one wins.
	injection.Default.RegisterDuck(func(ctx context.Context) context.Context { return WithDucks(ctx, opts...) })
}

// WithDucks replaces the duck factories of a context that injection has set up
// already, with real clients or fakes. Call it before constructing controllers.
// The informers take the context's resync period, and stop when it ends.
//
// If the context's dynamic client is client-go's own and the context has a
// rest.Config, the factories read through a watchproxy.Client made from that.
// Otherwise they use the dynamic client.
func WithDucks(ctx context.Context, opts ...Option) context.Context {
	client, resync, stop := clientOf(ctx), controller.GetResyncPeriod(ctx), ctx.Done()
	for key, example := range ducks {
		factory := &informerfactory.TypedInformerFactory{Client: client, Type: example, ResyncPeriod: resync, StopChannel: stop}
		for _, opt := range opts {
			opt(factory)
		}
		ctx = context.WithValue(ctx, key, factory)
	}
	return ctx
}

func clientOf(ctx context.Context) dynamic.Interface {
	injected := dynamicclient.Get(ctx)
	if _, stock := injected.(*dynamic.DynamicClient); stock {
		// This fails only without the configuration that made the injected client.
		if direct, err := watchproxy.NewClient(injection.GetConfig(ctx)); err == nil {
			return direct
		}
	}
	return injected
}
