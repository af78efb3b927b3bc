package health

import (
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// The names and words that the conventions know. Words and types are in lower case.

// The types of conditions.
var (
	// goalTypes sum an object up, and are false while there is work to do.
	goalTypes = []string{"ready", "succeeded", "available", "complete", "completed", "established", "programmed", "installed", "deployed"}
	// verdictTypes sum an object up, and are false when something is wrong. So does any type that ends in Synced or Healthy.
	verdictTypes = []string{"accepted", "admitted", "reconciled", "valid", "resolvedrefs"}
	// finalTypes are true when the controller has given up. So is any type that ends in Terminal.
	finalTypes = []string{"stalled", "invalidspec"}
	// earlyTypes are true long before an object is well.
	earlyTypes = []string{"running", "active", "initialized", "initialised", "launched", "scheduled", "started"}
	// restingWords end the types that are true while an object rests.
	restingWords = []string{"paused", "suspended", "stopped", "hibernated", "hibernating", "hibernation", "shutdown"}
)

// The names of members.
var (
	pauseNames      = []string{"suspend", "suspended", "pause", "paused", "stopped", "shutdown"}
	phaseNames      = []string{"phase", "state", "status", "health", "compliant"}
	generationNames = []string{
		"observedGeneration", "lastObservedGeneration", "observed_generation", "reconciledGeneration", "lastReconciledGeneration",
		"appliedGeneration", "lastAppliedGeneration", "syncedGeneration", "lastSyncedGeneration",
	}
	// goalNames are false while there is work to do, and verdictNames when something is wrong.
	goalNames    = []string{"ready", "isReady", "readyToUse", "available", "succeeded", "synced", "reconciled", "provisioned"}
	verdictNames = []string{"healthy", "success", "successful", "pass", "passed", "valid"}

	desiredNames     = []string{"desiredReplicas", "desiredNumberScheduled", "replicas"}
	availableNames   = []string{"readyReplicas", "availableReplicas", "numberReady", "numberAvailable"}
	unavailableNames = []string{"unavailableReplicas", "numberUnavailable"}
	updatedNames     = []string{"updatedReplicas", "upToDateReplicas", "updatedNumberScheduled"}
)

// The words in the names of members.
var (
	startWords = []string{"start", "started"}
	endWords   = []string{"end", "ended", "finish", "finished", "complete", "completed", "completion", "termination"}
	// statusWords end the name of a member that is there to say how something is doing.
	statusWords = []string{"phase", "phases", "state", "states", "status", "statuses", "health", "compliant", "result", "outcome", "verdict"}
	// otherTimeWords mark what was or is to be, and copies of a spec.
	otherTimeWords = setOf(`archived attempt attempts deprecated desired events executions expected histories historical history
		initial journal log logs next old original past prev previous prior recent requested retries revisions runs spec
		template timeline transitions`)
	// settingWords mark a setting that is named after the trouble that it is about.
	settingWords = []string{"allow", "allowed", "ignore", "ignored", "level", "max", "min", "on", "policy", "severity", "threshold", "tolerated"}
)

var (
	// failureWords leave no doubt, as some other words for trouble do.
	failureWords = []string{
		"aborted", "broken", "crashed", "degraded", "error", "errored", "errors", "failed", "failing", "failure", "faulted", "invalid", "rejected", "unhealthy",
	}
	// doneWords say that a piece of work has ended well.
	doneWords = []string{"complete", "completed", "done", "finished", "succeed", "succeeded", "success", "successful", "successfully"}
	// finalPhases are final only as a whole phase: UpdateFailed is usually tried again.
	finalPhases = []string{"failed", "failure", "aborted", "canceled", "cancelled"}
	// taskWords end the name of a kind that runs to completion.
	taskWords = []string{"backup", "build", "experiment", "job", "migration", "restore", "run", "task", "workflow"}
	// stepWords end a type that is true once a step is done, as the healthy words do. As a phase they may be the first of many.
	stepWords = setOf(`acquired added allocated assigned authenticated authorized balanced built checked cleanedup cloned collected copied
		created downloaded enforced ensured fetched joined loaded matched met migrated mounted obtained
		prepared processed provided pulled pushed reachable registered rendered renewed retrieved
		rotated saved scheduled sent signed stored updated validated written`)
	// firstStepWords are for steps that do not count while an early condition shows that more is to come.
	firstStepWords = []string{"created", "registered", "scheduled", "successful"}
	// optionWords are for what an object is well with or without.
	optionWords = []string{"allowed", "applicable", "enabled", "limited", "managed", "needed", "required", "used"}
	// workNouns are work as a phase, but elsewhere may be only its subject: UpgradeSucceeded.
	workNouns = setOf(`bootstrap creation failover initialization installation maintenance migration new recovery restart rollout setup update upgrade`)
	// unfinishedWords start a type that is true while the rest of it is not: PartiallyReady.
	unfinishedWords = []string{"awaiting", "partial", "partially", "pending", "waiting"}
	// steadyWords end in -ing, and yet are not work that will end.
	steadyWords = setOf(`accepting binding existing following forwarding leading listening logging matching mirroring monitoring
		networking nothing operating passing polling publishing receiving replicating routing streaming tracing watching working`)
)

// vocabulary has the words that controllers use in phases, reasons and the types of conditions.
var vocabulary = indexWords(map[duck.Health]string{
	duck.Degraded: `abandoned abort aborted alarm alreadyexists backoff bad blocked broken canceled cancelled cannot conflict
		conflicted conflicting conflicts corrupt corrupted crash crashed crashing crashloop critical dead deadline declined
		degraded denied disconnected down drifted duplicate err error errored errors evicted exceeded exception exhausted
		expired fail failed failing failure failures fallback fatal fault faulted faulty forbidden impaired inaccessible inadmissible
		incompatible inconsistent infeasible insufficient interrupted invalid killed lost malformed misconfigured
		misconfiguration mismatch missing noncompliant notfound offline orphaned outage pressure problem problems
		recoverable red refused rejected revoked rollback rolledback stalled stuck throttled timedout timeout unable unauthenticated
		unauthorized unavailable unhealthy unreachable unrecoverable unresolved unresponsive unsatisfiable unschedulable
		unstable unsuccessful unsupported violated violation violations warn warning yellow`,
	duck.Suspended:   `disabled frozen halted hibernated hibernating hibernation inactive paused shutdown sleeping stopped suspended`,
	duck.Terminating: `deleted deleting deprovisioning destroying terminating uninstalling`,
	duck.Progressing: `activating applying attaching awaited awaiting bootstrapping building changes cloning configuring connecting
		creating decommissioning deploying disrupting downloading draining expanding finalising finalizing importing
		incomplete init initialising initializing inprogress inspecting installing issuing joining launching loading migrating
		modifying notready outdated outofdate outofsync partial partially pausing pending planning preparing processing progress
		progressing promoting propagating provisioning pulling queued rebalancing rebooting rebuilding reconciling recovering
		recreating registering remediating replacing requested resharding resizing restarting restartrequired restoring resuming
		retrying rolling scaling scalingdown scheduling stale starting stopping submitted suspending switchover syncing
		updating upgrading uploading validating verifying wait waiting`,
	duck.Healthy: `accepted activated active admitted applied approved attached available bound complete completed compliant
		configured connected delivered deployed distributed done enabled established exists exported finished fulfilled generated
		good granted green healthy idle imported initialised initialized installed insync inuse issued latest live merged normal ok
		online operational pass passed populated programmed promoted propagated protected provisioned published ready
		reconciled released replicated resolved restored running satisfied serving stable steady succeed succeeded success successful
		successfully synced synchronised synchronized upgraded uploaded uptodate valid verified`,
})

// compounds are the runs of words that mean something as one.
var compounds = []phrase{
	{"not", "found"}, {"back", "off"}, {"timed", "out"}, {"up", "to", "date"}, {"out", "of", "date"}, {"out", "of", "sync"},
	{"in", "sync"}, {"in", "use"}, {"non", "compliant"}, {"scaling", "down"}, {"scale", "down"}, {"scaled", "down"}, {"shut", "down"},
	{"already", "exists"}, {"rolled", "back"}, {"cleaned", "up"}, {"restart", "required"}, {"dead", "letter"},
	{"with", "warning"}, {"with", "warnings"},
}

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func indexWords(lists map[duck.Health]string) map[string]duck.Health {
	index := map[string]duck.Health{}
	for health, list := range lists {
		for word := range setOf(list) {
			if index[word] != "" {
				panic("the word " + word + " has two meanings")
			}
			index[word] = health
		}
	}
	return index
}
