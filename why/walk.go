package why

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/duckwatch/duckwatch/duck"
)

// maxDepth bounds a tree, which a dump could make as deep as it is long.
const maxDepth = 32

// A walk is the making of one answer. It judges each object once, however many lead to it.
type walk struct {
	*reader
	index
	now time.Time
	// asked is the object of a Walk, of which more is told than of the others.
	asked *object

	branches map[Ref]*branch
	listed   map[place]bool
	swept    map[string][]*object
	// warnings has a shelf for each namespace whose Events were asked for.
	warnings map[string]*shelf
}

func (w *Walker) begin(ctx context.Context) (*walk, error) {
	catalog, err := w.source.catalog(ctx)
	if err != nil {
		return nil, err
	}
	return &walk{
		reader: &reader{Walker: w, catalog: catalog, charged: map[place]bool{}}, index: newIndex(), now: w.source.now(),
		branches: map[Ref]*branch{}, listed: map[place]bool{}, swept: map[string][]*object{}, warnings: map[string]*shelf{},
	}, nil
}

// A branch is an object as a walk has judged it, with all that it leads to.
type branch struct {
	*object
	// Diagnosis is the object's own, unless what it leads to makes it degraded.
	duck.Diagnosis
	depth int
	// isOpen is true while the walk is below it.
	isOpen bool

	isMissing bool
	// holds is the object whose deletion waits for this one.
	holds *Ref
	// isIdle is true of a task that runs, and of a claim that no pod needs yet. They are not healthy, and nothing is wrong.
	isIdle bool
	// isSettled says that convict has decided which edges explain it.
	isSettled bool
	// wantsNotes says that it is part of a healthy object that was asked about.
	wantsNotes bool

	// lastChange is the latest time that it, or something that it owns, tells of.
	lastChange time.Time

	events []Event
	said   *statement
	notes  []string
	// hints are told only if it is the cause.
	hints []string
	// unchecked has the targets that could not be read, by the cause.
	unchecked map[string][]string

	// edges have the most relevant first, and shown are those that a tree draws.
	edges, shown []*edge
	// cause is the branch, at or below this one, that explains it. It is nil if all is
	// healthy. next leads there, in so many steps.
	cause *branch
	next  *edge
	steps int
	// waitsFor is a branch above that it refers back to, and that could explain it.
	waitsFor *branch
	isRetry  bool
	// likeness is equal for branches that one can stand for.
	likeness likeness
}

// An edge leads from a branch to what it owns or refers to.
type edge struct {
	*branch
	// link is nil for what is owned.
	link *link
	// isOld is true of an earlier revision, and of a pod that has been replaced.
	isOld    bool
	explains bool
	rank     int
}

func leaf(o *object) *branch { return &branch{object: o, Diagnosis: o.Diagnosis} }

func (b *branch) isTroubled() bool { return b.Health == duck.Failed || b.Health == duck.Degraded }

// degrade gives a diagnosis that takes more than the object itself. The first stands.
func (b *branch) degrade(reason, message string) {
	if !b.isTroubled() {
		b.Diagnosis, b.said, b.isSettled = duck.Diagnosis{Health: duck.Degraded, Reason: reason, Message: message, Rule: ownRule}, nil, true
	}
}

// convict says that these edges explain b as far as they are in trouble, and no others do.
func (b *branch) convict(edges ...*edge) {
	b.isSettled = true
	for _, e := range edges {
		e.explains = e.cause != nil
	}
}

// remark adds a note that is also told if b is the cause.
func (b *branch) remark(note string) { b.notes, b.hints = append(b.notes, note), append(b.hints, note) }

func (b *branch) notChecked(what string, err error) {
	if b.unchecked == nil {
		b.unchecked = map[string][]string{}
	}
	b.unchecked[brief(err)] = append(b.unchecked[brief(err)], what)
}

func (k *walk) visit(ctx context.Context, o *object, depth int) *branch {
	return k.judge(ctx, &branch{object: o, Diagnosis: o.Diagnosis, depth: depth, wantsNotes: o == k.asked && o.Health == duck.Healthy})
}

func (k *walk) judge(ctx context.Context, b *branch) *branch {
	if known := k.branches[b.Ref]; known != nil {
		if !known.isOutdated() {
			return known
		}
		b.isRetry = true
	}
	k.branches[b.Ref], b.isOpen = b, true
	defer func() { b.isOpen = false }()

	warnings := func() []Event { return k.warningsOf(ctx, b.object) }
	if b.pod != nil && !b.isTroubled() && b.pod.isReady {
		if d, ok := b.pod.keepsRestarting(k.now, warnings); ok {
			b.Diagnosis = d
		}
	}
	if b.Health != duck.Healthy || b.object == k.asked {
		b.events = warnings()
	}
	b.lastChange = b.changed
	for _, o := range k.findOwned(ctx, b) {
		if e := k.descend(ctx, b, o, nil); e != nil && e.lastChange.After(b.lastChange) {
			b.lastChange = e.lastChange
		}
	}
	b.markOld()
	b.inheritKills()
	b.explainOldPods()
	if b.groupKind() == cronJobs && b.Health == duck.Healthy {
		b.checkRuns(warnings())
	}
	k.followReferences(ctx, b)
	k.describeOwners(ctx, b)

	b.isIdle = b.isIdle || b.Health == duck.Progressing && b.Reason == "Running" && len(b.events) == 0
	b.weighEdges()
	k.findMakers(ctx, b)
	b.chooseCause()
	b.chooseShown()
	return b
}

// isOutdated is true of a branch that was taken to be in a cycle, which then turned out to have a cause outside.
func (b *branch) isOutdated() bool {
	if b.isOpen || b.isRetry || b.cause == nil || b.cause.waitsFor == nil {
		return false
	}
	return !b.cause.waitsFor.isOpen && b.cause.waitsFor.cause != b.cause
}

// descend adds the edge from b to o, unless that closes a cycle or is too deep.
func (k *walk) descend(ctx context.Context, b *branch, o *object, l *link) *edge {
	e := &edge{link: l}
	switch known := k.branches[o.Ref]; {
	case known != nil && known.isOpen:
		b.leadBack(known, l)
		return nil
	case b.depth == maxDepth:
		if note := fmt.Sprintf("what it leads to is left out, past the limit of %d levels", maxDepth); !slices.Contains(b.notes, note) {
			b.notes = append(b.notes, note)
		}
		return nil
	case l != nil && o.Health == duck.Healthy && !o.isSilent && o.pod == nil && o.workload == nil:
		e.branch = leaf(o) // its own status answers for all that is behind it
	default:
		e.branch = k.judge(ctx, &branch{object: o, Diagnosis: o.Diagnosis, depth: b.depth + 1, wantsNotes: b.wantsNotes && l == nil})
	}
	b.edges = append(b.edges, e)
	return e
}

// leadBack records that b leads to a branch that the walk came through.
func (b *branch) leadBack(above *branch, l *link) {
	switch {
	case l == nil:
		b.notes = append(b.notes, fmt.Sprintf("it owns %s, which makes a cycle", above.Ref))
	case l.picksPods(), l.isHold:
		b.waitsFor = above
	case b.Health == duck.Healthy || above.Health == duck.Healthy || b.isOwnedBy(above.groupKind(), above.Name):
	case above == b && (l.kind == "" || l.isListed()): // a name of its own for something else, or it manages itself
	case b.statement().supports(l.ifTroubled, &edge{link: l, branch: &branch{object: above.object, cause: leaf(&object{Ref: above.Ref})}}):
		b.waitsFor = above
		b.remark(fmt.Sprintf("%s leads back to %s, which makes a cycle", l.field, above.Ref))
	}
}

// checkRuns degrades a CronJob that was refused its latest Job, or whose Job is stuck. Its status shows neither.
func (b *branch) checkRuns(warnings []Event) {
	for _, w := range warnings {
		if w.Reason == refusalReason && !slices.ContainsFunc(b.edges, func(e *edge) bool { return !e.created.Before(w.Last.Time) }) {
			b.degrade(w.Reason, w.Message)
		}
	}
	for _, e := range b.edges {
		if !e.isOld && !e.Finished && e.cause != nil && (e.cause.Health == duck.Degraded || e.Reason == "NoPods" && e.isRefused()) {
			b.degrade("RunStuck", fmt.Sprintf("its run %s is not getting on", e.Ref))
			b.convict(e)
		}
	}
}

// explainOldPods tells how to get past a StatefulSet's broken pod, which not even a rollback replaces.
func (b *branch) explainOldPods() {
	for _, e := range b.edges {
		if b.groupKind() == statefulSets && e.isOld && e.Health == duck.Degraded {
			e.hints = append(e.hints, fmt.Sprintf("it is of an earlier revision, and %s may not replace it until it is ready or deleted", b.Ref))
		}
	}
}

// inheritKills degrades a workload whose pod keeps being killed, which its status shows only now and then.
func (b *branch) inheritKills() {
	if b.Health != duck.Healthy {
		return
	}
	for _, e := range b.edges {
		if e.Reason == killReason && e.Rule == ownRule && (e.pod != nil || e.groupKind() == replicaSets && !e.isOld) {
			b.Diagnosis = duck.Diagnosis{Health: duck.Degraded, Reason: killReason, Message: "a pod of it is ready only between restarts", Since: e.Since, Rule: ownRule}
			return
		}
	}
}
