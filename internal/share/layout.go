package share

import (
	"reflect"
	"sync"
	"time"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A kind says how a node is hashed, compared and shared.
type kind uint8

const (
	// bits are compared as memory: numbers, and references that are not followed.
	bits kind = iota
	record
	dynamic // an empty interface

	// The kinds from here on are parts. The first word of each is its address.
	text
	pointer
	slice
	mapping
)

// A node is the layout of one Go type. Nodes are immutable, and cyclic where the
// type is recursive.
type node struct {
	kind kind
	typ  reflect.Type
	size uintptr
	elem *node
	maps mapper // of a mapping
	// id keeps equal content of different types from taking each other's slots.
	id uint64
	// fields are those of a record and of the records in it, in one flat list.
	fields []field
	// isFlat is true if there is no part within a value of this type.
	isFlat bool
}

// A field repeats its node's kind, since most fields are empty and need no more.
type field struct {
	offset uintptr
	kind   kind
	node   *node
}

// A header is the start of a string, or of a slice.
type header struct {
	data   unsafe.Pointer
	length int
}

type sliceHeader struct {
	header
	capacity int
}

var (
	layouts   = map[reflect.Type]*node{}
	compiling sync.Mutex

	textNode = &node{kind: text, typ: reflect.TypeFor[string](), size: unsafe.Sizeof("")}
)

func layoutOf(t reflect.Type) *node {
	compiling.Lock()
	defer compiling.Unlock()
	return compile(t)
}

func compile(t reflect.Type) *node {
	if t.Kind() == reflect.String {
		return textNode
	}
	if n := layouts[t]; n != nil {
		return n
	}
	n := &node{typ: t, size: t.Size(), id: uint64(len(layouts) + 1)}
	layouts[t] = n
	// The kind is set first, for the sake of a type that holds itself.
	switch k := t.Kind(); {
	case k == reflect.Struct:
		n.kind = record
		n.addFields(t, 0, true)
	case k == reflect.Interface && t.NumMethod() == 0:
		n.kind = dynamic
	case k == reflect.Pointer && t.Elem().Size() > 0 && isValue(t.Elem()):
		n.kind = pointer
		n.elem = compile(t.Elem())
	case k == reflect.Slice && t.Elem().Size() > 0:
		n.kind = slice
		n.elem = compile(t.Elem())
	case k == reflect.Map && t.Key().Kind() == reflect.String:
		n.kind, n.maps = mapping, mapsOf(t)
		n.elem = compile(t.Elem())
	}
	n.isFlat = n.kind == bits || n.kind == record
	for _, f := range n.fields {
		n.isFlat = n.isFlat && f.kind == bits
	}
	return n
}

// addFields follows no reference in an unexported field, which is its type's business.
func (n *node) addFields(t reflect.Type, offset uintptr, isExported bool) {
	for f := range t.Fields() {
		at, isExported := offset+f.Offset, isExported && (f.IsExported() || f.Anonymous)
		switch k := f.Type.Kind(); {
		case k == reflect.Struct:
			n.addFields(f.Type, at, isExported)
		case k == reflect.String, isExported && compile(f.Type).kind != bits:
			n.fields = append(n.fields, field{at, compile(f.Type).kind, compile(f.Type)})
		default:
			n.addBits(at, f.Type.Size())
		}
	}
}

// addBits joins neighbours into one field.
func (n *node) addBits(offset, size uintptr) {
	if count := len(n.fields); count > 0 {
		if last := n.fields[count-1]; last.kind == bits && last.offset+last.node.size == offset {
			last.node.size += size
			return
		}
	}
	if size > 0 {
		n.fields = append(n.fields, field{offset, bits, &node{size: size, isFlat: true}})
	}
}

// isValue reports whether a copy of a t is as good as the original. With an
// unexported field it may not be: think of a lock, or of time.Local.
func isValue(t reflect.Type) bool {
	if t.Kind() == reflect.Array {
		return isValue(t.Elem())
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[resource.Quantity]() {
		return true
	}
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous || !isValue(f.Type) {
			return false
		}
	}
	return true
}

// at returns the value of n's type that is stored at p.
func (n *node) at(p unsafe.Pointer) reflect.Value { return reflect.NewAt(n.typ, p).Elem() }

func addressOf(v reflect.Value) unsafe.Pointer { return unsafe.Pointer(v.UnsafeAddr()) }

// headerAt returns the address of the part at p, and its length if it has one.
func (n *node) headerAt(p unsafe.Pointer) header {
	if n.kind == text || n.kind == slice {
		return *(*header)(p)
	}
	return header{data: *(*unsafe.Pointer)(p)}
}

var (
	objectNode = layoutOf(reflect.TypeFor[map[string]any]())
	listNode   = layoutOf(reflect.TypeFor[[]any]())
	intNode    = layoutOf(reflect.TypeFor[int64]())
	floatNode  = layoutOf(reflect.TypeFor[float64]())
	boolNode   = layoutOf(reflect.TypeFor[bool]())
	// foreignNode compares an interface by identity.
	foreignNode = &node{size: unsafe.Sizeof(any(nil))}
)

// unbox returns a copy of what the interface at p holds, if JSON decodes to that type.
func unbox(p unsafe.Pointer) (*node, unsafe.Pointer) {
	switch v := (*(*any)(p)).(type) {
	case string:
		return textNode, unsafe.Pointer(&v)
	case map[string]any:
		return objectNode, unsafe.Pointer(&v)
	case []any:
		return listNode, unsafe.Pointer(&v)
	case int64:
		return intNode, unsafe.Pointer(&v)
	case float64:
		return floatNode, unsafe.Pointer(&v)
	case bool:
		return boolNode, unsafe.Pointer(&v)
	}
	return foreignNode, p
}
