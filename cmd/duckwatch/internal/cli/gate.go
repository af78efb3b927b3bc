package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
)

// A gate knows which of the selected objects meet a goal. It judges every event,
// so that it misses no state, however brief.
type gate struct {
	goal
	parts           []*part
	showsNamespaces bool
	changed         chan struct{}

	mu sync.Mutex // guards what the parts have heard
}

// A part is one selection, and what has been heard of it.
type part struct {
	*selection
	coverage *follow.Coverage                         // nil before the first event
	objects  map[string]map[cache.ObjectName]*awaited // by target, with those that were removed
}

// awaited is one object.
type awaited struct {
	entry
	uid     types.UID
	isNamed bool
	// replacer is the controller that makes up for this object's failure, if any.
	replacer types.UID
}

func newGate(g goal, selections []*selection) *gate {
	return &gate{
		goal: g, showsNamespaces: spanNamespaces(selections), changed: make(chan struct{}, 1),
		parts: mapped(selections, func(s *selection) *part {
			return &part{selection: s, objects: map[string]map[cache.ObjectName]*awaited{}}
		}),
	}
}

func (g *gate) record(p *part, e event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	backoff.Wake(g.changed)
	if e.Type == informerfactory.SyncChanged {
		p.coverage = &e.Coverage
		return
	}
	target, key := e.Target.String(), cache.MetaObjectToName(e.Object)
	if p.objects[target] == nil {
		p.objects[target] = map[cache.ObjectName]*awaited{}
	}
	last := p.objects[target][key]
	isSame := last != nil && last.uid == e.Object.GetUID()
	isGoing := e.Object.GetDeletionTimestamp() != nil
	switch {
	case g.isDeletion && last != nil && !isSame && last.isNamed:
		return // the one that had the name has gone
	// Deletion cannot be undone, and hides how the object did.
	case !g.isDeletion && isSame && isGoing && (last.Outcome == met || last.Outcome == failed):
		last.Removed = true
		return
	}
	now := g.judge(e)
	if e.Type == watch.Deleted {
		g.remove(now)
	}
	p.objects[target][key] = now
}

func (g *gate) judge(e event) *awaited {
	obj, j := e.Object, g.duck.Judge(e.Object)
	o := &awaited{uid: obj.GetUID(), isNamed: e.Target.Name != "", entry: entry{
		Resource: e.Target.Kind.String(), Kind: e.Target.Kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Judgement: &j, label: g.label(resourceName(obj), obj.GetNamespace()),
	}}
	o.Outcome, o.Detail = g.assess(obj, j)
	// A Pod that has stopped stays on beside its successor. One with a bad image name gets none.
	isSpentPod := o.Resource == "pods" && j.Health == duck.Failed && j.Reason != "InvalidImageName"
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil && isSpentPod && isHealth(g.duck) && !g.isDeletion && !o.isNamed {
		o.replacer = controller.UID
	}
	return o
}

func (g *gate) remove(o *awaited) {
	switch o.Removed = true; {
	case g.isDeletion:
		o.Outcome, o.Detail, o.Judgement = met, isGone, nil
	case o.Outcome != waiting:
	case o.isNamed:
		o.Detail = "it was removed without meeting the goal; before that: " + o.Detail
	default:
		o.Outcome, o.Detail = left, "it left the selection without meeting the goal; before that: "+o.Detail
	}
}

func (g *gate) label(name, namespace string) string {
	if g.showsNamespaces && namespace != "" {
		return name + " in " + namespace
	}
	return name
}

func (g *gate) standing() standing {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := standing{isRead: !slices.ContainsFunc(g.parts, func(p *part) bool { return p.coverage == nil || !p.coverage.Settled() })}
	var troubles []bulletin
	isAllRefused := true
	for _, p := range g.parts {
		if p.coverage == nil {
			s.entries = append(s.entries, noSurvey)
			continue
		}
		s.entries = append(s.entries, g.objectsOf(p)...)
		for _, k := range p.coverage.Kinds {
			isAllRefused = isAllRefused && !mayBeRead(k)
			if k.Phase == informerfactory.Failed || k.Phase == informerfactory.Stale {
				troubles = append(troubles, bulletinOf(k))
			}
			if e := g.entryOfKind(p, k); e.Outcome != "" {
				s.entries = append(s.entries, e)
			}
		}
		for _, gap := range p.coverage.Gaps {
			e, isTrouble := g.entryOfGap(p, gap)
			if s.entries = append(s.entries, e); isTrouble {
				troubles = append(troubles, bulletinOfGap(gap))
			}
		}
	}
	s.unread = sumUp(troubles)
	if !g.isDeletion && len(s.with(met, waiting, failed)) == 0 && (!isAllRefused || len(troubles) == 0) {
		s.entries = append(s.entries, entry{Outcome: waiting, Detail: "an object: none is selected" + g.parts[0].where()})
	}
	s.tidy()
	return s
}

func (g *gate) objectsOf(p *part) (entries []entry) {
	isCurrent, present := map[string]bool{}, map[types.UID]bool{}
	for _, k := range p.coverage.Kinds {
		isCurrent[k.String()] = k.Phase == informerfactory.Synced || k.Phase == informerfactory.Missing
	}
	for _, objects := range p.objects {
		for _, o := range objects {
			present[o.uid] = o.Outcome != left
		}
	}
	for target, objects := range p.objects {
		for _, o := range objects {
			e := o.entry
			switch {
			case e.Outcome == met && !e.Removed && !isCurrent[target]:
				continue // that is no longer known
			case e.Outcome == met && e.Removed && !g.isDeletion:
				e.Detail += " (since removed)"
			case o.replacer != "" && present[o.replacer]:
				e.Outcome, e.Detail = skipped, e.Detail+"; its controller answers for it"
			case o.replacer != "" && !p.coverage.Settled():
				e.Outcome = waiting
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// entryOfKind says what a target means for the wait, whatever its objects are
// like. If it means nothing, there is no Outcome.
func (g *gate) entryOfKind(p *part, k follow.KindSync) entry {
	e := entry{Resource: k.Kind.String(), Kind: k.Kind.Kind, Namespace: p.namespaceOf(k.Kind), Name: k.Name, Outcome: waiting}
	e.label = g.label(k.String(), e.Namespace)
	isAbsent := k.Name != "" && len(p.objects[k.String()]) == 0
	switch {
	case !mayBeRead(k):
		return entry{}
	case k.Phase == informerfactory.Syncing:
		e.Detail, e.isUnread = fmt.Sprintf("it has not been read yet (%v)", k.Err), true
	case k.Phase == informerfactory.Failed, k.Phase == informerfactory.Stale:
		e.Detail, e.isUnread = "it cannot be read at present", true
	case isAbsent && g.isDeletion:
		e.Outcome, e.Detail = met, isGone
	case isAbsent && slices.ContainsFunc(p.sought, func(r reference) bool { return r.isHook && r.name == k.Name && r.kind.Kind == e.Kind }):
		e.Outcome, e.Detail = skipped, "it is a Helm hook, and does not exist"
	case isAbsent:
		e.Detail = "it does not exist"
	case k.Phase == informerfactory.Missing && k.Name == "" && !g.isDeletion:
		e.Detail = "the server does not serve it"
	default:
		return entry{}
	}
	return e
}

// entryOfGap also reports whether the gap is a failure to look, and not an absence.
func (g *gate) entryOfGap(p *part, gap error) (_ entry, isTrouble bool) {
	u, isSought := errors.AsType[unresolved](gap)
	if !isSought {
		return noSurvey, !errors.Is(gap, informerfactory.ErrNotSynced)
	}
	e := entry{
		Kind: u.ref.kind.Kind, Namespace: p.namespace, Name: u.ref.name, Outcome: waiting, Detail: u.Error(),
		label: g.label(u.ref.String(), p.namespace),
	}
	switch isAbsent := errors.Is(u, informerfactory.ErrNotServed); {
	case isAbsent && g.isDeletion:
		e.Outcome, e.Detail = met, isGone
	case isAbsent:
		e.Detail = "the server does not serve its kind"
	default:
		return e, u.ref.resource == ""
	}
	return e, false
}

// confirmed is the standing after a fresh look for kinds. One that was installed
// a moment ago may hold a selected object, and a flock can take seconds to notice.
func (g *gate) confirmed(ctx context.Context) standing {
	p := g.parts[0]
	if !p.discovers {
		return g.standing()
	}
	survey, err := p.finder.Survey(ctx, 0)
	g.mu.Lock()
	followed := map[string]bool{}
	for _, k := range p.coverage.Kinds {
		followed[k.String()] = true
	}
	g.mu.Unlock()
	s := g.standing()
	if err == nil {
		picked := p.pick(ctx, survey)
		if len(picked.Gaps) == 0 && !slices.ContainsFunc(picked.Targets, func(t follow.Target) bool { return !followed[t.String()] }) {
			return s
		}
	}
	s.entries = append(s.entries, noSurvey)
	return s
}
