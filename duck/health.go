package duck

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// withHealth completes j, which has its verdict and state, with what the duck's
// Diagnose said. An object that is not ready is never healthy.
func (j Judgement) withHealth(obj Object, d Diagnosis) Judgement {
	if d.Health == "" || (d.Health == Healthy && j.State != StateReady) {
		d = diagnoseState(obj, j.State)
	}
	j.Health, j.Since, j.Rule = d.Health, d.Since, d.Rule
	if d.Health != Healthy && j.Message == "" {
		j.Message = d.Message // Reason stays that of the state, which may be ready all the same
	}
	return j
}

// diagnoseState is all that a state tells. It never says failed, which ends waits.
func diagnoseState(obj Object, state State) Diagnosis {
	switch deleted := obj.GetDeletionTimestamp(); {
	case deleted != nil:
		return Diagnosis{Health: Terminating, Since: metav1.NewTime(deleted.UTC()), Rule: "deletion"}
	case state == StateReady:
		return Diagnosis{Health: Healthy, Rule: "state"}
	case state == StateNotReady:
		return Diagnosis{Health: Progressing, Rule: "state"}
	}
	return Diagnosis{Health: Unknown, Rule: "state"}
}
