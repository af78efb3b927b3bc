package refs

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// sameness returns the test by which [OnlyOnChange] passes over an update.
func sameness(shape duck.Shape) func(a, b duck.Object) bool {
	// Any change to a spec moves the generation, and without a status subresource
	// any change at all. It means something only beside an observedGeneration.
	example := shape.New()
	keepsGeneration := example != nil && hasField(plan.Of(reflect.TypeOf(example).Elem()), "observedGeneration", nil)
	content := func(obj duck.Object) duck.Object {
		obj = shallowCopy(obj)
		obj.SetResourceVersion("")
		obj.SetManagedFields(nil)
		if !keepsGeneration {
			obj.SetGeneration(0)
		}
		return obj
	}
	// A stub does not show what has changed.
	return func(a, b duck.Object) bool { return !duck.IsStub(b) && reflect.DeepEqual(content(a), content(b)) }
}

// shallowCopy returns an object whose metadata may be set without changing obj.
func shallowCopy(obj duck.Object) duck.Object {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u.DeepCopy()
	}
	out := reflect.New(reflect.TypeOf(obj).Elem())
	out.Elem().Set(reflect.ValueOf(obj).Elem())
	return out.Interface().(duck.Object)
}

func hasField(n *plan.Node, name string, outer []*plan.Node) bool {
	if n == nil || slices.Contains(outer, n) {
		return false
	}
	outer = append(outer, n)
	return hasField(n.Elem, name, outer) ||
		slices.ContainsFunc(n.Fields, func(f plan.Field) bool { return f.Name == name || hasField(f.Node, name, outer) })
}
