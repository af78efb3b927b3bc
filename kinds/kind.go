package kinds

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A Kind is one served version of a resource.
type Kind struct {
	Resource   schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Watchable is false for a kind that can only be listed, as metrics are.
	Watchable bool
	// StatusSubresource says that the status is written apart from the rest.
	StatusSubresource bool
	// ScaleSubresource says that its replicas can be read and set through /scale.
	ScaleSubresource bool
	// HasStatus is false only if its objects are known to need no status: it lacks
	// that subresource, and is built in or has a schema that declares none.
	// Schemas are read only for a duck: see [Survey.For].
	HasStatus bool
	// Via is how the kind is known to implement a duck.
	Via Evidence
}

// String names the kind as kubectl accepts it: deployments.apps.
func (k Kind) String() string { return k.Resource.GroupResource().String() }

// GroupKind returns the group and the Kind.
func (k Kind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Resource.Group, Kind: k.Kind}
}

// Source returns the means to read the kind as a duck, in a namespace or, with
// "", in all. A cluster-scoped kind ignores the namespace. The duck is suited to
// whether the kind has a status, and has its replicas from /scale if need be.
func (k Kind) Source(client dynamic.Interface, shape duck.Shape, namespace string) *watchproxy.Source {
	if !k.Namespaced {
		namespace = metav1.NamespaceNone
	}
	return &watchproxy.Source{
		Client: client, Resource: k.Resource, Namespace: namespace,
		Shape: duck.ForKind(shape, k.HasStatus), Scale: k.needsScale(shape),
	}
}

// Key returns k without what makes no difference to reading it as shape. Two
// kinds are the same if their keys are equal: a cache of one serves the other.
// With a nil shape, that is if they have the same objects.
func (k Kind) Key(shape duck.Shape) Kind {
	return Kind{
		Resource: k.Resource, Kind: k.Kind, Namespaced: k.Namespaced, Watchable: k.Watchable,
		HasStatus: duck.ForKind(shape, k.HasStatus) == shape, ScaleSubresource: k.needsScale(shape),
	}
}

// needsScale reports whether the kind may keep its replicas elsewhere than the
// duck reads them, so that only /scale has them. See watchproxy.Source.Scale.
func (k Kind) needsScale(shape duck.Shape) bool {
	d, ok := shape.(*duck.Definition)
	return ok && d.Discovery.WithScale && k.ScaleSubresource && !slices.Contains([]Evidence{ByList, ByLabel, BySchema}, k.Via)
}

// Compare orders kinds by group, resource and version.
func Compare(a, b Kind) int {
	x, y := a.Resource, b.Resource
	return cmp.Or(cmp.Compare(x.Group, y.Group), cmp.Compare(x.Resource, y.Resource), cmp.Compare(x.Version, y.Version))
}

// Evidence is a way of knowing that a kind implements a duck.
type Evidence string

// The ways, from the strongest to the weakest.
const (
	ByName   Evidence = "named"  // the user asked for it
	ByList   Evidence = "listed" // the duck's definition names it
	ByLabel  Evidence = "label"  // its CRD has the duck's label
	BySchema Evidence = "schema" // its schema declares the duck's required paths
	ByStatus Evidence = "status" // it has a status, which is all that the duck asks
	ByScale  Evidence = "scale"  // it has a scale subresource, and its schema lacks the duck's paths
)

// served is a Kind with all that discovery says of it.
type served struct {
	Kind
	api       metav1.APIResource
	preferred bool // among the versions of this resource
}

func servedIn(gv schema.GroupVersion, resources []metav1.APIResource) []served {
	var all []served
	for _, api := range resources {
		if !strings.Contains(api.Name, "/") {
			has := func(subresource string) bool {
				return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == api.Name+subresource })
			}
			status := has("/status")
			all = append(all, served{api: api, Kind: Kind{
				Resource: gv.WithResource(api.Name), Kind: api.Kind, Namespaced: api.Namespaced,
				// A fake may state no verbs at all.
				Watchable:         len(api.Verbs) == 0 || slices.Contains(api.Verbs, "watch"),
				StatusSubresource: status, HasStatus: status || !builtin.HasGroup(gv.Group), ScaleSubresource: has("/scale"),
			}})
		}
	}
	return all
}

func (k served) is(ref duck.KindRef) bool {
	return ref.Group == k.Resource.Group && (ref.Version == "" || ref.Version == k.Resource.Version) &&
		(ref.Kind == k.Kind.Kind || ref.Resource == k.Resource.Resource)
}

func (k served) isListable() bool { return slices.Contains(k.api.Verbs, "list") }
