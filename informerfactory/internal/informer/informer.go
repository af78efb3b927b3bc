// Package informer joins a reader to a store, and gives the two a lifetime. Leases,
// Knative's factory and ctrlcache are its three faces.
package informer

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/duckwatch/duckwatch/informerfactory/internal/reader"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/idle"
)

// An Informer caches one resource in one namespace, or in all. No failure stops it.
// It is safe for concurrent use.
type Informer struct {
	Spec
	Store *store.Store

	pool    *Pool
	reader  *reader.Reader
	ctx     context.Context
	stop    context.CancelFunc
	started atomic.Bool
	// shared is its face towards client-go.
	shared func() *Shared

	indexMu sync.Mutex
	indexes map[string]*customIndex

	// Guarded by the pool's lock.
	claims int
	linger idle.Timer
}

func (p *Pool) newInformer(parent context.Context, s Spec) *Informer {
	i := &Informer{Spec: s, pool: p, indexes: map[string]*customIndex{}}
	i.Store = store.New(i.Filling(), s.KeepsLastGood)
	i.ctx, i.stop = context.WithCancel(parent)
	i.shared = sync.OnceValue(i.newShared)
	log := s.Logger.With(zap.Stringer("duck", s.Source.Shape), zap.Stringer("resource", &s))
	i.reader = reader.New(reader.Config{
		Source: s.Source, Selectors: s.selectors(), Name: s.String(), Silence: s.Silence, Poll: s.Poll, NoBookmarks: s.NoBookmarks,
	}, &sink{Informer: i, log: log, filling: time.Now()}, p.readers())
	return i
}

// run returns once the informer has stopped, and its handlers have returned.
func (i *Informer) run() {
	i.reader.Run(i.ctx)
	i.Store.Stop(i.Sync())
}

// Stopped is closed once the informer has been told to stop.
func (i *Informer) Stopped() <-chan struct{} { return i.ctx.Done() }

// Err returns an ErrStopped once Stopped is closed, and nil until then.
func (i *Informer) Err() error {
	if i.ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", &i.Spec, ErrStopped)
}

// Sync returns the state. An informer that has stopped is Stale.
func (i *Informer) Sync() store.Sync {
	if err := i.Err(); err != nil {
		return store.Sync{Phase: store.Stale, Err: fmt.Errorf("%w: %w", ErrStale, err), Since: time.Now()}
	}
	return i.Store.Sync()
}

// Filling returns the state of an informer that is being filled, with no trouble so far.
func (i *Informer) Filling() store.Sync {
	return store.Sync{Phase: store.Syncing, Err: fmt.Errorf("%s: %w", &i.Spec, ErrNotSynced), Since: time.Now()}
}

// Wait returns nil once the store has synced, even if ctx has ended by then. With allowMissing,
// a version that is not served will do. Any other answer rests on a request that ended after the call.
func (i *Informer) Wait(ctx context.Context, allowMissing bool) error {
	for isFresh := false; ; isFresh = true {
		changed := i.Store.Changed()
		now := i.Store.Sync()
		isUnserved := now.Phase == store.Missing || cause.Of(now.Err) == cause.Withdrawn
		switch {
		case i.Err() != nil:
			return i.Err()
		case now.Phase == store.Synced, now.Phase == store.Stale, isUnserved && allowMissing:
			return nil
		case now.Phase == store.Syncing:
		case isFresh:
			return failureIn(now)
		default:
			i.reader.Retry()
		}
		if ctx.Err() != nil {
			err := fmt.Errorf("waiting for the first list of %s: %w", &i.Spec, context.Cause(ctx))
			if failure := failureIn(now); failure != nil {
				err = fmt.Errorf("%w; last failure: %w", err, failure)
			}
			return err
		}
		select {
		case <-changed:
		case <-i.ctx.Done():
		case <-ctx.Done():
		}
	}
}
