package pack

import (
	"reflect"
	"strings"
	"time"

	"gopkg.in/inf.v0"
)

// A kind says how a value is written.
type kind uint8

const (
	// A number is its bits, in one to eight bytes.
	number1 kind = iota
	number2
	number4
	number8
	text
	octets // a slice of bytes
	instant
	decimal // what a Quantity points to unless it is a plain integer
	record
	pointer
	slice
	mapping
	dynamic // an empty interface that holds what JSON can
	// constant is a reference to what never changes, which copies may share.
	constant
	// opaque is any other reference. It can be written only while it is nil.
	opaque
)

// A node is the layout of one Go type. It is cyclic where the type is recursive.
type node struct {
	kind kind
	typ  reflect.Type
	size uintptr
	elem *node
	maps mapCoder
	// fields are those of a record and of the records and arrays in it, in one flat list.
	fields []field
}

type field struct {
	offset uintptr
	*node
}

type layouts map[reflect.Type]*node

func (l layouts) of(t reflect.Type) *node {
	if n := l[t]; n != nil {
		return n
	}
	// The kind is set before the parts are, for the sake of a type that holds itself.
	n := &node{kind: kindOf(t), typ: t, size: t.Size()}
	l[t] = n
	switch n.kind {
	case record:
		n.fields = l.fieldsOf(nil, t, 0, true)
	case pointer, slice:
		n.elem = l.of(t.Elem())
	case mapping:
		n.elem, n.maps = l.of(t.Elem()), mapCoderOf(t)
	default:
	}
	return n
}

func kindOf(t reflect.Type) kind {
	switch k := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return instant
	case t == reflect.TypeFor[*inf.Dec]():
		return decimal
	case t.PkgPath() == "unique" && strings.HasPrefix(t.Name(), "Handle["):
		return constant
	case k == reflect.Struct, k == reflect.Array:
		return record
	case k == reflect.String:
		return text
	case k == reflect.Pointer:
		return pointer
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return octets
	case k == reflect.Slice:
		return slice
	case k == reflect.Map && t.Key().Kind() == reflect.String:
		return mapping
	case k == reflect.Interface && t.NumMethod() == 0:
		return dynamic
	case k >= reflect.Bool && k <= reflect.Float64:
		return map[uintptr]kind{1: number1, 2: number2, 4: number4, 8: number8}[t.Size()]
	}
	return opaque
}

// fieldsOf follows no reference in an unexported field: only its type knows how to copy that.
func (l layouts) fieldsOf(fields []field, t reflect.Type, offset uintptr, isExported bool) []field {
	switch k := kindOf(t); {
	case k == record && t.Kind() == reflect.Array:
		for i := range t.Len() {
			fields = l.fieldsOf(fields, t.Elem(), offset+uintptr(i)*t.Elem().Size(), isExported)
		}
		return fields
	case k == record:
		for f := range t.Fields() {
			isEmbedded := f.Anonymous && f.Type.Kind() == reflect.Struct
			fields = l.fieldsOf(fields, f.Type, offset+f.Offset, isExported && (f.IsExported() || isEmbedded))
		}
		return fields
	case isExported, k <= text, k == instant, k == decimal, k == constant:
		return append(fields, field{offset, l.of(t)})
	}
	return append(fields, field{offset, &node{kind: opaque, typ: t}})
}
