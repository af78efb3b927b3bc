package ctrlcache

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A split is one form of a kind that Options.Full names.
//
// Its stubs are indexed by their own keys, which are right only for an index that reads nothing
// but metadata. To find out which those are, each stub is compared with its object as that arrives.
type split struct {
	full      labels.Selector
	indexes   sync.Map // of a field to its *fieldIndex
	isIndexed atomic.Bool
}

type fieldIndex struct {
	keys client.IndexerFunc
	// needsWhole is set by the first stub that has other keys than its object.
	needsWhole atomic.Bool
	// isLate is true while there may be stubs that it has not been tried on.
	isLate atomic.Bool
}

// index returns nil for a field that IndexField has not been given.
func (s *split) index(field string) *fieldIndex {
	value, _ := s.indexes.Load(field)
	index, _ := value.(*fieldIndex)
	return index
}

// matches is for an object that is whole.
func (s *split) matches(obj client.Object, selection *client.ListOptions) bool {
	if selection.LabelSelector != nil && !selection.LabelSelector.Matches(labels.Set(obj.GetLabels())) {
		return false
	}
	return selection.FieldSelector == nil || !slices.ContainsFunc(selection.FieldSelector.Requirements(), func(r fields.Requirement) bool {
		index := s.index(r.Field)
		return index != nil && !slices.Contains(index.keys(obj), r.Value)
	})
}

// A decodingSelector picks the objects that a source is to decode whole: all, once there is an index.
type decodingSelector struct {
	labels.Selector
	split *split
}

func (d decodingSelector) Matches(set labels.Labels) bool {
	return d.split.isIndexed.Load() || d.Selector.Matches(set)
}

// keep returns what to cache for an object that has just been read.
func (g *guard) keep(obj duck.Object) duck.Object {
	if g.split == nil || duck.IsStub(obj) || duck.IsStandIn(obj) || g.split.full.Matches(labels.Set(obj.GetLabels())) {
		return g.apply(obj)
	}
	// The transform may change either, so they share nothing.
	stub := duck.Stub(g.spec.Source.Shape, obj).(runtime.Object).DeepCopyObject().(duck.Object)
	if stub = g.apply(stub); duck.IsStandIn(stub) {
		return stub
	}
	if obj = g.apply(obj); duck.IsStandIn(obj) {
		return obj
	}
	for _, value := range g.split.indexes.Range {
		index := value.(*fieldIndex)
		if !sets.New(index.keys(stub.(client.Object))...).Equal(sets.New(index.keys(obj.(client.Object))...)) {
			index.needsWhole.Store(true)
		}
	}
	return stub
}

func (c *wholeCache) IndexField(ctx context.Context, obj client.Object, field string, keys client.IndexerFunc) error {
	err := c.Cache.IndexField(ctx, obj, field, keys)
	f := formOf(c.kindOf(obj), obj)
	if s := c.splits[f]; s != nil && err == nil {
		index := &fieldIndex{keys: keys}
		s.indexes.Store(field, index)
		s.isIndexed.Store(true)
		index.isLate.Store(len(c.running.of(f)) > 0) // last, so that an informer that starts later meets the index
	}
	return err
}

// termsForStubs returns the terms of selector whose indexes have the right keys for every stub.
func (c *wholeCache) termsForStubs(ctx context.Context, f form, selector fields.Selector) (terms []fields.Selector, err error) {
	for _, r := range selector.Requirements() {
		index := c.splits[f].index(r.Field)
		if index != nil && index.isLate.Load() && !index.needsWhole.Load() {
			if err := c.compareStubs(ctx, f); err != nil {
				return nil, fmt.Errorf("try the index %q on the objects that are cached as stubs: %w", r.Field, err)
			}
			index.isLate.Store(false)
		}
		if index == nil || !index.needsWhole.Load() {
			terms = append(terms, fields.OneTermEqualSelector(r.Field, r.Value))
		}
	}
	return terms, nil
}

// compareStubs has every object pass through keep once more, and caches nothing.
func (c *wholeCache) compareStubs(ctx context.Context, f form) error {
	for _, g := range c.running.of(f) {
		var pager watchproxy.Pager
		opts := metav1.ListOptions{LabelSelector: g.spec.Labels.String(), FieldSelector: g.spec.Fields.String()}
		_, err := pager.List(ctx, &g.spec.Source, opts, func(obj duck.Object) duck.Object {
			g.keep(obj)
			return nil
		})
		if err != nil {
			return cause.Opaque(err) // a 404 here is no absence
		}
	}
	return nil
}
