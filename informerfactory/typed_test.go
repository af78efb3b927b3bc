package informerfactory_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/logging"

	"github.com/duckwatch/duckwatch/informerfactory"
)

// These tests use the fake client and a fake clock, for the rules about time.
// What a real server does to informers is tested under test/.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func widget(namespace, name string, address any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": map[string]any{"name": name, "namespace": namespace},
		"status":   map[string]any{"address": address},
	}}
}

func at(url string) map[string]any { return map[string]any{"url": url} }

func shopClient() *fake.FakeDynamicClient {
	return fake.NewSimpleDynamicClient(runtime.NewScheme(),
		widget("shop", "front", at("http://front.shop")), widget("shop", "broken", "not an object"), widget("bank", "vault", nil))
}

func typedFactory(t *testing.T, client *fake.FakeDynamicClient) *informerfactory.TypedInformerFactory {
	return &informerfactory.TypedInformerFactory{
		Client: client, Type: &duckv1.AddressableType{}, StopChannel: t.Context().Done(), Logger: zap.NewNop(),
	}
}

// failing makes lists and watches fail with whatever error it holds.
type failing struct {
	atomic.Pointer[apierrors.StatusError]
}

func failOn(client *fake.FakeDynamicClient, err *apierrors.StatusError) *failing {
	f := &failing{}
	f.Store(err)
	client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		err := f.Load()
		return err != nil, nil, err
	})
	client.PrependWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) {
		err := f.Load()
		return err != nil, nil, err
	})
	return f
}

var errBusy = apierrors.NewTooManyRequests("busy", 0)

func TestGenericLister(t *testing.T) {
	informer, lister, err := typedFactory(t, shopClient()).Get(t.Context(), widgets)
	if err != nil {
		t.Fatal(err)
	}
	if inShop, err := informer.GetIndexer().ByIndex(cache.NamespaceIndex, "shop"); err != nil || len(inShop) != 1 {
		t.Errorf("the namespace index holds %v, %v; want the good object alone", inShop, err)
	}
	all, _ := lister.List(labels.Everything())
	inShop, _ := lister.ByNamespace("shop").List(labels.Everything())
	none, _ := lister.List(labels.Nothing())
	if len(all) != 2 || len(inShop) != 1 || len(none) != 0 {
		t.Errorf("listed %d, %d and %d; want 2, 1 and 0", len(all), len(inShop), len(none))
	}
	if obj, err := lister.Get("shop/front"); err != nil || obj.(*duckv1.AddressableType).Status.Address.URL.Host != "front.shop" {
		t.Errorf("Get by key: %v, %v", obj, err)
	}
	if obj, err := lister.ByNamespace("shop").Get("broken"); obj != nil || !apierrors.IsInvalid(err) {
		t.Errorf("Get of a malformed object: %v, %v", obj, err)
	}
	if _, err := lister.ByNamespace("shop").Get("vault"); !apierrors.IsNotFound(err) || err.Error() != `widgets.example.com "vault" not found` {
		t.Errorf("Get of an absent object: %v", err)
	}
}

func TestConcurrentGetsShareOneInformer(t *testing.T) {
	client := shopClient()
	factory := typedFactory(t, client)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if _, _, err := factory.Get(t.Context(), widgets); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if actions := client.Actions(); len(actions) != 2 {
		t.Errorf("want one list and one watch: %v", actions)
	}
}

func TestContextBoundsOnlyItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := shopClient()
		failure := failOn(client, errBusy)
		// It keeps its first caller's context for every later attempt.
		factory := &kduck.CachedInformerFactory{Delegate: typedFactory(t, client)}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, _, err := factory.Get(ctx, widgets)
		if !errors.Is(err, context.DeadlineExceeded) || !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "waiting for the first list of widgets") {
			t.Fatalf("Get() = %v, want what it waited for and why", err)
		}
		failure.Store(nil)
		time.Sleep(30 * time.Second)
		informer, _, err := factory.Get(t.Context(), widgets)
		if err != nil {
			t.Fatalf("a retry with the expired context: %v", err)
		}
		time.Sleep(time.Hour)
		if informer.IsStopped() {
			t.Error("a claimed informer stopped")
		}
	})
}

func TestUnclaimedInformerStopsAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := shopClient()
		failOn(client, errBusy)
		factory := typedFactory(t, client)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, _, err := factory.Get(ctx, widgets); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		for _, step := range []struct {
			after   time.Duration
			running int
		}{{59 * time.Second, 1}, {2 * time.Second, 0}} {
			time.Sleep(step.after)
			if states := factory.States(); len(states) != step.running {
				t.Errorf("running: %v, want %d", states, step.running)
			}
		}
	})
}

func TestStopChannelEndsAWaitingGet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := shopClient()
		failOn(client, errBusy)
		stop := make(chan struct{})
		factory := typedFactory(t, client)
		factory.StopChannel = stop
		time.AfterFunc(time.Minute, func() { close(stop) })
		for range 2 {
			if _, _, err := factory.Get(context.Background(), widgets); !errors.Is(err, informerfactory.ErrStopped) {
				t.Errorf("Get() = %v, want ErrStopped", err)
			}
		}
	})
}

func TestGetGivesUpOnAServerThatStaysBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := shopClient()
		failOn(client, errBusy)
		started := time.Now()
		_, _, err := typedFactory(t, client).Get(context.Background(), widgets)
		if waited := time.Since(started); !apierrors.IsTooManyRequests(err) || waited > 90*time.Second || waited < time.Minute {
			t.Errorf("after %s: %v, want the 429 within the silence timeout", waited, err)
		}
	})
}

func TestResyncAndLogger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		factory := typedFactory(t, shopClient())
		factory.Logger, factory.ResyncPeriod, factory.Namespace, factory.StandIns = zap.New(core), time.Minute, "shop", true
		informer, lister, err := factory.Get(t.Context(), widgets)
		if err != nil {
			t.Fatal(err)
		}
		var updates atomic.Int32
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { updates.Add(1) }}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(150 * time.Second)
		if updates.Load() != 4 || logs.Len() != 1 {
			t.Errorf("%d updates and logs %v; want two objects twice, and one failure once", updates.Load(), logs.All())
		}
		if _, err := lister.ByNamespace("bank").Get("vault"); !errors.Is(err, informerfactory.ErrOutOfScope) || apierrors.IsNotFound(err) {
			t.Errorf("Get in another namespace: %v", err)
		}
	})
}

func TestNoLineCarriesTheKeyOfTheReconcileThatAskedFirst(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	factory := typedFactory(t, shopClient())
	factory.Logger = nil
	reconcile := logging.WithLogger(t.Context(), zap.New(core).Sugar().With("knative.dev/key", "shop/binding"))
	if _, _, err := factory.Get(reconcile, widgets); err != nil || factory.States()[0].ConversionFailures != 1 || logs.Len() > 0 {
		t.Errorf("got %v, and the reconcile's logger %v", err, logs.All())
	}
}

type withoutMetadata struct{ metav1.TypeMeta }

func (w *withoutMetadata) DeepCopyObject() runtime.Object { return w }
func (w *withoutMetadata) GetListType() runtime.Object    { return w }

func TestGetSaysWhatIsMisconfigured(t *testing.T) {
	for want, tweak := range map[string]func(*informerfactory.TypedInformerFactory){
		"no client":                        func(f *informerfactory.TypedInformerFactory) { f.Client = nil },
		"Type is <nil>":                    func(f *informerfactory.TypedInformerFactory) { f.Type = nil },
		"does not embed metav1.ObjectMeta": func(f *informerfactory.TypedInformerFactory) { f.Type = &withoutMetadata{} },
		"the selector matches nothing":     func(f *informerfactory.TypedInformerFactory) { f.LabelSelector = labels.Nothing() },
		"must register resource to list kind": func(f *informerfactory.TypedInformerFactory) {
			f.Client = fake.NewSimpleDynamicClient(runtime.NewScheme())
		},
	} {
		factory := typedFactory(t, shopClient())
		tweak(factory)
		if _, _, err := factory.Get(context.Background(), widgets); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Get() = %v, want %q", err, want)
		}
	}
}
