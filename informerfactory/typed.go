package informerfactory

import (
	"context"
	"fmt"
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
	// Logger defaults to Knative's logger in the context of the Get that starts
	// the informer.
	Logger *zap.Logger
	// KeepManagedFields and SilenceTimeout are as in [Options].
	KeepManagedFields bool
	SilenceTimeout    time.Duration

	pool pool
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
// The lister's Get returns the 422 of a malformed object (apierrors.IsInvalid).
// Its List leaves malformed objects out without saying so.
func (f *TypedInformerFactory) Get(ctx context.Context, gvr schema.GroupVersionResource) (cache.SharedIndexInformer, cache.GenericLister, error) {
	example, ok := f.Type.(duck.Object)
	if !ok {
		return nil, nil, fmt.Errorf("watch %s: Type is %T, which does not embed metav1.ObjectMeta", resourceName(gvr), f.Type)
	}
	logger := f.Logger
	if logger == nil {
		logger = logging.FromContext(ctx).Desugar()
	}
	i, err := f.pool.claim(wait.ContextForChannel(f.StopChannel), spec{
		source: watchproxy.Source{
			Client: f.Client, Resource: gvr, Namespace: f.Namespace,
			Shape: duck.ShapeOf(example), KeepManagedFields: f.KeepManagedFields,
		},
		labels: f.LabelSelector, fields: f.FieldSelector,
		resync: f.ResyncPeriod, silence: f.SilenceTimeout, logger: logger,
	})
	if err != nil {
		return nil, nil, err
	}
	if isClosed(f.StopChannel) {
		i.stop() // the informer's context learns of it only a moment later
	}
	if err := i.wait(ctx, mustBeServed); err != nil {
		f.pool.giveUp(ctx, i)
		return nil, nil, err
	}
	i.handedOut.Store(true)
	return unmarked{i.shared}, genericLister{informer: i}, nil
}

// States describes each running informer.
func (f *TypedInformerFactory) States() []State { return statesOf(f.pool.all()) }

// genericLister reads an informer in one namespace, or in all.
type genericLister struct {
	informer  *informer
	namespace string
}

func (l genericLister) ByNamespace(namespace string) cache.GenericNamespaceLister {
	return genericLister{informer: l.informer, namespace: namespace}
}

func (l genericLister) List(selector labels.Selector) ([]runtime.Object, error) {
	items, err := l.informer.list(l.namespace, selector)
	var s sorter[runtime.Object]
	s.add(l.informer, items)
	return s.good, err
}

func (l genericLister) Get(name string) (runtime.Object, error) {
	key := cache.NewObjectName(l.namespace, name)
	if l.namespace == "" {
		// As with client-go's lister, the name may be a whole key.
		if parsed, err := cache.ParseObjectName(name); err == nil {
			key = parsed
		}
	}
	obj, err := l.informer.get(key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	return obj.(runtime.Object), nil
}
