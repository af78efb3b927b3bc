package server

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/kinds"
)

// A view is the part of a duck that one request asks for and its caller may see.
type view struct {
	query
	duck  *duck.Definition
	scope feed.Scope
	// resolved is what kubectl would take each of query.resources for.
	resolved map[string][]kinds.Kind
	selected map[schema.GroupVersionResource]bool // a memo for selects

	// These are nil unless access is delegated. listing is only for a stream of
	// rows, and is asked whether the caller may list what it may not watch.
	caller          *access.Caller
	grants, listing *access.Grants
	restricted      bool
	listOnly        sets.Set[schema.GroupVersionResource]
	// namesEveryKind is for an answer that tells of kinds without objects too.
	// mayFallShort has it leave out what would take too many reviews, and not fail.
	namesEveryKind, mayFallShort bool
}

func (s *Server) newView(d *duck.Definition, q query, caller *access.Caller, grants *access.Grants) *view {
	q.clusterWide = q.clusterWide && caller != nil
	return &view{query: q, duck: d, scope: s.options.Scope, caller: caller, grants: grants, listOnly: sets.New[schema.GroupVersionResource]()}
}

// open finds out what the caller may see of a feed.
func (v *view) open(ctx context.Context, summary feed.Summary) error {
	v.resolved, v.selected = map[string][]kinds.Kind{}, map[schema.GroupVersionResource]bool{}
	if summary.Survey != nil {
		for _, name := range v.resources {
			v.resolved[name], _ = summary.Survey.Resolve(name) // check reports a name that matches nothing
		}
	}
	err := v.learnRights(ctx, summary)
	if errors.Is(err, access.ErrTooMany) {
		return v.askForNamespace(summary.Coverage)
	}
	return err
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

// spans reports whether the query asks for a part.
func (v *view) spans(part feed.Part) bool {
	return admits(v.namespaces, part.Namespace) && v.selects(part.Kind)
}

// reaches reports whether the query asks for, and the caller may see, a part.
func (v *view) reaches(part feed.Part) bool { return v.spans(part) && v.grants.Allows(v.placeOf(part)) }

// tallies yields those that may have objects for the answer.
func (v *view) tallies(summary feed.Summary) iter.Seq[*feed.Tally] {
	return func(yield func(*feed.Tally) bool) {
		for t := range summary.Counts.In(v.namespaces...) {
			if admits(v.states, t.State) && admits(v.healths, t.Health) && v.reaches(t.Part) && !yield(t) {
				return
			}
		}
	}
}

// narrow spares a subscription the parts of its state that have nothing for the answer.
func (v *view) narrow(subscription *feed.Subscription, summary feed.Summary) {
	if len(v.namespaces)+len(v.resources)+len(v.states)+len(v.healths) == 0 && !v.restricted {
		return
	}
	var parts []feed.Part
	for t := range v.tallies(summary) {
		parts = append(parts, t.Part)
	}
	subscription.Narrow(parts)
}

// kinds returns those that the query asks for and the caller may know of.
func (v *view) kinds(coverage *feed.Coverage) []follow.KindSync {
	return slices.DeleteFunc(slices.Clone(coverage.Kinds), func(k follow.KindSync) bool { return !v.knows(&k.Kind) })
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
	for tally := range v.tallies(summary) {
		if byState := counts[tally.Kind.Resource]; byState != nil {
			byState[tally.State] += tally.Objects
		}
	}
	return counts
}

// check refuses a request whose empty answer would mislead. A kind that the
// caller may not see gets the same answer as one that does not exist.
func (v *view) check(coverage *feed.Coverage) error {
	visible := v.kinds(coverage)
	if len(visible) == 0 && len(v.resources) == 0 && !v.grants.Allows(access.Everything) {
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
		"%s has no %s that you may %s across the cluster, and this instance has no object of it for you; if you have access in a namespace, name it",
		v.duck, what, v.verb()).because(namespaceNeeded, "")
}

// verb is what the API server would require for the same request.
func (q *query) verb() string {
	if q.watch {
		return "watch"
	}
	return "list"
}
