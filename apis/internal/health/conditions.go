package health

import (
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// The conventions that read conditions.

// A Statement is a condition of any kind of object.
type Statement struct {
	Condition
	// Observed is the generation that it was made for.
	Observed Generation
	// words are those of its type.
	words phrase
}

func (s *Statement) is(types ...string) bool {
	return slices.ContainsFunc(types, func(t string) bool { return len(t) == len(s.Type) && strings.EqualFold(s.Type, t) })
}

func (s *Statement) sumsUp() bool { return s.is(goalTypes...) || s.isVerdict() }

func (s *Statement) isVerdict() bool {
	return s.is(verdictTypes...) || (s.words.endsIn("synced", "healthy") && !s.words.isNegated())
}

// endsWell reports whether the last word of the type is good news, whatever comes before it: FailureDomainsReady.
func (s *Statement) endsWell() bool {
	return (vocabulary[s.words.last()] == duck.Healthy || stepWords[s.words.last()]) && !s.words.startsWith(unfinishedWords...)
}

// isAlarm reports whether the condition is one that is true when something is wrong.
// Warning is not: controllers use it for advice.
func (s *Statement) isAlarm() bool {
	if s.words.isNegated() || s.words.has("warning") || s.words.meaning() != duck.Degraded {
		return false
	}
	return !s.endsWell() || s.words.has("to") || s.words.endsIn("active", "exists")
}

// isLack reports whether the condition is true when something good is absent: NotReady, NoMatchingPods.
func (s *Statement) isLack() bool {
	return s.words.isNegated() && (s.words.has("matching") || (s.words.has("not") && s.endsWell() && !s.words.endsIn(optionWords...)))
}

// isStep reports whether the condition is true once some part of the work is done, as PodsReady is.
func (s *Statement) isStep() bool {
	return s.endsWell() && !s.words.isNegated() && !s.isAlarm() && !s.is(earlyTypes...) && !s.words.endsIn(optionWords...) &&
		!s.words.has(restingWords...) && (!s.words.endsIn("available") || !s.words.has("update", "updates", "upgrade"))
}

// predates reports whether the object became ready after this was said. Some keep their conditions as a history.
func (s *Statement) predates(r *report) bool {
	return r.isReady() && !s.LastTransitionTime.IsZero() && s.LastTransitionTime.Before(&r.headline.LastTransitionTime)
}

// means gives the zero clue for a nil statement.
func (s *Statement) means(health duck.Health) clue {
	if s == nil {
		return clue{}
	}
	c := clue{Diagnosis: s.Condition.means(health), by: s}
	if health == duck.Degraded || health == duck.Failed {
		c.ObservedGeneration = s.Observed.Value
	}
	return c
}

// finalCondition finds what says that the controller has given up.
func finalCondition(r *report) clue {
	isReady := r.isReady()
	return r.find(func(s *Statement) bool {
		switch {
		case s.Status == isTrue && s.is("complete", "completed", "finished"):
			return r.headline == nil && phraseOf(s.Reason).statesFailure()
		case s.Status == isTrue:
			return s.is(finalTypes...) || s.words.endsIn("terminal") || (s.is("failed") && !isReady)
		case s.Status != isFalse:
			return false
		case s.is("progressing"): // it is also false when all is done, so only the reason tells
			return strings.HasSuffix(s.Reason, "DeadlineExceeded") || strings.HasSuffix(s.Reason, "Aborted")
		case s.is("succeeded") && r.headline.is("succeeded"):
			return meaningOf(s.Reason) != duck.Progressing && r.find(func(s *Statement) bool {
				return s.Status == isTrue && (s.is("running") || s.words.meaning() == duck.Progressing)
			}) == nil
		}
		return s.sumsUp() && s.Reason == "ProgressDeadlineExceeded"
	}).means(duck.Failed)
}

func summaryCondition(r *report) (gravest clue) {
	for i := range r.summaries {
		s, health := &r.summaries[i], duck.Unknown
		switch {
		case s.Status == isTrue && phraseOf(s.Reason).statesFailure():
			health = duck.Degraded
		case s.Status == isTrue && phraseOf(s.Reason).statesWork():
			health = duck.Progressing
		case s.Status == isTrue:
			health = duck.Healthy
		case s.Status == isUnknown:
			health = duck.Progressing
		case s.Status == isFalse && s.is("available") && r.isScaledToZero():
			continue // nothing is wanted to be
		case s.Status == isFalse:
			health = s.setback()
		case meaningOf(s.Status) == duck.Degraded: // as in Available=Degraded
			health = duck.Degraded
		}
		gravest = gravest.or(s.means(health))
	}
	return gravest
}

// setback tells trouble from work still to do, by the reason or else the message.
func (s *Statement) setback() duck.Health {
	switch reason := phraseOf(s.Reason); {
	case reason.meaning() == duck.Degraded:
		return duck.Degraded
	case reason.meaning() == duck.Progressing && !reason.isNegated():
		return duck.Progressing
	case s.isVerdict() || s.words.has("matching") || phraseOf(s.Message).has("error", "failed"):
		return duck.Degraded
	}
	return duck.Progressing
}

func negativeCondition(r *report) (gravest clue) {
	for i := range r.conditions {
		switch s := &r.conditions[i]; {
		case s.Status != isTrue:
		case s.isAlarm():
			gravest = gravest.or(s.means(duck.Degraded))
		case s.isLack():
			gravest = gravest.or(s.means(s.setback()))
		case len(s.words) == 1 && s.words.meaning() == duck.Terminating:
			gravest = gravest.or(s.means(duck.Terminating))
		}
	}
	return gravest
}

func workInProgress(r *report) clue {
	return r.find(func(s *Statement) bool {
		switch {
		case s.predates(r):
			return false
		case s.is("progressing") && s.Status == isTrue:
			return meaningOf(s.Reason) != duck.Healthy // as on a Deployment, it may stay true when all is done
		case s.is("progressing"):
			return s.Status == isUnknown || (s.Status == "" && !phraseOf(s.Reason).endsIn(doneWords...))
		case s.Status != isTrue || s.words.isNegated() || s.endsWell() || s.words.endsIn(optionWords...) || s.words.startsWith("ready"):
			return false // as in ScalingActive
		}
		isWork := s.words.meaning() == duck.Progressing || (len(s.words) == 1 && s.words.meaningAsPhase() == duck.Progressing)
		return isWork && (!phraseOf(s.Reason).endsIn(doneWords...) || phraseOf(s.Reason).isNegated())
	}).means(duck.Progressing)
}

// otherConditions reads those that do not sum the object up, such as the steps that a controller lists.
func otherConditions(r *report) (gravest clue) {
	if len(r.conditions) == len(r.summaries) {
		return clue{}
	}
	alone, isTask := len(r.summaries) == 0 && phase(r).Health == "", r.isTask()
	early, complete := isTask || r.holds(earlyTypes...), r.holds("complete", "completed")
	for i := range r.conditions {
		s := &r.conditions[i]
		// Beside Ready, a true Complete is one more step. Beside a true Complete, an unknown step was not needed.
		if (s.sumsUp() && (s.Status != isTrue || !s.is("complete", "completed"))) || s.predates(r) || (s.Status == isUnknown && complete) {
			continue
		}
		var health duck.Health
		switch reason, holds := phraseOf(s.Reason), s.Status == isTrue; {
		case s.isAmiss(r, reason):
			health = duck.Degraded
		case s.isStep() && !holds && (alone || s.isAwaited(r, reason)), s.Status == isFalse && alone && (s.is("active") || s.saysNotReady()):
			health = duck.Progressing
		case s.isStep() && holds && alone && (!early || !s.words.endsIn(firstStepWords...)):
			health = duck.Healthy
		case s.is("running") && holds && alone && isTask && !r.hasEnded():
			health = duck.Progressing
		case s.is("running", "active") && holds && alone && !isTask && reason.meaning() == duck.Healthy && !s.is(s.Reason):
			health = duck.Healthy // as in Running, for the reason Successful
		case s.Status == isFalse && alone && !early && s.isAtRest(r, reason):
			health = duck.Healthy
		default:
			continue
		}
		gravest = gravest.or(s.means(health))
	}
	return gravest
}

// saysNotReady reports whether the reason or message does, so that a type that we do not know is a step.
func (s *Statement) saysNotReady() bool {
	words := phraseOf(s.Reason + " " + s.Message)
	return s.words.meaning() == "" && words.has("not") && words.has("ready")
}

// isAtRest reports whether a false condition is for work that has ended well, by its reason or a short message, or because an alarm is off too.
func (s *Statement) isAtRest(r *report, reason phrase) bool {
	message := phraseOf(s.Message)
	return s.is("progressing", "reconciling", "syncing") && !reason.isNegated() && worse(reason.meaning(), duck.Healthy) == duck.Healthy &&
		(reason.endsIn(doneWords...) || len(message) <= 2 && !message.isNegated() && message.endsIn(doneWords...) ||
			r.find(func(s *Statement) bool { return s.Status == isFalse && s.is("stalled", "degraded") }) != nil)
}

// isAmiss reports whether the reason or the status names trouble. Beside a headline it must be plain, or be about a step.
func (s *Statement) isAmiss(r *report, reason phrase) bool {
	switch s.Status {
	case isTrue:
		return reason.statesFailure() && !s.words.has("warning") && !s.words.isNegated() && !s.words.endsIn(optionWords...)
	case isFalse:
		if message := phraseOf(s.Message); len(reason) == 0 && message.statesFailure() {
			reason = message
		}
		return reason.meaning() == duck.Degraded && !s.isAlarm() && !s.isLack() &&
			(r.headline == nil || reason.statesFailure() || s.isStep() || s.is("schedulable"))
	}
	return phraseOf(s.Status).statesFailure()
}

// isAwaited reports whether a step that is not done is still to be, whatever else the status says.
func (s *Statement) isAwaited(r *report, reason phrase) bool {
	switch {
	case reason.meaning() == duck.Suspended || reason.has(optionWords...) || reason.has("configured", "skipped"):
		return false // it is turned off
	case r.headline != nil:
		return s.Status == isFalse && (s.words.endsIn("ready", "uptodate") || s.words.startsWith("reconcile", "reconciliation") ||
			(reason.meaning() == duck.Progressing && !reason.isNegated()))
	}
	return reason.meaning() == duck.Progressing || s.words.endsIn("ready", "uptodate") ||
		(s.Status == isFalse && (s.words.endsIn(goalTypes...) || s.words.endsIn(verdictTypes...)) && !s.words.endsIn("complete", "completed"))
}
