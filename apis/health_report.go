package apis

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// A customView is what the conventions read of an object. Nothing in it can fail to fit but a spec that is no object.
type customView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   customSpec `json:"spec"`
	Status any        `json:"status"`
}

type customSpec struct {
	Replicas       any `json:"replicas"`
	Suspend        any `json:"suspend"`
	Suspended      any `json:"suspended"`
	Pause          any `json:"pause"`
	Paused         any `json:"paused"`
	UpdateStrategy any `json:"updateStrategy"`
}

func (s customSpec) members() map[string]any {
	return map[string]any{"replicas": s.Replicas, "suspend": s.Suspend, "suspended": s.Suspended, "pause": s.Pause, "paused": s.Paused, "updateStrategy": s.UpdateStrategy}
}

// members are those of a JSON object. Each accessor takes a value of another type as absent.
type members map[string]any

func membersOf(value any) members {
	m, _ := value.(map[string]any)
	return m
}

func (m members) text(name string) string {
	text, _ := m[name].(string)
	return text
}

// number returns the first of the named members that is a number, or a string that holds one.
func (m members) number(names ...string) (int64, bool) {
	for _, name := range names {
		switch v := m[name].(type) {
		case int64:
			return v, true
		case float64:
			return int64(v), true
		case string:
			if n, err := strconv.ParseInt(v, 10, 64); err == nil {
				return n, true
			}
		}
	}
	return 0, false
}

// truth reads a boolean, or a word for one.
func (m members) truth(name string) ConditionStatus {
	if b, ok := m[name].(bool); ok {
		return standardStatus(strconv.FormatBool(b))
	}
	return standardStatus(m.text(name))
}

func (m members) generation() Generation {
	n, ok := m.number("observedGeneration")
	return Generation{Value: n, Known: ok}
}

func (m members) names() []string {
	if len(m) == 0 {
		return nil // as for most values, and sorting nothing allocates
	}
	return slices.Sorted(maps.Keys(m))
}

// A report is what a controller has said of an object, or of one part of it.
type report struct {
	generation   int64
	annotations  map[string]string
	spec, status members

	observed   Generation
	conditions []statement
	// headline is Ready, or else Succeeded, or nil. summaries must all be true, and start with it.
	headline  *statement
	summaries []statement
	// unreadable is the path of something that should be read, and cannot be.
	unreadable string
}

func newReport(obj duck.Object, spec, status any) report {
	r := reportOf(obj.GetGeneration(), membersOf(status))
	r.annotations, r.spec = obj.GetAnnotations(), membersOf(spec)
	if word, ok := status.(string); ok && word != "" {
		r.status = members{"status": word}
	} else if status != nil && r.status == nil {
		r.unreadable = "status"
	}
	return r
}

func reportOf(generation int64, status members) report {
	r := report{generation: generation, status: status, observed: status.generation()}
	items, isList := status["conditions"].([]any)
	if other := status["conditions"]; !isList && other != nil && (membersOf(other) == nil || len(membersOf(other)) > 0) {
		r.unreadable = "status.conditions"
	}
	conditions := make([]Condition, len(items))
	for i, item := range items {
		c := membersOf(item)
		if c == nil && item != nil {
			r.unreadable = "status.conditions"
		}
		at, _ := parseTime(c.text("lastTransitionTime")) // a strange time is no time
		conditions[i] = Condition{
			Type: c.text("type"), Status: c.truth("status"), Reason: c.text("reason"), Message: c.text("message"),
			ObservedGeneration: c.generation(), LastTransitionTime: at,
		}
	}
	r.setConditions(conditions)
	return r
}

// setConditions keeps the last of each type. A list that repeats a type is a
// history, in which a true Ready at the end closes all that went before. Where
// some are of the current generation, the others are leftovers, unless they sum
// the object up.
func (r *report) setConditions(conditions []Condition) {
	anyCurrent := slices.ContainsFunc(conditions, r.isCurrent)
	last, repeats := make(map[string]int, len(conditions)), false
	for i, c := range conditions {
		repeats = repeats || (c.Type != "" && last[c.Type] > 0)
		last[c.Type] = i + 1
	}
	end := len(conditions) - 1
	closed := repeats && conditions[end].Status == ConditionTrue && strings.EqualFold(conditions[end].Type, "Ready")
	for i, c := range conditions {
		if closed && i < end {
			continue
		}
		s := statement{c, phraseOf(c.Type)}
		if c.Type != "" && last[c.Type] == i+1 && (!anyCurrent || !c.ObservedGeneration.Behind(r.generation) || s.sumsUp()) {
			r.conditions = append(r.conditions, s)
		}
	}
	r.headline = cmp.Or(r.find(func(s statement) bool { return s.is("ready") }), r.find(func(s statement) bool { return s.is("succeeded") }))
	if r.headline != nil {
		r.summaries = append(r.summaries, *r.headline)
	}
	for _, s := range r.conditions {
		// Beside Ready, Complete is about one task and not about the object.
		if s.sumsUp() && !s.is("ready", "succeeded") && (r.headline == nil || !s.is("complete", "completed")) {
			r.summaries = append(r.summaries, s)
		}
	}
}

func (r *report) isCurrent(c Condition) bool {
	return c.ObservedGeneration.Known && c.ObservedGeneration.Value >= r.generation
}

func (r *report) isEmpty() bool {
	return len(r.status) == 0 && len(r.conditions) == 0 && r.unreadable == ""
}

// find returns the first condition that matches, or nil.
func (r *report) find(matches func(statement) bool) *statement {
	if i := slices.IndexFunc(r.conditions, matches); i >= 0 {
		return &r.conditions[i]
	}
	return nil
}

func (r *report) isReady() bool { return r.headline != nil && r.headline.Status == ConditionTrue }

// A clue is what one convention makes of a report. The zero clue says nothing.
type clue struct {
	duck.Diagnosis
	// observed is the generation that the deciding condition was made for.
	observed Generation
}

func (r *report) says(health duck.Health, reason, message string) clue {
	if detail := cmp.Or(r.status.text("message"), r.status.text("reason")); health == duck.Healthy {
		message = ""
	} else if detail != "" {
		message += ": " + clip(detail, maxDetail)
	}
	return clue{Diagnosis: finding(health, reason, message)}
}

// or returns the graver of two clues, and of equals the first.
func (c clue) or(other clue) clue {
	if worse(c.Health, other.Health) == c.Health {
		return c
	}
	return other
}

// ofPart allows that the whole may recover from the failure of a part.
func (c clue) ofPart() clue {
	if c.Health == duck.Failed {
		c.Health = duck.Degraded
	}
	return c
}
