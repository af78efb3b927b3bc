package informer

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
)

// Get returns a cached duck or stub, and never a stand-in. The error says why there is
// none, and is a plain NotFound only if the cache is synced.
func (i *Informer) Get(namespace, name string) (duck.Object, error) {
	obj, now := i.Store.Get(cache.NewObjectName(namespace, name).String())
	switch {
	case duck.IsStandIn(obj):
		return nil, Malformed(obj)
	case obj != nil:
		return obj, nil
	}
	if err := i.covers(namespace, name); err != nil {
		return nil, err
	}
	if i.Err() != nil {
		now = new(i.Sync())
	}
	notFound := apierrors.NewNotFound(i.Source.Resource.GroupResource(), name)
	switch now.Phase {
	case store.Synced:
		return nil, notFound
	case store.Missing:
		return nil, fmt.Errorf("%w: %w", notFound, kinds.ErrNotServed)
	case store.Stale: // NotFound has to be the error's only Status
		return nil, fmt.Errorf("%w, but %w", notFound, alsoStale{cause.Opaque(now.Err)})
	}
	return nil, now.Err
}

// GetLive reads from the server what is cached as a stub. The error is a NotFound only
// if the object does not exist.
func (s *Spec) GetLive(ctx context.Context, namespace, name string) (duck.Object, error) {
	source := s.Source
	source.Namespace = namespace
	obj, err := source.Get(ctx, name)
	if apierrors.IsNotFound(err) && !cause.IsAbsence(err) {
		err = cause.Unconfirmed.Errorf("%w (a 404 that says nothing of the object)", cause.Opaque(err))
	}
	if err != nil {
		return nil, fmt.Errorf("get %s %q live: %w", ResourceName(source.Resource), cache.NewObjectName(namespace, name), err)
	}
	if s.Transform != nil {
		obj = s.Transform(obj)
	}
	if duck.IsStandIn(obj) {
		return nil, Malformed(obj)
	}
	return obj, nil
}

// List returns what is cached in a namespace, or in all for "", and has labels that match.
func (i *Informer) List(namespace string, selector labels.Selector) (store.Listing, error) {
	found, err := i.Search(namespace, func(indexer cache.Indexer) ([]any, error) {
		if namespace == "" {
			return indexer.List(), nil
		}
		return indexer.ByIndex(cache.NamespaceIndex, namespace)
	})
	if selector != nil && !selector.Empty() {
		found.Items = slices.DeleteFunc(found.Items, func(item any) bool { return !selector.Matches(labels.Set(item.(duck.Object).GetLabels())) })
	}
	found.StandIns = Matching(found.StandIns, namespace, selector)
	return found, err
}

// Matching keeps the objects that a list in a namespace, or in all for "", would include.
func Matching(objects []duck.Object, namespace string, selector labels.Selector) []duck.Object {
	return slices.DeleteFunc(objects, func(obj duck.Object) bool {
		return (namespace != "" && obj.GetNamespace() != namespace) || (selector != nil && !selector.Matches(labels.Set(obj.GetLabels())))
	})
}

// Search returns what search finds for a namespace, or for all with "". It fails where that
// would wrongly look empty: in a namespace out of scope, or in a cache that is not filled.
func (i *Informer) Search(namespace string, search func(cache.Indexer) ([]any, error)) (store.Listing, error) {
	if namespace != "" {
		if err := i.covers(namespace, ""); err != nil {
			return store.Listing{}, err
		}
	}
	found, err := i.Store.List(search)
	if phase := found.Sync.Phase; phase != store.Synced && phase != store.Stale {
		return store.Listing{}, found.Sync.Err
	}
	return found, err
}

// Typed returns items as values of their type.
func Typed[T any](into []T, items []any) []T {
	into = slices.Grow(into, len(items))
	for _, item := range items {
		into = append(into, item.(T))
	}
	return into
}
