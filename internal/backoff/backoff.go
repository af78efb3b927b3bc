// Package backoff is the one policy by which everything here asks a server again.
package backoff

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The pauses double from Shortest to Longest, and each is up to a fifth longer.
// That is at most ten requests in a minute, and none is ever 10 seconds away.
const (
	Shortest = time.Second
	Longest  = 8 * time.Second
	jitter   = 0.2
)

// A Backoff gives the pauses of one run of failures. The zero value is ready.
type Backoff struct{ last time.Duration }

// After returns the pause that follows err, which may be nil. A server that
// names a delay knows best.
func (b *Backoff) After(err error) time.Duration {
	if seconds, _ := apierrors.SuggestsClientDelay(err); seconds > 0 {
		return wait.Jitter(time.Duration(seconds)*time.Second, jitter)
	}
	b.last = min(max(2*b.last, Shortest), Longest)
	return wait.Jitter(b.last, jitter)
}

// Sleep waits for d or for wake, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Wake ends a Sleep on wake, or the next one. wake must have room for one value.
func Wake(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
