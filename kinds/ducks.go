package kinds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"weak"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
)

// Found is the answer to which kinds implement a duck.
type Found struct {
	// Kinds has one version of each, ordered by group and resource.
	Kinds []Kind
	// Gaps are why there may be more. Most are a *[Gap].
	Gaps []error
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
	return g.Group == kind.Resource.Group && !g.All || g.All && !builtin.HasGroup(kind.Resource.Group)
}

// For returns a survey, no older than s, whose schemas were compared with d. That
// is s itself if its Finder had learned d by then. It fails only if ctx ends.
func (s *Survey) For(ctx context.Context, d *duck.Definition) (*Survey, error) {
	if s.answersFor(d) {
		return s, nil
	}
	return s.finder.survey(ctx, s.begun, WatchOptions{Duck: d})
}

// answersFor is true of a failed survey, whose answer is that failure.
func (s *Survey) answersFor(d *duck.Definition) bool {
	return d == nil || s.err != nil || slices.Contains(s.ducks, weak.Make(d))
}

// KindsOf returns the listable kinds that implement d, in the survey that
// [Survey.For] gives. If ctx ends before there is one, that is a Gap.
func (s *Survey) KindsOf(ctx context.Context, d *duck.Definition) Found {
	learned, err := s.For(ctx, d)
	if err != nil {
		return Found{Gaps: []error{&Gap{All: true, Err: err}}}
	}
	return learned.kindsOf(d)
}

func (s *Survey) kindsOf(d *duck.Definition) Found {
	found := Found{Gaps: s.gaps(d)}
	if len(d.Discovery.Labels) > 0 && s.mayNotReadCRDs() {
		found.LabelsErr = s.crdErr
	}
	taken := map[schema.GroupResource]bool{}
	for _, k := range s.served {
		if taken[k.Resource.GroupResource()] || !k.isListable() {
			continue
		}
		if k.Via = s.evidence(d, k); k.Via != "" {
			taken[k.Resource.GroupResource()] = true
			found.Kinds = append(found.Kinds, k.Kind)
		} else if k.preferred && s.usesSchemas(d) && s.schemaOf(k).fitOf(d).open {
			found.Open = append(found.Open, k.Kind)
		}
	}
	found.Open = slices.DeleteFunc(found.Open, func(k Kind) bool { return taken[k.Resource.GroupResource()] })
	slices.SortFunc(found.Kinds, Compare)
	slices.SortFunc(found.Open, Compare)
	return found
}

func (s *Survey) evidence(d *duck.Definition, k served) Evidence {
	crd, isCRD := s.crds[k.Resource.GroupResource()]
	switch {
	case slices.ContainsFunc(d.Discovery.Kinds, k.is):
		return ByList
	case d.Discovery.WithScale && k.ScaleSubresource && !s.schemaOf(k).fitOf(d).declared:
		return ByScale
	case isCRD && slices.ContainsFunc(d.Discovery.Labels, func(l labels.Selector) bool { return l.Matches(crd.labels) }):
		return ByLabel
	case d.Discovery.WithStatus && (k.StatusSubresource || s.schemaOf(k).status != fit{}):
		return ByStatus
	case s.usesSchemas(d) && s.schemaOf(k).fitOf(d).declared:
		return BySchema
	}
	return ""
}

// mayNotReadCRDs is true of a refusal, and false of a failure that may pass.
func (s *Survey) mayNotReadCRDs() bool { return apierrors.IsForbidden(s.crdErr) }

func (s *Survey) usesSchemas(d *duck.Definition) bool {
	return d.Discovery.WithStatus || hasPaths(d) && (d.Discovery.BySchema || (s.mayNotReadCRDs() && len(d.Discovery.Labels) > 0))
}

func hasPaths(d *duck.Definition) bool { return len(d.Required)+len(d.Kept) > 0 }

func (s *Survey) schemaOf(k served) schemaFacts {
	if crd, ok := s.crds[k.Resource.GroupResource()]; ok {
		return crd.versions[k.Resource.Version]
	}
	return s.published[k.Resource.GroupVersion()].kinds[k.Kind.Kind]
}

func (s *Survey) gaps(d *duck.Definition) []error {
	if s.err != nil {
		return []error{s.err}
	}
	var gaps []error
	switch {
	case len(d.Discovery.Labels) == 0 || s.crdErr == nil:
	case !s.mayNotReadCRDs():
		gaps = append(gaps, &Gap{All: true, Err: s.crdErr})
	case !s.usesSchemas(d):
		gaps = append(gaps, &Gap{All: true, Err: fmt.Errorf("%s has no schema to match, and %w", d, s.crdErr)})
	}

	failed := s.failedGroups()
	maps.DeleteFunc(failed, func(group string, _ error) bool { return !s.mayHold(group, d) })
	for gv, facts := range s.published {
		if facts.err != nil && s.usesSchemas(d) {
			failed[gv.Group] = cmp.Or(failed[gv.Group], facts.err)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(failed)) {
		gaps = append(gaps, &Gap{Group: group, Err: failed[group]})
	}
	return gaps
}

// mayHold reports whether a group that cannot be looked at may have kinds of d.
func (s *Survey) mayHold(group string, d *duck.Definition) bool {
	if d.Discovery.WithStatus || slices.ContainsFunc(d.Discovery.Kinds, func(ref duck.KindRef) bool { return ref.Group == group }) {
		return true
	}
	for resource := range s.crds {
		if resource.Group == group {
			return true
		}
	}
	return !builtin.HasGroup(group) && s.usesSchemas(d)
}
