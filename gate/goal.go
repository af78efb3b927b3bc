package gate

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
)

// A goal is what a wait asks of each object.
type goal struct {
	// readAs is the duck that the objects are read as.
	readAs *duck.Definition
	// obstacle says why an object does not meet the goal, or returns "".
	obstacle func(duck.Object, duck.Judgement) string
	// met ends the line of an object that does.
	met string

	isReadiness, isDeletion, failsFast, allowsSuspended bool
}

const isGone = "is gone"

func isHealth(d *duck.Definition) bool {
	_, ok := d.Type.(*apis.Checkup)
	return ok
}

func (o Options) parseGoal() (goal, error) {
	d, text := cmp.Or(o.Duck, apis.HealthDuck), cmp.Or(o.For, "ready")
	g := goal{readAs: d, failsFast: ptr.Deref(o.FailFast, isHealth(d))}
	word, condition, _ := strings.Cut(text, "=")
	conditionType, status, hasStatus := strings.Cut(condition, "=")
	switch {
	case strings.EqualFold(text, "ready"):
		g.obstacle, g.met, g.isReadiness, g.allowsSuspended = unready, "is ready", true, o.AllowSuspended
		if isHealth(d) {
			g.obstacle, g.met = unhealthy, "is healthy"
		}
	case strings.EqualFold(text, "address"):
		g.readAs, g.obstacle, g.met = apis.AddressableDuck, lacksAddress, "has an address"
	case strings.EqualFold(text, "delete"):
		g.obstacle, g.isDeletion, g.failsFast = remains, true, false
	case strings.EqualFold(word, "condition") && conditionType != "" && hasStatus == (status != ""):
		want := apis.Condition{Type: conditionType, Status: apis.ConditionStatus(cmp.Or(status, string(apis.ConditionTrue)))}
		g.obstacle, g.met = func(obj duck.Object, j duck.Judgement) string { return lacksCondition(obj, j, want) }, "has "+want.String()
		if isHealth(d) { // which keeps no conditions
			g.readAs = apis.ConditionsDuck
		}
	default:
		return g, fmt.Errorf("%q is none of ready, address, delete and condition=TYPE[=STATUS]", text)
	}
	return g, nil
}

// assess gives an object's outcome, and the grounds for it.
func (g goal) assess(obj duck.Object, j duck.Judgement) (Outcome, string) {
	switch obstacle := g.obstacle(obj, j); {
	case obstacle == "" && (j.Reason == "PartlyUpdated" || j.Reason == "NoNodes"):
		return Met, bulletin.WithGrounds(g.met, j.Reason, j.Message)
	case obstacle == "":
		return Met, g.met
	// A CronJob's status is about its last run, and its next may be a month away.
	case g.isReadiness && j.Rule == cronJobs.Kind:
		return Met, "exists, and no run is waited for: it is " + healthGrounds(j)
	case j.Health == duck.Suspended && g.allowsSuspended:
		return Met, "is suspended"
	case j.Health == duck.Failed && g.failsFast:
		return Failed, healthGrounds(j)
	default:
		return Waiting, obstacle
	}
}

func healthGrounds(j duck.Judgement) string {
	return bulletin.WithGrounds(string(j.Health), j.Reason, j.Message)
}

func stateGrounds(j duck.Judgement) string {
	return bulletin.WithGrounds(string(j.State), j.Reason, j.Message)
}

func unhealthy(obj duck.Object, j duck.Judgement) string {
	if j.State == duck.StateNotReady || j.State == duck.StatePending {
		return healthGrounds(j)
	}
	return unready(obj, j)
}

func unready(_ duck.Object, j duck.Judgement) string {
	switch {
	case j.State == duck.StateReady:
		return ""
	case j.Health == duck.Suspended:
		return healthGrounds(j)
	}
	return stateGrounds(j)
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

func lacksAddress(obj duck.Object, j duck.Judgement) string {
	if j.Verdict != duck.Conforms {
		return stateGrounds(j)
	}
	return staleness(obj, nil)
}

func lacksCondition(obj duck.Object, j duck.Judgement, want apis.Condition) string {
	if duck.IsStandIn(obj) {
		return stateGrounds(j)
	}
	c := apis.StatusOf(obj).Condition(want.Type)
	if c == nil {
		return "it has no " + want.Type + " condition"
	}
	if !strings.EqualFold(string(c.Status), string(want.Status)) {
		return bulletin.WithGrounds(c.String(), c.Reason, c.Message)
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
