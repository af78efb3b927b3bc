package apis

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// The conventions that read other fields than conditions.

func paused(r *report) clue {
	strategy := membersOf(r.spec["updateStrategy"])
	for _, place := range []struct {
		path string
		members
	}{{"spec.", r.spec}, {"spec.updateStrategy.", strategy}, {"spec.updateStrategy.rollingUpdate.", membersOf(strategy["rollingUpdate"])}} {
		for _, name := range pauseNames {
			if place.truth(name) == ConditionTrue {
				return clue{Diagnosis: finding(duck.Suspended, "Suspended", place.path+name+" is true")}
			}
		}
	}
	var marks []string
	for key, value := range r.annotations {
		if strings.HasSuffix(key, "/paused") && (value == "" || strings.EqualFold(value, "true")) {
			marks = append(marks, key)
		}
	}
	if marks != nil {
		return clue{Diagnosis: finding(duck.Suspended, "Suspended", "it has the annotation "+slices.Min(marks))}
	}
	c := r.find(func(s statement) bool {
		if s.Status == ConditionTrue {
			return s.words.endsIn(restingTypes...) && !s.words.isNegated()
		}
		reason := phraseOf(s.Reason)
		return (s.sumsUp() || s.is("progressing")) && reason.endsIn("paused", "suspended") && !reason.isNegated()
	})
	if c == nil || c.ObservedGeneration.Behind(r.generation) || r.observed.Behind(r.generation) {
		return clue{}
	}
	return c.means(duck.Suspended)
}

func phase(r *report) (gravest clue) {
	for _, name := range phaseNames {
		if text := r.status.text(name); text != "" {
			gravest = gravest.or(r.word("status."+name, text))
		}
	}
	switch {
	case gravest.Health == duck.Failed && r.isReady():
		gravest.Health = duck.Degraded
	case gravest.Health == duck.Healthy && phraseOf(gravest.Reason).is("running", "active") && r.hasStarted() && !r.isReady():
		return r.says(duck.Progressing, gravest.Reason, "it has started and not finished")
	}
	return gravest
}

func (r *report) hasStarted() bool {
	return slices.ContainsFunc(startNames, func(name string) bool { return r.status.text(name) != "" })
}

// word reads a phase. One that is not in the vocabulary leaves the answer to a summary, if there is one.
func (r *report) word(path, text string) clue {
	words := phraseOf(text)
	health := words.meaning()
	switch {
	case words.is(finalPhases...):
		health = duck.Failed
	case words.has("unknown", "inconclusive"), health == "" && len(r.summaries) == 0:
		health = worse(health, duck.Unknown)
	case health == "":
		return clue{}
	}
	if strings.ContainsRune(text, ' ') || len(text) > maxPhrase {
		return r.says(health, "Phase", path+" is "+text)
	}
	return r.says(health, text, path+" is "+text)
}

func errorField(r *report) clue {
	for _, name := range errorNames {
		if text := cmp.Or(r.status.text(name), membersOf(r.status[name]).text("message")); text != "" {
			return clue{Diagnosis: finding(duck.Degraded, "Error", text)}
		}
	}
	return clue{}
}

// boolean reads a count such as 2/3 as one too.
func boolean(r *report) (gravest clue) {
	for _, name := range booleanNames {
		truth, text := r.status.truth(name), "false"
		if have, want, ok := strings.Cut(string(truth), "/"); ok && isCount(have) && isCount(want) && want != "0" {
			truth, text = standardStatus(strconv.FormatBool(have == want)), string(truth)
		}
		switch {
		case truth == ConditionTrue:
			gravest = gravest.or(r.says(duck.Healthy, "", ""))
		case truth == ConditionFalse && slices.Contains(verdictNames, name):
			gravest = gravest.or(r.says(duck.Degraded, "Unhealthy", "status."+name+" is "+text))
		case truth == ConditionFalse:
			gravest = gravest.or(r.says(duck.Progressing, "NotReady", "status."+name+" is "+text))
		}
	}
	return gravest
}

func isCount(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

// replicaCounts reads counts that are named as a built-in workload names them.
func replicaCounts(r *report) clue {
	desired, hasDesired := r.spec.number("replicas")
	if !hasDesired {
		if desired, hasDesired = r.status.number(desiredNames...); !hasDesired {
			return clue{}
		}
	}
	n, counted := rollout{desired: desired, available: desired}, false
	for _, name := range availableNames {
		if count, ok := r.status.number(name); ok {
			n.available, counted = min(n.available, count), true
		}
	}
	if unavailable, _ := r.status.number(unavailableNames...); unavailable > 0 {
		n.available, counted = max(0, min(n.available, desired-unavailable)), true
	}
	var held int64
	if updated, ok := r.status.number(updatedNames...); ok {
		strategy := membersOf(r.spec["updateStrategy"])
		if held, ok = strategy.number("partition"); !ok {
			held, _ = membersOf(strategy["rollingUpdate"]).number("partition")
		}
		if strategy.text("type") != onDelete {
			n.updated, n.toUpdate = updated, desired-held
		}
		n.existing, _ = r.status.number("replicas")
	}
	switch d := n.diagnose(); {
	case d.Health != duck.Healthy:
		return clue{Diagnosis: d}
	case held > 0 && n.updated < desired:
		// Kinds differ in what a partition counts, so only that the rollout is held is sure.
		return clue{Diagnosis: finding(duck.Suspended, "Partitioned", n.noteHeldBack(d).Message)}
	case counted && (desired > 0 || r.observed.Known): // with none wanted, the counts are zero before a controller has looked, too
		return clue{Diagnosis: d}
	}
	return clue{}
}

func (r *report) isScaledToZero() bool {
	desired, hasDesired := r.spec.number("replicas")
	existing, _ := r.status.number("replicas")
	return hasDesired && desired == 0 && existing == 0
}

// schedule reads a status that is modelled on a CronJob's.
func schedule(r *report) clue {
	scheduled, err := parseTime(r.status.text("lastScheduleTime"))
	if err != nil || scheduled.IsZero() {
		return clue{}
	}
	if active, _ := r.status["active"].([]any); len(active) > 0 {
		return r.says(duck.Progressing, "Running", "a run has started and not finished")
	}
	// Not every kind keeps this time, so that it is absent says nothing.
	if succeeded, _ := parseTime(r.status.text("lastSuccessfulTime")); !succeeded.IsZero() && succeeded.Before(scheduled.Time) {
		return clue{Diagnosis: lastRunFailed(scheduled.Time)}
	}
	return r.says(duck.Healthy, "Scheduled", "")
}

// maxPartDepth bounds how far below the status a phase is looked for.
const maxPartDepth = 4

// partPhases reads the words in members named like clusterState, and in what is
// under such names. Beside a summary only trouble counts, and beside a phase
// only what is not healthy.
func partPhases(r *report) (gravest clue) {
	for _, name := range r.status.names() {
		value, path, words := r.status[name], "status."+clip(name, maxPhrase), phraseOf(name)
		switch {
		case slices.Contains(phaseNames, name) && r.status.text(name) != "": // the phase of the whole
		case words.endsIn(phaseNames...) || words.endsIn("statuses", "states", "result"):
			gravest = gravest.or(r.wordsIn(value, path, words, 1))
		case membersOf(value) != nil: // it may be about anything, so it can only object
			if c := r.wordsIn(value, path, words, maxPartDepth-1); c.Health != duck.Healthy {
				gravest = gravest.or(c)
			}
		}
	}
	if (len(r.summaries) > 0 && gravest.Health != duck.Degraded) || (gravest.Health == duck.Healthy && phase(r).Health != "") {
		return clue{}
	}
	return gravest
}

func (r *report) wordsIn(value any, path string, name phrase, depth int) (gravest clue) {
	if text, ok := value.(string); ok && name.endsIn(phaseNames...) && meaningOf(text) != "" {
		return r.word(path, text).ofPart()
	}
	if depth < maxPartDepth {
		for _, member := range membersOf(value).names() {
			gravest = gravest.or(r.wordsIn(membersOf(value)[member], path+"."+clip(member, maxPhrase), phraseOf(member), depth+1))
		}
		items, _ := value.([]any)
		for i, item := range items {
			gravest = gravest.or(r.wordsIn(item, path+"["+strconv.Itoa(i)+"]", nil, depth+1))
		}
	}
	return gravest
}

func unreadable(r *report) clue {
	if r.unreadable == "" {
		return clue{}
	}
	return clue{Diagnosis: finding(duck.Unknown, "Unreadable", r.unreadable+" has a form that cannot be read")}
}
