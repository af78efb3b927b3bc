package health

import (
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// A convention is one way in which many controllers report on their objects.
type convention struct {
	name string
	read func(*report) clue
}

var conditionConventions = []convention{
	{"final-condition", finalCondition},
	{"summary-condition", summaryCondition},
	{"negative-condition", negativeCondition},
	{"work-in-progress", workInProgress},
	{"other-conditions", otherConditions},
}

// partConventions read an object, and each part of its status too.
var partConventions = slices.Concat(conditionConventions, []convention{
	{"phase", phase},
	{"error-field", errorField},
	{"boolean", boolean},
	{"replicas", replicaCounts},
	{"counts", counts},
})

// conventions are all asked, and the gravest answer stands, or of equals the
// first. So an object is healthy only if one of them says so and none objects.
var conventions = slices.Concat(partConventions, []convention{
	{"schedule", schedule},
	{"versions", versions},
	{"parents", parents},
	{"unreadable", unreadable},
})

var byGravity = []duck.Health{"", duck.Healthy, duck.Unknown, duck.Progressing, duck.Terminating, duck.Suspended, duck.Degraded, duck.Failed}

func worse(a, b duck.Health) duck.Health {
	if a == "" || b == "" {
		return a + b
	}
	return byGravity[max(slices.Index(byGravity, a), slices.Index(byGravity, b))]
}

// diagnose gives a reason and no health if the status says nothing that we understand.
func (r *report) diagnose() duck.Diagnosis {
	c := r.consult(conventions)
	// A task that has run and ended well has got over whatever its parts went through.
	switch c = r.concluded(c); {
	case c.Health == "": // its word may be in a member such as jobState
		c = r.concluded(parts(r))
	case !c.Finished || (!r.hasStarted() && !r.hasEnded()):
		c = c.or(parts(r))
	}
	if pause := paused(r); pause.Health != "" && !c.Finished {
		pause.Rule = "paused"
		return pause.Diagnosis
	}
	if c.Health == duck.Degraded || c.Health == duck.Failed {
		if phase := phase(r).Health; phase == duck.Degraded || phase == duck.Failed {
			c.Message = withDetail(withDetail(c.Message, r.detail()), errorField(r).Message)
		}
	}
	switch c = r.unlessStale(c); {
	case c.Health != "" && !c.isGuess:
		return c.Diagnosis
	case isKnownKind(r.object.GetObjectKind().GroupVersionKind().GroupKind()):
		return duck.Diagnosis{Health: duck.Healthy, Rule: "known-kind"}
	case c.isGuess:
		c.Health = ""
		return c.Diagnosis
	}
	return duck.Diagnosis{Reason: "UnknownStatus", Message: r.silence(), Rule: ruleNoConvention}
}

// concluded makes trouble beside an end time final, and marks a task that has ended.
func (r *report) concluded(c clue) clue {
	if c.Health == duck.Degraded && r.hasEnded() && !r.holds("ready") && phase(r).Health != duck.Progressing {
		c.Health, c.Since = duck.Failed, since(r.time(endWords))
	} else if c.Health == duck.Failed && c.Since.IsZero() && r.hasEnded() {
		c.Since = since(r.time(endWords))
	}
	c.Finished = r.isFinished(c.Health)
	return c
}

func (r *report) silence() string {
	if r.isEmpty() {
		return "it has no conditions"
	}
	all := make([]string, len(r.conditions))
	for i := range all {
		all[i] = r.conditions[i].String()
	}
	return withDetail("nothing in its status says whether it is well", strings.Join(all, ", "))
}

func (r *report) consult(table []convention) (gravest clue) {
	for _, convention := range table {
		c := convention.read(r)
		c.Rule = convention.name
		gravest = gravest.or(c)
	}
	return gravest
}

// isFinished reports whether this is a task that has run to its end with that health.
func (r *report) isFinished(health duck.Health) bool {
	switch {
	case health != duck.Healthy && health != duck.Failed:
		return false
	case r.hasEnded():
		return true
	case r.find(func(s *Statement) bool { return s.is("ready", "available") }) != nil:
		return false // it is there to serve
	case r.headline != nil || r.holds("complete", "completed"):
		return true
	case health == duck.Failed:
		return r.hasStarted() // a server may fail too
	}
	return phraseOf(phase(r).Reason).is(doneWords...) && (len(itemsOf(r.status["conditions"])) == 0 || r.isTask())
}

// unlessStale sets aside what was said of an older spec, good or bad. Some
// controllers advance status.observedGeneration only on success, so trouble
// stands if its own condition is current, and is quoted even if not.
func (r *report) unlessStale(c clue) clue {
	lagging := []Generation{{}, r.observed}
	if c.by != nil {
		lagging[0] = c.by.Observed
	}
	for _, s := range r.summaries {
		lagging = append(lagging, s.Observed)
	}
	i := slices.IndexFunc(lagging, func(g Generation) bool { return g.behind(r.generation) })
	if i < 0 || (c.Health != duck.Healthy && lagging[0].Known && i > 0) {
		return c
	}
	d := Stale(r.generation, lagging[i].Value)
	if c.Health == duck.Degraded || c.Health == duck.Failed {
		d.Message += "; it last said " + c.Reason + ": " + c.Message
	}
	d.Rule = ruleStale
	return clue{Diagnosis: d}
}

const (
	ruleStale        = "stale"
	ruleNoConvention = "no-convention"
)
