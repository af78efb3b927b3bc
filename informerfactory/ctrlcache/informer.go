package ctrlcache

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
)

// newInformer is the cache's cache.Options.NewInformer.
func (c *wholeCache) newInformer(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	spec, err := c.specOf(lw, example)
	g := &guard{cache: c, spec: spec}
	g.spec.Resync, g.spec.Transform = resync, g.apply
	if err == nil {
		kind := kindOf(spec.Source.Shape)
		g.lends, g.split = c.plain.lends(kind), c.splits[formOf(kind, example)]
	}
	if g.split != nil {
		g.spec.Source.Full = decodingSelector{g.split.full, g.split}
	}
	switch {
	case err != nil:
	case c.usersInformer != nil:
		feed := newFeed(&g.spec, g.keep)
		g.SharedIndexInformer = c.usersInformer(feed.listWatch(), example, resync, indexers)
		g.records = feedRecords{feed, g.SharedIndexInformer.GetStore()}
		return g
	default:
		var own toolscache.SharedIndexInformer
		if own, err = newOwnInformer(g, toolscache.NewReflector(lw, example, nil, 0)); err == nil {
			indexers = maps.Clone(indexers)
			delete(indexers, toolscache.NamespaceIndex) // it has that one
			err = own.AddIndexers(indexers)
		}
		if err == nil {
			return own
		}
	}
	// This function cannot fail, and what works with controller-runtime must go on working.
	c.log.Error(err, "Reading a type as controller-runtime does, which one malformed object can stop", "type", fmt.Sprintf("%T", example))
	if c.usersInformer != nil {
		return c.usersInformer(lw, example, resync, indexers)
	}
	return toolscache.NewSharedIndexInformer(lw, example, resync, indexers)
}

// A guard is an informer as controller-runtime gets it: ours, or one of the user's making.
// It applies the transform itself, and keeps stand-ins and stubs from readers.
type guard struct {
	toolscache.SharedIndexInformer
	cache   *wholeCache
	spec    informer.Spec
	records records
	lends   *atomic.Bool
	split   *split // nil unless it has stubs

	mu        sync.Mutex
	started   bool // after which no setting changes
	transform toolscache.TransformFunc
}

func (g *guard) Run(stop <-chan struct{}) { g.RunWithContext(wait.ContextForChannel(stop)) }

func (g *guard) RunWithContext(ctx context.Context) {
	if g.beforeStart(func() { g.started = true }) == nil {
		defer g.cache.running.add(g)()
		g.SharedIndexInformer.RunWithContext(ctx)
	}
}

func (g *guard) beforeStart(change func()) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.started {
		return informer.ErrStarted
	}
	change()
	return nil
}

func (g *guard) SetTransform(transform toolscache.TransformFunc) error {
	return g.beforeStart(func() { g.transform = transform })
}

// apply keeps the mark of a stand-in or a stub out of the transform's reach.
func (g *guard) apply(obj duck.Object) duck.Object {
	if obj = unnamed(obj); g.transform == nil || duck.IsStandIn(obj) {
		return obj
	}
	shape, wasStub := g.spec.Source.Shape, duck.IsStub(obj)
	if wasStub {
		obj.SetAnnotations(duck.Metadata(obj).Annotations)
	}
	item, err := g.transform(obj)
	out, isObject := item.(duck.Object)
	var problem duck.Problem
	switch {
	case err != nil:
		problem = duck.Problem{Expected: "an object that the transform accepts", Found: fmt.Sprintf("the error %q", err)}
	case !isObject:
		problem = duck.Problem{Expected: "an object from the transform", Found: fmt.Sprintf("%T", item)}
	case wasStub:
		return duck.Stub(shape, out)
	default:
		return out
	}
	return g.standIn(obj, problem)
}

func (g *guard) standIn(obj duck.Object, problem duck.Problem) duck.Object {
	standIn := duck.StandIn(g.spec.Source.Shape, obj, problem)
	standIn.GetObjectKind().SetGroupVersionKind(kindOf(g.spec.Source.Shape))
	return standIn
}

func (g *guard) AddIndexers(indexers toolscache.Indexers) error {
	return g.SharedIndexInformer.AddIndexers(sparingStandIns(indexers))
}

func (g *guard) GetIndexer() toolscache.Indexer {
	return goodIndexer{Indexer: g.SharedIndexInformer.GetIndexer(), guard: g}
}

func (g *guard) GetStore() toolscache.Store { return g.GetIndexer() }

// An ownInformer is one of informerfactory's, with the settings of client-go's.
type ownInformer struct {
	*guard
	informer *informer.Informer
	// reflector never runs. An error handler expects one, to learn the type from.
	reflector *toolscache.Reflector
	onError   toolscache.WatchErrorHandlerWithContext
}

func newOwnInformer(g *guard, reflector *toolscache.Reflector) (_ toolscache.SharedIndexInformer, err error) {
	i := &ownInformer{guard: g, reflector: reflector}
	face, spec := toolscache.SharedIndexInformer(i), g.spec
	spec.OnFailure, spec.Transform = i.failed, g.keep
	if !g.cache.plain.has(kindOf(spec.Source.Shape)) {
		k := newPacker(spec.Source.Shape.New(), g.lends)
		spec.Transform = func(obj duck.Object) duck.Object {
			obj = g.keep(obj)
			if p, ok := k.pack(obj); ok {
				return p
			}
			return g.standIn(obj, duck.Problem{Expected: "an object that can be copied", Found: "one whose DeepCopyObject panics"})
		}
		face, spec.Parts = packedInformer{i, k}, &g.cache.parts
	}
	if i.informer, err = g.cache.pool.New(spec); err != nil {
		return nil, err
	}
	g.SharedIndexInformer, g.records = i.informer.Shared(), ownRecords{i.informer}
	return face, nil
}

func (i *ownInformer) SetWatchErrorHandler(handler toolscache.WatchErrorHandler) error {
	return i.SetWatchErrorHandlerWithContext(func(_ context.Context, r *toolscache.Reflector, err error) { handler(r, err) })
}

func (i *ownInformer) SetWatchErrorHandlerWithContext(handler toolscache.WatchErrorHandlerWithContext) error {
	return i.beforeStart(func() { i.onError = handler })
}

func (i *ownInformer) failed(ctx context.Context, err error) {
	switch {
	case i.onError != nil:
		i.onError(logr.NewContext(ctx, i.cache.log), i.reflector, err)
	case !i.HasSynced(): // the informer logs the later ones
		i.cache.log.Error(err, "The cache has not synced; retrying")
	}
}
