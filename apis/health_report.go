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

func (m members) number(name string) (int64, bool) {
	switch v := m[name].(type) {
	case int64:
		return v, true
	case float64:
		return int64(v), true
	case string:
		n, err := strconv.ParseInt(v, 10, 64)
		return n, err == nil
	}
	return 0, false
}

// firstNumber returns the first of the named members that is a number.
func (m members) firstNumber(names ...string) (int64, bool) {
	for _, name := range names {
		if n, ok := m.number(name); ok {
			return n, true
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

func (m members) names() []string { return slices.Sorted(maps.Keys(m)) }

// A report is what a controller has said of an object, or of one part of it.
type report struct {
	generation   int64
	annotations  map[string]string
	spec, status members

	observed   Generation
	conditions []statement
	// unreadable is the path of something that should be read, and cannot be.
	unreadable string
}

// A statement is a condition with the words of its type.
type statement struct {
	Condition
	words phrase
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

// setConditions keeps the last of each type. Where some are of the current
// generation, the others are leftovers, unless they sum the object up.
func (r *report) setConditions(conditions []Condition) {
	anyCurrent := slices.ContainsFunc(conditions, r.isCurrent)
	last := make(map[string]int, len(conditions))
	for i, c := range conditions {
		last[c.Type] = i
	}
	for i, c := range conditions {
		s := statement{c, phraseOf(c.Type)}
		if c.Type != "" && last[c.Type] == i && (!anyCurrent || !c.ObservedGeneration.Behind(r.generation) || s.sumsUp()) {
			r.conditions = append(r.conditions, s)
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

// headline returns Ready, or else Succeeded, or nil.
func (r *report) headline() *statement {
	return cmp.Or(r.find(func(s statement) bool { return s.words.is("ready") }), r.find(func(s statement) bool { return s.words.is("succeeded") }))
}

// summaries returns the conditions that must all be true, the headline first.
func (r *report) summaries() []statement {
	var all []statement
	headline := r.headline()
	if headline != nil {
		all = append(all, *headline)
	}
	for _, s := range r.conditions {
		// Beside Ready, Complete is about one task and not about the object.
		if s.sumsUp() && !s.words.is("ready", "succeeded") && (headline == nil || !s.words.is("complete", "completed")) {
			all = append(all, s)
		}
	}
	return all
}

func (s statement) sumsUp() bool {
	return s.words.is("ready", "succeeded", "available", "complete", "completed", "established", "programmed", "installed", "deployed") || s.isVerdict()
}

// isVerdict reports whether the condition's being false is trouble, and not just work still to do.
func (s statement) isVerdict() bool {
	return s.words.is("healthy", "accepted", "admitted", "reconciled", "valid") || strings.EqualFold(s.Type, "ResolvedRefs") ||
		(s.words.endsIn("synced") && !s.words.isNegated())
}

// isAlarm reports whether the condition is one that is true when something is wrong.
// Warning is not: controllers use it for advice.
func (s statement) isAlarm() bool {
	if len(s.words) == 0 || s.words.isNegated() || s.words.has("warning") {
		return false
	}
	return vocabulary[s.words[0]] == duck.Degraded || vocabulary[s.words[len(s.words)-1]] == duck.Degraded
}

// A clue is what one convention makes of a report. The zero clue says nothing.
type clue struct {
	duck.Diagnosis
	// observed is the generation that the deciding condition was made for.
	observed Generation
}

func (s *statement) means(health duck.Health) clue {
	if s == nil {
		return clue{}
	}
	d := duck.Diagnosis{Health: health, Reason: s.Reason, Since: since(s.LastTransitionTime.Time)}
	if health != duck.Healthy {
		d.Reason, d.Message = cmp.Or(s.Reason, s.Type), cmp.Or(s.Message, s.String())
		if s.Reason == "" && s.Status != ConditionTrue {
			d.Reason = "Not" + s.Type
		}
	}
	return clue{d, s.ObservedGeneration}
}

func (r *report) says(health duck.Health, reason, message string) clue {
	if detail := cmp.Or(r.status.text("message"), r.status.text("reason")); detail != "" {
		message += ": " + detail
	}
	if health == duck.Healthy {
		message = ""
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
