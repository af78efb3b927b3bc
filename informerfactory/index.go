package informerfactory

import (
	"fmt"
	"reflect"
	"runtime"

	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// An Index finds a lease's objects by the keys that a function gives them.
type Index[T duck.Object] struct {
	lease *Lease[T]
	name  string
}

// Index adds an index to the running cache, covering what it holds already.
// keys also sees stand-ins and stubs, and must give equal objects equal keys.
//
// An index lives as long as its informer, and leases that share the informer
// share it by name. So a name always stands for one function: asking again with
// that function is free, and with another it is an error.
func (l *Lease[T]) Index(name string, keys func(T) []string) (*Index[T], error) {
	index := &Index[T]{lease: l, name: "duckwatch/custom/" + name}
	for _, i := range l.informers {
		if err := l.live(i); err != nil {
			return nil, err
		}
		if err := i.addIndex(index.name, sourceOf(keys), func(obj any) []string { return keys(obj.(T)) }); err != nil {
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
		return i.shared.GetIndexer().ByIndex(x.name, key)
	})
}

func (i *informer) addIndex(name, source string, keys func(any) []string) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if existing, ok := i.indexes[name]; ok {
		if existing != source {
			return fmt.Errorf("the name is taken by the function at %s", existing)
		}
		return nil
	}
	if err := i.shared.AddIndexers(cache.Indexers{name: func(obj any) ([]string, error) { return keys(obj), nil }}); err != nil {
		return fmt.Errorf("%s: %w", &i.spec, err)
	}
	i.indexes[name] = source
	return nil
}

// sourceOf identifies a function by where it is written. Its address would not
// do: inlining copies a function literal.
func sourceOf[T any](f func(T) []string) string {
	fn := runtime.FuncForPC(reflect.ValueOf(f).Pointer())
	file, line := fn.FileLine(fn.Entry())
	return fmt.Sprintf("%s:%d", file, line)
}
