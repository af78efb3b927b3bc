//go:build e2e

package refs

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/contract"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestKubeAPIServerKeepsTheContract(t *testing.T) {
	namespace := server.Namespace(t)
	contract.Custom(t, contract.OnServer(server.Config(), namespace))
	contract.BuiltIn(t, contract.OnServer(server.Config(), namespace))
}

func referrerIn(resolver *refs.Resolver, namespace string) *refs.Referrer {
	return resolver.NewTracker(func(types.NamespacedName) {}).Begin(types.NamespacedName{Namespace: namespace, Name: "me"})
}

func TestARefusalKeepsOtherFieldsValuesToItself(t *testing.T) {
	const pod = "spec: {restartPolicy: Never, containers: [{name: app, image: app, env: [{name: A, value: hush}]}]}"
	namespace, resolver := server.Namespace(t), resolverFor(t, server.Config())
	put(t, fixture.For(t, server.Config(), corev1.SchemeGroupVersion.WithResource("pods")), namespace, "a", pod)
	put(t, fixture.For(t, server.Config(), batchv1.SchemeGroupVersion.WithResource("jobs")), namespace, "a", "spec: {template: {"+pod+"}}")
	for ref, want := range map[refs.Reference]string{
		{Kind: "Pod", Name: "a"}:                 "spec: Forbidden: pod updates may not change fields",
		{Group: "batch", Kind: "Job", Name: "a"}: "spec.template: Invalid value: field is immutable",
	} {
		workload, err := refs.Get[*duckv1.WithPod](t.Context(), referrerIn(resolver, namespace), ref)
		must(t, err)
		_, err = refs.Edit(t.Context(), resolver, workload, func(w *duckv1.WithPod) error {
			app := &w.Spec.Template.Spec.Containers[0]
			app.Env = append(app.Env, corev1.EnvVar{Name: "B"})
			return nil
		})
		if refs.Reason(err) != "Refused" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %s: %v; want it refused with %q", refs.Reason(err), err, want)
		}
		if answer, ok := errors.AsType[*apierrors.StatusError](err); !ok || !strings.Contains(answer.Error(), "hush") {
			t.Errorf("the server quoted no value: %v", answer)
		}
	}
}

func TestAChangeThatTheServerDropsIsAnError(t *testing.T) {
	namespace, resolver := server.Namespace(t), resolverFor(t, server.Config())
	ns, err := refs.Get[*corev1.Namespace](t.Context(), referrerIn(resolver, namespace), refs.Reference{Kind: "Namespace", Name: namespace})
	must(t, err)
	written, err := refs.Edit(t.Context(), resolver, ns, func(ns *corev1.Namespace) error {
		ns.Labels[corev1.LabelMetadataName], ns.Labels["kept"] = "another", "yes" // the server puts the first back
		return nil
	})
	if !errors.Is(err, refs.ErrIgnored) || !strings.Contains(err.Error(), corev1.LabelMetadataName) || written.Labels["kept"] != "yes" {
		t.Errorf("got %v, %v", written, err)
	}
}

func TestAScaleNeedsNoRightToWriteItsObject(t *testing.T) {
	namespace, account := server.Namespace(t), server.ServiceAccount(t)
	put(t, fixture.For(t, server.Config(), deployments), namespace, "web", deploymentSpec)
	account.Grant(t, namespace, cluster.Rule(deployments, "list", "watch"), cluster.Rule(deployments.GroupVersion().WithResource("deployments/scale"), "get", "patch"))
	resolver, web := resolverFor(t, account.Config(), namespace), refs.Reference{Group: "apps", Kind: "Deployment", Name: "web"}
	referrer := referrerIn(resolver, namespace)
	scale, err := refs.Get[*refs.Scale](t.Context(), referrer, web)
	must(t, err)
	written, err := refs.Edit(t.Context(), resolver, scale, func(s *refs.Scale) error {
		s.Spec.Replicas++
		return nil
	})
	must(t, err)
	if got, err := refs.Get[metadata](t.Context(), referrer, web); err != nil || got.ResourceVersion != written.ResourceVersion || written.Spec.Replicas != 4 {
		t.Errorf("wrote %+v, and then read %+v, %v", written, got, err)
	}
}

// BenchmarkOneReferenceToASecret gives the heap that it holds among 1,000 of 40 KiB.
func BenchmarkOneReferenceToASecret(b *testing.B) {
	namespace, mine := server.Namespace(b), labels.Set{"app": "mine"}
	fixture.For(b, server.Config(), secrets).PutMany(b, 1000, func(n int) map[string]any {
		meta := map[string]any{"namespace": namespace, "name": fmt.Sprint("s", n)}
		if n == 0 {
			meta["labels"] = mine
		}
		return map[string]any{"metadata": meta, "stringData": map[string]any{"key": strings.Repeat("x", 40<<10)}}
	})
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	scopes := map[string]informerfactory.Scope{"Labels": {Labels: mine.AsSelector()}, "Full": {Full: mine.AsSelector()}}
	// The runtime takes a while to let go of a stopped cache, so only a first round counts, and the largest comes last.
	for _, name := range []string{"Labels", "Full", "all"} {
		b.Run(name, func(b *testing.B) {
			var held float64
			for b.Loop() {
				resolver, err := refs.NewResolverForConfig(server.Config(), refs.Options{
					SyncTimeout: fixture.Timeout, Scopes: map[schema.GroupKind]informerfactory.Scope{{Kind: "Secret"}: scopes[name]},
				})
				if err != nil {
					b.Fatal(err)
				}
				before := heap()
				if _, err := refs.Get[*corev1.Secret](b.Context(), referrerIn(resolver, namespace), refs.Reference{Kind: "Secret", Name: "s0"}); err != nil {
					b.Fatal(err)
				}
				held = cmp.Or(held, heap()-before)
				resolver.Close()
			}
			b.ReportMetric(held, "MB-held")
		})
	}
}

func TestAClearedServiceAccountStaysCleared(t *testing.T) {
	const pod = "spec: {serviceAccountName: privileged, restartPolicy: %s, containers: [{name: app, image: app}]}"
	namespace, mine := server.Namespace(t), resolverFor(t, server.Config()).With(refs.FieldManager("me"))
	for gvr, spec := range map[schema.GroupVersionResource]string{
		deployments: "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, " + fmt.Sprintf(pod, "Always") + "}}",
		batchv1.SchemeGroupVersion.WithResource("cronjobs"): "spec: {schedule: '@daily', jobTemplate: {spec: {template: {" + fmt.Sprintf(pod, "Never") + "}}}}",
	} {
		resource := fixture.For(t, server.Config(), gvr)
		wantAccount := func(after, want string, err error) {
			t.Helper()
			got, readErr := refs.Get[*duckv1.WithPod](t.Context(), referrerIn(mine, namespace), refs.Reference{Group: gvr.Group, Kind: resource.GVK().Kind, Name: "a"})
			if must(t, errors.Join(err, readErr)); got.Spec.Template.Spec.ServiceAccountName != want {
				t.Errorf("%s, after %s: the account is %q, want %q", gvr.Resource, after, got.Spec.Template.Spec.ServiceAccountName, want)
			}
		}
		put(t, resource, namespace, "a", spec)
		workload := &duckv1.WithPod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a"}}
		workload.SetGroupVersionKind(resource.GVK())
		_, err := refs.Edit(t.Context(), mine, workload, func(w *duckv1.WithPod) error {
			w.Spec.Template.Spec.ServiceAccountName = ""
			return nil
		})
		wantAccount("an edit", "", err)
		for _, account := range []string{"one", "two", ""} {
			workload.Spec.Template.Spec.ServiceAccountName = account
			_, err = refs.Apply(t.Context(), mine, workload)
			wantAccount("an apply", account, err)
		}
	}
}
