package duck

import (
	"encoding/json"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/internal/secret"
)

// The marks are annotations, because those survive a generated DeepCopy. Their
// keys are not valid UTF-8, so no JSON can carry them and no real object has them.
const (
	failureMark = "\xffduckwatch/failure"
	stubMark    = "\xffduckwatch/stub"
)

// StandIn returns what takes the place of a malformed object: an empty duck
// with the type and object metadata of from, for which [Failure] reports problems.
// A Secret's lacks kubectl's last-applied annotation, which repeats the data.
func StandIn(shape Shape, from Object, problems ...Problem) Object {
	mark, _ := json.Marshal(newMisfit(shape.String(), problems)) // strings and numbers cannot fail
	meta := Metadata(from)
	if secret.Is(meta) {
		secret.Withhold(meta)
	}
	metav1.SetMetaDataAnnotation(&meta.ObjectMeta, failureMark, string(mark))
	return setMetadata(shape.New(), meta)
}

// Failure returns the 422 Status of a stand-in, and nil for anything else. The
// Status names the object and has a cause for each of its first 16 problems.
func Failure(obj any) *metav1.Status {
	o, mark := markOf(obj, failureMark)
	if mark == "" {
		return nil
	}
	return misfitIn(mark).status(o)
}

func misfitIn(mark string) (m misfit) {
	_ = json.Unmarshal([]byte(mark), &m) // only StandIn writes the mark
	return m
}

// IsStandIn reports whether [Failure] would return a Status, without building it.
func IsStandIn(obj any) bool {
	_, mark := markOf(obj, failureMark)
	return mark != ""
}

// Stub returns what a split cache holds for an object outside its selector: an
// empty duck with the metadata of from. kubectl's last-applied annotation is
// left out, because it repeats the object's data.
func Stub(shape Shape, from Object) Object {
	meta := Metadata(from)
	secret.Withhold(meta)
	metav1.SetMetaDataAnnotation(&meta.ObjectMeta, stubMark, "true")
	return setMetadata(shape.New(), meta)
}

// IsStub reports whether obj came from [Stub], and so holds only metadata.
func IsStub(obj any) bool {
	_, mark := markOf(obj, stubMark)
	return mark != ""
}

func markOf(obj any, key string) (Object, string) {
	o, ok := obj.(Object)
	if !ok {
		return nil, ""
	}
	if v := reflect.ValueOf(o); v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, ""
	}
	return o, o.GetAnnotations()[key]
}

// Metadata returns the type and object metadata of obj without the mark of a
// stand-in or stub, fit to print. Only its annotations are a copy.
func Metadata(obj Object) *metav1.PartialObjectMetadata {
	meta := setMetadata(&metav1.PartialObjectMetadata{}, obj)
	meta.Annotations = maps.Clone(meta.Annotations)
	delete(meta.Annotations, failureMark)
	delete(meta.Annotations, stubMark)
	if len(meta.Annotations) == 0 {
		meta.Annotations = nil
	}
	return meta
}

func setMetadata[T Object](to T, from Object) T {
	to.GetObjectKind().SetGroupVersionKind(from.GetObjectKind().GroupVersionKind())
	to.SetName(from.GetName())
	to.SetGenerateName(from.GetGenerateName())
	to.SetNamespace(from.GetNamespace())
	to.SetSelfLink(from.GetSelfLink())
	to.SetUID(from.GetUID())
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetGeneration(from.GetGeneration())
	to.SetCreationTimestamp(from.GetCreationTimestamp())
	to.SetDeletionTimestamp(from.GetDeletionTimestamp())
	to.SetDeletionGracePeriodSeconds(from.GetDeletionGracePeriodSeconds())
	to.SetLabels(from.GetLabels())
	to.SetAnnotations(from.GetAnnotations())
	to.SetOwnerReferences(from.GetOwnerReferences())
	to.SetFinalizers(from.GetFinalizers())
	to.SetManagedFields(from.GetManagedFields())
	return to
}
