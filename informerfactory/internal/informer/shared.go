package informer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
)

// Shared is an Informer as client-go's cache.SharedIndexInformer.
type Shared struct {
	// This one never runs. It supplies any method that a later client-go adds.
	cache.SharedIndexInformer
	informer *Informer
}

// Shared returns the informer's face towards client-go.
func (i *Informer) Shared() *Shared { return i.shared() }

func (i *Informer) newShared() *Shared {
	return &Shared{cache.NewSharedIndexInformer(&cache.ListWatch{}, &metav1.PartialObjectMetadata{}, 0, cache.Indexers{}), i}
}

// Run is RunWithContext.
func (s *Shared) Run(stop <-chan struct{}) { s.RunWithContext(wait.ContextForChannel(stop)) }

// RunWithContext runs an informer from [Pool.New] until ctx ends. It returns at once for one that has been started.
func (s *Shared) RunWithContext(ctx context.Context) {
	i := s.informer
	if i.started.Swap(true) {
		return
	}
	defer context.AfterFunc(ctx, i.stop)()
	i.pool.mu.Lock()
	i.pool.add(i)
	i.pool.mu.Unlock()
	i.pool.run(i)
}

// GetStore returns the same as GetIndexer.
func (s *Shared) GetStore() cache.Store { return s.GetIndexer() }

// GetIndexer returns the store as client-go's listers read it.
func (s *Shared) GetIndexer() cache.Indexer { return s.informer.Store.Indexer() }

// GetController returns the informer itself.
func (s *Shared) GetController() cache.Controller { return s }

// HasSynced reports whether the first list is in the store.
func (s *Shared) HasSynced() bool { return s.informer.Store.HasSynced() }

// IsStopped reports whether the informer has ended.
func (s *Shared) IsStopped() bool { return s.informer.Err() != nil }

// LastSyncResourceVersion returns the version that the store has reached.
func (s *Shared) LastSyncResourceVersion() string { return s.informer.Store.Version() }

// HasSyncedChecker is done once HasSynced is true.
func (s *Shared) HasSyncedChecker() cache.DoneChecker {
	return checker{s.informer, s.informer.Store.Synced()}
}

// ErrStarted is what a setter gives once the informer runs.
var ErrStarted = errors.New("informer has already started")

// SetTransform comes too late for an informer that is claimed. One from [Pool.New] has its Spec.
func (s *Shared) SetTransform(cache.TransformFunc) error { return ErrStarted }

// SetWatchErrorHandler comes too late, as SetTransform does.
func (s *Shared) SetWatchErrorHandler(cache.WatchErrorHandler) error { return ErrStarted }

// SetWatchErrorHandlerWithContext comes too late, as SetTransform does.
func (s *Shared) SetWatchErrorHandlerWithContext(cache.WatchErrorHandlerWithContext) error {
	return ErrStarted
}

// AddIndexers covers what is cached already.
func (s *Shared) AddIndexers(indexers cache.Indexers) error {
	if err := s.informer.Err(); err != nil {
		return fmt.Errorf("add indexers: %w", err)
	}
	return s.GetIndexer().AddIndexers(indexers)
}

// AddEventHandler adds one with the informer's resync period.
func (s *Shared) AddEventHandler(h cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return s.AddEventHandlerWithOptions(h, cache.HandlerOptions{})
}

// AddEventHandlerWithResyncPeriod adds one with its own.
func (s *Shared) AddEventHandlerWithResyncPeriod(h cache.ResourceEventHandler, period time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return s.AddEventHandlerWithOptions(h, cache.HandlerOptions{ResyncPeriod: &period})
}

// AddEventHandlerWithOptions gives h an addition for each cached object, and then every change.
func (s *Shared) AddEventHandlerWithOptions(h cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	i := s.informer
	r := &registration{informer: i, handler: h, synced: make(chan struct{})}
	r.queue = store.NewQueue(r.handle)
	if i.Err() != nil || !i.Store.Subscribe(r.queue) {
		return nil, fmt.Errorf("add a handler: %w", i.Err())
	}
	if period := s.resyncPeriod(options); period > 0 {
		r.resyncEvery(period)
	}
	return r, nil
}

// resyncPeriod follows client-go: an informer without one never resyncs, and one that runs no faster than its own.
func (s *Shared) resyncPeriod(options cache.HandlerOptions) time.Duration {
	period := s.informer.Resync
	switch asked := options.ResyncPeriod; {
	case period <= 0, asked != nil && *asked <= 0:
		return 0
	case asked != nil && (*asked > period || !s.informer.started.Load()):
		period = *asked
	}
	return max(period, time.Second)
}

// RemoveEventHandler does not wait for a call that has begun.
func (s *Shared) RemoveEventHandler(handle cache.ResourceEventHandlerRegistration) error {
	r, ok := handle.(*registration)
	if !ok {
		return fmt.Errorf("remove a handler: %T is not this informer's registration", handle)
	}
	if r.informer == s.informer {
		r.queue.Cancel()
		r.stopResync()
	}
	return nil
}

type registration struct {
	// This is nil. It keeps the type whole if a later client-go adds a method.
	cache.ResourceEventHandlerRegistration
	informer *Informer
	handler  cache.ResourceEventHandler
	queue    *store.Queue
	synced   chan struct{}

	mu     sync.Mutex
	resync *time.Timer
	unhook func() bool
}

func (r *registration) handle(e store.Event) {
	defer utilruntime.HandleCrash()
	switch {
	case e.Type == store.SyncChanged && r.informer.Err() != nil:
		r.queue.Cancel()
	case e.Type == store.InitialEnded:
		close(r.synced)
	case e.Type == watch.Added:
		r.handler.OnAdd(e.Object, e.IsInitial)
	case e.Type == watch.Modified:
		r.handler.OnUpdate(e.Old, e.Object)
	case e.Type == watch.Deleted && e.IsUnseen:
		r.handler.OnDelete(cache.DeletedFinalStateUnknown{Key: store.KeyOf(e.Object), Obj: e.Object})
	case e.Type == watch.Deleted:
		r.handler.OnDelete(e.Object)
	}
}

func (r *registration) resyncEvery(period time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unhook = context.AfterFunc(r.informer.ctx, r.stopResync)
	r.resync = time.AfterFunc(period, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.informer.Store.Resync(r.queue) {
			r.resync.Reset(period)
		}
	})
}

func (r *registration) stopResync() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resync != nil {
		r.resync.Stop()
		r.unhook()
	}
}

func (r *registration) HasSynced() bool                     { return cache.IsDone(r.HasSyncedChecker()) }
func (r *registration) HasSyncedChecker() cache.DoneChecker { return checker{r.informer, r.synced} }

// ShutdownChan is what client-go's ShutDownEventHandler waits on, from v0.37.
func (r *registration) ShutdownChan() <-chan struct{} { return r.queue.Done() }

type checker struct {
	informer *Informer
	done     <-chan struct{}
}

func (c checker) Name() string          { return c.informer.String() }
func (c checker) Done() <-chan struct{} { return c.done }
