package why

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
)

// An index has objects and Warnings under what they refer to.
type index struct {
	// owned is keyed by the owner as the reference names it, without a namespace.
	owned      map[Ref][]duck.Object
	warnings   map[Ref][]*warning
	unreadable []Unreadable
}

func newIndex() *index { return &index{owned: map[Ref][]duck.Object{}, warnings: map[Ref][]*warning{}} }

func (x *index) add(obj duck.Object) {
	for _, owner := range obj.GetOwnerReferences() {
		key := ownerRef(owner, "")
		x.owned[key] = append(x.owned[key], obj)
	}
}

func ownerRef(owner metav1.OwnerReference, namespace string) Ref {
	return Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind, namespace, owner.Name}
}

// mayBeSame is lenient, as a file need not have UIDs.
func mayBeSame(a, b types.UID) bool { return a == b || a == "" || b == "" }

func (x *index) ownedBy(owner duck.Object) (owned []duck.Object) {
	key := refOf(owner)
	key.Namespace = ""
	for _, obj := range x.owned[key] {
		if namespace := owner.GetNamespace(); namespace != "" && namespace != obj.GetNamespace() {
			continue
		}
		for _, ref := range obj.GetOwnerReferences() {
			if ownerRef(ref, "") == key && mayBeSame(ref.UID, owner.GetUID()) {
				owned = append(owned, obj)
				break
			}
		}
	}
	return owned
}

type ownerLookup struct {
	uid types.UID
	err error
}

// maxLookups bounds the requests that one walk makes for owners outside its tree.
const maxLookups = 50

// describeOwners tells of each owner that is missing and, with all, of the others too.
func (k *walk) describeOwners(ctx context.Context, obj duck.Object, all bool) (notes []string) {
	references := obj.GetOwnerReferences()
	if !all && len(references) == 1 {
		return nil // which is the way that the walk came
	}
	for _, reference := range references {
		ref := ownerRef(reference, obj.GetNamespace())
		found, known := k.owners[ref]
		if !known && len(k.owners) < maxLookups {
			var owner duck.Object
			if owner, found.err = k.source.get(ctx, ref); found.err == nil {
				found.uid = owner.GetUID()
			}
			k.owners[ref], known = found, true
		}
		switch {
		case !known:
			return append(notes, fmt.Sprintf("its other owners were not looked for, past the limit of %d", maxLookups))
		case apierrors.IsNotFound(found.err):
			notes = append(notes, fmt.Sprintf("its owner %s is missing: %s", ref, k.source.absence()))
		case found.err != nil:
			notes = append(notes, fmt.Sprintf("its owner %s cannot be read: %v", ref, found.err))
		case !mayBeSame(found.uid, reference.UID):
			notes = append(notes, fmt.Sprintf("its owner %s is missing: another object has taken that name", ref))
		case all:
			notes = append(notes, fmt.Sprintf("it is owned by %s", ref))
		}
	}
	return notes
}
