package informerfactory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// lingerTime is how long an informer goes on syncing after its last caller gave
// up waiting, so that a retry finds it ready.
const lingerTime = time.Minute

// A pool shares informers and counts the claims on each. The zero value is ready.
type pool struct {
	mu        sync.Mutex
	informers map[key]*informer
	commons   *commons
	closed    bool
	running   sync.WaitGroup
}

// claim returns the informer for s, starting it under parent if there is none.
// The claim lasts until release or giveUp.
func (p *pool) claim(parent context.Context, s spec) (*informer, error) {
	if err := s.normalize(); err != nil {
		return nil, fmt.Errorf("watch %s: %w", &s, err)
	}
	k := s.key()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, fmt.Errorf("%s: %w", &s, ErrStopped)
	}
	i := p.informers[k]
	if i == nil || i.ctx.Err() != nil {
		i = newInformer(parent, s)
		p.start(k, i)
	}
	i.claims++
	if i.linger != nil {
		i.linger.Stop()
		i.linger = nil
	}
	return i, nil
}

// start needs the lock.
func (p *pool) start(k key, i *informer) (stopped <-chan struct{}) {
	if p.informers == nil {
		p.informers, p.commons = map[key]*informer{}, newCommons()
	}
	p.informers[k] = i
	done := make(chan struct{})
	p.running.Go(func() {
		defer close(done)
		i.run(p.commons)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.informers[k] == i {
			delete(p.informers, k)
		}
		if i.linger != nil {
			i.linger.Stop()
		}
	})
	return done
}

// spawn runs f in a goroutine that close waits for, unless the pool is closed.
func (p *pool) spawn(f func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.running.Go(f)
	}
	return !p.closed
}

// release gives up a claim, and stops the informer with the last one.
func (p *pool) release(i *informer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i.claims--; i.claims == 0 {
		i.stop()
	}
}

// giveUp is release for a caller whose wait has failed. If that is because ctx
// has ended, the caller may come back.
func (p *pool) giveUp(ctx context.Context, i *informer) {
	if ctx.Err() == nil || i.news().Phase == Failed {
		p.release(i)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i.claims--; i.claims > 0 || i.ctx.Err() != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(lingerTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i.linger == timer { // else a claim came while this waited for the lock
			i.stop()
		}
	})
	i.linger = timer
}

// close stops every informer and waits for them and their handlers.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for _, i := range p.all() {
		i.stop()
	}
	p.running.Wait()
}

func (p *pool) all() []*informer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.informers))
}
