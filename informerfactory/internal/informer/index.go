package informer

import (
	"fmt"
	"reflect"
	"runtime"

	"k8s.io/client-go/tools/cache"
)

// maxClosures bounds the indexes under one name, as a store cannot drop one.
const maxClosures = 8

// A customIndex is what one name stands for.
type customIndex struct {
	source string
	// closures has the name in the store of each. Values of funcs are equal only
	// if they hold the very same closure.
	closures map[reflect.Value]string
}

// AddIndex returns the name in the store of an index by keys, or "" if there is no room for it.
func AddIndex[T any](i *Informer, name string, keys func(T) []string) (string, error) {
	i.indexMu.Lock()
	defer i.indexMu.Unlock()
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
	if err := i.Store.Indexer().AddIndexers(cache.Indexers{name: func(obj any) ([]string, error) { return keys(obj.(T)), nil }}); err != nil {
		return "", fmt.Errorf("%s: %w", &i.Spec, err)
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
