//go:build e2e

package refs

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"
	kapis "knative.dev/pkg/apis"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	"knative.dev/pkg/client/injection/ducks/duck/v1/podspecable"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/resolver"
	"knative.dev/pkg/tracker"
	"knative.dev/pkg/webhook/psbinding"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/refs/knative"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

var register = sync.OnceFunc(func() { knative.Register() })

// injected returns a context as sharedmain would, after the one call to Register.
func injected(t *testing.T) context.Context {
	register()
	ctx := logging.WithLogger(t.Context(), zap.NewNop().Sugar())
	t.Setenv("SYSTEM_NAMESPACE", "default") // for the informers of psbinding's webhook, which are never started
	ctx, _ = injection.EnableInjectionOrDie(ctx, server.Config())
	return ctx
}

func parent(namespace string) *duckv1.KResource {
	return &duckv1.KResource{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "me"}}
}

func TestKnativesResolverWorksBesideAMalformedSibling(t *testing.T) {
	ctx, kind, enqueued := injected(t), fixture.Install(t, server.Config()), &queue{}
	put(t, &kind.Resource, "default", "good", "status: {address: {url: 'http://one'}}")
	put(t, &kind.Resource, "default", "bad", "status: {address: {url: 7}}")
	uris := resolver.NewURIResolverFromTracker(ctx, tracker.New(enqueued.add, time.Hour))
	resolve := func(name string) any {
		ref := &duckv1.KReference{APIVersion: kind.GVK().GroupVersion().String(), Kind: "Widget", Namespace: "default", Name: name}
		url, err := uris.URIFromKReference(ctx, ref, parent("default"))
		return fmt.Sprint(url, " ", apierrors.ReasonForError(err), " ", err)
	}
	if got := resolve("good"); got != "http://one  <nil>" {
		t.Fatalf("got %s", got)
	}
	awaitText(t, func() any { return resolve("bad") }, "Invalid", "status.address.url: expected")
	enqueued.take(t, "default/me") // Knative enqueues on tracking

	put(t, &kind.Resource, "default", "bad", "status: {address: {url: 'http://mended'}}")
	enqueued.take(t, "default/me")
	awaitText(t, func() any { return resolve("bad") }, "http://mended")

	// The same objects do stop Knative's own factory.
	put(t, &kind.Resource, "default", "bad", "status: {address: {url: 7}}")
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, _, err := addressable.Get(addressable.WithDuck(brief)).Get(ctx, kind.GVR()); err == nil {
		t.Error("Knative's factory synced, so the sibling proves nothing")
	}
}

func TestAddressAgreesWithKnativesResolver(t *testing.T) {
	ctx, kind, namespace := injected(t), fixture.Install(t, server.Config()), server.Namespace(t)
	for name, status := range map[string]string{
		"single":  "{address: {url: 'https://single/base/', CACerts: own, audience: own}}",
		"several": "{address: {url: 'http://ignored'}, addresses: [{name: http, url: 'http://first'}, {name: https, url: 'https://second', CACerts: own}]}",
		"none":    "{}", "no-url": "{address: {name: x}}", "no-host": "{address: {url: /path}}", "malformed": "{addresses: 1}",
	} {
		put(t, &kind.Resource, namespace, name, "status: "+status)
	}
	put(t, fixture.For(t, server.Config(), services), namespace, "svc", "spec: {ports: [{port: 80}]}")
	widget := func(rest string) string {
		return fmt.Sprintf("ref: {apiVersion: %s, kind: Widget, namespace: %s, name: %s}", kind.GVK().GroupVersion(), namespace, rest)
	}
	service := "ref: {apiVersion: v1, kind: Service, namespace: " + namespace + ", name: "
	theirs := resolver.NewURIResolverFromTracker(ctx, tracker.New(func(types.NamespacedName) {}, time.Hour))
	referrer := resolverFor(t, server.Config()).NewTracker(func(types.NamespacedName) {}).Begin(types.NamespacedName{Namespace: namespace, Name: "me"})

	for target, reason := range map[string]string{
		widget("single"): "", widget("several"): "", widget("several, address: https"): "", widget("several, address: ''"): "",
		widget("several, address: grpc"): "NoAddress", widget("single, address: http"): "NoAddress",
		widget("none"): "NoAddress", widget("no-url"): "NoAddress", widget("no-host"): "NoAddress",
		widget("malformed"): "Malformed", widget("absent"): "NotFound",
		service + "svc}": "", service + "svc, address: named}": "", service + "absent}": "NotFound",
		"ref: null": "InvalidReference",
	} {
		for _, extra := range []string{
			"", "uri: '/path?q=1'", "uri: below", "uri: 'https://absolute/x'", "uri: 'mailto:x'",
			"CACerts: given, audience: given", "CACerts: '', audience: ''", "uri: 'http://absolute', CACerts: given, audience: given",
		} {
			var dest duckv1.Destination
			must(t, yaml.Unmarshal([]byte("{"+target+", "+extra+"}"), &dest))
			want, wantErr := theirs.AddressableFromDestinationV1(ctx, dest, parent(namespace))
			got, err := refs.Address(ctx, referrer, dest)
			if diff := cmp.Diff(want, got); diff != "" || (err == nil) != (wantErr == nil) || (extra == "" && refs.Reason(err) != reason) {
				t.Errorf("{%s, %s}: got error %v, Knative %v, want reason %q (-Knative +ours):\n%s", target, extra, err, wantErr, reason, diff)
			}
			if got != nil {
				got.URL.Host = "scribbled" // must not reach the cache
			}
		}
	}
}

// An envBinding gives its subjects an environment variable.
type envBinding struct {
	duckv1.Binding
	Status bindingStatus `json:"status"`
}

type bindingStatus struct {
	State string `json:"state"`
}

func (*bindingStatus) InitializeConditions()                     {}
func (*bindingStatus) SetObservedGeneration(int64)               {}
func (s *bindingStatus) MarkBindingAvailable()                   { s.State = "Available" }
func (s *bindingStatus) MarkBindingUnavailable(reason, _ string) { s.State = reason }

func (b *envBinding) GetGroupVersionKind() schema.GroupVersionKind { return b.GroupVersionKind() }
func (b *envBinding) GetSubject() tracker.Reference                { return b.Spec.Subject }
func (b *envBinding) GetBindingStatus() kduck.BindableStatus       { return &b.Status }

func (b *envBinding) DeepCopyObject() runtime.Object {
	return &envBinding{Binding: *b.DeepCopy(), Status: b.Status}
}

type sinkKey struct{}

// Do undoes the binding if its sink does not resolve, as a SinkBinding does.
func (b *envBinding) Do(ctx context.Context, pod *duckv1.WithPod) {
	env := []corev1.EnvVar{{Name: "BOUND_BY", Value: b.Name}}
	if resolve, ok := ctx.Value(sinkKey{}).(func() (*kapis.URL, error)); ok {
		url, err := resolve()
		if err != nil {
			b.Undo(ctx, pod)
			return
		}
		env = append(env, corev1.EnvVar{Name: "K_SINK", Value: url.String()})
	}
	pod.Spec.Template.Spec.Containers[0].Env = env
}

func (*envBinding) Undo(_ context.Context, pod *duckv1.WithPod) {
	pod.Spec.Template.Spec.Containers[0].Env = nil
}

// A serialReconciler lets a test reconcile beside the workers, although psbinding changes its subjects in the cache.
type serialReconciler struct {
	*psbinding.BaseReconciler
	mu sync.Mutex
}

func (r *serialReconciler) Reconcile(ctx context.Context, key string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.BaseReconciler.Reconcile(ctx, key)
}

// runBindingController wires psbinding's reconciler as a SinkBinding controller does. sink may be nil.
func runBindingController(ctx context.Context, t *testing.T, bindings *fixture.Kind, sink *duckv1.KReference) *controller.Impl {
	factory := informers.NewSharedInformerFactory(server.Client(), 0)
	r := &psbinding.BaseReconciler{
		GVR: bindings.GVR(),
		Get: func(namespace, name string) (psbinding.Bindable, error) {
			u, err := bindings.Client(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			binding := &envBinding{}
			return binding, duck.FromUnstructured(u, binding)
		},
		DynamicClient: dynamicclient.Get(ctx), Recorder: &record.FakeRecorder{}, NamespaceLister: factory.Core().V1().Namespaces().Lister(),
	}
	must(t, r.Promote(reconciler.UniversalBucket(), nil))
	impl := controller.NewContext(ctx, &serialReconciler{BaseReconciler: r}, controller.ControllerOptions{WorkQueueName: t.Name(), Logger: logging.FromContext(ctx)})
	r.Tracker = impl.Tracker
	if sink != nil {
		uris := resolver.NewURIResolverFromTracker(ctx, impl.Tracker)
		r.WithContext = func(ctx context.Context, b psbinding.Bindable) (context.Context, error) {
			return context.WithValue(ctx, sinkKey{}, func() (*kapis.URL, error) { return uris.URIFromKReference(ctx, sink, b) }), nil
		}
	}
	r.Factory = &kduck.CachedInformerFactory{Delegate: &kduck.EnqueueInformerFactory{
		Delegate: podspecable.Get(ctx), EventHandler: controller.HandleAll(impl.Tracker.OnChanged),
	}}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	var running sync.WaitGroup
	running.Go(func() {
		if err := impl.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return impl
}

func TestKnativesBindingReconcilerWorksBesideAMalformedSibling(t *testing.T) {
	namespace := server.Namespace(t)
	apps := fixture.Install(t, server.Config(), fixture.Names("App", "apps"))
	bindings := fixture.Install(t, server.Config(), fixture.Names("EnvBinding", "envbindings"), fixture.StatusSubresource())
	putApp := func(name, containers string) {
		apps.PutYAML(t, fmt.Sprintf("metadata: {namespace: %s, name: %s, labels: {bind: me}}\nspec: {x: kept, template: {spec: {containers: %s}}}", namespace, name, containers))
	}
	stored := func(resource *fixture.Resource, name string) func() any {
		return func() any {
			text, _ := json.Marshal(resource.Get(t, namespace, name))
			return string(text)
		}
	}
	putApp("good", "[{name: c}]")
	put(t, &apps.Resource, namespace, "bad", "spec: {template: {spec: {containers: not-a-list}}}")
	put(t, fixture.For(t, server.Config(), deployments), namespace, "web", deploymentSpec)
	impl := runBindingController(injected(t), t, bindings, nil)
	for name, subject := range map[string]string{
		"by-label": fmt.Sprintf("apiVersion: %s, kind: App, selector: {matchLabels: {bind: me}}", apps.GVK().GroupVersion()),
		"by-name":  "apiVersion: apps/v1, kind: Deployment, name: web",
	} {
		put(t, &bindings.Resource, namespace, name, fmt.Sprintf("spec: {subject: {namespace: %s, %s}}", namespace, subject))
		impl.EnqueueKey(types.NamespacedName{Namespace: namespace, Name: name})
		awaitText(t, stored(&bindings.Resource, name), `"state":"Available"`)
	}
	awaitText(t, stored(fixture.For(t, server.Config(), deployments), "web"), `{"name":"BOUND_BY","value":"by-name"}`)
	awaitText(t, stored(&apps.Resource, "good"), `{"name":"BOUND_BY","value":"by-label"}`, `"x":"kept"`)
	awaitText(t, stored(&apps.Resource, "bad"), `"containers":"not-a-list"`)

	putApp("bad", "not-a-list") // now it is selected, and a list must not leave it out in silence
	awaitText(t, func() any { return impl.Reconciler.Reconcile(t.Context(), namespace+"/by-label") }, `"bad"`, "containers: expected a list")
	putApp("bad", "[{name: c}]") // only Knative's tracker tells the reconciler of this
	awaitText(t, stored(&apps.Resource, "bad"), `{"name":"BOUND_BY","value":"by-label"}`)

	for _, name := range []string{"by-label", "by-name"} {
		bindings.Delete(t, namespace, name)
		impl.EnqueueKey(types.NamespacedName{Namespace: namespace, Name: name})
	}
	awaitText(t, func() any { return fmt.Sprintf("%d bindings;", len(bindings.List(t))) }, "0 bindings;")
	awaitText(t, stored(&apps.Resource, "good"), `"containers":[{"name":"c"}]`)
}

func TestASinkThatTurnsMalformedLeavesItsSubjectsAlone(t *testing.T) {
	for _, standIns := range []bool{false, true} {
		t.Run(fmt.Sprint("StandIns=", standIns), func(t *testing.T) {
			ctx, namespace, workloads := injected(t), server.Namespace(t), fixture.For(t, server.Config(), deployments)
			if standIns { // which shows that the controller does harm when it is told
				ctx = knative.WithDucks(ctx, func(f *informerfactory.TypedInformerFactory) { f.StandIns = true })
			}
			sinks := fixture.Install(t, server.Config())
			bindings := fixture.Install(t, server.Config(), fixture.Names("EnvBinding", "envbindings"), fixture.StatusSubresource())
			put(t, &sinks.Resource, namespace, "sink", "status: {address: {url: 'http://one'}}")
			put(t, workloads, namespace, "web", deploymentSpec)
			impl := runBindingController(ctx, t, bindings, &duckv1.KReference{APIVersion: sinks.GVK().GroupVersion().String(), Kind: "Widget", Namespace: namespace, Name: "sink"})
			put(t, &bindings.Resource, namespace, "b", "spec: {subject: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: "+namespace+"}}")
			key := types.NamespacedName{Namespace: namespace, Name: "b"}
			impl.EnqueueKey(key)
			defer func() { // while the controller can still remove its finalizer
				bindings.Delete(t, namespace, "b")
				impl.EnqueueKey(key)
				awaitText(t, func() any { return fmt.Sprintf("%d bindings;", len(bindings.List(t))) }, "0 bindings;")
			}()
			subject := func() any {
				web := workloads.Get(t, namespace, "web")
				return fmt.Sprintf("generation %d: %v", web.GetGeneration(), web.Object["spec"])
			}
			awaitText(t, subject, "generation 2:", "http://one")

			put(t, &sinks.Resource, namespace, "sink", "status: {address: {url: 'http://one', audience: 7}}")
			awaitText(t, func() any {
				return fmt.Sprint("malformed: ", addressable.Get(ctx).(*informerfactory.TypedInformerFactory).States()[0].Malformed)
			}, "malformed: 1")
			if standIns {
				awaitText(t, subject, "generation 3:")
				return
			}
			// As a resync would. A conflict with the worker's last write loses nothing.
			if err := impl.Reconciler.Reconcile(ctx, key.String()); err != nil {
				t.Logf("reconcile: %v", err)
			}
			awaitText(t, subject, "generation 2:", "http://one")

			put(t, &sinks.Resource, namespace, "sink", "status: {address: {url: 'http://two'}}")
			awaitText(t, subject, "generation 3:", "http://two")
		})
	}
}
