package refs

import (
	"cmp"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

var (
	metadataShape = duck.ShapeOf(&metav1.PartialObjectMetadata{})
	checkupShape  = duck.ShapeOf(&apis.Checkup{})
)

// shapeOf returns the shape that references and writes read a duck with.
func (r *Resolver) shapeOf(example duck.Object) duck.Shape {
	plain := duck.ShapeOf(example)
	if plain == checkupShape {
		return r.health
	}
	return cmp.Or(podShapes[plain], plain)
}

func readsOnlyMetadata(shape duck.Shape, kind kinds.Kind) bool {
	from, _ := duck.Derivation(shape, duck.KindRef{Group: kind.Resource.Group, Version: kind.Resource.Version, Kind: kind.Kind})
	return from == metadataShape
}

func kindOf(kind kinds.Kind) schema.GroupVersionKind {
	return kind.Resource.GroupVersion().WithKind(kind.Kind)
}

// convert returns what the server sent for an object or its scale as a cache
// would have it, or else the 422 of a malformed object.
func convert(shape duck.Shape, kind kinds.Kind, stored *unstructured.Unstructured) (duck.Object, error) {
	stored = &unstructured.Unstructured{Object: maps.Clone(stored.Object)}
	stored.SetGroupVersionKind(kindOf(kind))
	obj := duck.Convert(shape, stored)
	if err := misfit(obj); err != nil {
		return nil, err
	}
	obj.SetManagedFields(nil)
	return obj, nil
}

// misfit returns the 422 of a stand-in, and nil for anything else.
func misfit(obj duck.Object) error {
	if status := duck.Failure(obj); status != nil {
		return &apierrors.StatusError{ErrStatus: *status}
	}
	return nil
}
