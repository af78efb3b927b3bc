package gate

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/why"
)

// An object is one that is waited for, judged by itself. Every version of it is
// judged, so that a state counts even if it ended in a deletion between two looks.
type object struct {
	duck.Object
	kind    schema.GroupKind
	item    Item
	heardBy *watch
	isNamed bool
	// excuse says why it does not count, if so.
	excuse string

	// specAt is when its spec was last changed. It is zero if that never happened.
	specAt time.Time
	// specSeenAt is when the wait first saw that spec, on this machine's clock.
	specSeenAt time.Time
	// appliedAt is when it had last been written, but for its status, when the wait first saw it.
	appliedAt time.Time
	// metSince and degradedSince go by this machine's clock. Each is zero unless that holds now.
	metSince, degradedSince time.Time
	hasMet, isGone          bool
}

// nameOf names an object as kubectl's -o name does.
func nameOf(kind schema.GroupKind, name string) string {
	return strings.ToLower(kind.String()) + "/" + name
}

func (g *gate) record(ctx context.Context, r *resource, w *watch, obj duck.Object, isDeleted bool) {
	at := cache.MetaObjectToName(obj)
	last := r.objects[at]
	isSame := last != nil && last.GetUID() == obj.GetUID()
	o := last
	switch {
	case g.isDeletion && last != nil && !isSame && last.isNamed:
		isDeleted = true // the one that had the name has gone
	// Deletion cannot be undone, and hides how the object did.
	case !g.isDeletion && isSame && obj.GetDeletionTimestamp() != nil && last.hasEnded():
		last.item.Removed = true
	default:
		o = g.judge(r, obj)
		if isSame {
			o.continueFrom(last)
		}
	}
	o.heardBy, r.objects[at] = w, o
	if isDeleted {
		g.remove(ctx, r, o)
	}
}

// hasEnded reports whether its outcome stands, whatever becomes of the object.
func (o *object) hasEnded() bool {
	return o.item.Outcome == Failed || (o.item.Outcome == Met && o.item.Finished)
}

func (g *gate) judge(r *resource, obj duck.Object) *object {
	w, j := covering(r.wants, cache.MetaObjectToName(obj)), g.readAs.Judge(obj)
	o := &object{Object: obj, kind: r.kind.GroupKind(), isNamed: w.name != "", item: Item{
		Resource: r.kind.String(), Kind: r.kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Judgement: &j, label: nameOf(r.kind.GroupKind(), obj.GetName()),
		suspect: &why.Ref{Group: r.kind.Resource.Group, Kind: r.kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()},
	}}
	o.item.Outcome, o.item.Detail = g.assess(obj, j)
	o.appliedAt, o.specSeenAt = lastApplied(obj), time.Now()
	if obj.GetGeneration() > 1 {
		o.specAt = lastWrite(obj, "spec")
	}
	switch lag := lagBehind(w.applied, obj); {
	case lag != "" && !g.isDeletion:
		o.item.Outcome, o.item.Detail = Waiting, lag
		return o
	case o.item.Outcome == Failed && j.ObservedGeneration < obj.GetGeneration() && o.failedBefore(o.specAt):
		o.item.Outcome, o.item.Detail = Waiting, "its failure is older than its spec: "+o.item.Detail
	case o.item.Outcome == Met:
		o.metSince, o.hasMet = time.Now(), true
	case j.Health == duck.Degraded && !g.isDeletion:
		o.degradedSince = time.Now()
	}
	// Whoever names a test's pod outright is waiting for that test.
	if o.excuse = g.excuse(r.kind.GroupKind(), obj.GetName(), obj); o.excuse == isTestHook && o.isNamed && w.applied == nil {
		o.excuse = ""
	}
	return o
}

// continueFrom keeps the clocks of an earlier version running.
func (o *object) continueFrom(last *object) {
	o.hasMet, o.appliedAt = o.hasMet || last.hasMet, last.appliedAt
	if !o.metSince.IsZero() && !last.metSince.IsZero() {
		o.metSince = last.metSince
	}
	if !o.specAt.Equal(last.specAt) {
		return
	}
	if o.specSeenAt = last.specSeenAt; !o.degradedSince.IsZero() && !last.degradedSince.IsZero() {
		o.degradedSince = last.degradedSince
	}
}

func (g *gate) remove(ctx context.Context, r *resource, o *object) {
	item := &o.item
	switch wasGone := o.isGone; {
	case wasGone:
	case g.isDeletion && g.hasSelector() && o.GetDeletionTimestamp() == nil:
		g.askIfGone(ctx, r, o)
	case g.isDeletion:
		item.Outcome, item.Detail, item.Judgement = Met, isGone, nil
	case o.hasEnded():
	case o.isNamed && o.hasMet:
		item.Outcome, item.Detail = Waiting, "it has been deleted"
	case o.isNamed:
		item.Detail = "it was removed without meeting the goal; before that: " + item.Detail
	case o.hasMet:
		item.Outcome, item.Detail = Left, "it left the selection"
	default:
		item.Outcome, item.Detail = Left, "it left the selection without meeting the goal; before that: "+item.Detail
	}
	o.isGone, item.Removed, item.suspect = true, true, nil
	o.metSince, o.degradedSince = time.Time{}, time.Time{}
}
