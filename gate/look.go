package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/bulletin"
)

// A look is how a wait stands at one moment: each object, judged beside the others.
type look struct {
	*gate
	ctx context.Context
	now time.Time

	items []Item
	// isRead says that there has been an answer, good or bad, for everything.
	isRead   bool
	troubles troubles
	// selected has the objects that may answer for others.
	selected map[types.UID]*object
	owners   map[question]*owners
	// counted are those that the release stands or falls by.
	counted []counted
	// hasObjects is set if something is selected, even if the user has excused it.
	hasObjects bool
	// hasSeen is set if the server has shown any of them.
	hasSeen bool
	// unseen are the forbidden kinds that have no status, in which a deletion may have left something.
	unseen []string
	// doubted are the objects that meet the goal by a status from before their last change.
	doubted []string
}

type counted struct {
	*object
	index int // in items
	// isRoot is set unless its controller is selected too.
	isRoot bool
}

func (g *gate) look(ctx context.Context, now time.Time) *look {
	l := &look{gate: g, ctx: ctx, now: now, isRead: g.survey != nil, selected: map[types.UID]*object{}, owners: map[question]*owners{}}
	if g.survey == nil {
		l.add(noSurvey)
		return l
	}
	g.nearby.forgetLists()
	for _, gap := range g.gaps {
		l.add(noSurvey)
		l.troubles.addGap(gap)
	}
	for _, s := range g.sought {
		if len(s.kinds) == 0 {
			l.addUnfound(s)
		}
	}
	var known []*resource
	for _, r := range g.resources {
		if !l.addIfUnserved(r) {
			known = append(known, r)
			l.addKind(r)
		}
	}
	// A failed object may yet prove to have a controller.
	areKindsRead := l.isRead
	for _, r := range known {
		for at, o := range r.objects {
			l.addObject(o, covering(r.watches, at).isCurrent(), areKindsRead)
		}
	}
	if !g.isDeletion && !l.hasObjects && !l.has(Waiting) && !l.troubles.isAllRefused() {
		l.add(Item{Outcome: Waiting, Detail: "an object: none is selected" + l.where()})
	}
	l.applyClocks()
	return l
}

func (l *look) add(item Item) {
	if l.spansNamespaces && item.Namespace != "" {
		item.label += " in " + item.Namespace
	}
	l.items = append(l.items, item)
}

func (l *look) has(outcome Outcome) bool {
	return slices.ContainsFunc(l.items, func(item Item) bool { return item.Outcome == outcome })
}

// isOver reports whether nothing is left that more time could mend. That is
// success only if there are no troubles.
func (l *look) isOver() bool { return l.isRead && !l.has(Waiting) && !l.has(Failed) }

// where ends a sentence about the selected objects.
func (l *look) where() string {
	if l.AllNamespaces || l.spansNamespaces {
		return ""
	}
	return " in namespace " + l.DefaultNamespace
}

func (l *look) addExcused(item Item, excuse string) {
	item.Outcome, item.Detail = Skipped, excuse
	l.hasObjects = l.hasObjects || excuse != isTestHook
	l.add(item)
}

// addUnfound adds the wants of a kind that has not been found.
func (l *look) addUnfound(s *sought) {
	isAbsent := errors.Is(s.err, informerfactory.ErrNotServed)
	for _, w := range s.wants {
		item := Item{Kind: s.kind.Kind, Namespace: l.namespaceOf(w), Name: w.name, Outcome: Waiting, label: cmp.Or(s.text, nameOf(s.kind.GroupKind(), w.name))}
		switch excuse := l.excuseUnfound(s, w); {
		case excuse != "":
			l.addExcused(item, excuse)
		case isAbsent && l.isDeletion && l.isDefined(s.kind):
			item.Detail = isUnserved
			l.add(item)
		case isAbsent:
			l.addAbsent(item, w, "the server does not serve its kind")
		default:
			item.Detail = s.err.Error()
			l.add(item)
			if s.text == "" {
				l.troubles.addGap(s.err)
			}
		}
	}
}

// addAbsent adds a named object that has never been seen.
func (l *look) addAbsent(item Item, w *want, why string) {
	switch {
	case l.isDeletion:
		item.Outcome, item.Detail = Met, "is absent, but the wait never saw it"
		if item.Namespace != "" {
			item.Detail += l.where()
		}
	case len(hooksOf(w.applied)) > 0:
		item.Outcome, item.Detail = Skipped, "it is a Helm hook, and does not exist"
	default:
		item.Outcome, item.Detail = Waiting, why
	}
	l.add(item)
}

// absence is what is said of a named object that has never been seen.
func absence(kind schema.GroupKind) string {
	if kind == jobs {
		return "it does not exist; if ttlSecondsAfterFinished has removed it, how it ended is not known"
	}
	return "it does not exist"
}

// addKind adds what a kind means for the wait, whatever its objects are like.
func (l *look) addKind(r *resource) {
	name := r.kind.String()
	itemAt := func(at place) Item {
		return Item{Resource: name, Kind: r.kind.Kind, Namespace: at.Namespace, Name: at.Name, label: strings.TrimSuffix(name+"/"+at.Name, "/")}
	}
	for at, excuse := range r.excused {
		l.addExcused(itemAt(at), excuse)
	}
	seen := map[string]bool{} // the names, for a want that spans namespaces
	for at, o := range r.objects {
		if l.selects() && o.item.Outcome != Left {
			l.selected[o.GetUID()] = o
		}
		if l.AllNamespaces {
			seen[at.Name] = true
		}
	}
	for at, w := range r.wants {
		watch := covering(r.watches, at)
		isExcused := w.name == "" && l.excuse(r.kind.GroupKind(), "", nil) != ""
		switch {
		case isExcused && watch.Phase != informerfactory.Syncing:
			if !watch.isCurrent() {
				l.add(Item{Resource: name, Kind: r.kind.Kind, Outcome: Skipped, Detail: isIgnored, label: name})
			}
		case l.seeksLeftovers() && !r.kind.HasStatus && isRefused(watch.Sync):
			l.unseen = append(l.unseen, name)
		case !watch.isCurrent():
			l.addUnread(itemAt(at), watch.Sync, l.discovers)
		case w.name != "" && r.objects[at] == nil && !seen[w.name]:
			l.addAbsent(itemAt(at), w, absence(r.kind.GroupKind()))
		case w.name == "" && watch.Phase == informerfactory.Missing && !l.isDeletion && !l.discovers:
			item := itemAt(at)
			item.Outcome, item.Detail = Waiting, "the server does not serve it"
			l.add(item)
		}
		l.troubles.anyReadable = l.troubles.anyReadable || !isRefused(watch.Sync)
	}
}

// addUnread adds a cache that is not current. One that was refused is not waited for.
func (l *look) addUnread(item Item, sync informerfactory.Sync, isDiscovered bool) {
	item.Outcome, item.Detail, item.Unread = Waiting, "it cannot be read at present", true
	if sync.Phase == informerfactory.Syncing {
		item.Detail, l.isRead = fmt.Sprintf("it has not been read yet (%v)", sync.Err), false
	} else {
		l.troubles.add(item.label, sync.Err, isDiscovered)
	}
	if !isRefused(sync) {
		l.add(item)
	}
}

func isRefused(sync informerfactory.Sync) bool {
	return sync.Phase == informerfactory.Failed && bulletin.IsRefusal(sync.Err)
}

func (l *look) addObject(o *object, isCurrent, areKindsRead bool) {
	item := o.item
	controllers, areKnown := l.controllersOf(o)
	l.hasSeen = true
	if o.excuse != "" {
		l.addExcused(item, o.excuse)
		return
	}
	counts := true
	switch {
	case l.isDeletion && !o.isGone && isKept(o):
		l.addExcused(item, "it exists, and Helm keeps it by its annotation "+policyAnnotation)
		return
	case len(controllers) > 0 && item.Removed && !l.isDeletion:
		return // as every rollout does with its pods
	case len(controllers) > 0:
		counts = l.leaveToController(o, &item, controllers)
	case item.Outcome == Failed && (!areKindsRead || !areKnown) && !o.isNamed && metav1.GetControllerOfNoCopy(o) != nil:
		item.Outcome = Waiting
	}
	switch {
	case !counts || !l.isReadiness || o.isGone:
	case item.Outcome == Waiting:
		counts = !l.passUnaskedClaim(o, &item) && !l.passIdleBudget(o, &item)
	case item.Outcome == Met:
		l.doubtOldNews(o, &item)
	case item.Outcome == Failed:
		if other := l.mender(o); other != nil {
			item.Outcome, item.Detail = Waiting, "its failure is older than the last change of "+other.item.label+": "+item.Detail
		}
	}
	l.hasObjects = l.hasObjects || (item.Outcome != Left && item.Outcome != Skipped)
	switch hooks := hooksOf(o); {
	case item.Outcome == Met && !item.Removed && !isCurrent:
		return // that is no longer known
	case item.Outcome == Met && item.Removed && !l.isDeletion:
		item.Detail += " (since removed)"
	case len(hooks) > 0 && (item.Outcome == Waiting || item.Outcome == Failed):
		item.Detail += "; it is a Helm hook (" + strings.Join(hooks, ", ") + "), which an earlier revision may have left"
	}
	if counts && isCurrent && !item.Removed && !l.isDeletion {
		l.counted = append(l.counted, counted{o, len(l.items), len(controllers) == 0})
	}
	l.add(item)
}

// progress is the Result of a wait that goes on.
func (l *look) progress() *Result {
	// An object is there twice if it is named along with its kind, and then the worse news counts.
	worstFirst := []Outcome{Failed, Waiting, Left, Skipped, Met}
	slices.SortFunc(l.items, func(a, b Item) int {
		if a.label != b.label {
			return strings.Compare(a.label, b.label)
		}
		return cmp.Or(slices.Index(worstFirst, a.Outcome)-slices.Index(worstFirst, b.Outcome), strings.Compare(a.Detail, b.Detail))
	})
	items := slices.CompactFunc(l.items, func(a, b Item) bool { return a.label == b.label && (a.label != "" || a.Detail == b.Detail) })
	return &Result{Outcome: Waiting, Items: items, Errors: l.troubles.lines()}
}

// conclusion is the Result of a wait that ends.
func (l *look) conclusion() *Result {
	hasFailed, isWaiting := l.has(Failed), l.has(Waiting)
	r := l.progress()
	if r.Items == nil {
		r.Items = []Item{}
	}
	if len(l.troubles.forbiddenKinds) > 0 {
		r.Errors = append(r.Errors, l.troubles.whatToGrant(l.Duck.Name, l.where(), r.Items))
	}
	switch {
	case hasFailed:
		r.Outcome = Failed
	case isWaiting:
		r.Outcome = Timeout
	case len(r.Errors) > 0:
		r.Outcome = Incomplete
	default:
		r.Outcome = Met
	}
	if l.isDeletion && !l.hasSeen && r.Outcome == Met {
		r.Notes = append(r.Notes, "the wait never saw an object"+l.where()+": all were deleted before it began, or it looked in the wrong place")
	}
	if slices.Sort(l.unseen); len(l.unseen) > 0 {
		r.Notes = append(r.Notes, "objects may be left of the kinds that are forbidden: "+bulletin.Few(l.unseen, 10))
	}
	if slices.Sort(l.doubted); len(l.doubted) > 0 {
		r.Notes = append(r.Notes, "a status from before the last change was taken for true, for want of an observedGeneration: "+bulletin.Few(l.doubted, 10))
	}
	for _, arg := range l.ignored {
		if !arg.isUsed && l.isRead {
			r.Notes = append(r.Notes, "there was no "+arg.text+" to ignore")
		}
	}
	return r
}
