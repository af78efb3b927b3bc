package pack

import (
	"reflect"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A mapCoder reads and writes the map at p, whose keys are strings of some type.
type mapCoder interface {
	encode(e *encoder, n *node, p unsafe.Pointer)
	decode(d *decoder, n *node, p unsafe.Pointer)
}

// mapCoderOf spares reflection the maps that Kubernetes' types are full of. A map is laid
// out by the kind of its key, so one with named keys can be read as one with plain strings.
func mapCoderOf(t reflect.Type) mapCoder {
	switch t.Elem() {
	case reflect.TypeFor[string]():
		return stringMaps{}
	case reflect.TypeFor[any]():
		return mapsOf[any]{}
	case reflect.TypeFor[[]byte]():
		return mapsOf[[]byte]{}
	case reflect.TypeFor[resource.Quantity]():
		return mapsOf[resource.Quantity]{}
	}
	return otherMaps{}
}

type stringMaps struct{}

func (stringMaps) encode(e *encoder, _ *node, p unsafe.Pointer) {
	encodeMap(e, *(*map[string]string)(p), e.text)
}

func (stringMaps) decode(d *decoder, _ *node, p unsafe.Pointer) {
	*(*map[string]string)(p) = decodeMap(d, d.text)
}

type mapsOf[V any] struct{}

func (mapsOf[V]) encode(e *encoder, n *node, p unsafe.Pointer) {
	var slot V
	encodeMap(e, *(*map[string]V)(p), func(value V) {
		slot = value
		e.value(n.elem, unsafe.Pointer(&slot))
	})
}

func (mapsOf[V]) decode(d *decoder, n *node, p unsafe.Pointer) {
	var slot, zero V
	*(*map[string]V)(p) = decodeMap(d, func() V {
		slot = zero
		d.value(n.elem, unsafe.Pointer(&slot))
		return slot
	})
}

type otherMaps struct{}

func (otherMaps) encode(e *encoder, n *node, p unsafe.Pointer) {
	m, slot := reflect.NewAt(n.typ, p).Elem(), reflect.New(n.elem.typ)
	var entries map[string]reflect.Value
	if !m.IsNil() {
		entries = make(map[string]reflect.Value, m.Len())
	}
	for key, value := range m.Seq2() {
		entries[key.String()] = value
	}
	encodeMap(e, entries, func(value reflect.Value) {
		slot.Elem().Set(value)
		e.value(n.elem, slot.UnsafePointer())
	})
}

func (otherMaps) decode(d *decoder, n *node, p unsafe.Pointer) {
	length := d.length()
	if length < 0 {
		return
	}
	m, key, slot := reflect.MakeMapWithSize(n.typ, length), reflect.New(n.typ.Key()).Elem(), reflect.New(n.elem.typ)
	for range length {
		key.SetString(d.text())
		slot.Elem().SetZero()
		d.value(n.elem, slot.UnsafePointer())
		m.SetMapIndex(key, slot.Elem())
	}
	reflect.NewAt(n.typ, p).Elem().Set(m)
}
