// Package ctrlruntime fits refs to controller-runtime: a Runnable ties a
// refs.Resolver to a manager, and a [Source] feeds a controller's queue.
//
// Targets are cached by duckwatch, not in the manager's cache, so its scheme
// and cache options do not apply to them.
package ctrlruntime

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/duckwatch/duckwatch/internal/logbridge"
	"github.com/duckwatch/duckwatch/refs"
)

// NewResolver returns a Resolver for mgr's cluster, and adds its [Runnable] to
// mgr. Unless options has a Logger, it logs through the manager's.
func NewResolver(mgr manager.Manager, options refs.Options) (*refs.Resolver, error) {
	if options.Logger == nil {
		options.Logger = logbridge.Zap(mgr.GetLogger().WithName("duckwatch"))
	}
	resolver, err := refs.NewResolverForConfig(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	if err := mgr.Add(Runnable(mgr, resolver)); err != nil {
		return nil, err
	}
	return resolver, nil
}

// Runnable closes resolver when mgr stops, after its controllers have finished,
// whether or not it was the leader.
func Runnable(mgr manager.Manager, resolver *refs.Resolver) manager.Runnable {
	return runnable{resolver: resolver, cache: mgr.GetCache()}
}

type runnable struct {
	resolver *refs.Resolver
	cache    cache.Cache
}

func (r runnable) Start(ctx context.Context) error {
	<-ctx.Done()
	r.resolver.Close()
	return nil
}

// GetCache makes the manager count this among its caches, which it stops after
// its controllers. Any other runnable may stop under a running reconcile.
func (r runnable) GetCache() cache.Cache { return r.cache }

// A Source is the refs.Tracker of one controller. Pass it to the builder's
// WatchesRawSource, and call its Begin in Reconcile.
type Source struct {
	*refs.Tracker

	mu    sync.Mutex
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	early sets.Set[types.NamespacedName] // enqueued before Start
}

var _ source.Source = (*Source)(nil)

// NewSource returns a Source that reads through resolver.
func NewSource(resolver *refs.Resolver) *Source {
	s := &Source{early: sets.New[types.NamespacedName]()}
	s.Tracker = resolver.NewTracker(s.Enqueue)
	return s
}

// Enqueue has the controller reconcile key, once it has started. It suits
// refs.Secondaries.Enqueue.
func (s *Source) Enqueue(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue == nil {
		s.early.Insert(key)
		return
	}
	s.queue.Add(reconcile.Request{NamespacedName: key})
}

// Start implements source.Source. The controller calls it.
func (s *Source) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue != nil {
		return errors.New("this Source already feeds a controller; give each its own")
	}
	for key := range s.early {
		queue.Add(reconcile.Request{NamespacedName: key})
	}
	s.queue, s.early = queue, nil
	return nil
}

// String names the Source in the controller's logs.
func (*Source) String() string { return "duck references" }
