package ctrlcache

import (
	"time"

	toolscache "k8s.io/client-go/tools/cache"
)

// A packedInformer has a store of packed objects. Each call of a handler gets objects of its own.
type packedInformer struct {
	*ownInformer
	packer *packer
}

func (i packedInformer) AddIndexers(indexers toolscache.Indexers) error {
	return i.packer.addIndexers(indexers, i.ownInformer.AddIndexers)
}

func (i packedInformer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{})
}

func (i packedInformer) AddEventHandlerWithResyncPeriod(h toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i packedInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.ownInformer.AddEventHandlerWithOptions(unpackingHandler{h}, options)
}

type unpackingHandler struct {
	next toolscache.ResourceEventHandler
}

func (h unpackingHandler) OnAdd(item any, isInitial bool) { h.next.OnAdd(unpacked(item), isInitial) }
func (h unpackingHandler) OnUpdate(old, item any)         { h.next.OnUpdate(unpacked(old), unpacked(item)) }
func (h unpackingHandler) OnDelete(item any)              { h.next.OnDelete(unpacked(item)) }

// A publicInformer is a packedInformer as users get it. Only controller-runtime's reader
// may see what its store really holds.
type publicInformer struct{ packedInformer }

func (i publicInformer) GetStore() toolscache.Store { return i.GetIndexer() }

func (i publicInformer) GetIndexer() toolscache.Indexer {
	return unpackingIndexer{i.packedInformer.GetIndexer(), i.packedInformer}
}

type unpackingIndexer struct {
	toolscache.Indexer
	informer packedInformer
}

func unpackedAll(items []any) []any {
	for n, item := range items {
		items[n] = unpacked(item)
	}
	return items
}

func (x unpackingIndexer) List() []any { return unpackedAll(x.Indexer.List()) }

func (x unpackingIndexer) Get(obj any) (any, bool, error) {
	item, found, err := x.Indexer.Get(obj)
	return unpacked(item), found, err
}

func (x unpackingIndexer) GetByKey(key string) (any, bool, error) {
	item, found, err := x.Indexer.GetByKey(key)
	return unpacked(item), found, err
}

func (x unpackingIndexer) Index(name string, obj any) ([]any, error) {
	items, err := x.Indexer.Index(name, obj)
	return unpackedAll(items), err
}

func (x unpackingIndexer) ByIndex(name, value string) ([]any, error) {
	items, err := x.Indexer.ByIndex(name, value)
	return unpackedAll(items), err
}

func (x unpackingIndexer) AddIndexers(indexers toolscache.Indexers) error {
	return x.informer.AddIndexers(indexers)
}
