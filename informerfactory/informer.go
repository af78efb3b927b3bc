package informerfactory

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/backoff"
)

// failureIndex holds the stand-ins, all under this same word.
const failureIndex = "duckwatch/malformed"

// An informer is a client-go informer on one resource in one namespace, or in
// all, together with its lifetime and its Sync. No failure stops it: only the
// end of its last claim does.
type informer struct {
	spec
	log      *zap.Logger
	shared   cache.SharedIndexInformer
	pump     *pump
	ledger   *ledger
	failures failureLog
	// stored is raised after each change to the store.
	stored signal
	// retry cuts short the reader's pause.
	retry chan struct{}
	// handedOut is set once TypedInformerFactory has returned it, for good.
	handedOut atomic.Bool

	ctx    context.Context
	cancel context.CancelFunc

	// mu orders stopping against changes to handlers and indexes. A stopping
	// informer holds its handler lock until running handlers return, so a
	// handler that removed itself then would deadlock.
	mu      sync.Mutex
	indexes map[string]*customIndex

	// Guarded by the pool's lock.
	claims int
	linger *time.Timer
}

func newInformer(parent context.Context, s spec) *informer {
	log := s.logger.With(zap.Stringer("duck", s.source.Shape), zap.Stringer("resource", &s))
	i := &informer{spec: s, log: log, ledger: newLedger(newsOf(&s, Syncing, nil)), retry: make(chan struct{}, 1), indexes: map[string]*customIndex{}}
	i.failures.logger = log
	i.ctx, i.cancel = context.WithCancel(parent)
	i.pump = newPump(i.ctx)
	i.shared = cache.NewSharedIndexInformerWithOptions(i.pump, &box{}, cache.SharedIndexInformerOptions{
		ResyncPeriod:      s.resync,
		ObjectDescription: s.String(),
		Indexers:          cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, failureIndex: indexFailure},
	})
	i.pump.store = i.shared.GetStore()
	// These fail only on an informer that has started.
	_ = i.shared.SetTransform(unbox)
	_ = i.shared.SetWatchErrorHandlerWithContext(func(context.Context, *cache.Reflector, error) {})
	_, _ = i.shared.AddEventHandlerWithResyncPeriod(ownHandler{i}, 0)
	return i
}

// run returns once the informer has stopped, and its handlers have returned.
func (i *informer) run(shared *commons) {
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { newReader(i, shared).run(i.ctx) })
	// Only the reflector is silenced. The requests keep klog for the server's warnings.
	i.shared.RunWithContext(logr.NewContext(i.ctx, logr.Discard()))
}

// finish gives what is cached for an object that has just been read.
func (i *informer) finish(obj duck.Object) duck.Object {
	if obj = i.transformed(obj); i.parts != nil { // last, since nothing may change it from here on
		item, _, _ := i.pump.store.GetByKey(cache.MetaObjectToName(obj).String())
		previous, _ := item.(duck.Object)
		i.parts.Share(obj, previous)
	}
	return obj
}

func (i *informer) transformed(obj duck.Object) duck.Object {
	if i.hooks.Transform == nil {
		return obj
	}
	return i.hooks.Transform(obj)
}

func (i *informer) meetMark(obj any) {
	m := markIn(obj)
	if m == nil {
		return
	}
	select {
	case <-i.shared.HasSyncedChecker().Done(): // which trails the store by a moment
	case <-i.ctx.Done():
	}
	if m.claim != nil {
		i.ledger.confirm(m.claim)
	} else {
		close(m.reached)
	}
}

func indexFailure(obj any) ([]string, error) {
	if duck.IsStandIn(obj) {
		return []string{failureIndex}, nil
	}
	return nil, nil
}

func (i *informer) stop() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.cancel()
}

func (i *informer) errStopped() error { return fmt.Errorf("%s: %w", &i.spec, ErrStopped) }

// news gives what holds for the store. One that has stopped follows nothing.
func (i *informer) news() *news {
	if i.ctx.Err() != nil {
		return newsOf(&i.spec, Stale, i.errStopped())
	}
	return i.ledger.current.Load()
}

// A tolerance is what a caller accepts in place of a cache that has synced.
type tolerance int

const (
	mustBeServed  tolerance = iota // nothing
	mayBeMissing                   // a resource that is missing
	mayBeAnything                  // the caller does not wait
)

// wait returns nil once the store has synced, even if ctx has ended by then. Any
// other answer rests on a request that ended after the call.
func (i *informer) wait(ctx context.Context, t tolerance) error {
	for isFresh := false; t != mayBeAnything; isFresh = true {
		now := i.ledger.read()
		switch phase := now.current.Phase; {
		case i.ctx.Err() != nil:
			return i.errStopped()
		case phase == Synced, phase == Stale, phase == Missing && t == mayBeMissing, i.handedOut.Load():
			return nil
		case phase != Failed && phase != Missing:
		case isFresh:
			return now.current.cause
		case now.latest == now.current:
			backoff.Wake(i.retry)
		}
		if ctx.Err() != nil {
			err := fmt.Errorf("waiting for the first list of %s: %w", &i.spec, context.Cause(ctx))
			if cause := now.current.cause; cause != nil {
				err = fmt.Errorf("%w; last failure: %w", err, cause)
			}
			return err
		}
		select {
		case <-now.changed:
		case <-i.ctx.Done():
		case <-ctx.Done():
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
