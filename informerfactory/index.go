package informerfactory

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// An Index finds a lease's objects by the keys that a function gives them.
type Index[T duck.Object] struct {
	*keyed[T] // a pointer, which keeps Index comparable
}

type keyed[T duck.Object] struct {
	lease *Lease[T]
	keys  func(T) []string
	// stored names it in each informer's store, or is "" where there was no room.
	stored map[*informer]string
}

// Index adds an index to the running cache, covering what it holds already.
// keys also sees stand-ins and stubs, and must give equal objects equal keys.
//
// An index lives as long as its informer, and leases that share the informer
// share it by name. Asking again with the same function is free, and with one
// that is written elsewhere it is an error. Two closures of one function may
// differ, so each gets an index of its own, and the ninth has to scan the cache.
func (l *Lease[T]) Index(name string, keys func(T) []string) (*Index[T], error) {
	index := &Index[T]{&keyed[T]{lease: l, keys: keys, stored: map[*informer]string{}}}
	for _, i := range l.informers {
		err := l.live(i)
		if err != nil {
			return nil, err
		}
		if index.stored[i], err = addIndex(i, "duckwatch/custom/"+name, keys); err != nil {
			return nil, fmt.Errorf("add index %q: %w", name, err)
		}
	}
	return index, nil
}

// List returns the objects that have key, as [Lease.List] does.
func (x *Index[T]) List(key string) ([]T, error) {
	return x.lease.collect(x.lease.informers, func(i *informer) ([]any, error) {
		if err := i.readable(""); err != nil {
			return nil, err
		}
		if name := x.stored[i]; name != "" {
			return i.shared.GetIndexer().ByIndex(name, key)
		}
		return slices.DeleteFunc(i.shared.GetStore().List(), func(obj any) bool { return !slices.Contains(x.keys(obj.(T)), key) }), nil
	})
}

// maxClosures bounds the indexes under one name, as a store cannot drop one.
const maxClosures = 8

// A customIndex is what one name stands for.
type customIndex struct {
	source string
	// closures has the name in the store of each. Values of funcs are equal only
	// if they hold the very same closure.
	closures map[reflect.Value]string
}

// addIndex returns the name in the store of an index by keys, or "".
func addIndex[T any](i *informer, name string, keys func(T) []string) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	closure := reflect.ValueOf(keys)
	if i.indexes[name] == nil {
		i.indexes[name] = &customIndex{source: sourceOf(closure), closures: map[reflect.Value]string{}}
	}
	index := i.indexes[name]
	if stored, ok := index.closures[closure]; ok {
		return stored, nil
	}
	switch n := len(index.closures); {
	case index.source != sourceOf(closure):
		return "", fmt.Errorf("the name is taken by the function at %s", index.source)
	case n == maxClosures:
		return "", nil
	case n > 0:
		name = fmt.Sprintf("duckwatch/closure%d/%s", n, name)
	}
	if err := i.shared.AddIndexers(cache.Indexers{name: func(obj any) ([]string, error) { return keys(obj.(T)), nil }}); err != nil {
		return "", fmt.Errorf("%s: %w", &i.spec, err)
	}
	index.closures[closure] = name
	return name, nil
}

// sourceOf tells where a function is written. Its address would not do:
// inlining copies a function literal.
func sourceOf(f reflect.Value) string {
	fn := runtime.FuncForPC(f.Pointer())
	file, line := fn.FileLine(fn.Entry())
	return fmt.Sprintf("%s:%d", file, line)
}
