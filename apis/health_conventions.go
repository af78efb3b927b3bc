package apis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// A convention is one way in which many controllers report on their objects.
type convention struct {
	name string
	read func(*report) clue
}

// conditionConventions read conditions, of an object or of a part of it.
var conditionConventions = []convention{
	{"final-condition", finalCondition},
	{"summary-condition", summaryCondition},
	{"negative-condition", negativeCondition},
	{"work-in-progress", workInProgress},
	{"other-conditions", otherConditions},
}

// conventions are all asked, and the gravest answer stands, or of equals the
// first. So an object is healthy only if one of them says so and none objects.
// docs/ducks.md has this table in words.
var conventions = slices.Concat(conditionConventions, []convention{
	{"phase", phase},
	{"error-field", errorField},
	{"boolean", boolean},
	{"replicas", replicaCounts},
	{"part-conditions", partConditions},
	{"part-phases", partPhases},
	{"unreadable", unreadable},
})

// The rules that stand when no convention has anything to say.
const (
	ruleNoStatus     = "no-status"
	ruleNoConvention = "no-convention"
)

func (r *report) diagnose() duck.Diagnosis {
	if c := paused(r); c.Health != "" {
		c.Rule = "paused"
		return c.Diagnosis
	}
	c := r.unlessStale(r.consult(conventions))
	switch {
	case c.Health != "":
		return c.Diagnosis
	case r.isEmpty():
		c.Diagnosis, c.Rule = unreported, ruleNoStatus
	default:
		c.Diagnosis, c.Rule = finding(duck.Unknown, "UnknownStatus", "nothing in its status says whether it is well"), ruleNoConvention
	}
	return c.Diagnosis
}

func (r *report) consult(table []convention) (gravest clue) {
	for _, convention := range table {
		c := convention.read(r)
		c.Rule = convention.name
		gravest = gravest.or(c)
	}
	return gravest
}

// unlessStale sets aside what was said of an older spec, good or bad. Some
// controllers advance status.observedGeneration only on success, so trouble
// stands if its own condition is current, and is quoted even if not.
func (r *report) unlessStale(c clue) clue {
	lagging := []Generation{c.observed, r.observed}
	for _, s := range r.summaries() {
		lagging = append(lagging, s.ObservedGeneration)
	}
	i := slices.IndexFunc(lagging, func(g Generation) bool { return g.Behind(r.generation) })
	if i < 0 || (c.Health != duck.Healthy && c.observed.Known && i > 0) {
		return c
	}
	stale, _ := unobserved(r.generation, lagging[i].Value)
	if c.Health == duck.Degraded || c.Health == duck.Failed {
		stale.Message += "; it last said " + c.Reason + ": " + c.Message
	}
	stale.Rule = "stale"
	return clue{Diagnosis: stale}
}

func paused(r *report) clue {
	for _, name := range []string{"suspend", "suspended", "pause", "paused"} {
		if r.spec.truth(name) == ConditionTrue {
			return clue{Diagnosis: finding(duck.Suspended, "Suspended", "spec."+name+" is true")}
		}
	}
	if membersOf(r.spec["updateStrategy"]).truth("paused") == ConditionTrue {
		return clue{Diagnosis: finding(duck.Suspended, "Suspended", "spec.updateStrategy.paused is true")}
	}
	for _, key := range slices.Sorted(maps.Keys(r.annotations)) {
		if value := r.annotations[key]; strings.HasSuffix(key, "/paused") && (value == "" || strings.EqualFold(value, "true")) {
			return clue{Diagnosis: finding(duck.Suspended, "Suspended", "it has the annotation "+key)}
		}
	}
	c := r.find(func(s statement) bool {
		if s.Status == ConditionTrue {
			return s.words.endsIn("paused", "suspended", "stopped", "hibernated", "hibernation") && !s.words.isNegated()
		}
		reason := phraseOf(s.Reason)
		return (s.sumsUp() || s.words.is("progressing")) && reason.endsIn("paused", "suspended") && !reason.isNegated()
	})
	if c == nil || c.ObservedGeneration.Behind(r.generation) || r.observed.Behind(r.generation) {
		return clue{}
	}
	return c.means(duck.Suspended)
}

// finalCondition finds what says that the controller has given up.
func finalCondition(r *report) clue {
	return r.find(func(s statement) bool {
		if s.Status == ConditionTrue {
			return s.words.is("stalled") || s.words.endsIn("terminal") || s.Type == "InvalidSpec" || (s.words.is("failed") && !r.isReady())
		}
		return s.Status == ConditionFalse && ((s.Reason == "ProgressDeadlineExceeded" && (s.sumsUp() || s.words.is("progressing"))) ||
			(s.words.is("progressing") && s.reportsFailure()) ||
			(s.words.is("succeeded") && r.headline().Type == s.Type && meaningOf(s.Reason) != duck.Progressing && !r.isUnderWay()))
	}).means(duck.Failed)
}

func (r *report) isReady() bool {
	headline := r.headline()
	return headline != nil && headline.Status == ConditionTrue
}

// isUnderWay reports whether a condition such as Running or Progressing is true.
func (r *report) isUnderWay() bool {
	return r.find(func(s statement) bool {
		return s.Status == ConditionTrue && (s.words.is("running") || s.words.meaning() == duck.Progressing)
	}) != nil
}

func summaryCondition(r *report) (gravest clue) {
	for _, s := range r.summaries() {
		health := duck.Unknown
		switch s.Status {
		case ConditionTrue:
			health = duck.Healthy
		case ConditionUnknown:
			health = duck.Progressing
		case ConditionFalse:
			health = s.setback()
		}
		gravest = gravest.or(s.means(health))
	}
	return gravest
}

// setback tells trouble from work still to do, by the reason or else the message.
func (s statement) setback() duck.Health {
	switch reason := meaningOf(s.Reason); {
	case reason == duck.Degraded:
		return duck.Degraded
	case reason == duck.Progressing && !phraseOf(s.Reason).isNegated():
		return duck.Progressing
	case s.isVerdict() || phraseOf(s.Message).has("error", "failed"):
		return duck.Degraded
	}
	return duck.Progressing
}

func negativeCondition(r *report) clue {
	if s := r.find(func(s statement) bool { return s.Status == ConditionTrue && s.Type == "NotReady" }); s != nil {
		return s.means(s.setback())
	}
	return r.find(func(s statement) bool { return s.Status == ConditionTrue && s.isAlarm() }).means(duck.Degraded)
}

func workInProgress(r *report) clue {
	headline := r.headline()
	return r.find(func(s statement) bool {
		switch {
		case r.isReady() && !s.LastTransitionTime.IsZero() && s.LastTransitionTime.Before(headline.LastTransitionTime.Time):
			return false // some keep their conditions as a history
		case s.words.is("progressing"):
			// As on a Deployment, it may stay true when all is done. Then its reason says so.
			return s.Status == ConditionUnknown || (s.Status == ConditionTrue && meaningOf(s.Reason) != duck.Healthy)
		case s.Status != ConditionTrue || s.words.isNegated():
			return false
		}
		return s.words.endsIn("scalingdown") || (s.words.meaning() == duck.Progressing && !s.words.has("active", "ready", "complete", "completed", "succeeded"))
	}).means(duck.Progressing)
}

// otherConditions reads the steps that a controller lists, where no headline sums them up.
func otherConditions(r *report) (gravest clue) {
	if r.headline() != nil {
		return clue{}
	}
	alone := len(r.summaries()) == 0 && phase(r).Health == ""
	for _, s := range r.conditions {
		isGoal := len(s.words) > 0 && vocabulary[s.words[len(s.words)-1]] == duck.Healthy && s.words.meaning() == duck.Healthy
		switch {
		case s.Status == ConditionFalse && !s.isAlarm() && meaningOf(s.Reason) == duck.Degraded:
			gravest = gravest.or(s.means(duck.Degraded))
		case !alone || !isGoal || s.words.is("running", "active"):
		case s.Status == ConditionTrue:
			gravest = gravest.or(s.means(duck.Healthy))
		default:
			gravest = gravest.or(s.means(duck.Progressing))
		}
	}
	return gravest
}

// phaseNames are the members of a status that give its state in a word.
var phaseNames = []string{"phase", "state", "status", "health"}

func phase(r *report) (gravest clue) {
	for _, name := range phaseNames {
		gravest = gravest.or(r.word("status."+name, r.status.text(name)))
	}
	switch {
	case gravest.Health == duck.Failed && r.isReady():
		gravest.Health = duck.Degraded
	case gravest.Health == duck.Healthy && phraseOf(gravest.Reason).is("running", "active") && r.hasStarted() && !r.isReady():
		return r.says(duck.Progressing, gravest.Reason, "it has started and not finished")
	}
	return gravest
}

// hasStarted tells a task, for which running is not the goal, from a service.
func (r *report) hasStarted() bool {
	return slices.ContainsFunc([]string{"startedAt", "startTime", "startTimestamp"}, func(name string) bool { return r.status.text(name) != "" })
}

// word reads a phase. Only a bare Failed is final: UpdateFailed is usually tried again.
func (r *report) word(path, text string) clue {
	words := phraseOf(text)
	health := words.meaning()
	switch {
	case words.is("failed", "failure", "aborted", "canceled", "cancelled"):
		health = duck.Failed
	case words.has("unknown", "inconclusive"):
		health = worse(health, duck.Unknown)
	case health == "" && text != "" && len(r.summaries()) == 0:
		health = duck.Unknown
	case health == "":
		return clue{}
	}
	if strings.ContainsRune(text, ' ') || len(text) > maxPhrase {
		return r.says(health, "Phase", path+" is "+text)
	}
	return r.says(health, text, path+" is "+text)
}

func errorField(r *report) clue {
	for _, name := range []string{"error", "errorMessage", "failureMessage", "failureReason"} {
		if text := cmp.Or(r.status.text(name), membersOf(r.status[name]).text("message")); text != "" {
			return clue{Diagnosis: finding(duck.Degraded, "Error", text)}
		}
	}
	return clue{}
}

func boolean(r *report) (gravest clue) {
	for _, name := range []string{"ready", "readyToUse", "available", "healthy"} {
		switch truth := r.status.truth(name); {
		case truth == ConditionTrue:
			gravest = gravest.or(r.says(duck.Healthy, "", ""))
		case truth == ConditionFalse && name == "healthy":
			gravest = gravest.or(r.says(duck.Degraded, "Unhealthy", "status.healthy is false"))
		case truth == ConditionFalse:
			gravest = gravest.or(r.says(duck.Progressing, "NotReady", "status."+name+" is false"))
		}
	}
	return gravest
}

// replicaCounts reads counts that are named as a built-in workload names them.
func replicaCounts(r *report) clue {
	desired, hasDesired := r.spec.number("replicas")
	if !hasDesired {
		desired, hasDesired = r.status.firstNumber("desiredReplicas", "desiredNumberScheduled", "replicas")
	}
	n := rollout{desired: desired, available: desired}
	counted := false
	for _, name := range []string{"readyReplicas", "availableReplicas", "numberReady", "numberAvailable"} {
		if count, ok := r.status.number(name); ok {
			n.available, counted = min(n.available, count), true
		}
	}
	if unavailable, _ := r.status.firstNumber("unavailableReplicas", "numberUnavailable"); unavailable > 0 {
		n.available, counted = max(0, min(n.available, desired-unavailable)), true
	}
	if updated, ok := r.status.firstNumber("updatedReplicas", "updatedNumberScheduled"); ok {
		strategy := membersOf(r.spec["updateStrategy"])
		held, _ := membersOf(strategy["rollingUpdate"]).number("partition")
		if partition, ok := strategy.number("partition"); ok {
			held = partition
		}
		if strategy.text("type") != onDelete {
			n.updated, n.toUpdate = updated, desired-held
		}
		n.existing, _ = r.status.number("replicas")
	}
	// With none wanted, the counts are zero before a controller has looked, too.
	d := n.diagnose()
	if !hasDesired || (d.Health == duck.Healthy && (!counted || (desired == 0 && !r.observed.Known))) {
		return clue{}
	}
	return clue{Diagnosis: d}
}

// partConditions reads each list in the status whose items have conditions of
// their own, as a route has for each parent and a gateway for each listener.
func partConditions(r *report) (gravest clue) {
	if r.headline() != nil {
		return clue{}
	}
	for _, name := range r.status.names() {
		items, _ := r.status[name].([]any)
		for i, item := range items {
			if _, ok := membersOf(item)["conditions"]; !ok {
				continue
			}
			part := reportOf(r.generation, membersOf(item))
			c := part.unlessStale(part.consult(conditionConventions))
			if c.Health == "" && len(part.conditions) == 0 {
				c.Diagnosis = finding(duck.Progressing, "NoConditions", "it has no conditions yet")
			}
			if c.Health != duck.Healthy {
				c.Message = fmt.Sprintf("status.%s[%d]: %s", name, i, c.Message)
			}
			gravest = gravest.or(c.ofPart())
		}
	}
	return gravest
}

// ofPart allows that the whole may recover from the failure of a part.
func (c clue) ofPart() clue {
	if c.Health == duck.Failed {
		c.Health = duck.Degraded
	}
	return c
}

// maxPartDepth bounds how far below the status a phase is looked for.
const maxPartDepth = 3

// partPhases is for a status with no summary and no phase. It reads the words
// in members named like clusterState, and in the objects under such names.
func partPhases(r *report) clue {
	if len(r.summaries()) > 0 || phase(r).Health != "" {
		return clue{}
	}
	return r.wordsIn(r.status, "status", 1, false)
}

// wordsIn enters every member of m if m is keyed by the names of parts.
func (r *report) wordsIn(m members, path string, depth int, keyed bool) (gravest clue) {
	for _, name := range m.names() {
		words := phraseOf(name)
		named := words.endsIn(phaseNames...)
		if inner := membersOf(m[name]); inner != nil && depth < maxPartDepth && (named || keyed || words.endsIn("statuses", "states")) {
			gravest = gravest.or(r.wordsIn(inner, path+"."+name, depth+1, true))
		} else if named && meaningOf(m.text(name)) != "" {
			gravest = gravest.or(r.word(path+"."+name, m.text(name)).ofPart())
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
