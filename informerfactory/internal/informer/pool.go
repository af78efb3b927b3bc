package informer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/duckwatch/duckwatch/informerfactory/internal/reader"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
)

// lingerTime is how long an informer goes on syncing after its last caller gave
// up waiting, so that a retry finds it ready.
const lingerTime = time.Minute

// A Pool runs informers, shares them, and counts the claims on each. The zero value is ready.
type Pool struct {
	groupOnce sync.Once
	group     *reader.Group
	running   sync.WaitGroup

	mu     sync.Mutex
	all    map[*Informer]struct{}
	shared map[Key]*Informer
	closed bool
}

func (p *Pool) readers() *reader.Group {
	p.groupOnce.Do(func() { p.group = reader.NewGroup() })
	return p.group
}

// New returns an informer that is shared with no one, and that does nothing until its
// [Shared] face is run.
func (p *Pool) New(s Spec) (*Informer, error) {
	if err := s.normalize(); err != nil {
		return nil, fmt.Errorf("watch %s: %w", &s, err)
	}
	return p.newInformer(context.Background(), s), nil
}

// Claim returns the informer for s, starting it under parent if there is none. The claim
// lasts until Release or GiveUp.
func (p *Pool) Claim(parent context.Context, s Spec) (*Informer, error) {
	if err := s.normalize(); err != nil {
		return nil, fmt.Errorf("watch %s: %w", &s, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || parent.Err() != nil {
		return nil, fmt.Errorf("%s: %w", &s, ErrStopped)
	}
	i := p.shared[s.Key()]
	if i == nil || i.Err() != nil || s.Transform != nil {
		i = p.newInformer(parent, s)
		i.started.Store(true)
		p.add(i)
		p.running.Go(func() { p.run(i) })
		if s.Transform == nil {
			p.shared[s.Key()] = i
		}
	}
	i.claims++
	i.linger.Stop()
	return i, nil
}

// add needs the lock.
func (p *Pool) add(i *Informer) {
	if p.all == nil {
		p.all, p.shared = map[*Informer]struct{}{}, map[Key]*Informer{}
	}
	p.all[i] = struct{}{}
}

func (p *Pool) run(i *Informer) {
	i.run()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.all, i)
	if k := i.Key(); p.shared[k] == i {
		delete(p.shared, k)
	}
	i.linger.Stop()
}

// Release gives up a claim, and stops the informer with the last one.
func (i *Informer) Release() {
	i.pool.mu.Lock()
	defer i.pool.mu.Unlock()
	if i.claims--; i.claims == 0 {
		i.stop()
	}
}

// GiveUp is Release for a caller whose wait has failed. If that is because ctx has ended,
// the caller may come back for an informer that it could share.
func (i *Informer) GiveUp(ctx context.Context) {
	if ctx.Err() == nil || i.Transform != nil || i.Sync().Phase == store.Failed {
		i.Release()
		return
	}
	i.pool.mu.Lock()
	defer i.pool.mu.Unlock()
	if i.claims--; i.claims == 0 && i.Err() == nil {
		i.linger.Start(&i.pool.mu, lingerTime, i.stop)
	}
}

// Close stops every informer, and waits for them and their handlers.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for i := range p.all {
		i.stop()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// All returns the informers that have not ended yet.
func (p *Pool) All() []*Informer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.all))
}

// Running returns those of informers that have not been stopped, in the order of their keys.
func Running(informers []*Informer) []*Informer {
	keys := map[*Informer]Key{}
	for _, i := range informers {
		if i.Err() == nil {
			keys[i] = i.Key()
		}
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b *Informer) int { return keys[a].compare(keys[b]) })
}
