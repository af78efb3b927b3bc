package ducktest

import (
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/duckwatch/duckwatch/duck"
)

func stepsOf(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (k *kind) scaleOf(obj *object) (*object, error) {
	wanted, found, _ := unstructured.NestedInt64(obj.Object, stepsOf(k.scale.SpecReplicasPath)...)
	if !found {
		return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %s is not set", k.scale.SpecReplicasPath))
	}
	running, _, _ := unstructured.NestedInt64(obj.Object, stepsOf(k.scale.StatusReplicasPath)...)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: autoscalingv1.SchemeGroupVersion.String(), Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(wanted)},
		Status: autoscalingv1.ScaleStatus{Replicas: int32(running), Selector: k.selectorOf(obj)},
	})
	return &object{Object: content}, err
}

func (k *kind) selectorOf(obj *object) (text string) {
	if path := k.scale.LabelSelectorPath; path != nil {
		text, _, _ = unstructured.NestedString(obj.Object, stepsOf(*path)...)
	} else if _, isBuiltIn := k.rules.(goType); isBuiltIn {
		var selectable duck.Selectable
		if duck.FromUnstructured(obj, &selectable) == nil {
			text = metav1.FormatLabelSelector(&selectable.Spec.Selector.LabelSelector)
		}
	}
	return text
}

// withScale returns obj with the replicas of scale, and its preconditions.
func (k *kind) withScale(obj, scale *object) (*object, error) {
	replicas, _, err := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	if err != nil || replicas < 0 {
		problem := field.Invalid(field.NewPath("spec", "replicas"), replicas, "must be an integer of 0 or more")
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "Scale"}, scale.GetName(), field.ErrorList{problem})
	}
	obj.SetResourceVersion(scale.GetResourceVersion())
	obj.SetUID(scale.GetUID())
	return obj, unstructured.SetNestedField(obj.Object, replicas, stepsOf(k.scale.SpecReplicasPath)...)
}
