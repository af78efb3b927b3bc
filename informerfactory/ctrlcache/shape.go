package ctrlcache

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/apitype"
)

// A shape is a kind's own Go type. Each informer has its own, so none is shared.
type shape struct {
	duck.Shape
	typ apitype.Type
}

func shapeOf(example runtime.Object, typ apitype.Type) (*shape, error) {
	obj, ok := example.(duck.Object)
	if !ok {
		return nil, fmt.Errorf("%T has no object metadata", example)
	}
	return &shape{Shape: duck.ShapeOf(obj), typ: typ}, nil
}

func (s *shape) APIType() apitype.Type { return s.typ }

// unnamed clears the apiVersion and kind of a typed object, as client-go's watches
// do. Stand-ins and stubs keep theirs.
func unnamed(obj duck.Object) duck.Object {
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata:
	default:
		if !duck.IsStandIn(obj) && !duck.IsStub(obj) {
			obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		}
	}
	return obj
}

func kindOf(s duck.Shape) schema.GroupVersionKind { return s.(*shape).typ.Kind }
