package refs

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/jsonas"
	"github.com/duckwatch/duckwatch/kinds"
)

// A templatePlace is the path of what has a pod's metadata and spec.
type templatePlace []string

var (
	usualPlace = templatePlace{"spec", "template"}
	// The last is that of a Pod or a Knative Revision, which is its own template.
	templatePlaces = []templatePlace{usualPlace, {"spec", "jobTemplate", "spec", "template"}, {"template"}, {}}

	noPodSpec = duck.Problem{
		Expected: "a pod spec with containers, at spec.template.spec, spec.jobTemplate.spec.template.spec, template.spec or spec",
		Found:    "none",
	}

	// podShapes has, for each duck with a pod template, the shape that finds the
	// template wherever it is.
	podShapes = map[duck.Shape]duck.Shape{
		duck.ShapeOf(&duckv1.WithPod{}):   podShape(&duckv1.WithPod{}),
		duck.ShapeOf(&apis.PodSpecable{}): podShape(&apis.PodSpecable{}),
	}
)

func podShape(example duck.Object) duck.Shape {
	plain := duck.ShapeOf(example)
	d, err := duck.Define(duck.Spec{Name: plain.String(), Type: example, Deriver: podFinder{plain}})
	if err != nil {
		panic(err)
	}
	return d
}

func findsPods(shape duck.Shape) bool { return podShapes[duck.ShapeOf(shape.New())] == shape }

// A podFinder is the duck.Deriver that reads any workload as if its pod template
// were at spec.template.
type podFinder struct{ plain duck.Shape }

func (f podFinder) Statusless() duck.Deriver { return f }

// ReadAs spares the most numerous kinds the way through a map.
func (f podFinder) ReadAs(kind duck.KindRef) duck.Object {
	_, isWithPod := f.plain.New().(*duckv1.WithPod)
	switch {
	case kind.Group == "apps", kind.Group == "batch" && (kind.Kind == "Job" || kind.Resource == "jobs"):
		return f.plain.New()
	case kind.Group == "" && (kind.Kind == "Pod" || kind.Resource == "pods") && isWithPod:
		return &duckv1.Pod{}
	}
	return &unstructured.Unstructured{}
}

func (f podFinder) Derive(read duck.Object, unread []duck.Problem) duck.Object {
	if len(unread) > 0 {
		return duck.StandIn(f.plain, read, unread...)
	}
	var containers []corev1.Container
	switch obj := read.(type) {
	case *duckv1.WithPod:
		containers = obj.Spec.Template.Spec.Containers
	case *apis.PodSpecable:
		containers = obj.Spec.Template.Spec.Containers
	case *duckv1.Pod:
		meta := metav1.ObjectMeta{Labels: maps.Clone(obj.Labels), Annotations: maps.Clone(obj.Annotations)}
		return &duckv1.WithPod{TypeMeta: obj.TypeMeta, ObjectMeta: obj.ObjectMeta, Spec: duckv1.WithPodSpec{Template: duckv1.PodSpecable{ObjectMeta: meta, Spec: obj.Spec}}}
	case *unstructured.Unstructured:
		if place, ok := findTemplate(obj); ok {
			return duck.Convert(f.plain, place.show(obj))
		}
	}
	if len(containers) == 0 {
		return duck.StandIn(f.plain, read, noPodSpec)
	}
	return read
}

func findTemplate(obj *unstructured.Unstructured) (templatePlace, bool) {
	for _, place := range templatePlaces {
		if containers := place.podSpecIn(obj.Object)["containers"]; !isEmpty(containers) {
			return place, true
		}
	}
	return nil, false
}

func (p templatePlace) isUsual() bool { return slices.Equal(p, usualPlace) }

// show returns obj with its template at spec.template as well. The two share their content.
func (p templatePlace) show(obj *unstructured.Unstructured) *unstructured.Unstructured {
	template := valueAt(obj.Object, p...)
	if len(p) == 0 {
		meta := maps.Clone(jsonas.Object(obj.Object["metadata"]))
		maps.DeleteFunc(meta, func(name string, _ any) bool { return name != "labels" && name != "annotations" })
		template = map[string]any{"metadata": meta, "spec": obj.Object["spec"]}
	}
	spec, shown := map[string]any{}, maps.Clone(obj.Object)
	maps.Copy(spec, jsonas.Object(obj.Object["spec"]))
	spec["template"], shown["spec"] = template, spec
	return &unstructured.Unstructured{Object: shown}
}

// putBack undoes show for an edited object. from is the template as it was shown,
// and hidden whatever else was stored at spec.template.
func (p templatePlace) putBack(edited map[string]any, from, hidden any) map[string]any {
	out := runtime.DeepCopyJSON(edited)
	spec := jsonas.Object(out["spec"])
	to := spec["template"]
	if delete(spec, "template"); hidden != nil {
		spec["template"] = runtime.DeepCopyJSONValue(hidden)
	} else if len(spec) == 0 {
		delete(out, "spec")
	}
	for _, name := range slices.Backward(p) {
		from, to = map[string]any{name: from}, map[string]any{name: to}
	}
	carry(out, jsonas.Object(from), jsonas.Object(to))
	return out
}

// carry repeats on out what changed between from and to.
func carry(out, from, to map[string]any) {
	for name, was := range from {
		switch inner := jsonas.Object(out[name]); {
		case to[name] != nil || was == nil:
		case inner != nil && !reflect.DeepEqual(out[name], was): // it has more than from shows
			carry(inner, jsonas.Object(was), nil)
		default:
			delete(out, name)
		}
	}
	for name, value := range to {
		switch inner := jsonas.Object(out[name]); {
		case reflect.DeepEqual(from[name], value):
		case inner != nil && jsonas.Object(value) != nil:
			carry(inner, jsonas.Object(from[name]), jsonas.Object(value))
		default:
			out[name] = value
		}
	}
}

// A server keeps a pod's serviceAccountName under an older name too, and fills in
// either from the other.
const accountName, accountAlias = "serviceAccountName", "serviceAccount"

func (p templatePlace) podSpecIn(obj map[string]any) map[string]any {
	return jsonas.Object(valueAt(obj, slices.Concat(p, []string{"spec"})...))
}

// clearAccountAlias removes the alias of an account that edited has cleared, and
// reports whether there was one.
func clearAccountAlias(stored, edited map[string]any) bool {
	place, ok := findTemplate(&unstructured.Unstructured{Object: stored})
	was, now := place.podSpecIn(stored), place.podSpecIn(edited)
	name, _ := was[accountName].(string)
	if !ok || name == "" || !isEmpty(now[accountName]) || now[accountAlias] != name {
		return false
	}
	delete(now, accountAlias)
	return true
}

// applyAccountAlias has a manager own the alias along with the name, so that
// a later apply without the name removes both.
func applyAccountAlias(kind kinds.Kind, applied map[string]any) {
	if !slices.Contains([]string{"", "apps", "batch"}, kind.Resource.Group) {
		return // only the built-in workloads are sure to have the field
	}
	for _, place := range templatePlaces {
		if spec := place.podSpecIn(applied); spec[accountName] != nil {
			spec[accountAlias] = spec[accountName]
		}
	}
}
