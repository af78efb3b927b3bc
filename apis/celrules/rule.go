package celrules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// An outcome is what an expression means when it is true.
type outcome struct {
	name   string
	health duck.Health
	reason string
}

// outcomes are in the order in which they are tried.
var outcomes = []outcome{{"inProgress", duck.Progressing, "InProgress"}, {"failed", duck.Failed, "Failed"}, {"current", duck.Healthy, ""}}

type test struct {
	outcome
	source  string
	program cel.Program
}

type rule struct {
	file   string
	number int
	kind   schema.GroupKind
	tests  []test // the last is current
}

// String says where the rule is.
func (r *rule) String() string {
	if r.kind.Kind == "" {
		return fmt.Sprintf("%s: rule %d", r.file, r.number)
	}
	return fmt.Sprintf("%s: rule %d, for %s", r.file, r.number, r.kind)
}

func (r *rule) key() schema.GroupKind {
	return schema.GroupKind{Group: r.kind.Group, Kind: strings.ToLower(r.kind.Kind)}
}

func (r *rule) equals(other *rule) bool {
	return slices.EqualFunc(r.tests, other.tests, func(a, b test) bool { return a.name == b.name && a.source == b.source })
}

func (r *rule) diagnose(obj *unstructured.Unstructured) duck.Diagnosis {
	says := func(part string, health duck.Health, reason, message string) duck.Diagnosis {
		return duck.Diagnosis{Health: health, Reason: reason, Message: message, Rule: fmt.Sprintf("%s:%s:%s", r.file, r.kind, part)}
	}
	var status apis.Status
	if content, ok := obj.Object["status"].(map[string]any); ok {
		plan.Decode(content, &status) // keeps what fits
	}
	if observed, generation := status.ObservedGeneration, obj.GetGeneration(); observed.Known && generation != 0 && observed.Value != generation {
		return says("observedGeneration", duck.Progressing, "Stale", fmt.Sprintf("observedGeneration is %d and generation is %d", observed.Value, generation))
	}
	for _, t := range r.tests {
		switch holds, err := evaluate(t.program, obj.Object); {
		case isMissingField(err):
			return says(t.name, duck.Progressing, "MissingField", fmt.Sprintf("%s reads a field that is missing: %v", t.name, err))
		case err != nil:
			return says(t.name, duck.Unknown, "RuleError", fmt.Sprintf("%s cannot be evaluated: %v", t.name, err))
		case holds && t.health == duck.Healthy:
			return says(t.name, t.health, "", "")
		case holds:
			return says(t.name, t.health, t.reason, t.grounds("true", status))
		}
	}
	current := r.tests[len(r.tests)-1]
	return says(current.name, duck.Progressing, "NotCurrent", current.grounds("false", status))
}

// grounds adds what the object says of itself, which an expression cannot pass on.
func (t test) grounds(result string, status apis.Status) string {
	text := fmt.Sprintf("%s is %s: %s", t.name, result, strings.Join(strings.Fields(t.source), " "))
	if c := status.Summary(); c != nil && c.Message != "" {
		text += fmt.Sprintf("; it says %s: %s", c, c.Message)
	}
	return text
}
