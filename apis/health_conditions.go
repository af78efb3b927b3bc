package apis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// The conventions that read conditions.

// A statement is a condition with the words of its type.
type statement struct {
	Condition
	words phrase
}

func (s statement) is(types ...string) bool {
	return slices.ContainsFunc(types, func(t string) bool { return strings.EqualFold(s.Type, t) })
}

func (s statement) sumsUp() bool { return s.is(goalTypes...) || s.isVerdict() }

func (s statement) isVerdict() bool {
	return s.is(verdictTypes...) || (s.words.endsIn("synced", "healthy") && !s.words.isNegated())
}

// isAlarm reports whether the condition is one that is true when something is wrong.
// Warning is not: controllers use it for advice.
func (s statement) isAlarm() bool {
	if len(s.words) == 0 || s.words.isNegated() || s.words.has("warning") {
		return false
	}
	return vocabulary[s.words[0]] == duck.Degraded || vocabulary[s.words[len(s.words)-1]] == duck.Degraded
}

// isStep reports whether the condition is true once some part of the work is done, as PodsReady is.
func (s statement) isStep() bool {
	return len(s.words) > 0 && vocabulary[s.words[len(s.words)-1]] == duck.Healthy && s.words.meaning() == duck.Healthy && !s.is(earlyTypes...)
}

// means gives the zero clue for a nil statement.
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

// finalCondition finds what says that the controller has given up.
func finalCondition(r *report) clue {
	underWay := r.find(func(s statement) bool {
		return s.Status == ConditionTrue && (s.is("running") || s.words.meaning() == duck.Progressing)
	}) != nil
	return r.find(func(s statement) bool {
		switch {
		case s.Status == ConditionTrue:
			return s.is(finalTypes...) || s.words.endsIn("terminal") || (s.is("failed") && !r.isReady())
		case s.Status != ConditionFalse:
			return false
		case s.is("progressing"):
			return s.reportsFailure()
		case s.is("succeeded") && r.headline.is("succeeded"):
			return meaningOf(s.Reason) != duck.Progressing && !underWay
		}
		return s.sumsUp() && s.Reason == "ProgressDeadlineExceeded"
	}).means(duck.Failed)
}

func summaryCondition(r *report) (gravest clue) {
	for _, s := range r.summaries {
		health := duck.Unknown
		switch {
		case s.Status == ConditionTrue:
			health = duck.Healthy
		case s.Status == ConditionUnknown:
			health = duck.Progressing
		case s.Status == ConditionFalse && s.is("available") && r.isScaledToZero():
			continue // nothing is wanted to be
		case s.Status == ConditionFalse:
			health = s.setback()
		case meaningOf(string(s.Status)) == duck.Degraded: // as in Available=Degraded
			health = duck.Degraded
		}
		gravest = gravest.or(s.means(health))
	}
	return gravest
}

// setback tells trouble from work still to do, by the reason or else the message.
func (s statement) setback() duck.Health {
	switch reason := phraseOf(s.Reason); {
	case reason.meaning() == duck.Degraded:
		return duck.Degraded
	case reason.meaning() == duck.Progressing && !reason.isNegated():
		return duck.Progressing
	case s.isVerdict() || phraseOf(s.Message).has("error", "failed"):
		return duck.Degraded
	}
	return duck.Progressing
}

func negativeCondition(r *report) clue {
	if s := r.find(func(s statement) bool { return s.Status == ConditionTrue && s.is("notready") }); s != nil {
		return s.means(s.setback())
	}
	return r.find(func(s statement) bool { return s.Status == ConditionTrue && s.isAlarm() }).means(duck.Degraded)
}

func workInProgress(r *report) clue {
	return r.find(func(s statement) bool {
		switch {
		case r.isReady() && !s.LastTransitionTime.IsZero() && s.LastTransitionTime.Before(r.headline.LastTransitionTime.Time):
			return false // some keep their conditions as a history
		case s.is("progressing") && s.Status == ConditionTrue:
			return meaningOf(s.Reason) != duck.Healthy // as on a Deployment, it may stay true when all is done
		case s.is("progressing"):
			return s.Status == ConditionUnknown
		}
		return s.Status == ConditionTrue && s.words.meaning() == duck.Progressing && !s.words.isNegated() &&
			!s.words.has("active", "ready", "complete", "completed", "succeeded") // as in ScalingActive
	}).means(duck.Progressing)
}

// otherConditions reads the steps that a controller lists, where no headline sums them up.
func otherConditions(r *report) (gravest clue) {
	if r.headline != nil {
		return clue{}
	}
	alone := len(r.summaries) == 0 && phase(r).Health == ""
	for _, s := range r.conditions {
		var health duck.Health
		switch reason, holds := meaningOf(s.Reason), s.Status == ConditionTrue; {
		case s.Status == ConditionFalse && !s.isAlarm() && reason == duck.Degraded:
			health = duck.Degraded
		case s.isStep() && !holds && (alone || reason == duck.Progressing || s.words.endsIn("ready")):
			health = duck.Progressing
		case s.isStep() && holds && alone:
			health = duck.Healthy
		case s.is("running", "active") && holds && alone && !r.hasStarted() && reason == duck.Healthy && !s.is(s.Reason):
			health = duck.Healthy // as in Running, for the reason Successful
		default:
			continue
		}
		gravest = gravest.or(s.means(health))
	}
	return gravest
}

// partConditions reads each list in the status whose items have conditions of
// their own, as a route has for each parent and a gateway for each listener.
func partConditions(r *report) (gravest clue) {
	if r.headline != nil {
		return clue{}
	}
	for _, name := range r.status.names() {
		items, _ := r.status[name].([]any)
		clues, upToDate := make([]clue, len(items)), map[string]bool{}
		for i, item := range items {
			clues[i] = r.part(membersOf(item))
			if controller := membersOf(item).text("controllerName"); controller != "" && clues[i].observed.Known && clues[i].Rule != ruleStale {
				upToDate[controller] = true
			}
		}
		for i, c := range clues {
			if c.Rule == ruleStale && upToDate[membersOf(items[i]).text("controllerName")] {
				continue // its controller has seen the current spec, and left this behind
			}
			if c.Health != "" && c.Health != duck.Healthy {
				c.Message = fmt.Sprintf("status.%s[%d]: %s", clip(name, maxPhrase), i, c.Message)
			}
			gravest = gravest.or(c.ofPart())
		}
	}
	return gravest
}

func (r *report) part(status members) clue {
	if _, ok := status["conditions"]; !ok {
		return clue{}
	}
	part := reportOf(r.generation, status)
	if len(part.conditions) == 0 {
		return clue{Diagnosis: finding(duck.Progressing, "NoConditions", "it has no conditions yet")}
	}
	return part.unlessStale(part.consult(conditionConventions))
}
