package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// everything is what a caller must have access to in order to wait on a duck that has no kind yet.
var everything = access.Place{Resource: schema.GroupVersionResource{Group: "*", Version: "*", Resource: "*"}}

// A view is the part of a duck that one request asks for and its caller may see.
type view struct {
	query
	duck   *duck.Definition
	scope  feed.Scope
	grants *access.Grants // nil unless access is delegated
	// resolved is what kubectl would take each of query.resources for.
	resolved map[string][]kinds.Kind
	selected map[schema.GroupVersionResource]bool // a memo for selects
}

func (s *Server) newView(d *duck.Definition, q query, grants *access.Grants) *view {
	return &view{query: q, duck: d, scope: s.options.Scope, grants: grants}
}

// open finds out what the caller may see of a feed.
func (v *view) open(ctx context.Context, summary feed.Summary) error {
	v.resolved, v.selected = map[string][]kinds.Kind{}, map[schema.GroupVersionResource]bool{}
	if summary.Survey != nil {
		for _, name := range v.resources {
			v.resolved[name], _ = summary.Survey.Resolve(name) // check reports a name that matches nothing
		}
	}
	var populated []access.Place
	for tally := range summary.Counts {
		if v.spans(tally.Kind, tally.Namespace) {
			populated = append(populated, access.Place{Resource: tally.Kind.Resource, Namespace: tally.Namespace})
		}
	}
	if err := v.grants.Decide(ctx, populated); err != nil {
		return err
	}
	return v.review(ctx, summary.Coverage)
}

// review decides which kinds the caller may know of.
func (v *view) review(ctx context.Context, coverage *feed.Coverage) error {
	if v.grants == nil {
		return nil
	}
	var places []access.Place
	if len(coverage.Kinds) == 0 {
		places = append(places, everything)
	}
	known := v.grants.Namespaces()
	for _, kind := range coverage.Kinds {
		if !v.selects(&kind.Kind) {
			continue
		}
		places = append(places, v.wanted(kind.Kind)...)
		// A kind in trouble may have no objects that would lead to the caller's namespaces.
		if kind.Namespaced && kind.Phase != informerfactory.Synced {
			places = append(places, placesOf(kind.Kind, known)...)
		}
	}
	return v.grants.Decide(ctx, places)
}

// wanted returns where a whole answer needs access to a kind.
func (v *view) wanted(kind kinds.Kind) []access.Place {
	switch {
	case kind.Namespaced && len(v.namespaces) > 0:
		return placesOf(kind, v.namespaces)
	case kind.Namespaced && len(v.scope.Namespaces) > 0:
		return placesOf(kind, v.scope.Namespaces)
	}
	return []access.Place{{Resource: kind.Resource}}
}

func placesOf(kind kinds.Kind, namespaces []string) []access.Place {
	places := make([]access.Place, len(namespaces))
	for i, namespace := range namespaces {
		places[i] = access.Place{Resource: kind.Resource, Namespace: namespace}
	}
	return places
}

// selects reports whether the query asks for a kind.
func (v *view) selects(kind *kinds.Kind) bool {
	if len(v.namespaces) > 0 && !kind.Namespaced {
		return false
	}
	if len(v.resources) == 0 {
		return true
	}
	selected, known := v.selected[kind.Resource]
	if !known {
		selected = slices.ContainsFunc(v.resources, func(name string) bool { return v.names(name, *kind) })
		v.selected[kind.Resource] = selected
	}
	return selected
}

// names takes a plural or a Kind for each of the duck's kinds that has it, where
// kubectl would pick one from the whole server, and any other name as kubectl does.
func (v *view) names(name string, kind kinds.Kind) bool {
	r := kind.Resource
	first, qualifier, _ := strings.Cut(strings.ToLower(name), ".")
	if (first == r.Resource || first == strings.ToLower(kind.Kind)) && slices.Contains([]string{"", r.Group, r.Version + "." + r.Group}, qualifier) {
		return true
	}
	return slices.ContainsFunc(v.resolved[name], func(k kinds.Kind) bool { return k.Resource.GroupResource() == r.GroupResource() })
}

// spans reports whether the query asks for a kind in a namespace.
func (v *view) spans(kind *kinds.Kind, namespace string) bool {
	return admits(v.namespaces, namespace) && v.selects(kind)
}

// reaches reports whether the query asks for, and the caller may see, a kind in a namespace.
func (v *view) reaches(kind *kinds.Kind, namespace string) bool {
	return v.spans(kind, namespace) && v.grants.Allows(access.Place{Resource: kind.Resource, Namespace: namespace})
}

// kinds returns those that the query asks for and the caller may know of.
func (v *view) kinds(coverage *feed.Coverage) []follow.KindSync {
	return slices.DeleteFunc(slices.Clone(coverage.Kinds), func(k follow.KindSync) bool { return !v.knows(&k.Kind) })
}

func (v *view) knows(kind *kinds.Kind) bool {
	return v.selects(kind) && v.grants.Anywhere(kind.Resource)
}

// counts returns the objects of each resource and state that the caller may see.
func (v *view) counts(summary feed.Summary) map[schema.GroupVersionResource]map[duck.State]int {
	counts := map[schema.GroupVersionResource]map[duck.State]int{}
	for _, kind := range v.kinds(summary.Coverage) {
		counts[kind.Resource] = map[duck.State]int{}
		for _, state := range allStates {
			counts[kind.Resource][state] = 0
		}
	}
	for tally, n := range summary.Counts {
		if byState := counts[tally.Kind.Resource]; byState != nil && v.reaches(tally.Kind, tally.Namespace) {
			byState[tally.State] += n
		}
	}
	return counts
}

// check refuses a request whose empty answer would mislead. A kind that the
// caller may not see gets the same answer as one that does not exist.
func (v *view) check(coverage *feed.Coverage) error {
	visible := v.kinds(coverage)
	if len(visible) == 0 && len(v.resources) == 0 && !v.grants.Allows(everything) {
		return v.refuse("kind", coverage)
	}
	for _, name := range v.resources {
		if !slices.ContainsFunc(visible, func(k follow.KindSync) bool { return v.names(name, k.Kind) }) {
			return v.refuse("kind named "+name, coverage)
		}
	}
	for _, namespace := range v.namespaces {
		if !admits(v.scope.Namespaces, namespace) {
			return badRequest("this instance does not cover the namespace %q", namespace)
		}
	}
	return nil
}

func (v *view) refuse(what string, coverage *feed.Coverage) error {
	switch {
	case len(coverage.Kinds) == 0 && slices.ContainsFunc(coverage.Gaps, func(err error) bool { return !errors.Is(err, feed.ErrSecrets) }):
		return unavailable(v.completeness(coverage))
	case v.grants == nil && len(v.namespaces) > 0:
		return failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%s has no namespaced %s", v.duck, what)
	case v.grants == nil:
		return failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%s has no %s", v.duck, what)
	case len(v.namespaces) > 0:
		return failure(http.StatusForbidden, metav1.StatusReasonForbidden, "%s has no %s that you may %s in %s", v.duck, what, v.verb(), strings.Join(v.namespaces, " or "))
	}
	return failure(http.StatusForbidden, metav1.StatusReasonForbidden,
		"%s has no %s that you may %s across the cluster; if you have access in a namespace, name it", v.duck, what, v.verb())
}

// verb is what the API server would require for the same request.
func (q *query) verb() string {
	if q.watch {
		return "watch"
	}
	return "list"
}
