// Package secret keeps a Secret's data out of the ducks that do not read it.
// kubectl apply and other tools repeat that data in annotations, which are metadata.
package secret

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// Is reports whether an object says that it is a Secret.
func Is(kind schema.ObjectKind) bool {
	return kind.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// Withhold removes the annotation that repeats the data.
func Withhold(obj metav1.Object) {
	annotations := obj.GetAnnotations()
	if _, ok := annotations[corev1.LastAppliedConfigAnnotation]; !ok {
		return
	}
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
}

// An object is a pointer to a duck.
type object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
}

// ToPrint returns obj or, for a Secret whose data it does not hold, a copy whose
// annotations have no values. Caches keep those, since controllers act on them.
func ToPrint[T object](obj T) T {
	if !Is(obj.GetObjectKind()) || len(obj.GetAnnotations()) == 0 || ReadsData(obj, false) {
		return obj
	}
	withheld := map[string]string{}
	for key := range obj.GetAnnotations() {
		withheld[key] = "(withheld)"
	}
	shallow := reflect.New(reflect.TypeOf(obj).Elem())
	shallow.Elem().Set(reflect.ValueOf(obj).Elem())
	out := shallow.Interface().(T)
	if u, ok := shallow.Interface().(*unstructured.Unstructured); ok {
		u.Object = runtime.DeepCopyJSON(u.Object)
	}
	out.SetAnnotations(withheld)
	return out
}

// ReadsData reports whether a duck of a Secret holds all its data anyway. A
// type that decodes itself is taken to. untrimmed says that an Unstructured is
// as the server sent it, and so would hold the data if there were any.
func ReadsData(obj metav1.Object, untrimmed bool) bool {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return untrimmed || u.Object["data"] != nil
	}
	root := plan.Of(reflect.TypeOf(obj).Elem())
	data := root.Field("data")
	if data == nil {
		return root.Kind != plan.Struct
	}
	n := data.Node
	for n.Kind == plan.Pointer {
		n = n.Elem
	}
	return n.Kind != plan.Struct // which picks some keys only
}
