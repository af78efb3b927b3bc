package informerfactory

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// get returns a cached duck or stub, and never a stand-in.
func (i *informer) get(namespace, name string) (any, error) {
	before := i.ledger.current.Load()
	obj, found, err := i.shared.GetIndexer().GetByKey(cache.NewObjectName(namespace, name).String())
	if err != nil {
		return nil, err
	}
	if found {
		if err := i.malformed(obj); err != nil {
			return nil, err
		}
		return obj, nil
	}
	if err := i.covers(namespace, name); err != nil {
		return nil, err
	}
	// An absence is vouched for only by a claim that held throughout.
	now := i.news()
	if now != before && now.Phase.isClaim() {
		return i.get(namespace, name)
	}
	return nil, i.absence(now, name)
}

// absence is the error for an object that the store lacks.
func (i *informer) absence(now *news, name string) error {
	notFound := apierrors.NewNotFound(i.source.Resource.GroupResource(), name)
	switch now.Phase {
	case Synced:
		return notFound
	case Missing:
		return fmt.Errorf("%w: %w", notFound, ErrNotServed)
	case Stale:
		// The cause goes in as text, so that the error's only Status is NotFound.
		return fmt.Errorf("%w, but %w: %s", notFound, ErrStale, now.cause.Error())
	}
	return now.Err
}

// isStandIn spares the lookup where no object has ever been malformed.
func (i *informer) isStandIn(obj any) bool {
	return i.failures.count.Load() > 0 && duck.IsStandIn(obj)
}

func (i *informer) malformed(obj any) error {
	if !i.isStandIn(obj) {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: *duck.Failure(obj)}
}

// readable fails where a list would wrongly look empty: in a namespace out of
// scope, or in a cache that is not filled. "" means all that the informer covers.
func (i *informer) readable(namespace string) error {
	if namespace != "" {
		if err := i.covers(namespace, ""); err != nil {
			return err
		}
	}
	if now := i.ledger.current.Load(); now.Phase != Synced && now.Phase != Stale {
		return now.Err
	}
	return nil
}

// list returns what is cached in a namespace, or in all for "", stand-ins included.
func (i *informer) list(namespace string, selector labels.Selector) ([]any, error) {
	if err := i.readable(namespace); err != nil {
		return nil, err
	}
	var items []any
	if namespace == "" {
		items = i.shared.GetIndexer().List()
	} else {
		var err error
		if items, err = i.shared.GetIndexer().ByIndex(cache.NamespaceIndex, namespace); err != nil {
			return nil, err
		}
	}
	if selector == nil || selector.Empty() {
		return items, nil
	}
	matching := items[:0]
	for _, item := range items {
		if selector.Matches(labels.Set(item.(duck.Object).GetLabels())) {
			matching = append(matching, item)
		}
	}
	return matching, nil
}

// A sorter parts the good items of a list from the stand-ins.
type sorter[T any] struct {
	good      []T
	first     error
	malformed int
}

func (s *sorter[T]) add(i *informer, items []any) {
	if s.good == nil && len(items) > 0 {
		s.good = make([]T, 0, len(items))
	}
	for _, item := range items {
		if !i.isStandIn(item) {
			s.good = append(s.good, item.(T))
		} else if s.malformed++; s.first == nil {
			s.first = i.malformed(item)
		}
	}
}

func (s *sorter[T]) result() ([]T, error) {
	if s.malformed > 1 {
		return s.good, fmt.Errorf("%d objects are malformed, such as: %w", s.malformed, s.first)
	}
	return s.good, s.first
}
