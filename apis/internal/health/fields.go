package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// The conventions that read words and booleans outside the conditions.

func paused(r *report) clue {
	for _, path := range []string{"", "runPolicy.", "strategy.", "updateStrategy.", "updateStrategy.rollingUpdate."} {
		place := r.spec
		for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
			place = membersOf(place[name])
		}
		if i := slices.IndexFunc(pauseNames, func(name string) bool { return place != nil && truthOf(place[name]) == isTrue }); i >= 0 {
			return clue{Diagnosis: finding(duck.Suspended, "Suspended", "spec."+path+pauseNames[i]+" is true")}
		}
	}
	for _, name := range []string{"state", "desiredState"} {
		if text := r.spec.text(name); phraseOf(text).is(restingWords...) {
			return clue{Diagnosis: finding(duck.Suspended, "Suspended", "spec."+name+" is "+text)}
		}
	}
	var marks []string
	for key, value := range r.object.GetAnnotations() {
		if isPauseMark(key, value) {
			marks = append(marks, key)
		}
	}
	if marks != nil {
		return clue{Diagnosis: finding(duck.Suspended, "Suspended", "it has the annotation "+slices.Min(marks))}
	}
	s := r.find(func(s *Statement) bool {
		if s.Status == isTrue && s.words.endsIn(restingWords...) {
			return !s.words.isNegated()
		}
		if !s.sumsUp() && !s.is("progressing") {
			return false
		}
		reason := phraseOf(s.Reason)
		return reason.is(restingWords...) || (reason.endsIn("paused", "suspended") && !reason.isNegated())
	})
	if s == nil || s.Observed.behind(r.generation) || r.observed.behind(r.generation) {
		return clue{}
	}
	return s.means(duck.Suspended)
}

// isPauseMark reads an annotation such as example.com/paused=true or example.com/reconcile=disabled.
func isPauseMark(key, value string) bool {
	_, name, _ := strings.Cut(key, "/")
	value = strings.ToLower(value[:min(len(value), len("disabled?"))])
	isOn, isOff := value == "true" || (value == "" && name == "paused"), value == "disabled" || value == "paused"
	if !isOn && !isOff {
		return false
	}
	words := phraseOf(name)
	rest := words.without("reconcile", "reconciliation", "loop")
	return (isOn && slices.Contains(pauseNames, rest)) || (isOff && rest == "" && len(words) > 0)
}

func phase(r *report) (gravest clue) {
	for _, name := range phaseNames {
		if text := r.status.text(name); text != "" {
			gravest = gravest.or(r.word(name, text))
		}
	}
	switch {
	case gravest.Health == duck.Failed && r.isReady():
		gravest.Health = duck.Degraded
	case gravest.Health == duck.Healthy && phraseOf(gravest.Reason).is("running", "active") && !r.isReady() && r.isTask():
		gravest.Health, gravest.Message = duck.Progressing, withDetail("it has started and not finished", r.detail())
	}
	return gravest
}

// isTask reports whether running is not the goal. A part goes by its name alone,
// because its start time may as well be that of a server.
func (r *report) isTask() bool {
	if r.parent != nil {
		return phraseOf(r.name).has("operation", "result")
	}
	kind := phraseOf(r.object.GetObjectKind().GroupVersionKind().Kind)
	return r.hasStarted() || (kind.endsIn(taskWords...) && !kind.has("cron", "scheduled", "scaled"))
}

// IsTroubledPhase reports whether a member of a status says, in a word, that the object is not well.
func IsTroubledPhase(name string, value any) bool {
	return slices.Contains(phaseNames, name) && worse(phraseOf(textOf(value)).meaningAsPhase(), duck.Healthy) != duck.Healthy
}

// word reads a phase. One that is not in the vocabulary leaves the answer to a summary, if there is one.
func (r *report) word(name, text string) clue {
	words := phraseOf(text)
	health, isGuess := words.meaningAsPhase(), false
	switch {
	case words.is(finalPhases...):
		health = duck.Failed
	case words.has("unknown", "inconclusive"):
		health = worse(health, duck.Unknown)
	case health == "" && (len(r.summaries) > 0 || (stepWords[words.last()] && name != "phase")):
		return clue{}
	case health == "":
		health, isGuess = duck.Unknown, true
	}
	reason := text
	if strings.ContainsRune(text, ' ') || len(text) > maxPhrase {
		reason = "Phase"
	}
	c := r.says(health, reason, name, text)
	c.isGuess = isGuess
	return c
}

// errorField finds the text of an error, or a list of what has failed.
func errorField(r *report) clue {
	isWellPart := r.parent != nil && r.hasGoodWord()
	for _, f := range r.fields {
		isText := f.words.endsIn("error", "err", "errors", "exception") ||
			(f.words.has("error", "err", "failure", "failed") && f.words.endsIn("message", "messages", "msg", "reason", "description", "details", "code"))
		isList := len(itemsOf(f.value)) > 0 && (f.words.endsIn("errors", "failures", "problems") || f.words.startsWith("failed", "failing", "unhealthy", "degraded"))
		isStated := !isText && r.statesFailure(f)
		if (!isText && !isList && !isStated) || f.words.has(settingWords...) || f.words.isNegated() || f.isOfAnotherTime() {
			continue
		}
		// Beside good news, these are often left from an attempt before.
		if (f.words.has("last") && (r.isReady() || phase(r).Health == duck.Healthy)) ||
			(isList && phraseOf(phase(r).Reason).is(doneWords...)) || (!isList && isWellPart) {
			continue
		}
		switch text := messageOf(f.value); {
		case isStated:
			return r.says(duck.Degraded, "Error", f.name, text)
		case isList:
			return r.says(duck.Degraded, "Error", f.name, withDetail("not empty", text))
		case !slices.Contains([]string{"", "none", "nil", "null", "false", "ok", "noerror", "noerrors", "na"}, phraseOf(text).without()):
			if r.parent != nil {
				text = withDetail(r.path(), text)
			}
			return clue{Diagnosis: finding(duck.Degraded, "Error", text)}
		}
	}
	if level := cmp.Or(r.status.text("level"), r.status.text("severity")); r.parent != nil && r.name == "" && phraseOf(level).is("error", "fatal") {
		return r.says(duck.Degraded, "Error", "level", level)
	}
	return clue{}
}

// statesFailure reports whether a member of the status that is no phase does: in one
// word, whatever it is called, or in a reason or message that no summary overrules.
func (r *report) statesFailure(f field) bool {
	if r.parent != nil || f.words.endsIn(statusWords...) || f.words.endsIn("name", "namespace", "type") {
		return false
	}
	words := phraseOf(textOf(f.value))
	if f.words.endsIn("reason", "message") {
		return len(r.summaries) == 0 && words.statesFailure() && (f.words.endsIn("reason") || !words.endsIn(failureWords...)) // as "0 failed" does
	}
	return len(words) == 1 && len(words[0]) == len(textOf(f.value)) && words.statesFailure()
}

func (r *report) hasGoodWord() bool {
	return slices.ContainsFunc(r.fields, func(f field) bool {
		return f.words.endsIn(statusWords...) && meaningOf(textOf(f.value)) == duck.Healthy
	})
}

func boolean(r *report) (gravest clue) {
	for _, f := range r.fields {
		truth := truthOf(f.value)
		if truth != isTrue && truth != isFalse {
			if text := textOf(f.value); text != "" && f.isInProgress() && !phraseOf(text).is("none", "no") {
				gravest = gravest.or(r.says(duck.Progressing, "InProgress", f.name, text))
			}
			continue
		}
		// A part that is not available may be an update, and is no concern then.
		isGoal := slices.Contains(goalNames, f.name) && (r.parent == nil || f.name != "available")
		isVerdict := slices.Contains(verdictNames, f.name)
		isStep := (f.words.endsIn("ready") && !f.words.isNegated()) || f.words.is("applied", "complete", "completed", "done") ||
			(r.parent == nil && f.words.is("connected", "deployed", "initialized", "installed", "uptodate"))
		word := vocabulary[f.words.without("is", "has")]
		switch {
		case truth == isTrue && (isGoal || isVerdict):
			gravest = gravest.or(clue{Diagnosis: healthy})
		case truth == isFalse && isVerdict:
			gravest = gravest.or(r.says(duck.Degraded, "Unhealthy", f.name, "false"))
		case truth == isFalse && (isGoal || (isStep && !r.isReady())):
			gravest = gravest.or(r.says(duck.Progressing, "NotReady", f.name, "false"))
		case truth == isFalse || f.words.has(settingWords...) || f.words.isNegated() || f.isOfAnotherTime():
		case f.words.endsIn(failureWords...) && (word == duck.Degraded || f.words.endsIn("failed")):
			gravest = gravest.or(r.says(duck.Degraded, "Unhealthy", f.name, "true"))
		case f.isInProgress() || (r.parent == nil && (word == duck.Progressing || f.words.has("pending", "needs"))):
			gravest = gravest.or(r.says(duck.Progressing, "InProgress", f.name, "true"))
		case word == duck.Suspended && f.words.endsIn(restingWords...):
			gravest = gravest.or(r.says(duck.Suspended, "Suspended", f.name, "true"))
		}
	}
	return gravest
}

func (f field) isInProgress() bool { return f.words.endsIn("progress") && f.words.has("in") }

func (f field) isOfAnotherTime() bool {
	return slices.ContainsFunc(f.words, func(word string) bool { return otherTimeWords[word] })
}

// schedule reads a status that is modelled on a CronJob's.
func schedule(r *report) clue {
	scheduled, _ := ParseTime(cmp.Or(r.status.text("lastScheduleTime"), r.status.text("lastScheduledTime")))
	if scheduled.IsZero() {
		return clue{}
	}
	if len(itemsOf(r.status["active"])) > 0 {
		return clue{Diagnosis: finding(duck.Progressing, "Running", "a run has started and not finished")}
	}
	// Not every kind keeps this time, so that it is absent says nothing.
	if succeeded, _ := ParseTime(r.status.text("lastSuccessfulTime")); !succeeded.IsZero() && succeeded.Before(scheduled) {
		return clue{Diagnosis: lastRunFailed(scheduled)}
	}
	return clue{Diagnosis: finding(duck.Healthy, "Scheduled", "")}
}

func unreadable(r *report) clue {
	if r.unreadable == "" {
		return clue{}
	}
	return clue{Diagnosis: finding(duck.Unknown, "Unreadable", r.unreadable+" has a form that cannot be read")}
}
