package store

import (
	"time"
)

// A Phase says how far a cache can be trusted.
type Phase string

// The phases, which informerfactory describes.
const (
	Syncing Phase = "syncing"
	Synced  Phase = "synced"
	Stale   Phase = "stale"
	Failed  Phase = "failed"
	Missing Phase = "missing"
)

// isClaim is true of the phases that say what the server has.
func (p Phase) isClaim() bool { return p == Synced || p == Missing }

// Sync is the state of a cache. In every Phase but Synced it keeps trying.
type Sync struct {
	Phase Phase
	// Err is nil only if Synced. It wraps the cause, and ErrNotServed if Missing or
	// otherwise ErrStale.
	Err error
	// Since is when the Phase began.
	Since time.Time
	// LastContact is, for a Stale cache, when it last had evidence that it was current.
	LastContact time.Time
}
