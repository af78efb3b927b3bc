package why

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/kinds"
)

var (
	mountedBy = &link{field: "is mounted by", isHold: true}
	claimedBy = &link{field: "is claimed by", isHold: true}
	contains  = &link{field: "still has", isHold: true}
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
		k.followContents(ctx, b, slices.Concat(k.everythingIn(ctx, b.Name), k.listOrReport(ctx, secrets, b.Name)))
	case definitions:
		if i := slices.IndexFunc(k.all, func(kind kinds.Kind) bool { return kind.String() == b.Name }); i >= 0 {
			k.followContents(ctx, b, k.listOrReport(ctx, k.all[i].GroupKind(), metav1.NamespaceAll))
		}
	}
}

// followContents counts what is left, and leads to those that have finalizers or have not gone when told to.
func (k *walk) followContents(ctx context.Context, b *branch, contents []*object) {
	left := map[string]int{}
	for _, o := range contents {
		if left[o.Kind]++; !o.deleted.IsZero() || len(o.finalizers) > 0 {
			k.heldBy(ctx, b, o, contains)
		}
	}
	if len(left) > 0 {
		b.remark("left in it: " + bulletin.Counts(left, mostNames))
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
