//go:build e2e

package refs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

type metadata = *metav1.PartialObjectMetadata

func TestBuiltInKindsResolveBesideABrokenAggregatedAPI(t *testing.T) {
	apiServices := fixture.For(t, server.Config(), schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
	// Its Service does not exist, so the server answers 503 and dials nothing.
	put(t, apiServices, "", "v1.broken.duckwatch.test", `spec: {group: broken.duckwatch.test, version: v1, groupPriorityMinimum: 100,
  versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: default, name: absent}}`)
	t.Cleanup(func() { apiServices.Delete(t, "", "v1.broken.duckwatch.test") })
	awaitText(t, func() any {
		_, _, err := server.Client().Discovery().ServerGroupsAndResources()
		return err
	}, "broken.duckwatch.test")

	namespace, enqueued := server.Namespace(t), &queue{}
	put(t, fixture.For(t, server.Config(), networkingv1.SchemeGroupVersion.WithResource("networkpolicies")), namespace, "a", "spec: {}")
	later := fixture.NewKind(t, server.Config())
	tracker := resolverFor(t, server.Config()).NewTracker(enqueued.add)
	reason := func(referrer string, ref refs.Reference) string {
		_, err := refs.Get[metadata](t.Context(), tracker.Begin(types.NamespacedName{Namespace: namespace, Name: referrer}), ref)
		return refs.Reason(err)
	}
	laterRef := refs.Reference{Group: later.GVK().Group, Kind: "Widget", Name: "a"}
	got := []string{
		reason("a", refs.Reference{APIVersion: "broken.duckwatch.test/v1", Kind: "Thing", Name: "a"}),
		reason("b", refs.Reference{Group: "networking.k8s.io", Kind: "NetworkPolicy", Name: "a"}),
		reason("c", refs.Reference{Kind: "Namespace", Name: namespace}),
		reason("d", refs.Reference{APIVersion: "authentication.k8s.io/v1", Kind: "TokenReview", Name: "a"}),
		reason("later", laterRef),
	}
	later.Install(t)
	enqueued.take(t, namespace+"/later")
	got = append(got, reason("later", laterRef))
	if diff := cmp.Diff([]string{"Unavailable", "", "", "Unavailable", "KindNotServed", "NotFound"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARoleInOneNamespaceIsEnoughOnceItIsGranted(t *testing.T) {
	namespace, account, enqueued := server.Namespace(t), server.ServiceAccount(t), &queue{}
	put(t, fixture.For(t, server.Config(), secrets), namespace, "a", "")
	referrer := resolverFor(t, account.Config(), namespace).NewTracker(enqueued.add).Begin(types.NamespacedName{Namespace: namespace, Name: "me"})
	ref := refs.Reference{APIVersion: "v1", Kind: "Secret", Name: "a"}
	if _, err := refs.Get[metadata](t.Context(), referrer, ref); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "grant list and watch") {
		t.Fatalf("got %v, want Forbidden with advice", err)
	}
	account.Grant(t, namespace, cluster.Rule(secrets, "list", "watch"))
	enqueued.take(t, namespace+"/me")
	_, err := refs.Get[metadata](t.Context(), referrer, ref)
	must(t, err)
}

func TestBuiltInSecondariesOfBothScopes(t *testing.T) {
	namespace, account, enqueued := server.Namespace(t), server.ServiceAccount(t), &queue{}
	webhooks := admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")
	resolver := resolverFor(t, account.Config(), namespace)
	secondaries := refs.Secondaries[metadata]{
		Resources: []schema.GroupVersionResource{deployments, secrets, webhooks}, OwnerAnnotation: "owner", Enqueue: enqueued.add,
	}
	account.Grant(t, namespace, cluster.Rule(deployments, "list", "watch"))
	_, err := refs.WatchSecondaries(t.Context(), resolver, secondaries)
	if text := fmt.Sprint(err); strings.Contains(text, "deployments") || !strings.Contains(text, "secrets is forbidden") ||
		!strings.Contains(text, "validatingwebhookconfigurations.admissionregistration.k8s.io is forbidden") {
		t.Fatalf("want the two forbidden resources named, got %v", err)
	}

	account.Grant(t, namespace, cluster.Rule(secrets, "list", "watch"))
	account.Grant(t, "", cluster.Rule(webhooks, "list", "watch"))
	watches, err := refs.WatchSecondaries(t.Context(), resolver, secondaries)
	must(t, err)
	for _, step := range []struct {
		resource      schema.GroupVersionResource
		in, remainder string
	}{{deployments, namespace, deploymentSpec}, {secrets, namespace, ""}, {secrets, namespace, "stringData: {only: data}"}, {webhooks, "", ""}} {
		owner := "team/" + step.resource.Resource
		fixture.For(t, server.Config(), step.resource).PutYAML(t,
			fmt.Sprintf("metadata: {namespace: %s, name: %[1]s, annotations: {owner: %s}}\n%s", namespace, owner, step.remainder))
		enqueued.take(t, owner)
		_, err := watches.Lister(step.resource).Get(t.Context(), step.in, namespace)
		must(t, err)
	}
}

// workload knows three fields of a container.
type workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Name      string `json:"name"`
					Image     string `json:"image"`
					Resources struct {
						Limits map[string]string `json:"limits,omitempty"`
					} `json:"resources"`
				} `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Replicas int `json:"replicas"`
	} `json:"status"`
}

func TestPatchingADeploymentChangesOnlyWhatTheDuckChanged(t *testing.T) {
	ctx, namespace, account := t.Context(), server.Namespace(t), server.ServiceAccount(t)
	put(t, fixture.For(t, server.Config(), deployments), namespace, "web", deploymentSpec)
	read := func() *appsv1.Deployment {
		d, err := server.Client().AppsV1().Deployments(namespace).Get(ctx, "web", metav1.GetOptions{})
		must(t, err)
		return d
	}
	want := read().Spec
	want.Template.Spec.Containers = want.Template.Spec.Containers[1:]
	want.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1")}

	account.Grant(t, namespace, cluster.Rule(deployments, "list", "watch", "get", "patch"),
		cluster.Rule(deployments.GroupVersion().WithResource("deployments/status"), "patch"))
	resolver := resolverFor(t, account.Config(), namespace)
	referrer := resolver.NewTracker(func(types.NamespacedName) {}).Begin(types.NamespacedName{Namespace: namespace, Name: "me"})
	before, err := refs.Get[*workload](ctx, referrer, refs.Reference{Group: "apps", Kind: "Deployment", Name: "web"})
	must(t, err)
	after, err := duck.Copy(before)
	must(t, err)
	pod := &after.Spec.Template.Spec
	pod.Containers = pod.Containers[1:]
	pod.Containers[0].Resources.Limits = map[string]string{"cpu": "1"}
	_, err = refs.Patch(ctx, resolver, before, after)
	must(t, err)
	if _, err := refs.Patch(ctx, resolver, before, after); !apierrors.IsConflict(err) {
		t.Errorf("the same patch again: got %v, want a Conflict", err)
	}
	_, err = refs.EditStatus(ctx, resolver, before, func(w *workload) error {
		w.Status.Replicas = 2
		return nil
	})
	must(t, err)
	got := read()
	if diff := cmp.Diff(want, got.Spec); diff != "" || got.Status.Replicas != 2 {
		t.Errorf("status.replicas is %d, want 2; spec (-want +got):\n%s", got.Status.Replicas, diff)
	}
}
