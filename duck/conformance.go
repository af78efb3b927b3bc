package duck

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// A Verdict says whether an object has a duck's shape.
type Verdict string

// The verdicts.
const (
	Conforms  Verdict = "conforms"
	Pending   Verdict = "pending"   // a required path is not filled yet
	Malformed Verdict = "malformed" // a value is not what the duck can read
)

// A State says whether an object is fit for use.
type State string

// The states.
const (
	StateReady     State = "ready"
	StateNotReady  State = "not-ready"
	StatePending   State = "pending" // nothing says yet whether it is ready
	StateMalformed State = "malformed"
)

// Readiness is an object's state and the grounds for it. Reason is one word
// and Message a sentence. Either may be empty, or text from the cluster.
type Readiness struct {
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// A Judgement is all that a table needs to know about an object's health.
type Judgement struct {
	Verdict Verdict `json:"verdict"`
	Readiness
	// Health decides the State of an object that conforms, and is healthy only if
	// that is ready. The fields after it are as in a [Diagnosis].
	Health Health      `json:"health"`
	Since  metav1.Time `json:"since,omitzero"`
	Rule   string      `json:"rule,omitempty"`

	Finished           bool  `json:"finished,omitempty"`
	ObservedGeneration int64 `json:"-"`
}

// A Liberty is a place where a duck read something irregular, whose meaning was plain.
type Liberty struct {
	Path string `json:"path"`
	Note string `json:"note"`
}

// A Report is everything that a duck has to say about one object.
type Report struct {
	Judgement
	// Problems are all that make the object malformed.
	Problems []Problem `json:"problems,omitempty"`
	// Missing are the requirements that are not met, other than for a Problem.
	Missing   []Requirement `json:"missing,omitempty"`
	Liberties []Liberty     `json:"liberties,omitempty"`
	// Duck is what the duck sees. Of a malformed object, that is the part that fits.
	Duck Object `json:"duck"`
}

// Judge rules on a duck of this Definition, or on its stand-in. It decodes
// nothing, so it is cheap enough to run over a whole cache.
func (d *Definition) Judge(obj Object) Judgement {
	if status := Failure(obj); status != nil {
		return judgeMalformed(status)
	}
	diagnosis, missing := d.diagnose(obj), d.missing(obj)
	j := Judgement{
		Verdict: Conforms, Readiness: diagnosis.Readiness(), Health: diagnosis.Health, Since: diagnosis.Since, Rule: diagnosis.Rule,
		Finished: diagnosis.Finished, ObservedGeneration: diagnosis.ObservedGeneration,
	}
	if missing != nil {
		j.Verdict, j.Readiness = Pending, notFilled(j.Readiness, missing)
	}
	if missing != nil && j.Health == Healthy {
		j.Health, j.Since, j.Rule = Unknown, metav1.Time{}, ruleState
	}
	return j
}

// Examine converts obj and gives the Judgement that [Definition.Judge] gives
// for the result, with all the grounds for it.
func (d *Definition) Examine(obj *unstructured.Unstructured) Report {
	var report Report
	if d.Deriver != nil {
		report.Duck = Convert(d, obj) // which only its metadata can spoil
	} else {
		report.Duck, report.Problems = decode(d, obj.Object)
	}
	if d.Schema != nil || d.Deriver != nil {
		// A map holds any metadata, and a file may have what no server would send.
		report.Problems = append(problemsOf(plan.Decode(obj.Object, &metav1.PartialObjectMetadata{})), report.Problems...)
	}
	if len(report.Problems) > 0 {
		report.Judgement = d.Judge(StandIn(d, metadataIn(obj.Object), report.Problems...))
		if d.Deriver != nil {
			report.Duck = setMetadata(d.New(), Metadata(report.Duck))
		}
	} else {
		report.Judgement = d.Judge(report.Duck)
	}
	for _, r := range d.missing(report.Duck) {
		if !slices.ContainsFunc(report.Problems, r.isHiddenBy) {
			report.Missing = append(report.Missing, r)
		}
	}
	if d.Liberties != nil {
		report.Liberties = d.Liberties(obj.Object)
	}
	return report
}

func (d *Definition) missing(obj Object) []Requirement {
	var missing []Requirement
	for i, paths := range d.required {
		if !slices.ContainsFunc(paths, func(p path) bool { return d.filled(obj, p) }) {
			missing = append(missing, d.Required[i])
		}
	}
	return missing
}

// isHiddenBy reports whether the problem lies on one of the requirement's paths.
func (r Requirement) isHiddenBy(problem Problem) bool {
	at := path(pathStep.FindAllString(problem.Path, -1))
	return slices.ContainsFunc(r, func(text string) bool {
		for i, step := range pathStep.FindAllString(text, -1) {
			if i < len(at) && step != eachItem && step != at[i] {
				return false
			}
		}
		return true
	})
}

func notFilled(own Readiness, missing []Requirement) Readiness {
	var paths []string
	for _, r := range missing {
		paths = append(paths, r[0])
	}
	pending := Readiness{State: StatePending, Reason: "NotFilled", Message: "no " + strings.Join(paths, ", no ")}
	// A controller that has failed usually says why the path is still empty.
	if own.State == StateNotReady && own.Reason != "" {
		pending.Reason = own.Reason
		if own.Message != "" {
			pending.Message += ": " + own.Message
		}
	}
	return pending
}

func judgeMalformed(status *metav1.Status) Judgement {
	var problems []string
	for _, cause := range status.Details.Causes {
		problems = append(problems, strings.TrimPrefix(cause.Field+": "+cause.Message, ": "))
	}
	readiness := Readiness{State: StateMalformed, Reason: string(status.Reason), Message: strings.Join(problems, "; ")}
	return Judgement{Verdict: Malformed, Readiness: readiness, Health: Unknown}
}
