package duck

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selectable is the duck of whatever picks objects by spec.selector: Services,
// workload controllers, disruption budgets and many custom kinds.
type Selectable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Selector Selector `json:"selector,omitzero"`
	} `json:"spec"`
}

// A Selector reads both shapes of label selector: the flat map of a Service,
// and the metav1.LabelSelector of a Deployment. It writes the shape that it read.
//
// Use it in place of metav1.LabelSelector in a duck, which would take a flat
// map for an empty selector.
type Selector struct {
	metav1.LabelSelector
	// Flat says that MatchLabels is the whole selector, written as a plain map.
	Flat bool
}

// Matches reports whether the selector picks an object with these labels. A
// selector that is missing, empty or invalid picks nothing. For the few kinds
// whose empty selector picks everything, see informerfactory's Lease.Selecting.
func (s Selector) Matches(set map[string]string) bool {
	if len(s.MatchLabels) == 0 && len(s.MatchExpressions) == 0 {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&s.LabelSelector)
	return err == nil && selector.Matches(labels.Set(set))
}

// UnmarshalJSON implements json.Unmarshaler. It refuses a mixture of the shapes.
// Only null gives the zero Selector: {} gives an empty MatchLabels.
func (s *Selector) UnmarshalJSON(data []byte) error {
	*s = Selector{}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if strict.Decode(&s.LabelSelector) == nil {
		if s.MatchLabels == nil && s.MatchExpressions == nil && string(bytes.TrimSpace(data)) != "null" {
			s.MatchLabels = map[string]string{}
		}
		return nil
	}
	*s = Selector{Flat: true}
	return json.Unmarshal(data, &s.MatchLabels)
}

// MarshalJSON implements json.Marshaler.
func (s Selector) MarshalJSON() ([]byte, error) {
	if s.Flat {
		return json.Marshal(s.MatchLabels)
	}
	return json.Marshal(s.LabelSelector)
}

// ExpectedJSON says what a Selector accepts, for error messages. Any type with
// an UnmarshalJSON method can have this method too.
func (Selector) ExpectedJSON() string { return "a label selector or a map of labels" }
