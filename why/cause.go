package why

import (
	"cmp"
	"slices"

	"github.com/duckwatch/duckwatch/duck"
)

// weighEdges decides which edges explain b.
func (b *branch) weighEdges() {
	for _, e := range b.edges {
		switch {
		case e.cause == nil, b.isSettled:
		case b.Health == duck.Suspended:
		case e.link == nil:
			e.explains = b.isExplainedByPart(e)
		default:
			e.explains = b.isExplainedByTarget(e)
		}
	}
}

// isExplainedByPart reports whether the cause below something that b owns says more than b does itself.
func (b *branch) isExplainedByPart(e *edge) bool {
	cause := e.cause
	switch {
	case b.Health == duck.Terminating:
		return e.Health == duck.Terminating
	case e.Health == duck.Healthy && cause.Health == duck.Failed: // its owner has moved on
		return false
	case e.isOld && e.pod != nil && b.replacesPods() && b.hasMovedOn(e.pod):
		return false
	case e.isOld && b.isTroubled() && !b.statement().supports(unlessExplained, e):
		return false
	case cause.Health == duck.Unknown, cause.Health == duck.Terminating, cause.isIdle:
		return !b.isTroubled() && len(b.events) == 0
	case cause.Health == duck.Progressing && len(cause.events) == 0:
		return len(b.events) == 0 && (!b.isTroubled() || b.statement().supports(unlessExplained, e))
	}
	return cause.Health != duck.Failed || !isCustom(b.Group) || b.Health == duck.Healthy || b.statement().supports(unlessAtFault, e)
}

// hasMovedOn reports whether a workload has made another pod in the place of one that ended, or has been refused one.
func (b *branch) hasMovedOn(ended *pod) bool {
	return b.isRefused() ||
		slices.ContainsFunc(b.edges, func(e *edge) bool {
			return e.pod != nil && !e.isOld && (b.groupKind() != daemonSets || cmp.Or(e.pod.node, ended.node) == ended.node)
		})
}

// refusalReason is that of a controller which may not create what it is to own.
const refusalReason = "FailedCreate"

func (b *branch) isRefused() bool {
	return b.Reason == refusalReason || slices.ContainsFunc(b.events, func(e Event) bool { return e.Reason == refusalReason })
}

// isExplainedByTarget reports whether what b refers to is why b is in trouble, and not only in trouble too.
func (b *branch) isExplainedByTarget(e *edge) bool {
	needed, cause := e.link.ifTroubled, e.cause
	if e.isMissing {
		needed = e.link.ifMissing
	} else if isCustom(b.Group) && (e.Health == duck.Terminating || e.isSilent && isCustom(e.Group) && cause.isMissing) { // it is as good as gone
		needed = max(needed, e.link.ifMissing)
	}
	switch {
	case e.link.isHold:
		return true
	case needed <= never, b.Health == duck.Healthy && !b.isSilent, e.Health == duck.Healthy && !e.isSilent:
		return false
	case e.link.field == inMessage:
		return (e.isTroubled() || cause.isTroubled()) && cause.waitsFor == nil
	case b.pod != nil:
		return b.Health != duck.Healthy && b.pod.isHeldBy(b, e)
	}
	said := b.statement()
	isListed := e.link.isListed()
	switch {
	case b.Health == duck.Terminating:
		return said.names(e.Ref) || isListed && e.Health == duck.Terminating
	case e.link.isOnRoute && e.troubledSection != "" && e.link.section != e.troubledSection: // one listener's trouble is not every route's
		return e.link.section == "" && (said.isVague || said.isWaiting || said.names(cause.Ref))
	case isListed && !e.isMissing && said.has(faultWords) && !said.isWaiting && !cause.statement().has(faultWords): // it names what it failed to write
		return false
	case cause.waitsFor != nil:
		return said.names(e.Ref) || said.supports(needed, e) && (said.isVague || said.isWaiting)
	case cause.Health == duck.Unknown, cause.isIdle && cause.groupKind() == claims:
		return said.alludesTo(e) && said.supports(needed, e) // many kinds never report
	case isListed && !cause.isTroubled() && len(cause.events) == 0 && (cause.Health != duck.Progressing || cause.isIdle && b.isTroubled()):
		return said.names(e.Ref)
	}
	return said.supports(needed, e)
}

// How well a cause explains, from the least. Failed is no more than degraded,
// because what has failed stays on after it was replaced.
const (
	byUnknown = iota + 1
	byTerminating
	byFinalizer
	byProgress
	bySuspension
	byPresumedAbsence // nothing shows that the object needs what it lacks
	byWarning
	byTrouble
)

func (b *branch) gravity() int {
	switch {
	case b.holds != nil:
		return byTerminating
	case b.isTroubled():
		return byTrouble
	case b.Health == duck.Progressing && len(b.events) > 0:
		return byWarning
	case b.Health == duck.Suspended:
		return bySuspension
	case b.Health == duck.Progressing && !b.isIdle:
		return byProgress
	case b.Health == duck.Terminating && len(b.finalizers) > 0:
		return byFinalizer
	case b.Health == duck.Terminating:
		return byTerminating
	}
	return byUnknown
}

// relevance ranks an edge of b. Each thing that it goes by outweighs all that follow it.
func (b *branch) relevance(e *edge) (rank int) {
	if e.cause == nil {
		return 0
	}
	isTarget := e.link != nil && e.explains && b.Health != duck.Healthy && !e.link.picksPods()
	gravity := e.cause.gravity()
	if isTarget && e.isMissing && isCustom(b.Group) && !b.isSettled && e.link.ifMissing < always && !b.statement().alludesTo(e) {
		gravity = byPresumedAbsence
	} else if e.link == nil && b.hasOutlived(e) || e.wasCalledOff() {
		gravity = byWarning
	}
	for _, holds := range []bool{
		e.explains, !e.isOld, e.cause.waitsFor == nil,
		isTarget && gravity >= byProgress && b.statement().names(e.Ref),
		isTarget && gravity >= byProgress && isCustom(b.Group) && !e.link.isListed() && b.statement().speaksOfTarget(e),
		e.Health != duck.Healthy || e.holds != nil,
	} {
		if rank *= 2; holds {
			rank++
		}
	}
	return rank*(byTrouble+1) + gravity
}

// hasOutlived reports whether a part is a task that failed long before b's trouble began, or a custom one where another of its kind went well.
func (b *branch) hasOutlived(part *edge) bool {
	if part.Health != duck.Failed || b.Health == duck.Failed || !isCustom(part.Group) && part.groupKind() != jobs {
		return false
	}
	if !part.Since.IsZero() && cmp.Or(b.Since.Time, b.created).Sub(part.Since.Time) > recent && isCustom(b.Group) {
		return true
	}
	return isCustom(part.Group) && slices.ContainsFunc(b.edges, func(e *edge) bool {
		return e.groupKind() == part.groupKind() && e.Health == duck.Healthy && e.Finished && !e.created.Before(part.created)
	})
}

var calledOffWords = wordSet("cancelled canceled skipped superseded")

// wasCalledOff is true of a task that something else has ended, as a sibling's failure does.
func (b *branch) wasCalledOff() bool {
	return b.isTroubled() && isCustom(b.Group) && slices.ContainsFunc(wordsOf(clip(b.Reason)), calledOffWords.Has)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// chooseCause takes the most relevant edge: of equals the newest of each kind, and of those the deepest.
// A cause that it names itself is not told through a part.
// Without one that explains it, an object that is not healthy is its own cause.
func (b *branch) chooseCause() {
	for _, e := range b.edges {
		e.rank = b.relevance(e)
	}
	slices.SortStableFunc(b.edges, func(x, y *edge) int {
		return cmp.Or(cmp.Compare(y.rank, x.rank), cmp.Compare(x.Kind, y.Kind), y.created.Compare(x.created), compareRefs(x.Ref, y.Ref))
	})
	best := -1
	for i, e := range b.edges {
		if !e.explains || e.rank < b.edges[0].rank {
			break
		}
		switch {
		case best < 0:
			best = i
		case e.cause == b.edges[best].cause && (e.link == nil) != (b.edges[best].link == nil):
			if e.link != nil && !e.link.isListed() {
				best = i
			}
		case e.Kind != b.edges[i-1].Kind && e.steps > b.edges[best].steps:
			best = i
		}
	}
	switch {
	case best >= 0:
		b.next = b.edges[best]
		b.edges = slices.Insert(slices.Delete(b.edges, best, best+1), 0, b.next)
		b.cause, b.steps = b.next.cause, b.next.steps+1
	case b.Health != duck.Healthy:
		b.cause = b
	}
}
