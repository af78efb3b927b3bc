//go:build e2e

package dropin

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

type addressable = *duckv1.AddressableType

// An observer is one cache as a controller meets it: through a handler and through reads.
type observer struct {
	name   string
	isOurs bool
	get    func(name string) (addressable, error)
	list   func() ([]addressable, error)

	mu sync.Mutex
	// seen has the place in an object's history of the latest version that the handler was given.
	seen map[string]int
	// checked counts what was compared with the history, and wrong has what disagreed.
	checked int
	wrong   []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKnative(t *testing.T, config *rest.Config, kind *fixture.Kind, h *history, isOurs bool) *observer {
	var factory kduck.InformerFactory = &kduck.TypedInformerFactory{
		Client: dynamic.NewForConfigOrDie(config), Type: &duckv1.AddressableType{}, StopChannel: t.Context().Done(),
	}
	if isOurs {
		factory = &informerfactory.TypedInformerFactory{
			Client: must(watchproxy.NewClient(config)), Type: &duckv1.AddressableType{}, StopChannel: t.Context().Done(),
			Logger: zap.NewNop(), SilenceTimeout: 12 * time.Second,
		}
	}
	informer, lister, err := factory.Get(t.Context(), kind.GVR())
	if err != nil {
		t.Fatal(err)
	}
	o := &observer{name: "Knative", isOurs: isOurs, seen: map[string]int{}}
	o.get = func(name string) (addressable, error) {
		obj, err := lister.ByNamespace(metav1.NamespaceDefault).Get(name)
		typed, _ := obj.(addressable)
		return typed, err
	}
	o.list = func() (all []addressable, _ error) {
		items, err := lister.List(labels.Everything())
		for _, item := range items {
			all = append(all, item.(addressable))
		}
		return all, err
	}
	must(informer.AddEventHandler(o.handler(h)))
	return o
}

func newController(t *testing.T, config *rest.Config, kind *fixture.Kind, h *history, newCache cache.NewCacheFunc, isOurs bool) *observer {
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	scheme.AddKnownTypeWithName(kind.GVK(), &duckv1.AddressableType{})
	scheme.AddKnownTypeWithName(kind.GVK().GroupVersion().WithKind("WidgetList"), &duckv1.AddressableTypeList{})
	metav1.AddToGroupVersion(scheme, kind.GVK().GroupVersion())
	mapper.Add(kind.GVK(), meta.RESTScopeNamespace)
	c := must(newCache(config, cache.Options{Scheme: scheme, Mapper: mapper}))
	stopped := make(chan error)
	go func() { stopped <- c.Start(t.Context()) }()
	t.Cleanup(func() { <-stopped })
	c.WaitForCacheSync(t.Context())

	o := &observer{name: "controller-runtime", isOurs: isOurs, seen: map[string]int{}}
	o.get = func(name string) (addressable, error) {
		obj := &duckv1.AddressableType{}
		return obj, c.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, obj)
	}
	o.list = func() (all []addressable, _ error) {
		var list duckv1.AddressableTypeList
		err := c.List(t.Context(), &list)
		for i := range list.Items {
			all = append(all, &list.Items[i])
		}
		return all, err
	}
	must(must(c.GetInformer(t.Context(), &duckv1.AddressableType{})).AddEventHandler(o.handler(h)))
	return o
}

func (o *observer) String() string {
	if o.isOurs {
		return "ours for " + o.name
	}
	return o.name + "'s own"
}

func (o *observer) judge(isRight bool, format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.checked++; !isRight {
		o.wrong = append(o.wrong, fmt.Sprintf(format, args...))
	}
}

// held checks that the server has had a value, and returns its place in the history.
func (o *observer) held(h *history, where string, obj addressable) int {
	at := h.find(obj)
	o.judge(at >= 0, "%s gave %s as %q, which the server never held", where, obj.Name, valueOf(obj))
	return at
}

func (o *observer) handler(h *history) toolscache.ResourceEventHandler {
	see := func(obj any) {
		at := o.held(h, "an event", obj.(addressable))
		o.mu.Lock()
		defer o.mu.Unlock()
		o.seen[obj.(addressable).Name] = at
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: see,
		UpdateFunc: func(old, obj any) {
			o.held(h, "an update", old.(addressable))
			see(obj)
		},
		DeleteFunc: func(item any) {
			if unseen, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
				item = unseen.Obj
			}
			obj := item.(addressable)
			o.judge(h.wasAbsentAfter(obj.Name, o.held(h, "a deletion", obj)), "%s was called deleted, and never was", obj.Name)
		},
	}
}
