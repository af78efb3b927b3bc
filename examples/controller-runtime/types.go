package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// Forwarder is the controller's own kind. In a kubebuilder project the rest of
// this file is generated.
type Forwarder struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Sink Sink `json:"sink"`
	} `json:"spec"`
	Status struct {
		SinkURI    string             `json:"sinkUri,omitempty"`
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// Sink is a duckv1.Destination with its URI as text, so that a Forwarder whose URI
// does not parse can still be read, and be told so in its status.
type Sink struct {
	Ref *duckv1.KReference `json:"ref,omitempty"`
	URI string             `json:"uri,omitempty"`
}

// ForwarderList is a list of Forwarders.
type ForwarderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Forwarder `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (f *Forwarder) DeepCopyObject() runtime.Object {
	out := *f
	f.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Sink.Ref = f.Spec.Sink.Ref.DeepCopy()
	out.Status.Conditions = slices.Clone(f.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *ForwarderList) DeepCopyObject() runtime.Object {
	out := &ForwarderList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopyObject().(*Forwarder))
	}
	return out
}

func newScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Forwarder{}, &ForwarderList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
