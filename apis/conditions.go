package apis

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/apis/internal/health"
)

// Conditions is the duck of whatever has status.conditions. It reads what
// controllers really write wherever the meaning is plain, and writes it in the
// standard form.
type Conditions struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status Status `json:"status,omitzero"`
}

// Status is what a controller reports about an object.
type Status struct {
	ObservedGeneration Generation  `json:"observedGeneration,omitzero"`
	Conditions         []Condition `json:"conditions,omitempty"`
}

// A Condition is one aspect of an object's state. Any field may be empty.
type Condition struct {
	Type               string          `json:"type,omitempty"`
	Status             ConditionStatus `json:"status,omitempty"`
	ObservedGeneration Generation      `json:"observedGeneration,omitzero"`
	LastTransitionTime Time            `json:"lastTransitionTime,omitzero"`
	Reason             string          `json:"reason,omitempty"`
	Message            string          `json:"message,omitempty"`
}

// Condition returns the last condition of a type, ignoring case, or nil.
func (s Status) Condition(conditionType string) *Condition {
	for i := len(s.Conditions) - 1; i >= 0; i-- {
		if c := &s.Conditions[i]; strings.EqualFold(c.Type, conditionType) {
			return c
		}
	}
	return nil
}

// Summary returns the condition that sums the object up, or nil: Ready, or else
// Succeeded, or else the one that decides its health.
func (s Status) Summary() *Condition {
	if c := cmp.Or(s.Condition("Ready"), s.Condition("Succeeded")); c != nil {
		return c
	}
	if conditionType := health.Summary(statementsOf(s.Conditions)); conditionType != "" {
		return s.Condition(conditionType)
	}
	return nil
}

// Lag says how the status is behind the given metadata.generation, or returns ""
// if it is not known to be. If c is not nil and states the generation that it
// was made for, that counts too.
func (s Status) Lag(generation int64, c *Condition) string {
	observed := s.ObservedGeneration
	if c != nil && c.ObservedGeneration.Behind(generation) {
		observed = c.ObservedGeneration
	}
	if !observed.Behind(generation) {
		return ""
	}
	return health.Stale(generation, observed.Value).Message
}

// String gives the type and the status, as in Ready=True.
func (c Condition) String() string {
	return (&health.Condition{Type: c.Type, Status: string(c.Status)}).String()
}

// A ConditionStatus reads a boolean, and the three standard words in any case.
// Any other string is kept as it is.
type ConditionStatus string

// The standard statuses.
const (
	ConditionTrue    ConditionStatus = "True"
	ConditionFalse   ConditionStatus = "False"
	ConditionUnknown ConditionStatus = "Unknown"
)

// UnmarshalJSON implements json.Unmarshaler.
func (s *ConditionStatus) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case `"True"`, `true`:
		*s = ConditionTrue
	case `"False"`, `false`:
		*s = ConditionFalse
	default:
		var text string
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
		*s = ConditionStatus(health.StandardStatus(text))
	}
	return nil
}

// ExpectedJSON says what a ConditionStatus accepts, for error messages.
func (ConditionStatus) ExpectedJSON() string { return "a string or a boolean" }

// A Generation is an observedGeneration. It reads an integer, or a string that
// holds one. Any other string leaves it unknown: some controllers put a hash there.
type Generation struct {
	Value int64
	Known bool
}

// Behind reports whether the generation is known and older than current.
func (g Generation) Behind(current int64) bool { return g.Known && g.Value < current }

// IsZero reports whether the generation is unknown.
func (g Generation) IsZero() bool { return !g.Known }

// UnmarshalJSON implements json.Unmarshaler.
func (g *Generation) UnmarshalJSON(data []byte) error {
	*g = Generation{}
	if value, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64); err == nil {
		*g = Generation{Value: value, Known: true}
		return nil
	}
	return json.Unmarshal(data, new(string))
}

// MarshalJSON implements json.Marshaler.
func (g Generation) MarshalJSON() ([]byte, error) {
	if !g.Known {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, g.Value, 10), nil
}

// ExpectedJSON says what a Generation accepts, for error messages.
func (Generation) ExpectedJSON() string { return "an integer or a string" }

// A Time reads RFC 3339 and its close relatives that state an offset, such as
// +0000. An empty string is the zero time. It is held and written in UTC.
type Time struct{ time.Time }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Time) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil {
		t.Time, err = health.ParseTime(text)
	}
	return err
}

// Equal reports whether t and u are the same instant.
func (t Time) Equal(u Time) bool { return t.Time.Equal(u.Time) }

// ExpectedJSON says what a Time accepts, for error messages.
func (Time) ExpectedJSON() string { return "an RFC 3339 time" }
