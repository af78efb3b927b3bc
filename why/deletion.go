package why

import (
	"context"
	"slices"

	"github.com/duckwatch/duckwatch/duck"
)

var (
	mountedBy = &link{field: "is mounted by", ifTroubled: always}
	claimedBy = &link{field: "is claimed by", ifTroubled: always}
	contains  = &link{field: "still has", ifTroubled: always}
)

// followDeletion leads to what keeps an object from being deleted.
func (k *walk) followDeletion(ctx context.Context, b *branch) {
	switch b.groupKind() {
	case claims:
		all, err := k.list(ctx, pods, b.Namespace)
		if err != nil {
			b.notChecked("the pods that may mount it", err)
		}
		for _, o := range all {
			if o.refersTo(b.Ref) && o.pod.stage > scheduling {
				k.heldBy(ctx, b, o, mountedBy)
			}
		}
	case volumes:
		if b.claim.Name == "" {
			return
		}
		if claim, err := k.get(ctx, b.claim); err != nil {
			b.notChecked(b.claim.String(), err)
		} else if claim != nil && claim.refersTo(b.Ref) {
			k.heldBy(ctx, b, claim, claimedBy)
		}
	case namespaces:
		left := map[string]int{}
		for _, o := range slices.Concat(k.everythingIn(ctx, b.Name), k.listOrReport(ctx, secrets, b.Name)) {
			if left[o.Kind]++; !o.deleted.IsZero() || len(o.finalizers) > 0 {
				k.heldBy(ctx, b, o, contains)
			}
		}
		if len(left) > 0 {
			note := "left in it: " + counted(left)
			b.notes, b.hints = append(b.notes, note), append(b.hints, note)
		}
	}
}

func (o *object) refersTo(target Ref) bool {
	return slices.ContainsFunc(o.links, func(l link) bool { return l.kind == target.Kind && l.group == target.Group && l.name == target.Name })
}

// heldBy adds the edge to what must go before b can. If that is not on its way out, its being there is the cause, however it is doing.
func (k *walk) heldBy(ctx context.Context, b *branch, o *object, l *link) {
	if o.Health == duck.Terminating {
		k.descend(ctx, b, o, l)
		return
	}
	holder := leaf(o)
	holder.holds, holder.cause = &b.Ref, holder
	if len(o.finalizers) > 0 {
		holder.hints = []string{"it has the finalizers " + few(o.finalizers)}
	}
	holder.chooseShown()
	b.edges = append(b.edges, &edge{branch: holder, link: l})
}
