package cli

import (
	"cmp"
	"strings"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// A goal is what wait's --for asks of each object.
type goal struct {
	// duck is what the objects are read as.
	duck *duck.Definition
	// obstacle says why an object does not meet the goal, or returns "".
	obstacle func(duck.Object) string
	// met ends the line that is printed for an object that does.
	met string
}

func parseGoal(text string, d *duck.Definition) (goal, error) {
	word, condition, _ := strings.Cut(text, "=")
	conditionType, status, hasStatus := strings.Cut(condition, "=")
	switch {
	case strings.EqualFold(text, "ready"):
		return goal{d, func(obj duck.Object) string { return unready(d.Judge(obj)) }, "is ready"}, nil
	case strings.EqualFold(text, "address"):
		return goal{apis.AddressableDuck, lacksAddress, "has an address"}, nil
	case strings.EqualFold(word, "condition") && conditionType != "" && hasStatus == (status != ""):
		want := apis.Condition{Type: conditionType, Status: apis.ConditionStatus(cmp.Or(status, string(apis.ConditionTrue)))}
		return goal{d, func(obj duck.Object) string { return lacksCondition(d, obj, want) }, "has " + want.String()}, nil
	}
	return goal{}, usagef("--for %q is none of ready, address and condition=TYPE[=STATUS]", text)
}

func unready(j duck.Judgement) string {
	if j.State == duck.StateReady {
		return ""
	}
	return stateText(j, false)
}

// stateText gives the state and the grounds for it.
func stateText(j duck.Judgement, p palette) string {
	if grounds := describe(j.Readiness); grounds != "" {
		return p.paint(string(j.State)) + " (" + grounds + ")"
	}
	return p.paint(string(j.State))
}

func lacksAddress(obj duck.Object) string {
	if j := apis.AddressableDuck.Judge(obj); j.Verdict != duck.Conforms {
		return unready(j)
	}
	return staleness(obj, nil)
}

func lacksCondition(d *duck.Definition, obj duck.Object, want apis.Condition) string {
	if duck.IsStandIn(obj) {
		return unready(d.Judge(obj))
	}
	c := apis.StatusOf(obj).Condition(want.Type)
	if c == nil {
		return "it has no " + want.Type + " condition"
	}
	if !strings.EqualFold(string(c.Status), string(want.Status)) {
		if grounds := describe(duck.Readiness{Reason: c.Reason, Message: c.Message}); grounds != "" {
			return c.String() + " (" + grounds + ")"
		}
		return c.String()
	}
	return staleness(obj, c)
}

func staleness(obj duck.Object, c *apis.Condition) string {
	status := apis.StatusOf(obj)
	if c != nil && c.ObservedGeneration.Known {
		// Some controllers advance the top-level generation only when all has succeeded.
		status.ObservedGeneration = c.ObservedGeneration
	}
	if lag := status.Lag(obj.GetGeneration(), c); lag != "" {
		return "its status is stale (" + lag + ")"
	}
	return ""
}
