package informerfactory

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	kapis "knative.dev/pkg/apis"
	kduck "knative.dev/pkg/apis/duck"
	"knative.dev/pkg/logging"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// TypedInformerFactory makes informers whose objects have the type of Type. It
// replaces the type of this name in knative.dev/pkg/apis/duck.
//
// It is safe for concurrent use. Do not change or copy it after the first Get.
type TypedInformerFactory struct {
	// Client may be any dynamic.Interface. A *watchproxy.Client is the cheapest.
	Client dynamic.Interface
	// Type is the duck. It supplies only its type.
	Type kapis.Listable
	// ResyncPeriod is how often handlers see every object again. 0 means never.
	ResyncPeriod time.Duration
	// StopChannel stops every informer when it closes.
	StopChannel <-chan struct{}

	// Namespace, LabelSelector and FieldSelector have the server send only what
	// matches. The default is everything.
	Namespace     string
	LabelSelector labels.Selector
	FieldSelector fields.Selector
	// StandIns has handlers, index functions and the store get a stand-in for each
	// malformed version, and the lister's Get its 422. By default such a version is
	// an update that has not arrived: the last good one stays.
	StandIns bool
	// Logger defaults to Knative's fallback logger. That of a Get's context would not
	// do, since it carries the key and the trace of one reconcile.
	Logger *zap.Logger
	// KeepManagedFields and SilenceTimeout are as in [Options].
	KeepManagedFields bool
	SilenceTimeout    time.Duration

	pool informer.Pool
	// returned has the informers that Get has returned, which it never gives up.
	returned sync.Map
}

var _ kduck.InformerFactory = (*TypedInformerFactory)(nil)

// Get returns the informer and lister for a resource, starting them if need be.
// All calls for one resource share an informer, which has the namespace index.
//
// Get returns once the store has synced and a watch has been accepted. Until
// then a failure is returned, wrapped, and the next call starts afresh. A 410 or
// a 429 is waited out, for at most SilenceTimeout.
//
// ctx bounds only this call: syncing goes on for a minute after the last
// caller gives up, and a synced informer is returned even if ctx has ended. Once
// returned, the informer runs until StopChannel closes, and outlives its CRD.
//
// For an object that has had no good version since the informer began, the lister's Get
// returns a 422 (apierrors.IsInvalid). A List that would include it returns the other
// objects and that error.
func (f *TypedInformerFactory) Get(ctx context.Context, gvr schema.GroupVersionResource) (cache.SharedIndexInformer, cache.GenericLister, error) {
	example, ok := f.Type.(duck.Object)
	if !ok {
		return nil, nil, fmt.Errorf("watch %s: Type is %T, which does not embed metav1.ObjectMeta", informer.ResourceName(gvr), f.Type)
	}
	i, err := f.pool.Claim(wait.ContextForChannel(f.StopChannel), informer.Spec{
		Source: watchproxy.Source{
			Client: f.Client, Resource: gvr, Namespace: f.Namespace,
			Shape: duck.ShapeOf(example), KeepManagedFields: f.KeepManagedFields,
		},
		Labels: f.LabelSelector, Fields: f.FieldSelector, KeepsLastGood: !f.StandIns, Resync: f.ResyncPeriod,
		Silence: f.SilenceTimeout, Logger: cmp.Or(f.Logger, fallbackLogger()),
	})
	if err != nil {
		return nil, nil, err
	}
	if _, wasReturned := f.returned.Load(i); !wasReturned {
		if err := i.Wait(ctx, false); err != nil {
			i.GiveUp(ctx)
			return nil, nil, err
		}
		f.returned.Store(i, nil)
	}
	return i.Shared(), genericLister{informer: i}, nil
}

var fallbackLogger = sync.OnceValue(func() *zap.Logger { return logging.FromContext(context.Background()).Desugar() })

// States describes each running informer.
func (f *TypedInformerFactory) States() []State { return statesOf(f.pool.All()) }

// genericLister reads an informer in one namespace, or in all.
type genericLister struct {
	informer  *informer.Informer
	namespace string
}

func (l genericLister) ByNamespace(namespace string) cache.GenericNamespaceLister {
	return genericLister{informer: l.informer, namespace: namespace}
}

func (l genericLister) List(selector labels.Selector) ([]runtime.Object, error) {
	found, err := l.informer.List(l.namespace, selector)
	if err != nil {
		return nil, err
	}
	return informer.Typed[runtime.Object](nil, found.Items), informer.Malformed(found.StandIns...)
}

func (l genericLister) Get(name string) (runtime.Object, error) {
	key := cache.NewObjectName(l.namespace, name)
	if l.namespace == "" {
		// As with client-go's lister, the name may be a whole key.
		if parsed, err := cache.ParseObjectName(name); err == nil {
			key = parsed
		}
	}
	obj, err := l.informer.Get(key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	return obj.(runtime.Object), nil
}
