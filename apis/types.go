package apis

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kapis "knative.dev/pkg/apis"
	kduckv1 "knative.dev/pkg/apis/duck/v1"
)

// A Hint is a field that a duck reads only to tell whether an object is ready.
// It is no part of the duck's contract, so no value makes the object malformed.
type Hint[T any] struct {
	Value T
	// Present says that the object has the field. Unreadable says that it is
	// not a T, and then Value is zero.
	Present, Unreadable bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *Hint[T]) UnmarshalJSON(data []byte) error {
	*h = Hint[T]{Present: string(data) != "null"}
	if json.Unmarshal(data, &h.Value) != nil {
		*h = Hint[T]{Present: true, Unreadable: true}
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (h Hint[T]) MarshalJSON() ([]byte, error) { return json.Marshal(h.Value) }

// IsZero reports whether there is no value to write.
func (h Hint[T]) IsZero() bool { return !h.Present || h.Unreadable }

// Health is [Status] for the ducks whose contract is about something else.
type Health struct {
	ObservedGeneration Hint[Generation]  `json:"observedGeneration,omitzero"`
	Conditions         Hint[[]Condition] `json:"conditions,omitzero"`
}

// Addressable is the duck of whatever can be reached at a URL.
type Addressable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status AddressableStatus `json:"status,omitzero"`
}

// AddressableStatus is the status of an [Addressable].
type AddressableStatus struct {
	kduckv1.AddressStatus `json:",inline"`
	Health                `json:",inline"`
}

// URL returns status.address.url, or else the first URL in status.addresses, or nil.
func (a *Addressable) URL() *kapis.URL {
	if address := a.Status.Address; address != nil && !address.URL.IsEmpty() {
		return address.URL
	}
	for _, address := range a.Status.Addresses {
		if !address.URL.IsEmpty() {
			return address.URL
		}
	}
	return nil
}

// PodSpecable is the duck of whatever has a pod template at spec.template.
type PodSpecable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodSpecableSpec   `json:"spec,omitzero"`
	Status PodSpecableStatus `json:"status,omitzero"`
}

// PodSpecableSpec is the spec of a [PodSpecable].
type PodSpecableSpec struct {
	kduckv1.WithPodSpec `json:",inline"`
	Replicas            Hint[int32]          `json:"replicas,omitzero"`
	MinReadySeconds     Hint[int32]          `json:"minReadySeconds,omitzero"`
	UpdateStrategy      Hint[UpdateStrategy] `json:"updateStrategy,omitzero"`
}

// UpdateStrategy says which of a workload's pods its controller replaces when the template changes.
type UpdateStrategy struct {
	Type          string `json:"type,omitempty"`
	RollingUpdate struct {
		Partition int32 `json:"partition,omitempty"`
	} `json:"rollingUpdate,omitzero"`
}

// PodSpecableStatus is the status of a [PodSpecable].
type PodSpecableStatus struct {
	Replicas          Hint[int32] `json:"replicas,omitzero"`
	ReadyReplicas     Hint[int32] `json:"readyReplicas,omitzero"`
	AvailableReplicas Hint[int32] `json:"availableReplicas,omitzero"`
	UpdatedReplicas   Hint[int32] `json:"updatedReplicas,omitzero"`
	// A DaemonSet counts its pods under these names.
	DesiredNumberScheduled Hint[int32] `json:"desiredNumberScheduled,omitzero"`
	NumberReady            Hint[int32] `json:"numberReady,omitzero"`
	NumberUnavailable      Hint[int32] `json:"numberUnavailable,omitzero"`
	UpdatedNumberScheduled Hint[int32] `json:"updatedNumberScheduled,omitzero"`
	Health                 `json:",inline"`
}

// Scalable is the duck of whatever has spec.replicas.
type Scalable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ScalableSpec   `json:"spec,omitzero"`
	Status ScalableStatus `json:"status,omitzero"`
}

// ScalableSpec is the spec of a [Scalable].
type ScalableSpec struct {
	Replicas        *int32               `json:"replicas,omitempty"`
	MinReadySeconds Hint[int32]          `json:"minReadySeconds,omitzero"`
	UpdateStrategy  Hint[UpdateStrategy] `json:"updateStrategy,omitzero"`
}

// ScalableStatus is the status of a [Scalable].
type ScalableStatus struct {
	Replicas          *int32      `json:"replicas,omitempty"`
	ReadyReplicas     Hint[int32] `json:"readyReplicas,omitzero"`
	AvailableReplicas Hint[int32] `json:"availableReplicas,omitzero"`
	UpdatedReplicas   Hint[int32] `json:"updatedReplicas,omitzero"`
	Health            `json:",inline"`
}

// Source is the duck of whatever sends events to a sink.
type Source struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   kduckv1.SourceSpec `json:"spec,omitzero"`
	Status SourceStatus       `json:"status,omitzero"`
}

// SourceStatus is the status of a [Source].
type SourceStatus struct {
	SinkURI              *kapis.URL                     `json:"sinkUri,omitempty"`
	SinkCACerts          *string                        `json:"sinkCACerts,omitempty"`
	SinkAudience         *string                        `json:"sinkAudience,omitempty"`
	CloudEventAttributes []kduckv1.CloudEventAttributes `json:"ceAttributes,omitempty"`
	Health               `json:",inline"`
}

// Binding is the duck of whatever injects something into a subject's pods.
type Binding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   kduckv1.BindingSpec `json:"spec,omitzero"`
	Status Health              `json:"status,omitzero"`
}

// Subscribable is the duck of Knative's channels.
type Subscribable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SubscribableSpec   `json:"spec,omitzero"`
	Status SubscribableStatus `json:"status,omitzero"`
}

// SubscribableSpec is the spec of a [Subscribable].
type SubscribableSpec struct {
	Subscribers []Subscriber `json:"subscribers,omitempty"`
}

// A Subscriber is where a channel delivers events, and where replies go.
type Subscriber struct {
	UID           types.UID  `json:"uid,omitempty"`
	Generation    int64      `json:"generation,omitempty"`
	SubscriberURI *kapis.URL `json:"subscriberUri,omitempty"`
	ReplyURI      *kapis.URL `json:"replyUri,omitempty"`
}

// SubscribableStatus is the status of a [Subscribable].
type SubscribableStatus struct {
	Subscribers []SubscriberStatus `json:"subscribers,omitempty"`
	Health      `json:",inline"`
}

// SubscriberStatus says whether a channel is delivering to one [Subscriber].
type SubscriberStatus struct {
	UID                types.UID       `json:"uid,omitempty"`
	ObservedGeneration int64           `json:"observedGeneration,omitempty"`
	Ready              ConditionStatus `json:"ready,omitempty"`
	Message            string          `json:"message,omitempty"`
}

// ProvisionedService is the duck of the Service Binding specification: whatever
// names a Secret that holds the means to connect to it.
type ProvisionedService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status ProvisionedServiceStatus `json:"status,omitzero"`
}

// ProvisionedServiceStatus is the status of a [ProvisionedService].
type ProvisionedServiceStatus struct {
	Binding SecretReference `json:"binding,omitzero"`
	Health  `json:",inline"`
}

// A SecretReference names a Secret in the object's own namespace.
type SecretReference struct {
	Name string `json:"name,omitempty"`
}
