package cli

import (
	"cmp"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// A goal is what wait asks of each object.
type goal struct {
	// duck is what the objects are read as.
	duck *duck.Definition
	// obstacle says why an object does not meet the goal, or returns "".
	obstacle func(duck.Object, duck.Judgement) string
	// met ends the line that is printed for an object that does.
	met string

	isDeletion, failFast, allowsSuspended bool
}

const isGone = "is gone"

func isHealth(d *duck.Definition) bool {
	_, ok := d.Type.(*apis.Checkup)
	return ok
}

func (o *waitOptions) goalFor(d *duck.Definition) (goal, error) {
	g := goal{duck: d, failFast: ptr.Deref(o.failFast, isHealth(d))}
	word, condition, _ := strings.Cut(o.goal, "=")
	conditionType, status, hasStatus := strings.Cut(condition, "=")
	switch {
	case strings.EqualFold(o.goal, "ready") && isHealth(d):
		g.obstacle, g.met, g.allowsSuspended = unhealthy, "is healthy", o.allowSuspended
	case strings.EqualFold(o.goal, "ready"):
		g.obstacle, g.met, g.allowsSuspended = unready, "is ready", o.allowSuspended
	case strings.EqualFold(o.goal, "address"):
		g.duck, g.obstacle, g.met = apis.AddressableDuck, lacksAddress, "has an address"
	case strings.EqualFold(o.goal, "delete"):
		g.obstacle, g.isDeletion, g.failFast = remains, true, false
	case strings.EqualFold(word, "condition") && conditionType != "" && hasStatus == (status != ""):
		want := apis.Condition{Type: conditionType, Status: apis.ConditionStatus(cmp.Or(status, string(apis.ConditionTrue)))}
		g.obstacle, g.met = func(obj duck.Object, j duck.Judgement) string { return lacksCondition(obj, j, want) }, "has "+want.String()
		if isHealth(d) { // which keeps no conditions
			g.duck = apis.ConditionsDuck
		}
	default:
		return g, usagef("--for %q is none of ready, address, delete and condition=TYPE[=STATUS]", o.goal)
	}
	return g, nil
}

// assess gives an object's outcome, and the grounds for it.
func (g goal) assess(obj duck.Object, j duck.Judgement) (outcome, string) {
	switch obstacle := g.obstacle(obj, j); {
	case obstacle == "":
		return met, g.met
	case j.Health == duck.Suspended && g.allowsSuspended:
		return met, "is suspended"
	case j.Health == duck.Failed && g.failFast:
		return failed, healthGrounds(j)
	default:
		return waiting, obstacle
	}
}

func healthGrounds(j duck.Judgement) string { return withGrounds(string(j.Health), j.Readiness) }

func withGrounds(text string, r duck.Readiness) string {
	if grounds := describe(r); grounds != "" {
		return text + " (" + grounds + ")"
	}
	return text
}

func unhealthy(obj duck.Object, j duck.Judgement) string {
	if j.State == duck.StateNotReady && j.Health != duck.Suspended || j.State == duck.StatePending {
		return healthGrounds(j)
	}
	return unready(obj, j)
}

func unready(_ duck.Object, j duck.Judgement) string {
	switch {
	case j.State == duck.StateReady:
		return ""
	case j.Health == duck.Suspended:
		return healthGrounds(j) + "; --allow-suspended lets it pass"
	}
	return stateText(j, false)
}

func remains(obj duck.Object, _ duck.Judgement) string {
	switch finalizers := obj.GetFinalizers(); {
	case obj.GetDeletionTimestamp() == nil:
		return "its deletion has not begun"
	case len(finalizers) > 0:
		return "it is being deleted, and has the finalizers " + strings.Join(finalizers, ", ")
	}
	return "it is being deleted"
}

// stateText gives the state and the grounds for it.
func stateText(j duck.Judgement, p palette) string {
	return withGrounds(p.paint(string(j.State)), j.Readiness)
}

func lacksAddress(obj duck.Object, j duck.Judgement) string {
	if j.Verdict != duck.Conforms {
		return stateText(j, false)
	}
	return staleness(obj, nil)
}

func lacksCondition(obj duck.Object, j duck.Judgement, want apis.Condition) string {
	if duck.IsStandIn(obj) {
		return stateText(j, false)
	}
	c := apis.StatusOf(obj).Condition(want.Type)
	if c == nil {
		return "it has no " + want.Type + " condition"
	}
	if !strings.EqualFold(string(c.Status), string(want.Status)) {
		return withGrounds(c.String(), duck.Readiness{Reason: c.Reason, Message: c.Message})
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
