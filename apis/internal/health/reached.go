package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/duckwatch/duckwatch/duck"
)

// The conventions that compare what an object has with what it is to have.

// replicaCounts reads counts that are named as a built-in workload names them.
func replicaCounts(r *report) clue {
	desired, hasDesired := r.spec.number("replicas")
	if shards, _ := r.status.number("shards"); shards > 1 {
		if existing, _ := r.status.number("replicas"); existing == desired*shards {
			desired = existing // the spec counts for one shard, and the status for all
		}
	}
	if !hasDesired {
		if desired, hasDesired = r.status.number(desiredNames...); !hasDesired {
			return clue{}
		}
	}
	n, counted := rollout{desired: desired, available: desired}, false
	for _, name := range availableNames {
		if count, ok := r.status.number(name); ok {
			inUse, _ := r.status.number("allocatedReplicas") // a pool counts these apart from the ready
			n.available, counted = min(n.available, count+inUse), true
		}
	}
	if unavailable, _ := r.status.number(unavailableNames...); unavailable > 0 {
		n.available, counted = max(0, min(n.available, desired-unavailable)), true
	}
	strategy, held := r.updateStrategy()
	if count, ok := r.status.number("updatedAvailableReplicas", "updatedReadyReplicas"); ok && held == 0 && strategy != onDelete && r.parent == nil {
		n.available, counted = min(n.available, count), true
	}
	existing, hasExisting := r.status.number("replicas")
	updated, hasUpdated := r.status.number(updatedNames...)
	speaksOfReady := func(f field) bool { return f.words.has(haveWords...) || f.words.has("unavailable") }
	if hasUpdated && !r.isSummedUp() && !slices.ContainsFunc(r.fields, speaksOfReady) {
		n.available = 0 // what counts the updated counts the ready too, and leaves out a zero
	}
	switch {
	case hasUpdated && r.parent == nil: // a part has no strategy to go by
		n.existing, n.updated, n.toUpdate = existing, updated, toUpdate(desired, strategy, held)
	case counted && r.parent == nil && r.headline == nil:
		n.existing = existing
	case hasExisting && len(r.summaries) == 0 && !counted: // it has no other count
		n.existing, n.available = existing, min(existing, n.available)
	}
	switch d := n.diagnose(); {
	case d.Health != duck.Healthy && r.parent != nil:
		d.Message = withDetail(r.path(), d.Message)
		return clue{Diagnosis: d}
	case d.Health != duck.Healthy:
		return clue{Diagnosis: d}
	case held > 0 && hasUpdated && updated < desired:
		// Kinds differ in what a partition counts, so only that the rollout is held is sure.
		return clue{Diagnosis: finding(duck.Suspended, "Partitioned", n.noteHeldBack(d).Message)}
	case counted && (desired > 0 || r.observed.Known): // with none wanted, the counts are zero before a controller has looked, too
		return clue{Diagnosis: d}
	}
	return clue{}
}

func (r *report) updateStrategy() (strategyType string, partition int64) {
	strategy := membersOf(r.spec["updateStrategy"])
	partition, ok := strategy.number("partition")
	if !ok {
		partition, _ = membersOf(strategy["rollingUpdate"]).number("partition")
	}
	return strategy.text("type"), partition
}

func (r *report) isScaledToZero() bool {
	desired, hasDesired := r.spec.number("replicas")
	existing, _ := r.status.number("replicas")
	return hasDesired && desired == 0 && existing == 0
}

var (
	haveWords = []string{"ready", "available", "healthy"}
	wantWords = []string{"desired", "expected"}
	// stageWords count those that have come part of the way.
	stageWords = []string{"current", "updated", "uptodate"}
	// countWords are left out of a count's name to find what it counts.
	countWords = slices.Concat(haveWords, wantWords, []string{"count", "current", "num", "number", "of", "total"})
	// unitNouns are all meant to be available, as addresses or bytes are not.
	unitNouns = []string{"brokers", "instances", "machines", "members", "nodes", "pods", "replicas", "servers", "shards", "workers"}
)

// counts pairs other counts by their names, as readyNodes with expectedNodes, and reads those written as 2/3.
func counts(r *report) (gravest clue) {
	wanted := sync.OnceValue(r.wantedCounts)
	for _, f := range r.fields {
		have, isCount := numberOf(f.value)
		switch {
		case f.words.has(settingWords...) || f.isOfAnotherTime():
		case isCount && have > 0 && f.words.has("unhealthy", "degraded", "failing"):
			gravest = gravest.or(r.says(duck.Degraded, "Unhealthy", f.name, strconv.FormatInt(have, 10)))
		case have > 0 && f.isOfTheUnready():
			gravest = gravest.or(r.says(duck.Progressing, "NotReady", f.name, strconv.FormatInt(have, 10)))
		case len(itemsOf(f.value)) > 0 && f.isOfTheUnready():
			gravest = gravest.or(r.says(duck.Progressing, "NotReady", f.name, "not empty"))
		case isCount && f.words.has(haveWords...) && !f.words.isNegated() && !slices.Contains(availableNames, f.name):
			noun := f.words.without(countWords...)
			if want, ok := wanted()[noun]; ok && (!f.words.has("available") || slices.Contains(unitNouns, noun)) {
				gravest = gravest.or(r.tally(f.name, have, want))
			}
		case isCount && f.words.has(stageWords...) && !f.words.has("replicas") && !slices.Contains(updatedNames, f.name):
			// These may fall short, but to have them all does not show that they are well.
			noun := f.words.without(slices.Concat(countWords, stageWords)...)
			if want := wanted()[noun]; have < want && slices.Contains(unitNouns, noun) && r.parent == nil && !r.isTask() {
				gravest = gravest.or(r.tally(f.name, have, want))
			}
		case f.words.has(haveWords...) || f.words.has("replicas"):
			first, second, _ := strings.Cut(textOf(f.value), "/")
			have, hasFirst := numberOf(first)
			if want, hasSecond := numberOf(second); hasFirst && hasSecond {
				gravest = gravest.or(r.tally(f.name, have, want))
			}
		}
	}
	return gravest
}

// isOfTheUnready reports whether a member counts or lists what is not ready, as unreadyMembers does.
func (f field) isOfTheUnready() bool {
	return f.words.has("unready") || (f.words.has("not") && f.words.has("ready")) ||
		(f.words.has("unavailable", "offline") && f.words.has(unitNouns...) && !slices.Contains(unavailableNames, f.name))
}

// wantedCounts gives how many there should be of each noun, and under "" of whatever is counted.
func (r *report) wantedCounts() map[string]int64 {
	wanted := map[string]int64{}
	if n, ok := r.spec.number("replicas"); ok {
		for _, noun := range []string{"", "instances", "members", "nodes", "pods"} {
			wanted[noun] = n
		}
	}
	for _, explicit := range []bool{false, true} {
		for _, f := range r.fields {
			n, ok := numberOf(f.value)
			if !ok || f.words.has(wantWords...) != explicit || (!explicit && f.words.has("current", "ready", "available", "healthy")) {
				continue
			}
			noun := f.words.without(countWords...)
			if wanted[noun] = n; explicit || noun == "size" || noun == "replicas" {
				wanted[""] = n
			}
		}
	}
	if n, ok := r.spec.number("instances", "count"); ok {
		wanted["instances"], wanted["nodes"] = n, n
	}
	return wanted
}

func (r *report) tally(name string, have, want int64) clue {
	switch {
	case have < want:
		return r.says(duck.Progressing, "NotReady", name, fmt.Sprintf("%d of %d", have, want))
	case want > 0:
		return clue{Diagnosis: healthy}
	}
	return clue{}
}

// versions compares currentRevision with updateRevision, and the like.
func versions(r *report) clue {
	if strategy, _ := r.updateStrategy(); strategy == onDelete {
		return clue{}
	}
	for _, f := range r.fields {
		current := textOf(f.value)
		noun, isCurrent := strings.CutPrefix(f.name, "current")
		if f.name == "version" {
			noun, isCurrent = "Version", true
		}
		if current == "" || !isCurrent || !f.words.endsIn("revision", "version", "hash", "image", "primary") {
			continue
		}
		for _, prefix := range []string{"desired", "target", "update"} {
			if wanted := r.status.text(prefix + noun); wanted != "" && wanted != current {
				return r.says(duck.Progressing, "Updating", f.name, current+", and not yet "+wanted)
			}
		}
	}
	return clue{}
}

// A parentKey is a parentRef with Gateway API's defaults.
type parentKey struct{ kind, namespace, name, section string }

// parents finds one in spec.parentRefs that status.parents says nothing of.
func parents(r *report) clue {
	entries := itemsOf(r.status["parents"])
	if len(entries) == 0 {
		return clue{}
	}
	keyOf := func(value any) parentKey {
		ref := membersOf(value)
		return parentKey{cmp.Or(ref.text("kind"), "Gateway"), cmp.Or(ref.text("namespace"), r.object.GetNamespace()), ref.text("name"), ref.text("sectionName")}
	}
	reported := map[parentKey]bool{}
	for _, entry := range entries {
		if key := keyOf(membersOf(entry)["parentRef"]); len(itemsOf(membersOf(entry)["conditions"])) > 0 {
			reported[key] = true
		}
	}
	for i, ref := range itemsOf(r.spec["parentRefs"]) {
		key := keyOf(ref)
		if whole := (parentKey{key.kind, key.namespace, key.name, ""}); !reported[key] && !reported[whole] {
			return clue{Diagnosis: finding(duck.Progressing, "NotAccepted", fmt.Sprintf("nothing has accepted spec.parentRefs[%d], %s %s", i, key.kind, key.name))}
		}
	}
	return clue{}
}
