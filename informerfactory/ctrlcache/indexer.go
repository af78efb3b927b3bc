package ctrlcache

import (
	"slices"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// A goodIndexer never yields a stand-in. controller-runtime's reader reads through
// it, and so applies a limit to the good objects alone.
type goodIndexer struct {
	toolscache.Indexer
	guard *guard
}

func (x goodIndexer) GetByKey(key string) (any, bool, error) {
	name, err := toolscache.ParseObjectName(key)
	if err != nil { // no object has such a name
		return nil, false, nil
	}
	obj, err := x.guard.records.get(name)
	switch {
	case obj == nil:
		return nil, false, err
	case x.guard.spec.Source.Full != nil && isStub(obj):
		return nil, false, &stubError{guard: x.guard, name: name}
	}
	return forReader(obj), true, nil
}

func (x goodIndexer) Get(obj any) (any, bool, error) {
	key, err := toolscache.DeletionHandlingMetaNamespaceKeyFunc(obj)
	if err != nil {
		return nil, false, err
	}
	return x.GetByKey(key)
}

func (x goodIndexer) good(items []any) []any {
	if !x.guard.spec.KeepsLastGood {
		items = slices.DeleteFunc(items, duck.IsStandIn)
	}
	if x.guard.lends.Load() {
		for n, item := range items {
			items[n] = forReader(item)
		}
	}
	return items
}

func (x goodIndexer) List() []any { return x.good(x.Indexer.List()) }

func (x goodIndexer) Index(name string, obj any) ([]any, error) {
	items, err := x.Indexer.Index(name, obj)
	return x.good(items), err
}

func (x goodIndexer) ByIndex(name, value string) ([]any, error) {
	items, err := x.Indexer.ByIndex(name, value)
	return x.good(items), err
}

func (x goodIndexer) AddIndexers(indexers toolscache.Indexers) error {
	return x.Indexer.AddIndexers(sparingStandIns(indexers))
}

// sparingStandIns protects functions that count on a required field being there.
func sparingStandIns(indexers toolscache.Indexers) toolscache.Indexers {
	out := make(toolscache.Indexers, len(indexers))
	for name, index := range indexers {
		out[name] = func(obj any) ([]string, error) {
			if duck.IsStandIn(obj) {
				return nil, nil
			}
			return index(obj)
		}
	}
	return out
}
