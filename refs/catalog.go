package refs

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/discovery"
)

// discoveryGap is the least time from one reading of discovery to the next.
const discoveryGap = time.Second

// A catalog answers from one shared copy of discovery. However many questions
// it is asked, it reads the server once at a time, and rests between readings.
type catalog struct {
	client discovery.ServerResourcesInterface
	life   *lifetime

	mu      sync.Mutex
	latest  *snapshot
	reading *reading
}

type reading struct {
	start time.Time
	done  chan struct{}
}

// find answers from a snapshot that is at most maxAge old, or else from the
// next. If that is not there within patience of its start, or by the end of
// ctx, what an older one knew will do.
func (c *catalog) find(ctx context.Context, q query, maxAge, patience time.Duration) (mapping, error) {
	since := time.Now().Add(-maxAge)
	s, err := c.await(ctx, patience, func(s *snapshot) bool { return s.end.After(since) })
	if err == nil {
		return s.find(q)
	}
	if s != nil && !isStopped(err) {
		if m, missing := s.find(q); missing == nil {
			return m, nil
		}
	}
	return mapping{}, fmt.Errorf("find %s: %w", q, err)
}

// findOrConfirm is find for a caller that will not ask again: it reports an
// absence only from a reading that began after the call.
func (c *catalog) findOrConfirm(ctx context.Context, q query, maxAge, patience time.Duration) (mapping, error) {
	called := time.Now()
	if m, err := c.find(ctx, q, maxAge, patience); err == nil {
		return m, nil
	}
	s, err := c.await(ctx, 0, func(s *snapshot) bool { return !s.start.Before(called) })
	if err != nil {
		return mapping{}, fmt.Errorf("find %s: %w", q, err)
	}
	return s.find(q)
}

// await returns the first snapshot that is good enough or, with an error, the
// latest if there is one. A patience of 0 has no limit.
func (c *catalog) await(ctx context.Context, patience time.Duration, goodEnough func(*snapshot) bool) (*snapshot, error) {
	for {
		s, r, err := c.latestOrReading(goodEnough)
		if r == nil {
			return s, err
		}
		var tooSlow <-chan time.Time
		if patience > 0 {
			tooSlow = time.After(time.Until(r.start.Add(patience)))
		}
		select {
		case <-r.done:
		case <-tooSlow:
			return s, fmt.Errorf("%w: waiting for discovery", ErrNotSynced)
		case <-c.life.ctx.Done():
			return s, errClosed
		case <-ctx.Done():
			return s, fmt.Errorf("waiting for discovery: %w", context.Cause(ctx))
		}
	}
}

// latestOrReading returns a reading to wait for unless the latest will do.
func (c *catalog) latestOrReading(goodEnough func(*snapshot) bool) (*snapshot, *reading, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.latest
	switch {
	case c.life.ctx.Err() != nil:
		return previous, nil, errClosed
	case previous != nil && goodEnough(previous):
		return previous, nil, nil
	case c.reading != nil:
		return previous, c.reading, nil
	}
	r := &reading{start: time.Now(), done: make(chan struct{})}
	if previous != nil && r.start.Sub(previous.end) < discoveryGap {
		r.start = previous.end.Add(discoveryGap)
	}
	if err := c.life.start(func() { c.read(r, previous) }); err != nil {
		return previous, nil, err
	}
	c.reading = r
	return previous, r, nil
}

func (c *catalog) read(r *reading, previous *snapshot) {
	defer close(r.done)
	if !sleep(c.life.ctx, time.Until(r.start)) {
		return
	}
	s := takeSnapshot(c.client, previous)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest, c.reading = s, nil
}
