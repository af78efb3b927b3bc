package ctrlcache

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	item, found, err := x.Indexer.GetByKey(key)
	name, _ := toolscache.ParseObjectName(key)
	switch {
	case err != nil:
	case !found && x.guard.doubt != nil:
		err = x.guard.doubt(name.Name)
	case duck.IsStandIn(item):
		return nil, false, &apierrors.StatusError{ErrStatus: *duck.Failure(item)}
	case x.guard.source.Full != nil && duck.IsStub(item):
		return nil, false, &stubError{guard: x.guard, name: name}
	}
	return item, found, err
}

func (x goodIndexer) Get(obj any) (any, bool, error) {
	key, err := toolscache.DeletionHandlingMetaNamespaceKeyFunc(obj)
	if err != nil {
		return nil, false, err
	}
	return x.GetByKey(key)
}

func (x goodIndexer) List() []any { return slices.DeleteFunc(x.Indexer.List(), duck.IsStandIn) }

func (x goodIndexer) Index(name string, obj any) ([]any, error) {
	items, err := x.Indexer.Index(name, obj)
	return slices.DeleteFunc(items, duck.IsStandIn), err
}

func (x goodIndexer) ByIndex(name, value string) ([]any, error) {
	items, err := x.Indexer.ByIndex(name, value)
	return slices.DeleteFunc(items, duck.IsStandIn), err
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
