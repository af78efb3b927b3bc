package follow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// A Target is a kind or, with a Name, one object of it.
type Target struct {
	kinds.Kind
	Name string
}

// String gives the Target as it is written on a command line.
func (t Target) String() string {
	if t.Name == "" {
		return t.Kind.String()
	}
	return t.Kind.String() + "/" + t.Name
}

// key leaves out what may change while the same objects are read in the same way.
func (t Target) key(d *duck.Definition) Target { return Target{t.Key(d), t.Name} }

// hasSameObjects is true of two Targets that differ at most in how they are read.
func (t Target) hasSameObjects(other Target) bool {
	return t.Resource.GroupResource() == other.Resource.GroupResource() && t.Name == other.Name
}

// A KindSync is one Target and the state of its cache.
type KindSync struct {
	Target
	informerfactory.Sync
}

// Coverage says how much of a duck is known. Do not change its slices.
type Coverage struct {
	// Kinds are ordered by group, resource and name.
	Kinds []KindSync
	// Gaps are why there may be more kinds. Until the first survey has ended, that
	// is an informerfactory.ErrNotSynced.
	Gaps []error
}

var errNoSurvey = fmt.Errorf("looking for kinds: %w", informerfactory.ErrNotSynced)

// Err returns nil if every object is known: there are no Gaps, and each kind is
// Synced or Missing. Otherwise it has every cause.
func (c Coverage) Err() error {
	errs := slices.Clone(c.Gaps)
	for _, k := range c.Kinds {
		if k.Phase != informerfactory.Missing {
			errs = append(errs, k.Err)
		}
	}
	return errors.Join(errs...)
}

// Settled reports whether there is an answer, good or bad, for everything: the
// first survey has ended, and no kind is Syncing.
func (c Coverage) Settled() bool {
	return !slices.Contains(c.Gaps, errNoSurvey) && !slices.ContainsFunc(c.Kinds, func(k KindSync) bool { return k.Phase == informerfactory.Syncing })
}

func compareTargets(a, b Target) int {
	return cmp.Or(kinds.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}
