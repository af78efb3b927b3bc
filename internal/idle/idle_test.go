package idle

import (
	"testing"
	"testing/synctest"
	"time"
)

// A lock is one that synctest can wait for.
type lock chan struct{}

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }

func TestOnlyTheLastStartExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mu, timer, expired := make(lock, 1), Timer{}, ""
		mu.Lock()
		timer.Start(mu, time.Second, func() { expired += "stopped " })
		time.Sleep(2 * time.Second) // it is due, and waits for the lock
		timer.Stop()
		timer.Start(mu, time.Second, func() { expired += "replaced " })
		timer.Start(mu, time.Second, func() { expired += "last" })
		mu.Unlock()
		time.Sleep(2 * time.Second)
		mu.Lock()
		if expired != "last" {
			t.Errorf("expired: %s", expired)
		}
	})
}
