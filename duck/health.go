package duck

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Health says how an object is doing, more finely than its [State].
type Health string

// The healths.
const (
	Healthy     Health = "healthy"     // it has reached its current spec, has finished well, or has nothing to report
	Progressing Health = "progressing" // it is on its way, or its controller has not seen the current spec
	Degraded    Health = "degraded"    // something is wrong, and may pass
	Failed      Health = "failed"      // it will not get there unless someone changes something
	Suspended   Health = "suspended"   // it was told to pause
	Terminating Health = "terminating" // it is being deleted
	Unknown     Health = "unknown"     // its status cannot be read, or it should have one and has none
)

// A Diagnosis is an object's health and the grounds for it. Reason is one word
// and Message a sentence. Either may be empty, or text from the cluster.
type Diagnosis struct {
	Health  Health `json:"health"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Since is when this began, if the object says.
	Since metav1.Time `json:"since,omitzero"`
	// Rule names the rule that decided.
	Rule string `json:"rule,omitempty"`
	// Finished marks a task that has run to its end, well or badly, even while it is being deleted.
	Finished bool `json:"finished,omitempty"`
	// ObservedGeneration is, for trouble that a condition states, the generation
	// which that condition itself names. Otherwise it is 0.
	ObservedGeneration int64 `json:"-"`
}

// Readiness is ready if d is healthy, pending if it is unknown, and otherwise not ready.
func (d Diagnosis) Readiness() Readiness {
	r := Readiness{State: StateNotReady, Reason: d.Reason, Message: d.Message}
	switch d.Health {
	case Healthy:
		r.State = StateReady
	case Unknown, "":
		r.State = StatePending
	default:
	}
	return r
}

// ruleState decides where only the shape of an object says how it is doing.
const ruleState = "state"

// diagnose always gives a health. See [Spec.Diagnose].
func (d *Definition) diagnose(obj Object) (diagnosis Diagnosis) {
	if d.Diagnose != nil {
		diagnosis = d.Diagnose(obj)
	}
	switch deleted := obj.GetDeletionTimestamp(); {
	case diagnosis.Health != "":
	case deleted != nil:
		return Diagnosis{Health: Terminating, Reason: "Terminating", Message: "it is being deleted", Since: metav1.NewTime(deleted.UTC()), Rule: "deletion"}
	case d.Diagnose == nil || slices.ContainsFunc(d.required, isInStatus):
		return Diagnosis{Health: Healthy, Rule: ruleState}
	default:
		diagnosis.Health, diagnosis.Rule = Unknown, cmp.Or(diagnosis.Rule, ruleState)
	}
	return diagnosis
}

func isInStatus(requirement []path) bool {
	return !slices.ContainsFunc(requirement, func(p path) bool { return p[0] != "status" })
}
