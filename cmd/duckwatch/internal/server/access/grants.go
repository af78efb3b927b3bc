package access

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// parallelReviews bounds the reviews that one request has under way.
	parallelReviews = 8
	// refusalRounds is how many calls of Recheck there are to one that asks
	// about refusals. They are many, and a late yes harms nobody.
	refusalRounds = 10
	// maxGrowth bounds what a stream remembers as namespaces come and go.
	maxGrowth = 10_000
)

// A Place is a resource in one namespace or, if Namespace is empty, in all.
type Place struct {
	Resource  schema.GroupVersionResource
	Namespace string
}

// Grants holds where one caller may use one verb. A decision stands for as long
// as the Grants do, so a stream never shows a change to an object that it hid.
// The nil Grants allow everything. They are for one goroutine.
type Grants struct {
	caller   *Caller
	verb     string
	decided  map[Place]bool
	anywhere sets.Set[schema.GroupVersionResource]

	rounds, firstSize int
}

// Grants returns Grants in which nothing is decided yet.
func (c *Caller) Grants(verb string) *Grants {
	if c == nil {
		return nil
	}
	return &Grants{caller: c, verb: verb, decided: map[Place]bool{}, anywhere: sets.New[schema.GroupVersionResource]()}
}

// Allows reports whether the caller is known to have access to a place.
func (g *Grants) Allows(p Place) bool {
	return g == nil || g.decided[Place{Resource: p.Resource}] || g.decided[p]
}

// Anywhere reports whether the caller is known to have access to a resource in any namespace.
func (g *Grants) Anywhere(resource schema.GroupVersionResource) bool {
	return g == nil || g.anywhere.Has(resource)
}

// Namespaces returns those in which the caller is known to have access that it lacks in others.
func (g *Grants) Namespaces() []string {
	namespaces := sets.New[string]()
	if g != nil {
		for p, allowed := range g.decided {
			if allowed && p.Namespace != "" {
				namespaces.Insert(p.Namespace)
			}
		}
	}
	return sets.List(namespaces)
}

// Decided reports whether Decide has nothing to ask about a place.
func (g *Grants) Decided(p Place) bool {
	if g.Allows(p) {
		return true
	}
	_, refused := g.decided[p]
	return refused
}

// Decide asks about each place that is not decided. It asks about the whole
// cluster first, where a yes answers for every namespace.
func (g *Grants) Decide(ctx context.Context, places []Place) error {
	if g == nil || len(places) == 0 {
		return nil
	}
	whole := make([]Place, len(places))
	for i, p := range places {
		whole[i].Resource = p.Resource
	}
	for _, round := range [][]Place{whole, places} {
		open := slices.DeleteFunc(sets.New(round...).UnsortedList(), g.Decided)
		answers, err := g.ask(ctx, open)
		if err != nil {
			return err
		}
		for i, p := range open {
			if g.decided[p] = answers[i]; answers[i] {
				g.anywhere.Insert(p.Resource)
			}
		}
	}
	return nil
}

// Recheck reviews the token and the decisions again, and fails unless they stand.
func (g *Grants) Recheck(ctx context.Context) error {
	// A caller that is known already does not queue behind those who are not.
	caller, err := g.caller.reviewer.authenticate(ctx, g.caller.token, nil)
	if err != nil {
		return err
	}
	g.caller = caller // its groups may have changed
	if g.rounds++; g.rounds == 1 {
		g.firstSize = len(g.decided)
	}
	places := slices.DeleteFunc(slices.Collect(maps.Keys(g.decided)), func(p Place) bool {
		return !g.decided[p] && g.rounds%refusalRounds != 0
	})
	answers, err := g.ask(ctx, places)
	if err != nil {
		return err
	}
	if len(g.decided) > g.firstSize+maxGrowth {
		err = ErrChanged
	}
	for i, p := range places {
		switch {
		case answers[i] == g.decided[p]:
		case answers[i]:
			err = ErrChanged
		default:
			return ErrRevoked
		}
	}
	return err
}

func (g *Grants) ask(ctx context.Context, places []Place) ([]bool, error) {
	answers := make([]bool, len(places))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i, p := range places {
		group.Go(func() (err error) {
			answers[i], err = g.caller.may(ctx, authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: g.verb, Group: p.Resource.Group, Version: p.Resource.Version, Resource: p.Resource.Resource, Namespace: p.Namespace,
			}})
			return err
		})
	}
	return answers, group.Wait()
}
