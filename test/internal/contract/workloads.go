package contract

import (
	_ "embed" // for the fixtures
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/refs"
)

//go:embed builtin.yaml
var builtInYAML string

// BuiltIn checks the part of the contract that needs the built-in kinds.
func BuiltIn(t *testing.T, cluster Cluster) {
	ref := func(apiVersion, kind, name string) refs.Reference {
		return refs.Reference{APIVersion: apiVersion, Kind: kind, Name: name}
	}
	runAll(t, cluster, builtInYAML, map[string]func(run){
		"a Deployment is scaled":   func(t run) { scales(t, ref("apps/v1", "Deployment", "scaled"), "spec.replicas", "app=web") },
		"a Deployment is injected": func(t run) { injects(t, ref("apps/v1", "Deployment", "injected"), "spec.replicas", "2") },
		"a CronJob is injected": func(t run) {
			injects(t, ref("batch/v1", "CronJob", "injected"), "spec.jobTemplate.spec.backoffLimit", "7")
		},
		"a Pod is injected":         func(t run) { injects(t, ref("v1", "Pod", "injected"), "metadata.annotations", "{injected: 'yes'}") },
		"a PodTemplate is injected": func(t run) { injects(t, ref("v1", "PodTemplate", "injected"), "spec", "null") },
		"a ConfigMap is neither":    func(t run) { lacksPodsAndScale(t, ref("v1", "ConfigMap", "plain")) },
		"a kind without objects is served": func(t run) {
			t.wantReason(errOf(refs.Get[*metav1.PartialObjectMetadata](t.Context(), t.referrer, ref("networking.k8s.io/v1", "NetworkPolicy", "a"))), "NotFound")
			t.wantReason(errOf(refs.Get[*metav1.PartialObjectMetadata](t.Context(), t.referrer, ref("v1", "PersistentVolume", "a"))), "NotFound")
		},
		"a field that the type lacks is an error": func(t run) {
			t.wantReason(edit(t, ref("batch/v1", "CronJob", "injected"), func(s *apis.Scalable) { s.Spec.Replicas = new(int32(2)) }), "Ignored", "spec.replicas")
		},
		"stringData is not ignored": func(t run) {
			must(t, edit(t, ref("v1", "Secret", "token"), func(s *corev1.Secret) { s.StringData = map[string]string{"b": "two"} }))
			t.wantAt(ref("v1", "Secret", "token"), "data", "{a: b25l, b: dHdv}")
		},
	})
}

// injects changes a workload's pods in each way, and then wants a value at path.
func injects(t run, ref refs.Reference, path, yaml string) {
	wantImage := func(want string) {
		t.Helper()
		for _, template := range []duckv1.PodSpecable{get[*duckv1.WithPod](t, ref).Spec.Template, get[*apis.PodSpecable](t, ref).Spec.Template} {
			if c := template.Spec.Containers; len(c) != 1 || c[0].Name != "app" || c[0].Image != want || template.Annotations["injected"] != "yes" {
				t.Fatalf("got %+v, want the annotation and the image %s", template, want)
			}
		}
	}
	must(t, edit(t, ref, func(w *duckv1.WithPod) {
		metav1.SetMetaDataAnnotation(&w.Spec.Template.ObjectMeta, "injected", "yes")
		w.Labels, w.Spec.Template.Spec.Containers[0].Image = map[string]string{"own": "label"}, "edited"
	}))
	wantImage("edited")
	t.wantAt(ref, "metadata.labels", "{own: label}")

	before := get[*duckv1.WithPod](t, ref)
	after := before.DeepCopy()
	after.Spec.Template.Spec.Containers[0].Image = "patched"
	must(t, errOf(refs.Patch(t.Context(), t.resolver, before, after)))
	wantImage("patched")

	partial := &apis.PodSpecable{}
	partial.TypeMeta, partial.ObjectMeta = t.identity(ref)
	partial.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app", Image: "applied"}}
	must(t, errOf(refs.Apply(t.Context(), t.resolver.With(refs.FieldManager("injector"), refs.Force()), partial)))
	wantImage("applied")
	t.wantAt(ref, path, yaml)
	if ref.Kind != "Deployment" {
		t.wantAt(ref, "spec.template", "null")
	}
}

func lacksPodsAndScale(t run, ref refs.Reference) {
	ctx, mine := t.Context(), t.resolver.With(refs.FieldManager("me"))
	workload, scale := &duckv1.WithPod{}, &refs.Scale{}
	workload.TypeMeta, workload.ObjectMeta = t.identity(ref)
	scale.TypeMeta, scale.ObjectMeta = t.identity(ref)
	for _, err := range []error{
		errOf(refs.Get[*duckv1.WithPod](ctx, t.referrer, ref)),
		errOf(refs.Get[*apis.PodSpecable](ctx, t.referrer, ref)),
		errOf(refs.Edit(ctx, mine, workload, func(*duckv1.WithPod) error { return nil })),
		errOf(refs.Apply(ctx, mine, workload)),
	} {
		t.wantReason(err, "Malformed", "expected a pod spec")
	}
	for _, err := range []error{
		errOf(refs.Get[*refs.Scale](ctx, t.referrer, ref)),
		errOf(refs.Edit(ctx, mine, scale, func(*refs.Scale) error { return nil })),
		errOf(refs.Apply(ctx, mine, scale)),
	} {
		t.wantReason(err, "Malformed", "scale subresource")
	}
}
