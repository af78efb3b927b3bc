package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/kinds"
)

// A Selection is what to follow, and why that may not be everything. A kind
// that is already followed stays so while a *kinds.Gap in Gaps covers it.
type Selection struct {
	Targets []Target
	Gaps    []error
}

// SelectionOf selects all that was found.
func SelectionOf(found kinds.Found) Selection {
	s := Selection{Gaps: found.Gaps}
	for _, kind := range found.Kinds {
		s.Targets = append(s.Targets, Target{Kind: kind})
	}
	return s
}

func (s Selection) hasResourceOf(target Target) bool {
	return slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Resource.GroupResource() == target.Resource.GroupResource() })
}

// mayHide reports whether target may be absent only because its group could not be looked at.
func (s Selection) mayHide(target Target) bool {
	return slices.ContainsFunc(s.Gaps, func(err error) bool {
		gap, ok := errors.AsType[*kinds.Gap](err)
		return ok && gap.Covers(target.Kind)
	})
}

type crd = *metav1.PartialObjectMetadata

func (f *Flock[T]) followKinds(ctx context.Context, finder *kinds.Finder) {
	changed := make(chan struct{}, 1)
	options, pick := kinds.WatchOptions{Changed: changed}, f.pick
	if pick == nil {
		options.Duck = f.duck
		pick = func(s *kinds.Survey) Selection { return SelectionOf(s.KindsOf(ctx, f.duck)) }
	}
	// Flocks of one Factory share this. Without it the timed surveys still go on,
	// so its trouble needs no report.
	if crds, err := informerfactory.Acquire[crd](ctx, f.factory, kinds.CRDs, informerfactory.Scope{}, informerfactory.NoWait()); err == nil {
		defer crds.Release()
		_, _ = crds.Subscribe(func(informerfactory.Event[crd]) { backoff.Wake(changed) }) // fails only if stopped
		options.CRDs = func() ([]crd, bool) {
			if crds.Err() != nil {
				return nil, false
			}
			all, err := crds.List(metav1.NamespaceAll, nil)
			return all, err == nil
		}
	}
	finder.Watch(ctx, options, func(s *kinds.Survey) time.Duration {
		f.adopt(ctx, s, pick(s))
		return 0
	})
}

// adopt makes selection the roster.
func (f *Flock[T]) adopt(ctx context.Context, survey *kinds.Survey, selection Selection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscriptions == nil {
		return
	}
	last, next := f.roster, &roster{gaps: slices.Clone(selection.Gaps)}
	held := map[Target]member{}
	for _, m := range last.members {
		held[m.key(f.duck)] = m
	}
	taken := map[Target]bool{}
	for _, target := range selection.Targets {
		if taken[target.key(f.duck)] {
			continue
		}
		taken[target.key(f.duck)] = true
		m, err := held[target.key(f.duck)], error(nil)
		if m.Target = target; m.lease == nil {
			m.lease, err = f.acquire(ctx, target)
		}
		if err != nil {
			next.gaps = append(next.gaps, err)
		} else {
			next.members = append(next.members, m)
		}
	}
	var dropped []member
	for key, m := range held {
		switch {
		case taken[key]:
		case selection.hasResourceOf(m.Target):
			dropped = append(dropped, m)
		case selection.mayHide(m.Target) || f.mayLiveOn(ctx, survey, m):
			next.members = append(next.members, m)
		default:
			dropped = append(dropped, m)
		}
	}
	slices.SortFunc(next.members, func(a, b member) int { return compareTargets(a.Target, b.Target) })
	if slices.Equal(last.members, next.members) && fmt.Sprint(last.gaps) == fmt.Sprint(next.gaps) {
		return
	}
	f.roster = next
	for s := range f.subscriptions {
		backoff.Wake(s.rosterChanged)
	}
	for _, m := range dropped {
		m.lease.Release()
	}
}

// mayLiveOn reports whether a member that is no longer selected has objects that dropping
// it would wrongly call deleted, because only its version has gone, or discovery lacks it for now.
func (f *Flock[T]) mayLiveOn(ctx context.Context, survey *kinds.Survey, m member) bool {
	versions := survey.Versions(m.Kind)
	switch {
	case !slices.ContainsFunc(m.lease.States(), func(s informerfactory.State) bool { return s.Objects > 0 }):
		return false
	case len(versions) == 0: // the lease weighs its own evidence, and empties if the kind has gone
		return true
	case slices.ContainsFunc(versions, func(k kinds.Kind) bool { return k.Resource == m.Resource }):
		return false
	}
	// One that was found for the duck leaves once it has moved to versions that do not implement that.
	return m.Via == "" || m.Via == kinds.ByName || SelectionOf(survey.KindsOf(ctx, f.duck)).hasResourceOf(m.Target)
}

func (f *Flock[T]) acquire(ctx context.Context, target Target) (*informerfactory.Lease[duck.Object], error) {
	opts := []informerfactory.AcquireOption{informerfactory.NoWait(), informerfactory.ForKind(target.Kind)}
	if f.transformFor != nil {
		opts = append(opts, f.transformFor(target))
	}
	return informerfactory.AcquireShape(ctx, f.factory, f.duck, target.Resource, f.scopeOf(target), opts...)
}

func (f *Flock[T]) scopeOf(target Target) informerfactory.Scope {
	scope := f.scope
	if target.Name != "" {
		named := fields.OneTermEqualSelector(metav1.ObjectNameField, target.Name)
		if scope.Fields != nil && !scope.Fields.Empty() {
			named = fields.AndSelectors(named, scope.Fields)
		}
		scope.Fields = named
	}
	return scope
}
