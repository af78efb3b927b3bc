package apis

import (
	"slices"

	"github.com/duckwatch/duckwatch/duck"
)

// This file has the conventions as tables. docs/ducks.md has them in words.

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
var conventions = slices.Concat(conditionConventions, []convention{
	{"phase", phase},
	{"error-field", errorField},
	{"boolean", boolean},
	{"replicas", replicaCounts},
	{"schedule", schedule},
	{"part-conditions", partConditions},
	{"part-phases", partPhases},
	{"unreadable", unreadable},
})

var byGravity = []duck.Health{"", duck.Healthy, duck.Unknown, duck.Progressing, duck.Terminating, duck.Suspended, duck.Degraded, duck.Failed}

// The types of conditions, in lower case.
var (
	// goalTypes sum an object up, and are false while there is work to do.
	goalTypes = []string{"ready", "succeeded", "available", "complete", "completed", "established", "programmed", "installed", "deployed"}
	// verdictTypes sum an object up, and are false when something is wrong. So does any type that ends in Synced or Healthy.
	verdictTypes = []string{"accepted", "admitted", "reconciled", "valid", "resolvedrefs"}
	// finalTypes are true when the controller has given up. So is any type that ends in Terminal.
	finalTypes = []string{"stalled", "invalidspec"}
	// earlyTypes are true long before an object is well.
	earlyTypes = []string{"running", "active", "initialized", "initialised"}
	// restingTypes end the types that are true while an object rests.
	restingTypes = []string{"paused", "suspended", "stopped", "hibernated", "hibernation"}
)

// The members of a spec, and of its update strategy, that pause an object.
var pauseNames = []string{"suspend", "suspended", "pause", "paused"}

// The members of a status.
var (
	phaseNames = []string{"phase", "state", "status", "health", "compliant"}
	errorNames = []string{"error", "errorMessage", "errorMsg", "errMsg", "failureMessage", "failureReason"}
	// goalNames are false while there is work to do, and verdictNames when something is wrong.
	goalNames    = []string{"ready", "readyToUse", "available"}
	verdictNames = []string{"healthy", "success", "pass", "passed"}
	booleanNames = slices.Concat(goalNames, verdictNames)
	// startNames mark a task, for which running is not the goal.
	startNames = []string{"startedAt", "startTime", "startTimestamp"}

	desiredNames     = []string{"desiredReplicas", "desiredNumberScheduled", "replicas"}
	availableNames   = []string{"readyReplicas", "availableReplicas", "numberReady", "numberAvailable"}
	unavailableNames = []string{"unavailableReplicas", "numberUnavailable"}
	updatedNames     = []string{"updatedReplicas", "upToDateReplicas", "updatedNumberScheduled"}
)

// finalPhases are final only as a whole phase: UpdateFailed is usually tried again.
var finalPhases = []string{"failed", "failure", "aborted", "canceled", "cancelled"}

// vocabulary has the words that controllers use in phases, reasons and the types of conditions.
var vocabulary = indexWords(map[duck.Health]string{
	duck.Degraded: `abort aborted alarm backoff bad blocked broken canceled cancelled cannot conflict conflicted corrupt
		corrupted crash crashed crashing critical dead deadline degraded denied disconnected down err error errored
		errors evicted exceeded exception expired fail failed failing failure failures fallback fatal fault faulted
		faulty forbidden inaccessible incompatible insufficient invalid lost misconfigured mismatch missing
		noncompliant notfound offline orphaned pressure recoverable red refused rejected revoked stalled stuck
		timedout timeout unable unauthorized unavailable unhealthy unreachable unrecoverable unresolved
		unschedulable unsupported violated violation violations warn warning yellow`,
	duck.Suspended:   `disabled halted hibernated hibernating hibernation paused stopped suspended`,
	duck.Terminating: `deleting deprovisioning destroying terminating uninstalling`,
	duck.Progressing: `activating applying attaching awaiting bootstrapping building changes cloning configuring connecting
		creating decommissioning deploying disrupting downloading draining expanding finalising finalizing importing
		init initialising initializing inprogress inspecting installing issuing joining launching migrating
		modifying notready outofsync partial partially pausing pending planning preparing processing progress
		progressing promoting propagating provisioning pulling queued rebalancing rebooting reconciling recovering
		registering replacing requested resharding resizing restarting restoring resuming retrying rolling scaling
		scalingdown scheduling starting stopping submitted suspending switchover syncing unready updating upgrading
		uploading validating verifying waiting`,
	duck.Healthy: `accepted active admitted applied attached available bound complete completed compliant configured
		connected deployed done established exists finished good green healthy idle initialised initialized
		installed insync issued latest live normal ok online operational passed populated programmed promoted
		propagated provisioned published ready reconciled resolved running serving stable succeed succeeded success
		successful successfully synced synchronized uptodate valid`,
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
	for _, s := range r.summaries {
		lagging = append(lagging, s.ObservedGeneration)
	}
	i := slices.IndexFunc(lagging, func(g Generation) bool { return g.Behind(r.generation) })
	if i < 0 || (c.Health != duck.Healthy && c.observed.Known && i > 0) {
		return c
	}
	d := stale(r.generation, lagging[i].Value)
	if c.Health == duck.Degraded || c.Health == duck.Failed {
		d.Message += "; it last said " + c.Reason + ": " + c.Message
	}
	d.Rule = ruleStale
	return clue{Diagnosis: d}
}

const ruleStale = "stale"
