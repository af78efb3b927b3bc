package informerfactory

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// commons are what the readers of one factory share, so that hundreds of kinds do
// not all ask at once: at the start, after an outage, or when nothing happens.
type commons struct {
	lists, probes slots
	sighting      atomic.Pointer[sighting]
}

// A sighting is the version that the server gave as its present one.
type sighting struct {
	version string
	asked   time.Time
}

func newCommons() *commons {
	c := &commons{lists: make(slots, 16), probes: make(slots, 1)}
	c.sighting.Store(&sighting{})
	return c
}

// slots bound the requests that are under way. One that is slow gives up its
// slot after a second, to delay no other.
type slots chan struct{}

func (s slots) take(ctx context.Context) (vacate func()) {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	once := sync.OnceFunc(func() { <-s })
	timer := time.AfterFunc(time.Second, once)
	return func() {
		timer.Stop()
		once()
	}
}
