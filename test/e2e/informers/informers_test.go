//go:build e2e

// Package informers tests leases on built-in kinds and under RBAC.
package informers

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var (
	server *cluster.Server

	secrets     = corev1.SchemeGroupVersion.WithResource("secrets")
	services    = corev1.SchemeGroupVersion.WithResource("services")
	namespaces  = corev1.SchemeGroupVersion.WithResource("namespaces")
	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
)

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

type scope = informerfactory.Scope

// An env reaches the server from one source, in one list mode.
type env struct {
	*testing.T
	proxy     *faultproxy.Proxy
	direct    bool
	namespace string
}

func everyWay(t *testing.T, test func(env)) {
	for _, source := range []string{"direct", "dynamic"} {
		for _, mode := range []string{"streaming", "paged"} {
			t.Run(source+"/"+mode, func(t *testing.T) {
				proxy := faultproxy.New(t, server.Config(), faultproxy.Options{HTTP2: true})
				if mode == "paged" {
					proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()})
					proxy.Add(faultproxy.Rule{Fault: faultproxy.ForcePaging(1)})
				}
				test(env{T: t, proxy: proxy, direct: source == "direct", namespace: server.Namespace(t)})
			})
		}
	}
}

func (e env) factory(user *rest.Config) *informerfactory.Factory {
	config := e.proxy.ConfigFor(user)
	var client dynamic.Interface = dynamic.NewForConfigOrDie(config)
	if e.direct {
		var err error
		if client, err = watchproxy.NewClient(config); err != nil {
			e.Fatal(err)
		}
	}
	f := informerfactory.New(client, informerfactory.Options{})
	e.Cleanup(f.Close)
	return f
}

func (e env) own() scope { return scope{Namespaces: []string{e.namespace}} }

func (e env) put(gvr schema.GroupVersionResource, namespace, name, metadata, rest string) {
	fixture.For(e.T, server.Config(), gvr).PutYAML(e.T, fmt.Sprintf("metadata: {name: %s, namespace: %s, %s}\n%s", name, namespace, metadata, rest))
}

func acquire[T duck.Object](e env, f *informerfactory.Factory, gvr schema.GroupVersionResource, s scope) *informerfactory.Lease[T] {
	e.Helper()
	lease, err := informerfactory.Acquire[T](e.Context(), f, gvr, s)
	if err != nil {
		e.Fatal(err)
	}
	return lease
}

func named[T duck.Object](want string) func([]T, error) error {
	return func(objects []T, err error) error {
		var names []string
		for _, obj := range objects {
			names = append(names, obj.GetName())
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); got != want {
			return errors.Join(fmt.Errorf("got %q, want %q", got, want), err)
		}
		return err
	}
}

func deployment(app string) string {
	return fmt.Sprintf(`spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: c, image: i, resources: {limits: {cpu: 500m}}, readinessProbe: {httpGet: {port: http}}}]}`, app)
}

func TestBuiltInKindGivesKnativesValue(t *testing.T) {
	everyWay(t, func(e env) {
		e.put(deployments, e.namespace, "listed", "annotations: {a: <é>}", deployment("web"))
		lease := acquire[*duckv1.WithPod](e, e.factory(server.Config()), deployments, e.own())
		e.put(deployments, e.namespace, "watched", "", deployment("db"))
		for _, name := range []string{"listed", "watched"} {
			want := &duckv1.WithPod{}
			if err := kduck.FromUnstructured(fixture.For(e.T, server.Config(), deployments).Get(e.T, e.namespace, name), want); err != nil {
				e.Fatal(err)
			}
			want.ManagedFields = nil
			fixture.Eventually(e.T, func() error {
				got, err := lease.Get(e.Context(), e.namespace, name)
				if diff := cmp.Diff(want, got); diff != "" {
					return errors.Join(errors.New(diff), err)
				}
				return nil
			})
		}
		for _, request := range e.proxy.RequestsFor(faultproxy.Any, deployments) {
			if strings.Contains(request.Accept, "protobuf") != e.direct {
				e.Errorf("%v asked for %s", request, request.Accept)
			}
		}
	})
}

// Protobuf has readers of its own, which the faults on custom resources never reach.
func TestBuiltInKindMeetsCutsAndErrorEvents(t *testing.T) {
	everyWay(t, func(e env) {
		e.put(deployments, e.namespace, "first", "", deployment("web"))
		f := e.factory(server.Config())
		cut := e.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyList, Fault: faultproxy.EndAfter(300)})
		if _, err := informerfactory.Acquire[*duckv1.WithPod](e.Context(), f, deployments, e.own()); err == nil {
			e.Fatal("a cut list was accepted")
		}
		cut.Remove()
		lease := acquire[*duckv1.WithPod](e, f, deployments, e.own())

		e.proxy.SilenceStreams()
		e.put(deployments, e.namespace, "second", "", deployment("db"))
		fixture.For(e.T, server.Config(), deployments).Delete(e.T, e.namespace, "first")
		cut = e.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Times: 1, Fault: faultproxy.CutAfter(300)})
		e.proxy.CutConnections()
		fixture.Eventually(e.T, func() error { return named[*duckv1.WithPod]("second")(lease.List("", nil)) })
		if cut.Hits() != 1 {
			e.Error("the watch was not cut")
		}

		e.proxy.Clear()
		source := watchproxy.Source{Client: f.Client(), Resource: deployments, Shape: duck.ShapeOf(&duckv1.WithPod{})}
		stream, err := source.Watch(e.Context(), metav1.ListOptions{
			ResourceVersion: "999999999", ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			SendInitialEvents: new(true), AllowWatchBookmarks: true,
		})
		if err != nil {
			e.Fatal(err)
		}
		defer stream.Close()
		if _, err := stream.Next(); !apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			e.Errorf("a streaming list from the future: %v, want the server's Error event", err)
		}
	})
}

func TestClusterScopedKindWithSelectors(t *testing.T) {
	everyWay(t, func(e env) {
		f := e.factory(server.Config())
		byLabel := acquire[*duckv1.KResource](e, f, namespaces, scope{Labels: labels.Set{corev1.LabelMetadataName: e.namespace}.AsSelector()})
		byName := acquire[*duckv1.KResource](e, f, namespaces, scope{Fields: fields.OneTermEqualSelector("metadata.name", e.namespace)})
		for _, lease := range []*informerfactory.Lease[*duckv1.KResource]{byLabel, byName} {
			if _, err := lease.Get(e.Context(), "", e.namespace); errors.Join(err, named[*duckv1.KResource](e.namespace)(lease.List("", nil))) != nil {
				e.Errorf("%+v: Get gives %v", lease.States(), err)
			}
		}
		if _, err := byLabel.Get(e.Context(), "", "default"); !apierrors.IsNotFound(err) || err.Error() != `namespaces "default" not found` {
			e.Errorf("outside the label selector: %v", err)
		}
		if _, err := byName.Get(e.Context(), "", "default"); !errors.Is(err, informerfactory.ErrOutOfScope) {
			e.Errorf("outside the field selector: %v", err)
		}
	})
}

func TestWhatSelectsAPod(t *testing.T) {
	everyWay(t, func(e env) {
		const ports = "ports: [{port: 80}], clusterIP: None"
		e.put(services, e.namespace, "web", "", "spec: {selector: {app: web}, "+ports+"}")
		e.put(services, e.namespace, "db", "", "spec: {selector: {app: db}, "+ports+"}")
		e.put(services, e.namespace, "manual", "", "spec: {"+ports+"}")
		e.put(deployments, e.namespace, "web", "", deployment("web"))
		e.put(deployments, e.namespace, "db", "", deployment("db"))
		f := e.factory(server.Config())
		pod := &metav1.ObjectMeta{Namespace: e.namespace, Labels: map[string]string{"app": "web", "hash": "1"}}
		for _, gvr := range []schema.GroupVersionResource{services, deployments} {
			if err := named[*duck.Selectable]("web")(acquire[*duck.Selectable](e, f, gvr, scope{}).Selecting(pod)); err != nil {
				e.Errorf("%s: %v", gvr.Resource, err)
			}
		}
	})
}

func TestNamespaceSetNeedsOnlyRoles(t *testing.T) {
	everyWay(t, func(e env) {
		a, b, forbidden := e.namespace, server.Namespace(e.T), server.Namespace(e.T)
		account, read := server.ServiceAccount(e.T), cluster.Rule(secrets, "list", "watch")
		account.Grant(e.T, a, read)
		grant := account.Grant(e.T, b, read)
		account.Grant(e.T, forbidden, cluster.Rule(secrets, "list"))
		e.put(secrets, a, "one", "labels: {pick: me}", "")
		e.put(secrets, b, "two", "", "")
		f := e.factory(account.Config())

		_, err := informerfactory.Acquire[*corev1.Secret](e.Context(), f, secrets, scope{Namespaces: []string{a, forbidden}})
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "watch secrets in "+forbidden+": secrets is forbidden: User") || strings.Contains(err.Error(), a) || len(f.States()) != 0 {
			e.Errorf("%v; running: %v", err, f.States())
		}

		lease := acquire[*corev1.Secret](e, f, secrets, scope{Namespaces: []string{a, b}})
		is := named[*corev1.Secret]
		if err := errors.Join(is("one two")(lease.List("", nil)), is("two")(lease.List(b, nil)), is("one")(lease.List("", labels.Set{"pick": "me"}.AsSelector()))); err != nil {
			e.Error(err)
		}
		_, getErr := lease.Get(e.Context(), forbidden, "x")
		_, listErr := lease.List(forbidden, nil)
		_, informerErr := lease.Informer(forbidden)
		for _, err := range []error{getErr, listErr, informerErr} {
			if !errors.Is(err, informerfactory.ErrOutOfScope) || apierrors.IsNotFound(err) {
				e.Errorf("outside the set: %v", err)
			}
		}
		if informer, err := lease.Informer(b); err != nil || !slices.Equal(informer.GetStore().ListKeys(), []string{b + "/two"}) {
			e.Errorf("the informer of one namespace: %v", err)
		}

		grant.Revoke(e.T)
		e.proxy.CutConnections()
		fixture.Eventually(e.T, func() error {
			if err := lease.Err(); !apierrors.IsForbidden(err) || !errors.Is(err, informerfactory.ErrStale) || !strings.Contains(err.Error(), b) {
				return fmt.Errorf("after revoking: %s", fmt.Sprint(err))
			}
			return nil
		})
		e.put(secrets, b, "three", "", "")
		account.Grant(e.T, b, read)
		fixture.Eventually(e.T, func() error { return errors.Join(is("one three two")(lease.List("", nil)), lease.Err()) })
	})
}

func TestSplitCache(t *testing.T) {
	everyWay(t, func(e env) {
		put := func(full bool) {
			e.put(secrets, e.namespace, "s", fmt.Sprintf("labels: {full: '%v'}, annotations: {%s: hunter2}", full, corev1.LastAppliedConfigAnnotation), "stringData: {k: hunter2}")
		}
		put(false)
		s := e.own()
		s.Full = labels.Set{"full": "true"}.AsSelector()
		lease := acquire[*corev1.Secret](e, e.factory(server.Config()), secrets, s)

		for _, full := range []bool{false, true, false} {
			put(full)
			fixture.Eventually(e.T, func() error {
				// No moment of the change may make the Secret look absent or empty.
				if got, err := lease.Get(e.Context(), e.namespace, "s"); err != nil || string(got.Data["k"]) != "hunter2" {
					e.Fatalf("Get() = %v, %v", got, err)
				}
				cached, _ := lease.List("", nil)
				if duck.IsStub(cached[0]) == full || strings.Contains(cached[0].String(), "hunter2") != full || (cached[0].Data != nil) != full {
					return fmt.Errorf("cached: %v", cached[0])
				}
				return nil
			})
			before := len(e.proxy.RequestsFor(faultproxy.Get, secrets))
			_, err := lease.Get(e.Context(), e.namespace, "s")
			if live := len(e.proxy.RequestsFor(faultproxy.Get, secrets)) > before; err != nil || live == full {
				e.Errorf("full: %v; read live: %v, %v", full, live, err)
			}
		}
		accepted := slices.DeleteFunc(e.proxy.RequestsFor(faultproxy.AnyWatch, secrets), func(r faultproxy.Request) bool { return r.Code != 200 })
		if len(accepted) != 1 {
			e.Errorf("want one watch: %v", accepted)
		}
	})
}

func TestMetadataOnlyDuck(t *testing.T) {
	everyWay(t, func(e env) {
		const size = 100_000
		data := "stringData: {k: " + strings.Repeat("x", size) + "}"
		e.put(secrets, e.namespace, "listed", "", data)
		lease := acquire[*metav1.PartialObjectMetadata](e, e.factory(server.Config()), secrets, e.own())
		e.put(secrets, e.namespace, "watched", "", data)
		fixture.Eventually(e.T, func() error { return named[*metav1.PartialObjectMetadata]("listed watched")(lease.List("", nil)) })
		items, _ := lease.List("", nil)
		for _, item := range items {
			if item.APIVersion != "v1" || item.Kind != "Secret" {
				e.Errorf("%s is a %v", item.Name, item.TypeMeta)
			}
		}
		for _, request := range e.proxy.Requests() {
			if e.direct && request.Query.Get("limit") != "1" && request.Bytes > size {
				e.Errorf("the data was sent: %v", request)
			}
		}
	})
}
