package gate

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// A CRD that serves no version keeps its objects, although discovery lacks the kind
// and a cache of it is empty. Only the CRD tells that from a deletion.

const isUnserved = "no version of its kind is served, and its objects may still be stored"

// addIfUnserved adds one item in place of a kind whose objects have vanished, unless
// its CRD is known to be gone. It reports whether it did.
func (l *look) addIfUnserved(r *resource) bool {
	if !r.hasLostObjects || l.excuse(r.kind.GroupKind(), "", nil) != "" {
		return false
	}
	for _, w := range r.watches {
		if w.Phase != informerfactory.Missing {
			continue
		}
		if exists, isKnown := l.findCRD(r.kind.String()); exists || !isKnown {
			l.add(Item{Resource: r.kind.String(), Kind: r.kind.Kind, Outcome: Waiting, Detail: isUnserved, label: r.kind.String()})
			return true
		}
	}
	return false
}

// isDefined reports whether a kind that discovery lacks is known to have a CRD, of the usual name.
func (l *look) isDefined(kind schema.GroupVersionKind) bool {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	exists, _ := l.findCRD(plural.GroupResource().String())
	return exists
}

func (l *look) findCRD(name string) (exists, isKnown bool) {
	a := l.nearby.ask(l.ctx, question{kind: schema.GroupKind{Group: kinds.CRDs.Group, Kind: "CustomResourceDefinition"}, shape: metadataShape})
	l.isRead = l.isRead && a.Phase != informerfactory.Syncing
	return slices.ContainsFunc(a.objects, func(crd duck.Object) bool { return crd.GetName() == name }), a.isKnown()
}
