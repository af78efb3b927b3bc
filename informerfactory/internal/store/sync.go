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

// Sync is the state of a cache, as informerfactory describes it.
type Sync struct {
	Phase              Phase
	Err                error
	Since, LastContact time.Time
}
