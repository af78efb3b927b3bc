package duck

import (
	"encoding/json"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/duckwatch/duckwatch/internal/plan"
	"github.com/duckwatch/duckwatch/internal/secret"
)

// FromUnstructured decodes obj into target, a pointer, and gives the same value
// as Knative's function of this name, but for one case: apiVersion, kind, metadata
// and its members are read from those exact names alone, as an API server does.
//
// If obj does not fit, the error is a 422 Status (apierrors.IsInvalid) that
// names the object and each field at fault, and target is left partly filled.
// Its message holds no field's value. errors.Is and errors.As reach the
// decoder's own error, which may.
func FromUnstructured(obj json.Marshaler, target any) error {
	v := reflect.ValueOf(target)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return &json.InvalidUnmarshalError{Type: reflect.TypeOf(target)}
	}
	// A target that holds something is merged into, as only encoding/json does.
	if u, ok := obj.(*unstructured.Unstructured); ok && u != nil && v.Elem().IsZero() {
		return decodeMap(u.Object, target)
	}

	raw, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	// Judge it first, which names the fields and keeps encoding/json from
	// meeting what would make it panic or stall.
	var content map[string]any
	if utiljson.Unmarshal(raw, &content) == nil && content != nil {
		if err := decodeMap(content, reflect.New(v.Type().Elem()).Interface()); err != nil {
			return err
		}
		if exact, changed := plan.Of(v.Type().Elem()).WithoutLookalikes(content); changed {
			raw, _ = json.Marshal(exact) // it came from JSON
		}
	}
	if err := json.Unmarshal(raw, target); err != nil {
		whole := Problem{Expected: plan.Of(v.Type().Elem()).Expected(), Found: "other JSON"}
		return newMisfitError(content, target, []Problem{whole}, err)
	}
	return nil
}

// Convert returns obj as a duck of the given shape, or else its stand-in.
// The result shares nothing mutable with obj. Of a Secret, a duck that does not
// read the data also lacks kubectl's last-applied annotation, which repeats it.
func Convert(shape Shape, obj *unstructured.Unstructured) Object {
	if from, derive := Derivation(shape, kindOf(obj)); derive != nil {
		return derive(Convert(from, obj))
	}
	out, problems := decode(shape, obj.Object)
	if len(problems) > 0 {
		return StandIn(shape, metadataIn(obj.Object), problems...)
	}
	if secret.Is(obj) && !secret.ReadsData(out, shape == ShapeOf(obj)) {
		secret.Withhold(out)
	}
	return out
}

// decode returns the duck and all of its problems. With any, the duck is incomplete.
func decode(shape Shape, content map[string]any) (Object, []Problem) {
	out := shape.New()
	if wrong := plan.Decode(content, out); wrong != nil {
		return out, problemsOf(wrong)
	}
	return out, shape.Admit(out)
}

func decodeMap(content map[string]any, target any) error {
	wrong := plan.Decode(content, target)
	if wrong == nil {
		return nil
	}
	return newMisfitError(content, target, problemsOf(wrong), wrong[0].Err)
}

// metadataIn recovers as much metadata as fits, whatever else is wrong.
func metadataIn(content map[string]any) *metav1.PartialObjectMetadata {
	meta := &metav1.PartialObjectMetadata{}
	plan.Decode(content, meta)
	return meta
}

// A misfitError reads as its Status, and unwraps to the decoder's error too.
type misfitError struct {
	*apierrors.StatusError
	cause error
}

func newMisfitError(content map[string]any, target any, problems []Problem, cause error) error {
	status := newMisfit(typeName(reflect.TypeOf(target)), problems).status(metadataIn(content))
	return &misfitError{StatusError: &apierrors.StatusError{ErrStatus: *status}, cause: cause}
}

func (e *misfitError) Unwrap() []error { return []error{e.StatusError, e.cause} }
