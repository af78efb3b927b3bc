package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/kinds"
)

// A view asks about what its answer would hold: the places that have objects,
// and the kinds in trouble. Of the rest it needs to know only whether one is
// allowed, lest a refusal pass for an empty answer, and whether one is refused.

// learnRights decides all that the answer needs.
func (v *view) learnRights(ctx context.Context, summary feed.Summary) error {
	if err := v.grants.Decide(ctx, []access.Place{access.Everything}); err != nil || v.grants.Allows(access.Everything) {
		return err
	}
	if v.namesEveryKind {
		if err := v.decide(ctx, v.placesOf(summary.Kinds, v.namespaced())); err != nil {
			return err
		}
	}
	// Labels and states are passed over, lest the time that reviews take tell a caller about objects that it may not see.
	var populated []access.Place
	for tally := range summary.Counts.In(v.namespaces...) {
		if v.selects(tally.Kind) {
			populated = append(populated, v.placeOf(tally.Part))
		}
	}
	if err := v.decide(ctx, slices.Compact(populated)); err != nil {
		return err
	}
	if !v.namesEveryKind {
		if err := v.findAccess(ctx, summary.Coverage); err != nil {
			return err
		}
	}
	return v.review(ctx, summary.Coverage)
}

// decide asks about places that the answer has something to say of.
func (v *view) decide(ctx context.Context, places []access.Place) error {
	err := v.grants.Decide(ctx, places)
	if v.mayFallShort && errors.Is(err, access.ErrTooMany) {
		return nil
	} else if err != nil || v.listing == nil {
		return err
	}
	refused := slices.DeleteFunc(places, v.grants.Allows)
	err = v.listing.Decide(ctx, refused)
	for _, p := range refused {
		if v.listing.Allows(p) {
			v.listOnly.Insert(p.Resource)
		}
	}
	return err
}

// findAccess looks for a readable kind that the caller may see, for each name in the query.
func (v *view) findAccess(ctx context.Context, coverage *feed.Coverage) error {
	names := v.resources
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(coverage.Kinds), func(k follow.KindSync) bool {
			return feed.IsGap(k.Phase) || (name != "" && !v.names(name, k.Kind))
		})
		if _, err := v.grants.Find(ctx, v.placesOf(named, v.likelyNamespaces()), true); err != nil {
			return err
		}
	}
	return nil
}

// review decides which gaps the caller may know of, and whether it is restricted.
func (v *view) review(ctx context.Context, coverage *feed.Coverage) error {
	if v.grants.Allows(access.Everything) {
		return nil
	}
	troubled := slices.DeleteFunc(slices.Clone(coverage.Kinds), func(k follow.KindSync) bool {
		return !feed.IsGap(k.Phase) && (!v.namesEveryKind || k.Phase != feed.Idle)
	})
	if err := v.decide(ctx, v.placesOf(troubled, v.likelyNamespaces())); err != nil {
		return err
	}
	var err error
	if v.restricted, err = v.grants.Find(ctx, v.placesOf(coverage.Kinds, v.namespaced()), false); errors.Is(err, access.ErrTooMany) {
		v.restricted, err = true, nil
	}
	return err
}

// namespaced returns where a whole answer needs access to a namespaced kind.
func (v *view) namespaced() []string {
	switch {
	case len(v.namespaces) > 0:
		return v.namespaces
	case len(v.scope.Namespaces) > 0 && !v.clusterWide:
		return v.scope.Namespaces
	}
	return []string{metav1.NamespaceAll}
}

// likelyNamespaces adds those that no object of a kind may lead to: where the
// caller has other access, and a ServiceAccount's own.
func (v *view) likelyNamespaces() []string {
	namespaces := v.namespaced()
	if namespaces[0] != metav1.NamespaceAll || v.clusterWide {
		return namespaces
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(namespaces, v.grants.Namespaces(), []string{v.caller.Home()}))))
}

// placesOf returns those of the kinds that the query asks for, in namespaces if they have any.
func (v *view) placesOf(of []follow.KindSync, namespaces []string) (places []access.Place) {
	for _, k := range of {
		switch {
		case !v.selects(&k.Kind):
		case k.Namespaced:
			for _, namespace := range namespaces {
				places = append(places, access.Place{Resource: k.Resource, Namespace: namespace})
			}
		default:
			places = append(places, access.Place{Resource: k.Resource})
		}
	}
	return places
}

// placeOf returns where the caller needs access to see a part.
func (v *view) placeOf(part feed.Part) access.Place {
	if v.clusterWide {
		return access.Place{Resource: part.Kind.Resource}
	}
	return access.Place{Resource: part.Kind.Resource, Namespace: part.Namespace}
}

// knows reports whether the query asks for a kind, and the caller may know of it.
func (v *view) knows(kind *kinds.Kind) bool {
	if kind.Namespaced {
		return v.selects(kind) && v.grants.Anywhere(kind.Resource)
	}
	return v.selects(kind) && v.grants.Allows(access.Place{Resource: kind.Resource})
}

// askForNamespace answers a request that would take too many reviews. Its cause has a value for namespace, if one is known to help.
func (v *view) askForNamespace(coverage *feed.Coverage) error {
	known := v.grants.Namespaces()
	advice, suggestion := "name a namespace", strings.Join(known[:min(len(known), maxValues)], ",")
	switch {
	case len(v.namespaces) > 0 || v.clusterWide:
		advice, suggestion = "name one namespace, or the resource that you want", ""
	case slices.ContainsFunc(coverage.Kinds, func(k follow.KindSync) bool {
		return k.Namespaced && v.grants.Allows(access.Place{Resource: k.Resource})
	}):
		advice, suggestion = "name a namespace, or "+everyNamespace+" for the kinds that you may read in all", everyNamespace
	case suggestion == "":
		suggestion = v.caller.Home()
	}
	return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, "%v; %s", access.ErrTooMany, advice).because(namespaceNeeded, suggestion)
}

// namespaceNeeded is the cause of a refusal that naming a namespace may mend.
const namespaceNeeded = "NamespaceNeeded"
