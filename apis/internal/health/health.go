// Package health works out how an object is doing, for every duck: by the rule
// for its kind if that is built in, and otherwise by conventions that name no
// vendor. An answer depends on the object alone, and never on the clock.
//
// docs/ducks.md has the rules in words, and testdata has a case for each.
package health

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/duck"
)

// View returns an empty object that holds all that [Of] reads of a kind, and the
// kind with its Kind filled in if it is built in.
func View(kind duck.KindRef) (duck.Object, duck.KindRef) {
	builtin, ok := builtinKinds[duck.KindRef{Group: kind.Group, Kind: kind.Kind, Resource: kind.Resource}]
	if !ok {
		return &customView{}, kind
	}
	kind.Kind = builtin.kind
	return builtin.view(), kind
}

// Of judges a [View], or the whole of a custom object. statusless says that its
// kind is known to have no status.
func Of(obj duck.Object, statusless bool) duck.Diagnosis {
	return unlessDeleted(obj, diagnose(obj, statusless))
}

func diagnose(obj duck.Object, statusless bool) duck.Diagnosis {
	gvk := obj.GetObjectKind().GroupVersionKind()
	var r *report
	switch view := obj.(type) {
	case builtinView:
		d := view.diagnose()
		d.Rule = gvk.Kind
		return d
	case *customView:
		r = newReport(obj, view.Spec.members(), view.Status)
	case *unstructured.Unstructured:
		r = newReport(obj, view.Object["spec"], view.Object["status"])
	default:
		return NothingToReport
	}
	d := r.diagnose()
	switch {
	case d.Health != "":
	case statusless && r.isEmpty():
		d = NothingToReport
	case r.isEmpty():
		d, d.Rule = unreported, "no-status"
		d.Message += fmt.Sprintf(`; if its kind never reports, give --health-rules a file with {apiVersion: %s, kind: %s, current: "true"}`, gvk.GroupVersion(), gvk.Kind)
	default:
		d.Health = duck.Unknown
	}
	return d
}

// A Part is what a duck with a Go type of its own sees of an object.
type Part struct {
	Observed   Generation
	Conditions []Statement
	// Unreadable says that there are conditions, in a form that the duck cannot hold.
	Unreadable bool
	// Spec and Status have the counts of replicas and the update strategy, as JSON.
	// They are nil for a duck that does not read those.
	Spec, Status map[string]any
}

// OfPart judges an object by a part of it. If nothing in that part says how the
// object is doing, the result has a reason and no health.
func OfPart(obj duck.Object, part Part) duck.Diagnosis {
	r := newReport(obj, part.Spec, part.Status)
	r.observed = part.Observed
	r.setConditions(part.Conditions)
	if part.Unreadable {
		r.unreadable = "status.conditions"
	}
	return r.diagnosePart()
}

// OfStatus is [OfPart] for a duck that sees some members of the status.
func OfStatus(obj duck.Object, status any) duck.Diagnosis {
	return newReport(obj, nil, status).diagnosePart()
}

// diagnosePart goes by a built-in kind's rule as far as the report has what that reads.
func (r *report) diagnosePart() (d duck.Diagnosis) {
	gvk := r.object.GetObjectKind().GroupVersionKind()
	switch builtin := builtinKinds[duck.KindRef{Group: gvk.Group, Kind: gvk.Kind}]; {
	case builtin.isSilent:
		d = NothingToReport
	case builtin.byCounts != nil && r.spec != nil && r.unreadable == "":
		d, d.Rule = builtin.byCounts(r.workload()), gvk.Kind
	case builtin.byConditions != nil && len(r.conditions) > 0:
		d, d.Rule = builtin.byConditions(r.plainConditions()), gvk.Kind
	default:
		d = r.diagnose()
	}
	if d.Rule == ruleNoConvention {
		d.Reason = "NoReadyCondition"
	}
	if d.Health == duck.Healthy && d.Message == "" {
		d.Reason = "" // these ducks have their own columns for what is well
	}
	return unlessDeleted(r.object, d)
}

// Summary returns the type of the condition that decides among these, or "".
func Summary(conditions []Statement) string {
	r := report{object: &metav1.PartialObjectMetadata{}}
	r.setConditions(conditions)
	if c := r.consult(conditionConventions); c.by != nil {
		return c.by.Type
	}
	return ""
}

// NothingToReport is the health of an object that is well once it exists.
var NothingToReport = duck.Diagnosis{Health: duck.Healthy, Rule: "nothing-to-report"}

func unlessDeleted(obj duck.Object, otherwise duck.Diagnosis) duck.Diagnosis {
	if obj.GetDeletionTimestamp() == nil {
		return otherwise
	}
	d := finding(duck.Terminating, "Terminating", "it is being deleted")
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		d.Message += fmt.Sprintf(", and has the finalizers %v", finalizers)
	}
	switch view := obj.(type) {
	case *namespaceView:
		d.Message += view.obstacle()
	case *attachmentView:
		d.Message = withDetail(d.Message, view.Status.DetachError.Message)
	}
	d.Since, d.Rule, d.Finished = since(obj.GetDeletionTimestamp().Time), "deletion", otherwise.Finished
	return d
}

// Stale is the health of an object whose status is of another generation.
func Stale(generation, observed int64) duck.Diagnosis {
	return finding(duck.Progressing, "Stale", fmt.Sprintf("observedGeneration is %d and generation is %d", observed, generation))
}

var (
	healthy    = duck.Diagnosis{Health: duck.Healthy}
	unreported = finding(duck.Unknown, "NoStatus", "no controller has reported on it")
)

func finding(health duck.Health, reason, message string) duck.Diagnosis {
	return duck.Diagnosis{Health: health, Reason: reason, Message: message}
}

func finished(d duck.Diagnosis) duck.Diagnosis {
	d.Finished = true
	return d
}

// since gives one value for an instant, however it was read.
func since(t time.Time) metav1.Time { return metav1.NewTime(t.UTC().Truncate(time.Second)) }
