package informerfactory

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// selectorIndex files each selecting object under its namespace and one label
// that it requires, or under its namespace alone if it requires none.
const selectorIndex = "duckwatch/selector"

// Selecting returns the objects whose spec.selector picks target, within
// target's namespace: the Services of a Pod, for example. A missing or invalid
// selector picks nothing. An empty one picks everything for a PodDisruptionBudget
// or a built-in workload, and nothing for any other kind: a Service's means that,
// and a custom kind's could mean either.
//
// T may hold its selector in any type. duck.Selectable reads both the flat map
// and the LabelSelector. A metav1.LabelSelector must be a pointer, or an empty one
// reads as missing. As with List, the error is a 422 if malformed objects
// in the namespace had to be left out. If it has stubs, whose selectors are not
// cached, the other objects come with an [ErrOutOfScope].
func (l *Lease[T]) Selecting(target metav1.Object) ([]T, error) {
	namespace := target.GetNamespace()
	i, err := l.informerFor(namespace)
	if err != nil {
		return nil, err
	}
	if _, ok := selectorField(i.Source.Shape.New()); !ok {
		return nil, fmt.Errorf("%s has no spec.selector; use duck.Selectable", i.Source.Shape)
	}
	if _, err := informer.AddIndex(i, selectorIndex, selectorKeys); err != nil {
		return nil, err
	}
	keys := []string{namespace}
	for name, value := range target.GetLabels() {
		keys = append(keys, selectorKey(namespace, name, value))
	}
	stubs := 0
	search := func(indexer cache.Indexer) (found []any, _ error) {
		for _, key := range keys {
			candidates, err := indexer.ByIndex(selectorIndex, key)
			if err != nil {
				return nil, err
			}
			for _, obj := range candidates {
				if duck.IsStub(obj) {
					stubs++
				} else if duck.IsStandIn(obj) || picks(obj.(duck.Object), target.GetLabels()) {
					found = append(found, obj)
				}
			}
		}
		return found, nil
	}
	found, err := l.collect([]*informer.Informer{i}, func(i *informer.Informer) (store.Listing, error) { return i.Search(namespace, search) })
	if stubs > 0 {
		err = errors.Join(err, fmt.Errorf("%s: the selectors of %d objects in %q are %w, as Full does not match them", i, stubs, namespace, ErrOutOfScope))
	}
	return found, err
}

func selectorKeys(item any) []string {
	obj := item.(duck.Object)
	switch s := selectorOf(obj); {
	case len(s.MatchLabels) > 0:
		name := slices.Min(slices.Collect(maps.Keys(s.MatchLabels)))
		return []string{selectorKey(obj.GetNamespace(), name, s.MatchLabels[name])}
	case len(s.MatchExpressions) > 0 || picksAll(obj, s) || duck.IsStandIn(obj) || duck.IsStub(obj):
		return []string{obj.GetNamespace()}
	}
	return nil
}

func selectorKey(namespace, name, value string) string {
	return namespace + "/" + name + "=" + value
}

func picks(obj duck.Object, labels map[string]string) bool {
	s := selectorOf(obj)
	return s.Matches(labels) || picksAll(obj, s)
}

// picksAll reports whether s is there but empty, in a kind where that picks everything.
func picksAll(obj duck.Object, s duck.Selector) bool {
	if len(s.MatchLabels)+len(s.MatchExpressions) > 0 || (s.MatchLabels == nil && s.MatchExpressions == nil) {
		return false
	}
	gv := obj.GetObjectKind().GroupVersionKind().GroupVersion()
	return gv.Group == "apps" || gv.Group == "batch" || (gv.Group == "policy" && gv.Version != "v1beta1")
}

// selectorOf goes through JSON, which every type of selector has in common.
func selectorOf(obj duck.Object) (s duck.Selector) {
	field, _ := selectorField(obj)
	if own, ok := field.(duck.Selector); ok {
		return own
	}
	if field == nil || reflect.ValueOf(field).IsZero() {
		return duck.Selector{}
	}
	if raw, err := json.Marshal(field); err != nil || s.UnmarshalJSON(raw) != nil {
		return duck.Selector{}
	}
	// A struct that reads only one half cannot know that the whole is empty.
	if n := plan.Of(reflect.Indirect(reflect.ValueOf(field)).Type()); n.Kind == plan.Struct &&
		(n.Field("matchLabels") == nil || n.Field("matchExpressions") == nil) && len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return duck.Selector{}
	}
	return s
}

// selectorField returns the value at spec.selector, and whether the type has one.
func selectorField(obj duck.Object) (any, bool) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "selector")
		return field, true
	}
	v := reflect.ValueOf(obj).Elem()
	node := plan.Of(v.Type())
	for _, name := range []string{"spec", "selector"} {
		for node.Kind == plan.Pointer {
			node, v = node.Elem, reflect.Indirect(v)
			if !v.IsValid() {
				v = reflect.Zero(node.Type)
			}
		}
		field := node.Field(name)
		if field == nil {
			return nil, false
		}
		var err error
		if v, err = v.FieldByIndexErr(field.Index); err != nil { // a nil embedded pointer
			v = reflect.Zero(field.Node.Type)
		}
		node = field.Node
	}
	return v.Interface(), true
}
