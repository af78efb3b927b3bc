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
	"k8s.io/apimachinery/pkg/fields"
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

// listSplit lists a kind that has stubs. It leaves none, even after an error, for a careless caller.
func (c *wholeCache) listSplit(ctx context.Context, f form, list client.ObjectList, selection client.ListOptions) error {
	isExact, err := c.listCandidates(ctx, f, list, selection)
	if err != nil {
		_ = meta.SetList(list, nil)
		return err
	}
	items, err := meta.ExtractList(list)
	if err != nil || (isExact && !slices.ContainsFunc(items, func(item runtime.Object) bool { return duck.IsStub(item) })) {
		return err
	}
	items, err = c.replaceStubs(ctx, items)
	items = slices.DeleteFunc(items, func(item runtime.Object) bool {
		return item == nil || !c.splits[f].matches(item.(client.Object), &selection)
	})
	if selection.Limit > 0 {
		items = items[:min(int64(len(items)), selection.Limit)]
	}
	return cmp.Or(meta.SetList(list, items), err)
}

// listCandidates lists from the cache, without those terms of a field selector that stubs cannot answer.
func (c *wholeCache) listCandidates(ctx context.Context, f form, list client.ObjectList, selection client.ListOptions) (isExact bool, _ error) {
	// This comes first since it waits for the sync, before which nothing is known of an index.
	if err := c.Cache.List(ctx, list, &selection); err != nil || selection.FieldSelector == nil {
		return true, err
	}
	terms, err := c.termsForStubs(ctx, f, selection.FieldSelector)
	if err != nil || len(terms) == len(selection.FieldSelector.Requirements()) {
		return true, err
	}
	selection.FieldSelector, selection.Limit = nil, 0
	if len(terms) > 0 {
		selection.FieldSelector = fields.AndSelectors(terms...)
	}
	return false, c.Cache.List(ctx, list, &selection)
}

// replaceStubs reads each stub live, and puts nil for one that is by then gone. So it does
// for the malformed too, and returns the 422 of one. With any other error there are no items.
func (c *wholeCache) replaceStubs(ctx context.Context, items []runtime.Object) ([]runtime.Object, error) {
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
			if items[n] = nil; err == nil {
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
		return nil, err
	}
	return items, cmp.Or(malformed...)
}
