package access

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// MaxReviews bounds the reviews of one request, but for those of [Grants.Recheck].
	MaxReviews = 1000
	// reserve is the part of them that a search leaves for deciding about objects.
	reserve = 100
	// parallelReviews bounds the reviews that one request has under way.
	parallelReviews = 8
	// refusalRounds is how many calls of Recheck there are to one that asks
	// about refusals. They are many, and a late yes harms nobody.
	refusalRounds = 10
)

// doubtRounds are the further ones for a refusal that is doubted, counted from when it was given.
var doubtRounds = []int{1, 2, 4}

// Grants holds where one caller may use one verb. A decision stands for as long
// as the Grants do, so a stream never shows a change to an object that it hid.
// The nil Grants allow everything. All Grants of one Caller are for one goroutine.
type Grants struct {
	caller   *Caller
	verb     string
	limit    int // of the caller's reviews
	decided  map[Place]bool
	anywhere sets.Set[schema.GroupVersionResource]
	// searched has what Find learnt on its way. Nothing is shown on the strength
	// of that, so it needs no recheck.
	searched *Grants
	rounds   int
	// doubted has the round in which each new place was refused.
	doubted map[Place]int
}

// Grants returns Grants in which nothing is decided yet.
func (c *Caller) Grants(verb string) *Grants {
	if c == nil {
		return nil
	}
	return &Grants{caller: c, verb: verb, limit: MaxReviews, decided: map[Place]bool{}, doubted: map[Place]int{}, anywhere: sets.New[schema.GroupVersionResource]()}
}

// Allows reports whether the caller is known to have access to a place.
func (g *Grants) Allows(p Place) bool {
	allowed, _ := g.lookup(p)
	return allowed
}

// Decided reports whether Decide has nothing to ask about a place.
func (g *Grants) Decided(p Place) bool {
	_, decided := g.lookup(p)
	return decided
}

func (g *Grants) lookup(p Place) (allowed, decided bool) {
	if g == nil {
		return true, true
	}
	if allowed, decided = g.decided[p]; decided {
		return allowed, true
	}
	allowed = g.allowsWider(p)
	return allowed, allowed
}

func (g *Grants) allowsWider(p Place) bool {
	return (p != Everything && g.decided[Everything]) || slices.ContainsFunc(widenings, func(widen widening) bool {
		wider := widen(p)
		return wider != p && g.decided[wider]
	})
}

// Anywhere reports whether the caller is known to have access to a namespaced resource in any namespace.
func (g *Grants) Anywhere(resource schema.GroupVersionResource) bool {
	return g == nil || g.anywhere.HasAny(Everything.Resource, wholeGroup(Place{Resource: resource}).Resource, resource)
}

// Namespaces returns those in which the caller is known to have access that it may lack in others.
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

// Decide asks about each place that is not decided. It asks the widest questions
// first, where one yes answers for many. If what is left would take the request
// past [MaxReviews], it asks none of that and returns [ErrTooMany].
func (g *Grants) Decide(ctx context.Context, places []Place) error {
	if !slices.ContainsFunc(places, func(p Place) bool { return !g.Decided(p) }) {
		return nil
	}
	if err := g.settle(ctx, []Place{Everything}); err != nil {
		return err
	}
	open := slices.DeleteFunc(sets.New(places...).UnsortedList(), g.Decided)
	for _, questions := range widerQuestions(open) {
		if err := g.settle(ctx, questions); err != nil && !errors.Is(err, ErrTooMany) {
			return err
		}
		if open = slices.DeleteFunc(open, g.Decided); len(open) == 0 {
			break
		}
	}
	return g.settle(ctx, open)
}

// settle asks about distinct places just as they are. It uses up the slice.
func (g *Grants) settle(ctx context.Context, places []Place) error {
	places = slices.DeleteFunc(places, g.Decided)
	if len(places) > 0 && g.caller.reviews+len(places) > g.limit {
		return ErrTooMany
	}
	g.caller.reviews += len(places)
	answers, err := g.ask(ctx, places)
	if err != nil {
		return err
	}
	for i, p := range places {
		if g.decided[p] = answers[i]; answers[i] {
			g.anywhere.Insert(p.Resource)
		}
	}
	return nil
}

// Find reports whether one of places is allowed or, if allowed is false, whether
// one is refused. It stops asking soon after the first, and decides only that.
func (g *Grants) Find(ctx context.Context, places []Place, allowed bool) (bool, error) {
	if slices.ContainsFunc(places, func(p Place) bool { return g.Decided(p) && g.Allows(p) == allowed }) {
		return true, nil
	}
	for some := range slices.Chunk(slices.DeleteFunc(slices.Clone(places), g.Decided), parallelReviews) {
		if g.searched == nil {
			g.searched = g.caller.Grants(g.verb)
			g.searched.limit -= reserve
		}
		if err := g.searched.Decide(ctx, some); err != nil {
			return false, err
		}
		if i := slices.IndexFunc(some, func(p Place) bool { return g.searched.Allows(p) == allowed }); i >= 0 {
			return true, g.Decide(ctx, some[i:i+1])
		}
	}
	return false, nil
}

// Doubt has Recheck ask sooner about those of places that were refused. They have only just
// got objects, and a new team's role often follows those.
func (g *Grants) Doubt(places []Place) {
	for _, p := range places {
		if !g.Allows(p) {
			g.doubted[p] = g.rounds
		}
	}
}

// Recheck reviews the token and the decisions again, and fails unless they stand.
func (g *Grants) Recheck(ctx context.Context) error {
	if g == nil {
		return nil
	}
	if err := g.caller.reauthenticate(ctx); err != nil {
		return err
	}
	g.rounds++
	places := slices.DeleteFunc(slices.Collect(maps.Keys(g.decided)), func(p Place) bool {
		if g.decided[p] {
			return g.allowsWider(p)
		}
		since, isDoubted := g.doubted[p]
		return g.rounds%refusalRounds != 0 && (!isDoubted || !slices.Contains(doubtRounds, g.rounds-since))
	})
	answers, err := g.ask(ctx, places)
	if err != nil {
		return err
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
