// Package idle lets a shared thing outlast its last user for a while, so that
// the next one need not start it again.
package idle

import (
	"sync"
	"time"
)

// A Timer is guarded by the lock that guards the thing's users: hold it for
// every call. The zero value is stopped.
type Timer struct{ running *time.Timer }

// Start calls expire after d, with mu held, unless Stop or Start comes first.
// Unlike with a time.Timer, that holds even if d is already over.
func (t *Timer) Start(mu sync.Locker, d time.Duration, expire func()) {
	t.Stop()
	var own *time.Timer
	own = time.AfterFunc(d, func() {
		mu.Lock()
		defer mu.Unlock()
		if t.running == own { // or else a user came while this waited for the lock
			t.running = nil
			expire()
		}
	})
	t.running = own
}

// Stop does nothing if the Timer is not running.
func (t *Timer) Stop() {
	if t.running != nil {
		t.running.Stop()
		t.running = nil
	}
}
