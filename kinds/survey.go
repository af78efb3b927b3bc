package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
)

// A Kind is one served version of a resource.
type Kind struct {
	Resource   schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Via is how the kind is known to implement a duck.
	Via Evidence
}

// String names the kind as kubectl accepts it: deployments.apps.
func (k Kind) String() string { return k.Resource.GroupResource().String() }

// GroupKind returns the group and the Kind.
func (k Kind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Resource.Group, Kind: k.Kind}
}

// Evidence is a way of knowing that a kind implements a duck.
type Evidence string

// The ways, from the strongest to the weakest.
const (
	ByName   Evidence = "named"  // the user asked for it
	ByList   Evidence = "listed" // the duck's definition names it
	ByLabel  Evidence = "label"  // its CRD has the duck's label
	BySchema Evidence = "schema" // its schema declares the duck's required paths
)

// A Survey is what a server offered at one moment. It never changes.
type Survey struct {
	begun     time.Time
	served    []served         // in the server's order of preference
	failed    map[string]error // the groups whose discovery failed
	crds      map[schema.GroupResource]crdFacts
	crdErr    error
	published map[schema.GroupVersion]publishedFacts
}

type served struct {
	Kind
	api       metav1.APIResource
	preferred bool // among the versions of this resource
}

func servedKinds(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) []served {
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	var all []served
	seen := map[schema.GroupResource]bool{}
	for _, group := range groups {
		others := slices.DeleteFunc(slices.Clone(group.Versions), func(v metav1.GroupVersionForDiscovery) bool { return v == group.PreferredVersion })
		for _, version := range slices.Insert(others, 0, group.PreferredVersion) {
			for _, api := range resources[version.GroupVersion] {
				if strings.Contains(api.Name, "/") {
					continue
				}
				gvr := schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: api.Name}
				all = append(all, served{Kind{Resource: gvr, Kind: api.Kind, Namespaced: api.Namespaced}, api, !seen[gvr.GroupResource()]})
				seen[gvr.GroupResource()] = true
			}
		}
	}
	return all
}

// Found is the answer to which kinds implement a duck.
type Found struct {
	// Kinds has one version of each, ordered by group and resource.
	Kinds []Kind
	// Gaps are the API groups that could not be looked at, and may hold more.
	Gaps []*Gap
	// Open are the kinds whose schema preserves unknown fields where the duck
	// would be, so that only their objects can tell.
	Open []Kind
	// LabelsErr is why CRD labels were not read. Schemas were used in their place.
	LabelsErr error
}

// A Gap is a failure to look at one API group or, if All is set, at every custom one.
type Gap struct {
	Group string
	All   bool
	Err   error
}

func (g *Gap) Error() string {
	if g.All {
		return "cannot look for custom kinds: " + g.Err.Error()
	}
	return fmt.Sprintf("cannot look for kinds in %s: %v", cmp.Or(g.Group, "the core group"), g.Err)
}

func (g *Gap) Unwrap() error { return g.Err }

// Covers reports whether the absence of kind from a survey may be due to the Gap.
func (g *Gap) Covers(kind Kind) bool {
	return g.Group == kind.Resource.Group && !g.All || g.All && !isBuiltIn(kind.Resource.Group)
}

// KindsOf returns the listable kinds that implement d, which must be one of the Finder's ducks.
func (s *Survey) KindsOf(d *duck.Definition) Found {
	found := Found{Gaps: s.gaps(d)}
	if len(d.Discovery.Labels) > 0 {
		found.LabelsErr = s.crdErr
	}
	taken := map[schema.GroupResource]bool{}
	for _, k := range s.served {
		if taken[k.Resource.GroupResource()] || !slices.Contains(k.api.Verbs, "list") {
			continue
		}
		if k.Via = s.evidence(d, k); k.Via != "" {
			taken[k.Resource.GroupResource()] = true
			found.Kinds = append(found.Kinds, k.Kind)
		} else if k.preferred && s.usesSchemas(d) && s.fitOf(d, k).open {
			found.Open = append(found.Open, k.Kind)
		}
	}
	found.Open = slices.DeleteFunc(found.Open, func(k Kind) bool { return taken[k.Resource.GroupResource()] })
	slices.SortFunc(found.Kinds, Compare)
	slices.SortFunc(found.Open, Compare)
	return found
}

// Compare orders kinds by group, resource and version.
func Compare(a, b Kind) int {
	x, y := a.Resource, b.Resource
	return cmp.Or(cmp.Compare(x.Group, y.Group), cmp.Compare(x.Resource, y.Resource), cmp.Compare(x.Version, y.Version))
}

func (s *Survey) evidence(d *duck.Definition, k served) Evidence {
	crd, isCRD := s.crds[k.Resource.GroupResource()]
	switch {
	case slices.ContainsFunc(d.Discovery.Kinds, k.is):
		return ByList
	case isCRD && slices.ContainsFunc(d.Discovery.Labels, func(l labels.Selector) bool { return l.Matches(crd.labels) }):
		return ByLabel
	case s.usesSchemas(d) && s.fitOf(d, k).declared:
		return BySchema
	}
	return ""
}

func (k served) is(ref duck.KindRef) bool {
	return ref.Group == k.Resource.Group && (ref.Version == "" || ref.Version == k.Resource.Version) &&
		(ref.Kind == k.Kind.Kind || ref.Resource == k.Resource.Resource)
}

func (s *Survey) usesSchemas(d *duck.Definition) bool {
	return hasPaths(d) && (d.Discovery.BySchema || (s.crdErr != nil && len(d.Discovery.Labels) > 0))
}

func hasPaths(d *duck.Definition) bool { return len(d.Required)+len(d.Kept) > 0 }

func (s *Survey) fitOf(d *duck.Definition, k served) fit {
	if crd, ok := s.crds[k.Resource.GroupResource()]; ok {
		return crd.fits[k.Resource.Version][d]
	}
	return s.published[k.Resource.GroupVersion()].fits[k.Kind.Kind][d]
}

func (s *Survey) gaps(d *duck.Definition) []*Gap {
	failed := map[string]error{}
	for group, err := range s.failed {
		listed := slices.ContainsFunc(d.Discovery.Kinds, func(ref duck.KindRef) bool { return ref.Group == group })
		if listed || (!isBuiltIn(group) && (s.usesSchemas(d) || s.hasCRDsIn(group))) {
			failed[group] = err
		}
	}
	for gv, facts := range s.published {
		if facts.err != nil && s.usesSchemas(d) {
			failed[gv.Group] = cmp.Or(failed[gv.Group], facts.err)
		}
	}
	var gaps []*Gap
	if s.crdErr != nil && len(d.Discovery.Labels) > 0 && !hasPaths(d) {
		gaps = append(gaps, &Gap{All: true, Err: fmt.Errorf("%s has no schema to match, and %w", d, s.crdErr)})
	}
	for _, group := range slices.Sorted(maps.Keys(failed)) {
		gaps = append(gaps, &Gap{Group: group, Err: failed[group]})
	}
	return gaps
}

func (s *Survey) hasCRDsIn(group string) bool {
	for resource := range s.crds {
		if resource.Group == group {
			return true
		}
	}
	return false
}
