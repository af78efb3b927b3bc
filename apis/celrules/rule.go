package celrules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/apis/internal/health"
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
var outcomes = []outcome{
	{"inProgress", duck.Progressing, "InProgress"}, {"failed", duck.Failed, "Failed"}, {"degraded", duck.Degraded, "Degraded"}, {"current", duck.Healthy, ""},
}

type test struct {
	outcome
	source  string
	program cel.Program
}

type rule struct {
	file   string
	number int
	kind   schema.GroupKind // with no Kind, the whole group
	tests  []test           // the last is current
	// message has a source if the rule has one, and a program unless that is plain words.
	message test
}

// String says where the rule is.
func (r *rule) String() string {
	if r.kind.Empty() {
		return fmt.Sprintf("%s: rule %d", r.file, r.number)
	}
	return fmt.Sprintf("%s: rule %d, for %s", r.file, r.number, r.subject())
}

func (r *rule) subject() string {
	return schema.GroupKind{Group: r.kind.Group, Kind: cmp.Or(r.kind.Kind, "*")}.String()
}

func (r *rule) key() schema.GroupKind {
	return schema.GroupKind{Group: r.kind.Group, Kind: strings.ToLower(r.kind.Kind)}
}

func (r *rule) equals(other *rule) bool {
	return r.message.source == other.message.source && slices.EqualFunc(r.tests, other.tests, func(a, b test) bool { return a.name == b.name && a.source == b.source })
}

func (r *rule) diagnose(obj *unstructured.Unstructured) duck.Diagnosis {
	says := func(part string, health duck.Health, reason, message string) duck.Diagnosis {
		return duck.Diagnosis{Health: health, Reason: reason, Message: message, Rule: fmt.Sprintf("%s:%s:%s", r.file, r.subject(), part)}
	}
	// As in Flux, a generation that is no integer is passed over, even a string of digits: it may be a hash.
	observed, isKnown, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	if generation := obj.GetGeneration(); isKnown && generation != 0 && observed != generation {
		stale := health.Stale(generation, observed)
		return says("observedGeneration", stale.Health, stale.Reason, stale.Message)
	}
	e := &evaluation{object: obj.Object, operands: map[*toll][]ref.Val{}}
	for _, t := range r.tests {
		switch holds, err := evaluate[types.Bool](t.program, e); {
		case isMissingField(err):
			return says(t.name, duck.Progressing, "MissingField", clip(fmt.Sprintf("%s reads a field that is missing: %v", t.name, err)))
		case err != nil:
			return says(t.name, duck.Unknown, "RuleError", clip(fmt.Sprintf("%s cannot be evaluated: %v", t.name, err)))
		case holds == types.True && t.health == duck.Healthy:
			return says(t.name, t.health, "", "")
		case holds == types.True:
			return says(t.name, t.health, t.reason, r.grounds(t, "true", e))
		}
	}
	current := r.tests[len(r.tests)-1]
	return says(current.name, duck.Progressing, "NotCurrent", r.grounds(current, "false", e))
}

// grounds gives the rule's message. Without one, it quotes the test and what the object says of itself.
func (r *rule) grounds(t test, result string, e *evaluation) string {
	text := fmt.Sprintf("%s is %s: %s", t.name, result, strings.Join(strings.Fields(t.source), " "))
	if r.message.program != nil {
		if message, err := evaluate[types.String](r.message.program, e); err == nil && message != "" {
			return clip(string(message))
		} else if err != nil && !isMissingField(err) {
			text += clip("; message cannot be evaluated: " + err.Error())
		}
	} else if r.message.source != "" {
		return r.message.source
	}
	var status apis.Status
	if content, ok := e.object["status"].(map[string]any); ok {
		plan.Decode(content, &status) // keeps what fits
	}
	if c := status.Summary(); c != nil && c.Message != "" {
		text += fmt.Sprintf("; it says %s: %s", c, c.Message)
	}
	return text
}

// clip bounds what an expression has built, since a cache keeps it.
func clip(text string) string { return fmt.Sprintf("%.4096s", text) }
