package ctrlcache

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/duck"
)

// parallelReads bounds the live reads of one List.
const parallelReads = 8

// A stubError carries a stub's address from the indexer, which has no context, to Get.
type stubError struct {
	guard *guard
	name  toolscache.ObjectName
}

func (e *stubError) Error() string {
	return fmt.Sprintf("only the metadata of %q is cached; read it with the cache's Get", e.name)
}

func (e *stubError) getLive(ctx context.Context, out client.Object) error {
	obj, err := e.guard.spec.GetLive(ctx, e.name.Namespace, e.name.Name)
	if err != nil {
		return err
	}
	if reflect.TypeOf(obj) != reflect.TypeOf(out) {
		return fmt.Errorf("get %q live: read a %T, and not a %T", e.name, obj, out)
	}
	reflect.ValueOf(out).Elem().Set(reflect.ValueOf(obj).Elem())
	out.GetObjectKind().SetGroupVersionKind(kindOf(e.guard.spec.Source.Shape))
	return nil
}

// replaceStubs reads each stub in list live, and drops those that are by then gone or
// outside the selector. It drops the malformed too, and returns the 422 of one.
func (c *wholeCache) replaceStubs(ctx context.Context, list client.ObjectList, selector labels.Selector) error {
	items, err := meta.ExtractList(list)
	if err != nil || !slices.ContainsFunc(items, func(item runtime.Object) bool { return duck.IsStub(item) }) {
		return err
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	malformed := make([]error, len(items))
	for n, item := range items {
		if !duck.IsStub(item) {
			continue
		}
		reads.Go(func() error {
			obj := item.DeepCopyObject().(client.Object)
			err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
			if items[n] = nil; err == nil && (selector == nil || selector.Matches(labels.Set(obj.GetLabels()))) {
				items[n] = obj
			}
			if apierrors.IsInvalid(err) {
				malformed[n] = err
				return nil
			}
			return client.IgnoreNotFound(err)
		})
	}
	if err := reads.Wait(); err != nil {
		_ = meta.SetList(list, nil) // no stub is left for a careless caller
		return err
	}
	err = meta.SetList(list, slices.DeleteFunc(items, func(item runtime.Object) bool { return item == nil }))
	return cmp.Or(err, cmp.Or(malformed...))
}
