package contract

import (
	_ "embed" // for the fixtures
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/refs"
)

//go:embed custom.yaml
var customYAML string

const group = "contract.duckwatch.test"

func custom(kind, name string) refs.Reference {
	return refs.Reference{APIVersion: group + "/v1", Kind: kind, Name: name}
}

type pool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Instances int    `json:"instances,omitempty"`
		Tier      string `json:"tier"`
		Colour    string `json:"colour"` // which the schema lacks
	} `json:"spec"`
	Status struct {
		Running int `json:"running"`
	} `json:"status"`
}

// Custom checks the part of the contract that needs only CRDs.
func Custom(t *testing.T, cluster Cluster) {
	runAll(t, cluster, customYAML, map[string]func(run){
		"what is absent is told apart":        absences,
		"a patch shows in every read":         patches,
		"status is written apart":             statusWrites,
		"replicas are set wherever they are":  func(t run) { scales(t, custom("Pool", "scaled"), "spec.instances", "app=db") },
		"a missing count can be applied":      missingCounts,
		"a pruned write is an error":          prunedWrites,
		"an invalid write is refused":         refusedWrites,
		"a dry run stores nothing":            dryRuns,
		"an apply owns what it sets":          applies,
		"the last finalizer takes the object": finalizers,
		"a container gains no blank fields":   unnamedContainers,
		"a pod spec may be the spec":          func(t run) { injects(t, custom("Crate", "revision"), "spec.timeoutSeconds", "300") },
		"a template need not be of a pod":     func(t run) { lacksPodsAndScale(t, custom("Crate", "machines")) },
	})
}

func absences(t run) {
	t.wantReason(errOf(refs.Get[*pool](t.Context(), t.referrer, custom("Pool", "nobody"))), "NotFound")
	t.wantReason(errOf(refs.Get[*pool](t.Context(), t.referrer, custom("Ghost", "a"))), "KindNotServed")
	if got := get[*pool](t, refs.Reference{Group: group, Kind: "Pool", Name: "patched"}).APIVersion; got != group+"/v1" {
		t.Errorf("a group alone gave %s", got)
	}
}

func patches(t run) {
	ref := custom("Pool", "patched")
	older := ref
	older.APIVersion = group + "/v1beta1"
	first := get[*pool](t, ref)
	for n := 3; n < 23; n++ {
		before := get[*pool](t, ref)
		after, err := duck.Copy(before)
		must(t, err)
		after.Spec.Instances = n
		written, err := refs.Patch(t.Context(), t.resolver, before, after)
		must(t, err)
		if got := get[*metav1.PartialObjectMetadata](t, older); got.ResourceVersion != written.ResourceVersion || got.Generation != int64(n-1) {
			t.Fatalf("wrote version %s, then read %s in generation %d", written.ResourceVersion, got.ResourceVersion, got.Generation)
		}
	}
	t.wantAt(ref, "spec", "{instances: 22, tier: basic, note: private}")
	stale, err := duck.Copy(first)
	must(t, err)
	stale.Spec.Instances = 1
	t.wantReason(errOf(refs.Patch(t.Context(), t.resolver, first, stale)), "Conflict")
}

func statusWrites(t run) {
	ref := custom("Pool", "status")
	t.wantReason(edit(t, ref, func(p *pool) { p.Status.Running = 5 }), "Refused", "PatchStatus")
	must(t, errOf(refs.EditStatus(t.Context(), t.resolver, get[*pool](t, ref), func(p *pool) error {
		p.Status.Running = 2
		return nil
	})))
	t.wantAt(ref, "status", "{running: 2, selector: app=db}")

	partial, mine := &pool{}, t.resolver.With(refs.FieldManager("me"), refs.Force())
	partial.TypeMeta, partial.ObjectMeta = t.identity(ref)
	partial.Status.Running = 3
	t.wantReason(errOf(refs.Apply(t.Context(), mine, partial)), "Refused", "ApplyStatus")
	must(t, errOf(refs.ApplyStatus(t.Context(), mine, partial)))
	t.wantAt(ref, "status", "{running: 3, selector: app=db}")
	t.wantAt(ref, "metadata.generation", "1")
}

func scales(t run, ref refs.Reference, path, selector string) {
	first := get[*refs.Scale](t, ref)
	if first.Kind != ref.Kind || first.Spec.Replicas != 2 || first.Status.Replicas != 1 || first.Status.Selector != selector {
		t.Fatalf("got %+v", first)
	}
	must(t, edit(t, ref, func(s *refs.Scale) { s.Spec.Replicas = 0 }))
	t.wantAt(ref, path, "0")
	must(t, edit(t, ref, func(s *refs.Scale) { s.Spec.Replicas = 5 }))
	t.wantAt(ref, path, "5")
	t.wantReason(edit(t, ref, func(s *refs.Scale) { s.Spec.Replicas = -1 }), "Refused")
	t.wantReason(edit(t, ref, func(s *refs.Scale) { s.Status.Replicas = 9 }), "Refused", "only the spec")
	stale := *first
	stale.Spec.Replicas = 9
	t.wantReason(errOf(refs.Patch(t.Context(), t.resolver, first, &stale)), "Conflict")

	partial, mine := &refs.Scale{Spec: refs.ScaleSpec{Replicas: 7}}, t.resolver.With(refs.FieldManager("autoscaler"), refs.Force())
	partial.TypeMeta, partial.ObjectMeta = t.identity(ref)
	must(t, errOf(refs.Apply(t.Context(), mine.With(refs.DryRun()), partial)))
	t.wantAt(ref, path, "5")
	must(t, errOf(refs.Apply(t.Context(), mine, partial)))
	t.wantAt(ref, path, "7")
}

func missingCounts(t run) {
	ref, partial := custom("Pool", "uncounted"), &refs.Scale{}
	t.wantReason(errOf(refs.Get[*refs.Scale](t.Context(), t.referrer, ref)), "Malformed", "count of replicas")
	partial.TypeMeta, partial.ObjectMeta = t.identity(ref)
	must(t, errOf(refs.Apply(t.Context(), t.resolver.With(refs.FieldManager("me")), partial)))
	t.wantAt(ref, "spec.instances", "0")
}

func prunedWrites(t run) {
	ref := custom("Pool", "pruned")
	for _, replicas := range []int32{5, 0} {
		t.wantReason(edit(t, ref, func(s *apis.Scalable) { s.Spec.Replicas = &replicas }), "Ignored", "spec.replicas", "refs.Scale")
	}
	t.wantReason(edit(t, ref, func(p *pool) { p.Spec.Instances, p.Spec.Colour = 9, "red" }), "Ignored", "spec.colour")
	t.wantReason(edit(t, ref, func(p *pool) { p.Generation = 9 }), "Ignored", "metadata.generation")
	partial := &pool{}
	partial.TypeMeta, partial.ObjectMeta = t.identity(ref)
	partial.Spec.Colour = "red"
	t.wantReason(errOf(refs.Apply(t.Context(), t.resolver.With(refs.FieldManager("me")), partial)), "Ignored", "spec.colour")
	// A field that goes back to its default has not been ignored.
	must(t, edit(t, ref, func(s *struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Tier *string `json:"tier"`
		} `json:"spec"`
	}) {
		s.Spec.Tier = nil
	}))
	t.wantAt(ref, "spec", "{instances: 2, tier: basic, note: private}")
}

func refusedWrites(t run) {
	err := edit(t, custom("Pool", "refused"), func(p *pool) { p.Spec.Instances, p.Spec.Tier = 777, "HUSH" })
	t.wantReason(err, "Refused", "spec.instances", "less than or equal to 100", "spec.tier")
	for _, value := range []string{"777", "HUSH", "private"} {
		if strings.Contains(err.Error(), value) {
			t.Errorf("%q is in: %v", value, err)
		}
	}
}

func dryRuns(t run) {
	ref, dry := custom("Pool", "dry"), t
	dry.resolver = t.resolver.With(refs.DryRun())
	would, err := refs.Edit(t.Context(), dry.resolver, get[*pool](t, ref), func(p *pool) error {
		p.Spec.Instances = 9
		return nil
	})
	if must(t, err); would.Spec.Instances != 9 {
		t.Errorf("got %+v", would)
	}
	t.wantReason(edit(dry, ref, func(p *pool) { p.Spec.Instances = 777 }), "Refused")
	t.wantAt(ref, "spec.instances", "2")
}

func applies(t run) {
	ref, mine := custom("Pool", "applied"), t.resolver.With(refs.FieldManager("me"))
	partial := &pool{}
	partial.TypeMeta, partial.ObjectMeta = t.identity(ref)
	partial.Labels = map[string]string{"a": "b"}
	t.wantReason(errOf(refs.Apply(t.Context(), t.resolver, partial)), "Refused", "field manager")
	first, err := refs.Apply(t.Context(), mine, partial)
	must(t, err)
	t.wantAt(ref, "metadata.labels", "{a: b}")
	if again, err := refs.Apply(t.Context(), mine, partial); err != nil || again.ResourceVersion != first.ResourceVersion {
		t.Errorf("the same apply again gave %+v, %v", again, err)
	}

	editor := t
	editor.resolver = t.resolver.With(refs.FieldManager("editor"))
	must(t, edit(editor, ref, func(p *pool) { p.Spec.Instances = 3 }))
	partial.Labels, partial.Spec.Instances = nil, 4
	t.wantReason(errOf(refs.Apply(t.Context(), mine, partial)), "Conflict", "spec.instances", `"editor"`)
	must(t, errOf(refs.Apply(t.Context(), mine.With(refs.Force()), partial)))
	t.wantAt(ref, "spec", "{instances: 4, tier: basic, note: private}")
	t.wantAt(ref, "metadata.labels", "null")

	partial.Name = "created"
	must(t, errOf(refs.Apply(t.Context(), mine, partial)))
	t.wantAt(custom("Pool", "created"), "spec", "{instances: 4, tier: basic}")
}

func finalizers(t run) {
	ref, pools := custom("Pool", "finalized"), schema.GroupVersionResource{Group: group, Version: "v1", Resource: "pools"}
	must(t, t.resolver.Factory().Client().Resource(pools).Namespace(t.namespace).Delete(t.Context(), ref.Name, metav1.DeleteOptions{}))
	t.wantReason(edit(t, ref, func(p *pool) { p.Finalizers = append(p.Finalizers, "contract.test/late") }), "Refused", "finalizers")
	gone := &pool{}
	gone.TypeMeta, gone.ObjectMeta = t.identity(ref)
	gone.UID = get[*pool](t, ref).UID
	must(t, edit(t, ref, func(p *pool) { p.Finalizers = nil }))
	t.wantReason(errOf(refs.Apply(t.Context(), t.resolver.With(refs.FieldManager("me")), gone)), "Conflict")
	t.wantReason(errOf(refs.Get[*pool](t.Context(), t.referrer, ref)), "NotFound")
}

func unnamedContainers(t run) {
	ref := custom("Function", "hello")
	must(t, edit(t, ref, func(w *duckv1.WithPod) { w.Spec.Template.Spec.Containers[0].Image = "new" }))
	t.wantAt(ref, "spec", "{template: {spec: {containers: [{image: new}]}}}")
	must(t, edit(t, ref, func(w *duckv1.WithPod) {
		w.Spec.Template.Spec.Containers = append(w.Spec.Template.Spec.Containers, corev1.Container{Name: "sidecar", Image: "sidecar"})
	}))
	t.wantReason(edit(t, ref, func(w *duckv1.WithPod) {
		pod := &w.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: "third", Image: "third", Args: []string{"x"}})
	}), "Ignored", "has no spec.template.spec.containers[2].args")
	t.wantAt(ref, "spec", "{template: {spec: {containers: [{image: new}, {name: sidecar, image: sidecar}]}}}")
}
