package ctrlcache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/hosted"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// newInformer is the cache's cache.Options.NewInformer.
func (c *wholeCache) newInformer(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	config, err := c.configOf(lw, example)
	g := &guard{source: config.Source}
	switch {
	case err != nil:
	case c.usersInformer != nil:
		g.SharedIndexInformer = c.usersInformer(listWatchOf(config), example, resync, indexers)
		return g
	default:
		i := &informer{guard: g, log: c.log}
		i.reflector = toolscache.NewReflector(lw, example, nil, 0)
		config.Resync, config.Transform, config.Failed = resync, g.apply, i.failed
		if err = i.host(c, config, indexers); err == nil {
			return i
		}
	}
	// This function cannot fail, and what works with controller-runtime must go on working.
	c.log.Error(err, "Reading a type as controller-runtime does, which one malformed object can stop", "type", fmt.Sprintf("%T", example))
	if c.usersInformer != nil {
		return c.usersInformer(lw, example, resync, indexers)
	}
	return toolscache.NewSharedIndexInformer(lw, example, resync, indexers)
}

// An informer is one of informerfactory's, with the settings of client-go's.
type informer struct {
	*guard
	log logr.Logger
	// reflector never runs. An error handler expects one, to learn the type from.
	reflector *toolscache.Reflector

	mu      sync.Mutex
	started bool // after which no setting changes
	onError toolscache.WatchErrorHandlerWithContext
}

func (i *informer) host(c *wholeCache, config hosted.Config, indexers toolscache.Indexers) error {
	inner, err := hosted.New(c.factory, config)
	if err != nil {
		return err
	}
	i.SharedIndexInformer, i.doubt = inner, inner.Doubt
	indexers = maps.Clone(indexers)
	delete(indexers, toolscache.NamespaceIndex) // it has that one
	return i.AddIndexers(indexers)
}

func (i *informer) Run(stop <-chan struct{}) { i.RunWithContext(wait.ContextForChannel(stop)) }

func (i *informer) RunWithContext(ctx context.Context) {
	_ = i.beforeStart(func() {
		i.started = true
		i.source.Shape.(*shape).typ.ReadOnly = i.transform == nil
	})
	i.SharedIndexInformer.RunWithContext(ctx)
}

func (i *informer) beforeStart(change func()) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.started {
		return errors.New("informer has already started")
	}
	change()
	return nil
}

func (i *informer) SetTransform(transform toolscache.TransformFunc) error {
	return i.beforeStart(func() { i.transform = transform })
}

func (i *informer) SetWatchErrorHandler(handler toolscache.WatchErrorHandler) error {
	return i.SetWatchErrorHandlerWithContext(func(_ context.Context, r *toolscache.Reflector, err error) { handler(r, err) })
}

func (i *informer) SetWatchErrorHandlerWithContext(handler toolscache.WatchErrorHandlerWithContext) error {
	return i.beforeStart(func() { i.onError = handler })
}

func (i *informer) failed(ctx context.Context, err error) {
	switch {
	case i.onError != nil:
		i.onError(logr.NewContext(ctx, i.log), i.reflector, err)
	case !i.HasSynced(): // informerfactory logs the later ones
		i.log.Error(err, "The cache has not synced; retrying")
	}
}

// A guard is an informer whose stand-ins reach only its event handlers.
type guard struct {
	toolscache.SharedIndexInformer
	source    watchproxy.Source
	transform toolscache.TransformFunc
	doubt     func(name string) error // nil without a sync state
}

func (g *guard) SetTransform(transform toolscache.TransformFunc) error {
	var guarded toolscache.TransformFunc
	if transform != nil {
		guarded = func(item any) (any, error) {
			if obj, ok := item.(duck.Object); ok {
				return transformed(g.source.Shape, transform, obj), nil
			}
			return transform(item)
		}
	}
	err := g.SharedIndexInformer.SetTransform(guarded)
	if err == nil {
		g.transform = transform
	}
	return err
}

func (g *guard) apply(obj duck.Object) duck.Object {
	return transformed(g.source.Shape, g.transform, unnamed(obj))
}

// transformed keeps the mark of a stand-in or a stub out of the transform's reach.
func transformed(shape duck.Shape, transform toolscache.TransformFunc, obj duck.Object) duck.Object {
	if transform == nil || duck.IsStandIn(obj) {
		return obj
	}
	isStub := duck.IsStub(obj)
	if isStub {
		obj.SetAnnotations(duck.Metadata(obj).Annotations)
	}
	item, err := transform(obj)
	out, isObject := item.(duck.Object)
	var problem duck.Problem
	switch {
	case err != nil:
		problem = duck.Problem{Expected: "an object that the transform accepts", Found: fmt.Sprintf("the error %q", err)}
	case !isObject:
		problem = duck.Problem{Expected: "an object from the transform", Found: fmt.Sprintf("%T", item)}
	case isStub:
		return duck.Stub(shape, out)
	default:
		return out
	}
	standIn := duck.StandIn(shape, obj, problem)
	standIn.GetObjectKind().SetGroupVersionKind(kindOf(shape))
	return standIn
}

func (g *guard) AddIndexers(indexers toolscache.Indexers) error {
	return g.SharedIndexInformer.AddIndexers(sparingStandIns(indexers))
}

func (g *guard) GetIndexer() toolscache.Indexer {
	return goodIndexer{Indexer: g.SharedIndexInformer.GetIndexer(), guard: g}
}

func (g *guard) GetStore() toolscache.Store { return g.GetIndexer() }
