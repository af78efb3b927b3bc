package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// An index has objects under their owners.
type index struct {
	// owned is keyed by the owner as the reference names it, without a namespace.
	owned map[Ref][]*object
	has   map[Ref]bool
}

func newIndex() index { return index{map[Ref][]*object{}, map[Ref]bool{}} }

func (x index) add(objects []*object) {
	for _, o := range objects {
		if len(o.owners) > 0 && !x.has[o.Ref] {
			x.has[o.Ref] = true
			for _, owner := range o.owners {
				key := ownerRef(owner, "")
				x.owned[key] = append(x.owned[key], o)
			}
		}
	}
}

func ownerRef(owner metav1.OwnerReference, namespace string) Ref {
	return Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind, namespace, owner.Name}
}

// mayBeSame is lenient, as a file need not have UIDs.
func mayBeSame(a, b types.UID) bool { return a == b || a == "" || b == "" }

func (x index) ownedBy(owner *object) (owned []*object) {
	key := owner.Ref
	key.Namespace = ""
	isOwner := func(ref metav1.OwnerReference) bool { return ownerRef(ref, "") == key && mayBeSame(ref.UID, owner.uid) }
	for _, o := range slices.Compact(slices.Clone(x.owned[key])) {
		if (owner.Namespace == "" || owner.Namespace == o.Namespace) && slices.ContainsFunc(o.owners, isOwner) {
			owned = append(owned, o)
		}
	}
	return owned
}

func (o *object) isOwnedByA(kind schema.GroupKind) bool { return o.isOwnedBy(kind, "") }

func (o *object) isOwnedBy(kind schema.GroupKind, name string) bool {
	return slices.ContainsFunc(o.owners, func(owner metav1.OwnerReference) bool {
		return ownerRef(owner, "").groupKind() == kind && (name == "" || name == owner.Name)
	})
}

// everythingIn sweeps a namespace, or the whole cluster, once.
func (k *walk) everythingIn(ctx context.Context, namespace string) []*object {
	if all, isSwept := k.swept[metav1.NamespaceAll]; isSwept && namespace != "" {
		return slices.DeleteFunc(slices.Clone(all), func(o *object) bool { return o.Namespace != namespace })
	}
	if _, isSwept := k.swept[namespace]; !isSwept {
		k.swept[namespace] = k.sweep(ctx, namespace, everyKind)
		k.add(k.swept[namespace])
	}
	return k.swept[namespace]
}

// findOwned reads what b may own. That takes every kind unless it is a workload,
// and so is done only where it may lead to a cause.
func (k *walk) findOwned(ctx context.Context, b *branch) []*object {
	if b.groupKind() == deployments && b.Health != duck.Healthy {
		if _, err := k.list(ctx, replicaSets, b.Namespace); err != nil {
			k.listOrReport(ctx, replicaSets, b.Namespace)
			return slices.DeleteFunc(slices.Clone(k.listOrReport(ctx, pods, b.Namespace)), func(o *object) bool { return o.pod == nil || o.pod.deployment != b.Name })
		}
	}
	if all := k.source.owners(); all != nil && k.maySee == nil {
		return all.ownedBy(b.object)
	}
	made, isWorkload := parts[b.groupKind()]
	_, isSwept := k.swept[metav1.NamespaceAll]
	switch {
	case isSwept:
	case isWorkload:
		for _, kind := range made {
			if at := (place{kind: kind, namespace: b.Namespace}); !k.listed[at] {
				k.listed[at] = true
				k.add(k.listOrReport(ctx, kind, b.Namespace))
			}
		}
	case b.object != k.asked && (b.Health == duck.Healthy || !isCustom(b.Group)):
	case b.Namespace != "" || b.object == k.asked:
		k.everythingIn(ctx, b.Namespace)
	case !k.listed[place{}]:
		// This reads the whole cluster on behalf of one reference, so it leaves out what is most numerous.
		k.listed[place{}] = true
		k.add(k.sweep(ctx, metav1.NamespaceAll, func(kind kinds.Kind) bool {
			return kind.HasStatus && kind.GroupKind() != pods && kind.GroupKind() != replicaSets && kind.Resource != kinds.CRDs
		}))
	}
	return k.ownedBy(b.object)
}

// markOld marks the owned edges that lead to an earlier revision, or to a pod that has been replaced.
func (b *branch) markOld() {
	later := func(x, y *edge) int { return cmp.Or(cmp.Compare(x.revision, y.revision), x.created.Compare(y.created)) }
	newest := map[schema.GroupKind]*edge{}
	for _, e := range b.edges {
		if known := newest[e.groupKind()]; (known == nil || later(e, known) > 0) && (e.pod == nil || !e.pod.isFinished) {
			newest[e.groupKind()] = e
		}
	}
	for _, e := range b.edges {
		switch current := newest[e.groupKind()]; {
		case e.pod == nil:
			isSeries := b.groupKind() == cronJobs || slices.ContainsFunc([]string{"Revision", "ReplicaSet", "Request"}, func(s string) bool { return strings.HasSuffix(e.Kind, s) })
			e.isOld = isSeries && later(e, current) < 0
		case b.replacesPods():
			e.isOld = e.pod.isFinished || !e.deleted.IsZero() && b.groupKind() != daemonSets
		case e.pod.isFinished:
			e.isOld = current != nil && !current.created.Before(e.created)
		case b.workload != nil && b.workload.podRevision != "":
			revision, isMarked := e.labels[appsv1.ControllerRevisionHashLabelKey]
			e.isOld = isMarked && revision != b.workload.podRevision
		}
	}
}

// replacesPods is true of the workloads that leave a pod which has ended, and make another.
func (o *object) replacesPods() bool {
	return slices.Contains([]schema.GroupKind{deployments, replicaSets, replicators, daemonSets}, o.groupKind())
}

// describeOwners tells of each owner that is missing and, of the object that was asked about, of the others too.
func (k *walk) describeOwners(ctx context.Context, b *branch) {
	isAsked := b.object == k.asked
	if !isAsked && (len(b.owners) == 1 || b.Health == duck.Healthy) {
		return
	}
	for _, reference := range b.owners {
		ref := ownerRef(reference, b.Namespace)
		var note string
		switch owner, err := k.get(ctx, ref); {
		case errors.Is(err, errLookups):
			b.notChecked("its other owners", err)
			return
		case err != nil && !errors.Is(err, kinds.ErrNotServed):
			note = fmt.Sprintf("its owner %s cannot be read: %s", ref, brief(err))
		case owner == nil:
			note = fmt.Sprintf("its owner %s is missing: it does not exist", ref)
		case !mayBeSame(owner.uid, reference.UID):
			note = fmt.Sprintf("its owner %s is missing: another object has taken that name", ref)
		case isAsked:
			note = fmt.Sprintf("it is owned by %s", ref)
		default:
			continue
		}
		b.notes = append(b.notes, note)
	}
}
