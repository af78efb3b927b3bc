package share

import (
	"maps"
	"math"
	"reflect"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A mapper works on the maps of one type, whose memory is the runtime's business.
// Each method does what its namesake does for other parts.
type mapper interface {
	hash(x *hasher, n *node, p unsafe.Pointer, depth int) uint64
	equal(n *node, a, b unsafe.Pointer, depth int) bool
	shareWithin(s *sharer, n *node, p, like unsafe.Pointer) (entries int)
}

func mapsOf(t reflect.Type) mapper {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[map[string]string]()):
		return common[string, string]{hashText}
	case t.ConvertibleTo(reflect.TypeFor[corev1.ResourceList]()):
		return common[corev1.ResourceName, resource.Quantity]{func(q resource.Quantity) uint64 {
			return math.Float64bits(q.AsApproximateFloat64())
		}}
	}
	return reflected{}
}

// hashEntry gives hashes that can be added up in any order.
func hashEntry(key string, value uint64) uint64 { return mix(mix(0, value), hashText(key)) }

// common spares the maps that most objects have the cost of reflection.
type common[K ~string, V comparable] struct{ hashValue func(V) uint64 }

func (c common[K, V]) hash(_ *hasher, _ *node, p unsafe.Pointer, _ int) (h uint64) {
	for key, value := range *(*map[K]V)(p) {
		h += hashEntry(string(key), c.hashValue(value))
	}
	return h
}

func (common[K, V]) equal(_ *node, a, b unsafe.Pointer, _ int) bool {
	return maps.Equal(*(*map[K]V)(a), *(*map[K]V)(b))
}

func (common[K, V]) shareWithin(s *sharer, n *node, p, _ unsafe.Pointer) int {
	old := *(*map[K]V)(p)
	var fresh map[K]V // made only if something is shared
	var e, before struct {
		key   K
		value V
	}
	for e.key, e.value = range old {
		before = e
		s.sharePart(textNode, unsafe.Pointer(&e.key), nil)
		s.share(n.elem, unsafe.Pointer(&e.value), nil)
		if memory(unsafe.Pointer(&e), unsafe.Sizeof(e)) == memory(unsafe.Pointer(&before), unsafe.Sizeof(e)) {
			continue
		}
		if fresh == nil {
			fresh = maps.Clone(old)
			*(*map[K]V)(p) = fresh
		}
		fresh[e.key] = e.value // which replaces the key too
	}
	return len(old)
}

type reflected struct{}

func (reflected) hash(x *hasher, n *node, p unsafe.Pointer, depth int) (h uint64) {
	n.entries(p, func(key, value reflect.Value) {
		h += hashEntry(key.String(), x.hash(n.elem, addressOf(value), depth))
	})
	return h
}

func (reflected) equal(n *node, a, b unsafe.Pointer, depth int) bool {
	isEqual := n.at(a).Len() == n.at(b).Len()
	n.entries(a, func(key, value reflect.Value) {
		if isEqual {
			other := n.valueIn(b, key)
			isEqual = other != nil && equal(n.elem, addressOf(value), other, depth)
		}
	})
	return isEqual
}

func (reflected) shareWithin(s *sharer, n *node, p, like unsafe.Pointer) int {
	fresh := reflect.MakeMapWithSize(n.typ, n.at(p).Len())
	n.entries(p, func(key, value reflect.Value) {
		s.sharePart(textNode, addressOf(key), nil)
		s.share(n.elem, addressOf(value), n.valueIn(like, key))
		fresh.SetMapIndex(key, value)
	})
	n.at(p).Set(fresh)
	return fresh.Len()
}

// entries calls f with a copy of each key and value of the map at p.
func (n *node) entries(p unsafe.Pointer, f func(key, value reflect.Value)) {
	key, value := reflect.New(n.typ.Key()).Elem(), reflect.New(n.typ.Elem()).Elem()
	var it reflect.MapIter
	for it.Reset(n.at(p)); it.Next(); {
		key.SetIterKey(&it)
		value.SetIterValue(&it)
		f(key, value)
	}
}

// valueIn returns a copy of a value of the map at p, or nil if either is absent.
func (n *node) valueIn(p unsafe.Pointer, key reflect.Value) unsafe.Pointer {
	if p == nil {
		return nil
	}
	found := n.at(p).MapIndex(key)
	if !found.IsValid() {
		return nil
	}
	value := reflect.New(n.typ.Elem())
	value.Elem().Set(found)
	return value.UnsafePointer()
}
