package informerfactory

import (
	"errors"
	"fmt"
	"slices"

	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/cause"
)

// A Phase says how far a cache can be trusted.
type Phase = store.Phase

// The phases.
const (
	// Syncing means that it is being filled, at first or after it was Missing.
	Syncing = store.Syncing
	// Synced means that it holds all of the last list, and follows a watch on a
	// server that has lately shown that it works.
	Synced = store.Synced
	// Stale means that it was Synced, and may now be behind. It keeps its objects.
	Stale = store.Stale
	// Failed means that it could not be filled.
	Failed = store.Failed
	// Missing means that the API server says that it serves the resource in no
	// version. The cache is empty.
	Missing = store.Missing
)

// Sync is the state of a cache: its Phase, Since when that has held, the cause in Err
// unless it is Synced, and for a Stale cache its LastContact. Err wraps [ErrNotServed] if
// Missing, and otherwise [ErrStale]. In every Phase but Synced a cache keeps trying.
type Sync = store.Sync

// State describes one informer at one moment, for operators: its Duck, Resource and scope,
// its Sync, and its counts of Objects, Malformed objects and ConversionFailures.
type State = informer.State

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
