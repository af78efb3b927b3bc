package informerfactory

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/cause"
)

// A Phase says how far a cache can be trusted.
type Phase string

// The phases.
const (
	// Syncing means that it is being filled, at first or after it was Missing.
	Syncing = Phase(store.Syncing)
	// Synced means that it holds all of the last list, and follows a watch on a
	// server that has lately shown that it works.
	Synced = Phase(store.Synced)
	// Stale means that it was Synced, and may now be behind. It keeps its objects.
	Stale = Phase(store.Stale)
	// Failed means that it could not be filled.
	Failed = Phase(store.Failed)
	// Missing means that the API server says that it serves the resource in no
	// version. The cache is empty.
	Missing = Phase(store.Missing)
)

// Sync is the state of a cache. In every Phase but Synced it keeps trying.
type Sync struct {
	Phase Phase
	// Err is nil only if Synced. It wraps the cause, and [ErrNotServed] if Missing or
	// otherwise [ErrStale].
	Err error
	// Since is when the Phase began.
	Since time.Time
	// LastContact is, for a Stale cache, when it last had evidence that it was current.
	LastContact time.Time
}

func syncOf(s store.Sync) Sync { return Sync{Phase(s.Phase), s.Err, s.Since, s.LastContact} }

// combine gives the Sync of a cache that is made of parts.
func combine(parts []Sync) Sync {
	if len(parts) == 1 {
		return parts[0]
	}
	worstLast := []Phase{Synced, Missing, Stale, Syncing, Failed}
	all := slices.MaxFunc(parts, func(a, b Sync) int {
		if a.Phase == b.Phase {
			return a.Since.Compare(b.Since)
		}
		return slices.Index(worstLast, a.Phase) - slices.Index(worstLast, b.Phase)
	})
	var errs []error
	for _, part := range parts {
		if part.Phase == Synced && all.Phase == Missing { // one of them has yet to notice
			return Sync{Phase: Stale, Err: fmt.Errorf("%w: %w", ErrStale, cause.Opaque(all.Err)), Since: all.Since}
		}
		// Missing beside trouble would pass for the whole cache's.
		if part.Phase != Missing || all.Phase == Missing {
			errs = append(errs, part.Err)
		}
		if !part.LastContact.IsZero() && part.LastContact.Before(all.LastContact) {
			all.LastContact = part.LastContact
		}
	}
	all.Err = errors.Join(errs...)
	return all
}
