package health

import (
	"slices"
	"time"

	"github.com/duckwatch/duckwatch/duck"
)

// maxPartDepth bounds how many objects deep a status is read.
const maxPartDepth = 5

// parts asks the conventions about each object within the status, and reads the
// words in members named like clusterState.
func parts(r *report) (gravest clue) {
	for _, f := range r.fields {
		isNamed := f.words.endsIn(statusWords...) || (f.words.startsWith("last") && f.words.endsIn("operation", "reconcile", "sync", "update"))
		gravest = gravest.or(walk{whole: r, isNamed: isNamed}.field(r, f, 1))
	}
	if gravest.Health == duck.Failed {
		gravest.Health = duck.Degraded // the whole may recover
	}
	return gravest
}

// A walk reads one member of the status, and all that is under it.
type walk struct {
	whole *report
	// isNamed says that the member's name is one for a status. Any other may be about anything.
	isNamed bool
}

func (w walk) field(r *report, f field, depth int) clue {
	if f.isOfAnotherTime() || f.name == "lastState" || (f.words.has("last") && f.words.has(failureWords...)) {
		return clue{}
	}
	switch value := f.value.(type) {
	case string:
		// A member such as podStates has a word under each name. Those of a task that has ended are its attempts.
		isWord := f.words.endsIn(statusWords...) || (r.name != "" && f.words.without("message", "reason") != "" && isWordMap(r) && !w.whole.hasEnded())
		if isWord && !slices.Contains(phaseNames, f.name) && !f.words.has("admin") { // an admin state is a setting
			return w.weigh(r, r.word(f.name, value))
		}
	case map[string]any:
		if depth <= maxPartDepth {
			part := &report{parent: r, name: f.name}
			part.read(value)
			return w.part(part, depth)
		}
	case []any:
		if depth <= maxPartDepth {
			return w.list(&report{parent: r, name: f.name}, value, depth)
		}
	}
	return clue{}
}

// isWordMap reports whether the first few members of a part are each a state. Unless
// its name says so, it takes two, and none that marks a setting or a record of one thing.
func isWordMap(r *report) bool {
	name := phraseOf(r.name)
	isNamed := name.endsIn("state", "states", "statuses", "phases")
	if !isNamed && (len(r.fields) < 2 || name.has(settingWords...)) {
		return false
	}
	return !slices.ContainsFunc(r.fields[:min(len(r.fields), 4)], func(f field) bool {
		words := phraseOf(textOf(f.value))
		return len(words) != 1 || words.meaning() == "" || (!isNamed && (f.words.has(settingWords...) || f.words.endsIn(statusWords...)))
	})
}

func (w walk) part(r *report, depth int) (gravest clue) {
	for _, convention := range partConventions {
		c := convention.read(r)
		c.Rule = convention.name
		gravest = gravest.or(w.weigh(r, c))
	}
	if r.hasEnded() && phase(r).Health == duck.Healthy {
		return gravest
	}
	for _, f := range r.fields {
		gravest = gravest.or(w.field(r, f, depth+1))
	}
	return gravest
}

func (w walk) list(list *report, items []any, depth int) (gravest clue) {
	var parts []*report
	var conditions []any
	for i, item := range items {
		m := membersOf(item)
		if truth := truthOf(m["status"]); m.text("type") != "" && (truth == isTrue || truth == isFalse) {
			conditions = append(conditions, item)
		} else if m != nil {
			part := &report{parent: list, index: i}
			if depth == 1 && w.whole.headline == nil && m["conditions"] != nil {
				part.generation = w.whole.generation // any other part may speak of a generation of its own
			}
			part.read(m)
			parts = append(parts, part)
		}
	}
	list.setConditions(statementsOf(conditions))
	if c := list.consult(conditionConventions); c.Health != duck.Healthy {
		gravest = w.weigh(list, c)
	}

	parts = withoutEarlierAttempts(parts)
	clues, upToDate := make([]clue, len(parts)), map[string]bool{}
	for i, part := range parts {
		clues[i] = w.item(part, depth)
		if by := clues[i].by; by != nil && by.Observed.Known {
			upToDate[part.status.text("controllerName")] = true
		}
	}
	for i, c := range clues {
		// A controller that has seen the current spec may leave an old entry behind.
		if controller := parts[i].status.text("controllerName"); c.Rule != ruleStale || controller == "" || !upToDate[controller] {
			gravest = gravest.or(c)
		}
	}
	if gravest.Rule == ruleStale {
		gravest.Rule = rulePartConditions
	}
	return gravest
}

// item reads one that may have conditions about the whole, as a route has for each parent.
func (w walk) item(r *report, depth int) clue {
	if conditions, ok := r.status["conditions"].([]any); ok && len(conditions) == 0 && depth == 1 && w.whole.headline == nil {
		return clue{Diagnosis: duck.Diagnosis{Health: duck.Progressing, Reason: "NoConditions", Message: r.path() + ": it has no conditions yet", Rule: rulePartConditions}}
	}
	c := r.unlessStale(w.part(r, depth))
	if c.Rule == ruleStale {
		c.Message = r.path() + ": " + c.Message
	}
	return c
}

// withoutEarlierAttempts drops each item that had ended when another began. For
// an item that does not say when it began, its end stands in.
func withoutEarlierAttempts(items []*report) []*report {
	var latest time.Time
	var last *report
	for _, item := range items {
		began := item.time(startWords)
		if began.IsZero() {
			began = item.time(endWords)
		}
		if began.After(latest) {
			latest, last = began, item
		}
	}
	return slices.DeleteFunc(items, func(item *report) bool {
		end := item.time(endWords)
		return item != last && item.hasEnded() && (end.Before(latest) || (end.Equal(latest) && item.hasStarted()))
	})
}

const rulePartConditions = "part-conditions"

// weigh gives what a clue about a part says of the whole, which may be nothing.
func (w walk) weigh(part *report, c clue) clue {
	isSummedUp := len(w.whole.summaries) > 0
	var counts bool
	switch c.Health {
	case duck.Failed, duck.Degraded:
		counts = true
	case duck.Progressing: // but not for an option that is NotConfigured
		reason := phraseOf(c.Reason)
		counts = c.by != nil || !reason.isNegated() || reason.has("ready") || (w.isNamed && !isSummedUp)
	case duck.Unknown:
		counts = !isSummedUp && !c.isGuess
	case duck.Healthy:
		counts = (w.isNamed && (c.Rule != "boolean" || part.name == "health")) || c.by != nil || (part.name != "" && (c.Rule == "counts" || c.Rule == "replicas"))
	case duck.Suspended, duck.Terminating:
		counts = w.isNamed && (!isSummedUp || (part == w.whole && phraseOf(c.Reason).is(restingWords...)))
	}
	if !counts {
		return clue{}
	}
	if c.Rule = "part-phases"; c.by != nil {
		c.Rule = rulePartConditions
		if c.Health != duck.Healthy {
			c.Message = part.path() + ": " + c.Message
		}
		if part.generation == 0 {
			c.by, c.ObservedGeneration = nil, 0 // its generation is not the object's
		}
	}
	return c
}
