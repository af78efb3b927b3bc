package informerfactory

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
)

// An Index finds a lease's objects by the keys that a function gives them.
type Index[T duck.Object] struct {
	lease *Lease[T]
	keys  func(T) []string
	// stored names it in each informer's store, or is "" where there was no room.
	stored map[*informer.Informer]string
}

// Index adds an index to the running cache, covering what it holds already.
// keys also sees stand-ins and stubs, and must give equal objects equal keys.
//
// An index lives as long as its informer, and leases that share the informer
// share it by name. Asking again with the same function is free, and with one
// that is written elsewhere it is an error. Two closures of one function may
// differ, so each gets an index of its own, and the ninth has to scan the cache.
func (l *Lease[T]) Index(name string, keys func(T) []string) (*Index[T], error) {
	index := &Index[T]{lease: l, keys: keys, stored: map[*informer.Informer]string{}}
	for _, i := range l.informers {
		err := l.live(i)
		if err != nil {
			return nil, err
		}
		if index.stored[i], err = informer.AddIndex(i, "duckwatch/custom/"+name, keys); err != nil {
			return nil, fmt.Errorf("add index %q: %w", name, err)
		}
	}
	return index, nil
}

// List returns the objects that have key, as [Lease.List] does.
func (x *Index[T]) List(key string) ([]T, error) {
	return x.lease.collect(x.lease.informers, func(i *informer.Informer) (store.Listing, error) {
		return i.Search(metav1.NamespaceAll, func(indexer cache.Indexer) ([]any, error) {
			if name := x.stored[i]; name != "" {
				return indexer.ByIndex(name, key)
			}
			return slices.DeleteFunc(indexer.List(), func(obj any) bool { return !slices.Contains(x.keys(obj.(T)), key) }), nil
		})
	})
}
