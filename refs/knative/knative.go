// Package knative puts duckwatch's informer factories into a Knative injection
// context, so that a controller built on knative.dev/pkg uses them and changes
// nothing else.
//
// It replaces the factories of the packages under
// knative.dev/pkg/client/injection/ducks/duck/v1: addressable, authstatus,
// binding, conditions, kresource, podspecable and source. [Duck] adds any other.
// Their callers still guess a kind's plural and keep every informer for good; for
// neither, use refs.
//
// To those callers a malformed version of an object is an update that has not
// arrived: see informerfactory.TypedInformerFactory.
package knative

import (
	"context"
	"maps"
	"sync"

	"k8s.io/client-go/dynamic"
	kapis "knative.dev/pkg/apis"
	kduck "knative.dev/pkg/apis/duck"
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
	"knative.dev/pkg/logging"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// duckTypes gives the type that Knative's own factory has under each context key.
type duckTypes map[any]kapis.Listable

var ducks = duckTypes{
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

// Duck is the Option that has one more factory replaced: that of a duck which
// another project generates. Give it the Key of the injection package, and the duck.
//
//	knative.Register(
//		knative.Duck(podscalable.Key{}, &autoscalingv1alpha1.PodScalable{}),
//		knative.Duck(channelable.Key{}, &eventingduckv1.Channelable{}),
//	)
func Duck(key any, duck kduck.Implementable) Option {
	return func(factory *informerfactory.TypedInformerFactory) {
		if all, ok := underway.Load(factory); ok {
			all.(duckTypes)[key] = duck.GetFullType()
		}
	}
}

// underway has the duckTypes of a call of WithDucks, under each factory that it is
// adjusting. That factory is all that an Option is given.
var underway sync.Map

// Register has every later injection setup end with [WithDucks]. Call it in
// main, before sharedmain.Main or injection.EnableInjectionOrDie.
func Register(opts ...Option) {
	// Knative's own injectors were registered when this package imported them,
	// and the last one wins.
	injection.Default.RegisterDuck(func(ctx context.Context) context.Context { return WithDucks(ctx, opts...) })
}

// WithDucks replaces the duck factories of a context that injection has set up
// already, with real clients or fakes. Call it before constructing controllers.
// The informers take the context's resync period and logger, and stop when it ends.
//
// If the context's dynamic client is client-go's own and the context has a
// rest.Config, the factories read through a watchproxy.Client made from that.
// Otherwise they use the dynamic client.
func WithDucks(ctx context.Context, opts ...Option) context.Context {
	client, resync, stop := clientOf(ctx), controller.GetResyncPeriod(ctx), ctx.Done()
	logger := logging.FromContext(ctx).Desugar()
	all, replaced := maps.Clone(ducks), map[any]bool{}
	for len(replaced) < len(all) { // the options may add to it
		for key, example := range all {
			if replaced[key] {
				continue
			}
			factory := &informerfactory.TypedInformerFactory{Client: client, Type: example, ResyncPeriod: resync, StopChannel: stop, Logger: logger}
			underway.Store(factory, all)
			for _, opt := range opts {
				opt(factory)
			}
			underway.Delete(factory)
			ctx, replaced[key] = context.WithValue(ctx, key, factory), true
		}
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
