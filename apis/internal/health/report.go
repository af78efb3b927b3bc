package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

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
	Instances      any `json:"instances"`
	Count          any `json:"count"`
	ParentRefs     any `json:"parentRefs"`
	Suspend        any `json:"suspend"`
	Suspended      any `json:"suspended"`
	Pause          any `json:"pause"`
	Paused         any `json:"paused"`
	Stopped        any `json:"stopped"`
	Shutdown       any `json:"shutdown"`
	State          any `json:"state"`
	DesiredState   any `json:"desiredState"`
	RunPolicy      any `json:"runPolicy"`
	Strategy       any `json:"strategy"`
	UpdateStrategy any `json:"updateStrategy"`
}

func (s customSpec) members() map[string]any {
	return map[string]any{
		"replicas": s.Replicas, "instances": s.Instances, "count": s.Count, "parentRefs": s.ParentRefs,
		"suspend": s.Suspend, "suspended": s.Suspended, "pause": s.Pause, "paused": s.Paused, "stopped": s.Stopped, "shutdown": s.Shutdown,
		"state": s.State, "desiredState": s.DesiredState, "runPolicy": s.RunPolicy, "strategy": s.Strategy, "updateStrategy": s.UpdateStrategy,
	}
}

// A report is what a controller has said of an object, or of one part of it.
type report struct {
	object       duck.Object
	generation   int64
	spec, status members
	// fields are the members of the status, in the order of their names.
	fields []field

	observed   Generation
	conditions []Statement
	// headline is Ready, or else Succeeded, or nil. summaries must all be true, and start with it.
	headline  *Statement
	summaries []Statement
	// unreadable is the path of something that should be read, and cannot be.
	unreadable string

	// A part is the member of its parent that has the name, or else the item at the index.
	parent *report
	name   string
	index  int
}

// A field is a member with the words of its name.
type field struct {
	name  string
	words phrase
	value any
}

func newReport(obj duck.Object, spec, status any) *report {
	r := &report{object: obj, generation: obj.GetGeneration(), spec: membersOf(spec)}
	if word := textOf(status); word != "" {
		status = map[string]any{"status": word}
	} else if _, ok := status.(map[string]any); !ok && status != nil && status != "" {
		r.unreadable = "status"
	}
	r.read(membersOf(status))
	return r
}

func (r *report) read(status members) {
	r.status, r.observed = status, status.generation(generationNames...)
	r.fields = make([]field, 0, len(status))
	for name, value := range status {
		if name != "conditions" && value != nil && value != "" {
			r.fields = append(r.fields, field{name, phraseOf(name), value})
		}
	}
	slices.SortFunc(r.fields, func(a, b field) int { return strings.Compare(a.name, b.name) })

	items, isList := status["conditions"].([]any)
	if other := status["conditions"]; !isList && other != nil && (membersOf(other) == nil || len(membersOf(other)) > 0) {
		r.unreadable = "status.conditions"
	}
	if only := membersOf(status["condition"]); len(items) == 0 && only != nil {
		items = []any{status["condition"]}
	}
	if slices.ContainsFunc(items, func(item any) bool { return item != nil && membersOf(item) == nil }) {
		r.unreadable = "status.conditions"
	}
	r.setConditions(statementsOf(items))
}

func statementsOf(items []any) []Statement {
	statements := make([]Statement, len(items))
	for i, item := range items {
		c := membersOf(item)
		at, _ := ParseTime(c.text("lastTransitionTime")) // a strange time is no time
		statements[i] = Statement{Observed: c.generation("observedGeneration"), Condition: Condition{
			Type: c.text("type"), Status: truthOf(c["status"]), Reason: c.text("reason"), Message: c.text("message"), LastTransitionTime: metav1.NewTime(at),
		}}
	}
	return statements
}

// setConditions keeps the last of each type. A list that repeats a type is a
// history, in which a true Ready at the end closes all that went before. Where
// some are of the current generation, the others are leftovers, unless they sum
// the object up.
func (r *report) setConditions(all []Statement) {
	if len(all) == 0 {
		return
	}
	anyCurrent := slices.ContainsFunc(all, func(s Statement) bool { return s.Observed.Known && s.Observed.Value >= r.generation })
	last, repeats := make(map[string]int, len(all)), false
	for i, s := range all {
		repeats = repeats || (s.Type != "" && last[s.Type] > 0)
		last[s.Type] = i + 1
	}
	end := len(all) - 1
	closed := repeats && all[end].Status == isTrue && all[end].is("ready")
	r.conditions = all[:0]
	for i, s := range all {
		if s.Type == "" || last[s.Type] != i+1 || (closed && i < end) {
			continue
		}
		if s.words = phraseOf(s.Type); s.Status == "" && s.isAlarm() {
			s.Status = isTrue // some controllers list one only while it holds
		}
		if !anyCurrent || !s.Observed.behind(r.generation) || s.sumsUp() {
			r.conditions = append(r.conditions, s)
		}
	}
	r.headline = cmp.Or(r.find(func(s *Statement) bool { return s.is("ready") }), r.find(func(s *Statement) bool { return s.is("succeeded") }))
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

func (r *report) plainConditions() conditions {
	plain := make(conditions, len(r.conditions))
	for i, s := range r.conditions {
		plain[i] = s.Condition
	}
	return plain
}

func (r *report) isEmpty() bool {
	return len(r.status) == 0 && len(r.conditions) == 0 && r.unreadable == ""
}

// find returns the first condition that matches, or nil.
func (r *report) find(matches func(*Statement) bool) *Statement {
	for i := range r.conditions {
		if matches(&r.conditions[i]) {
			return &r.conditions[i]
		}
	}
	return nil
}

// holds reports whether a condition of one of the types is true.
func (r *report) holds(types ...string) bool {
	return r.find(func(s *Statement) bool { return s.Status == isTrue && s.is(types...) }) != nil
}

func (r *report) isReady() bool { return r.headline != nil && r.headline.Status == isTrue }

// isSummedUp reports whether a condition sums up this report, or one that it is a part of.
func (r *report) isSummedUp() bool {
	return r != nil && (len(r.summaries) > 0 || r.parent.isSummedUp())
}

// time returns that of a member such as startedAt or startTime, by the first word of its name.
func (r *report) time(words []string) time.Time {
	for _, f := range r.fields {
		if len(f.words) == 2 && f.words.startsWith(words...) && f.words.endsIn("at", "time", "timestamp") {
			if at, _ := ParseTime(textOf(f.value)); !at.IsZero() {
				return at
			}
		}
	}
	return time.Time{}
}

func (r *report) hasStarted() bool { return !r.time(startWords).IsZero() }

// hasEnded passes over an end time that is left from the run before.
func (r *report) hasEnded() bool {
	end := r.time(endWords)
	return !end.IsZero() && !end.Before(r.time(startWords))
}

// path is where the report stands in the object.
func (r *report) path() string {
	switch {
	case r.parent == nil:
		return "status"
	case r.name == "":
		return r.parent.path() + "[" + strconv.Itoa(r.index) + "]"
	}
	return r.parent.path() + "." + clip(r.name, maxPhrase)
}

// says gives the clue that a member has a value, with what the status says beside it.
func (r *report) says(health duck.Health, reason, name, value string) clue {
	if health == duck.Healthy {
		return clue{Diagnosis: finding(health, reason, "")}
	}
	message := r.path() + "." + clip(name, maxPhrase) + " is " + clip(value, maxDetail)
	return clue{Diagnosis: finding(health, reason, withDetail(message, r.detail()))}
}

func (r *report) detail() string {
	return cmp.Or(messageOf(r.status["message"]), r.status.text("reason"))
}

// messageOf reads a text, an object with a message, or the first of a list of those.
func messageOf(value any) string {
	if items := itemsOf(value); len(items) > 0 {
		value = items[0]
	}
	return cmp.Or(textOf(value), membersOf(value).text("message"))
}

// A clue is what one convention makes of a report. The zero clue says nothing.
type clue struct {
	duck.Diagnosis
	// by is the condition that decided, if one did.
	by *Statement
	// isGuess marks the unknown that a word gives only because we do not know it.
	isGuess bool
}

// or returns the graver of two clues, and of equals the first.
func (c clue) or(other clue) clue {
	if worse(c.Health, other.Health) == c.Health {
		return c
	}
	return other
}
