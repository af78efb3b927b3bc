package informer

import (
	"cmp"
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
	shared map[key]*Informer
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
	i := p.shared[s.key()]
	if i == nil || i.Err() != nil || s.Transform != nil {
		i = p.newInformer(parent, s)
		i.started.Store(true)
		p.add(i)
		p.running.Go(func() { p.run(i) })
		if s.Transform == nil {
			p.shared[s.key()] = i
		}
	}
	i.claims++
	i.linger.Stop()
	return i, nil
}

// add needs the lock.
func (p *Pool) add(i *Informer) {
	if p.all == nil {
		p.all, p.shared = map[*Informer]struct{}{}, map[key]*Informer{}
	}
	p.all[i] = struct{}{}
}

func (p *Pool) run(i *Informer) {
	i.run()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.all, i)
	if k := i.key(); p.shared[k] == i {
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

// States describes each running informer.
func (p *Pool) States() []State {
	p.mu.Lock()
	all := slices.Collect(maps.Keys(p.all))
	p.mu.Unlock()
	return StatesOf(all)
}

// StatesOf describes those of informers that are running, in order.
func StatesOf(informers []*Informer) []State {
	var states []State
	for _, i := range informers {
		if i.Err() == nil {
			states = append(states, i.state())
		}
	}
	slices.SortFunc(states, func(a, b State) int {
		return cmp.Or(
			cmp.Compare(a.Duck, b.Duck), cmp.Compare(a.Resource.String(), b.Resource.String()),
			slices.Compare([]string{a.Namespace, a.Labels, a.Fields, a.Full}, []string{b.Namespace, b.Labels, b.Fields, b.Full}),
			cmp.Compare(a.Shard.Index, b.Shard.Index),
		)
	})
	return states
}
