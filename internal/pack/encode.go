package pack

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"gopkg.in/inf.v0"
)

// The format:
//
//   - A record is its fields that are not zero, each after its distance from the last, and then 0.
//   - A pointer, slice or map begins with 0 if it is nil, or else its length plus one.
//   - A string begins with 0 if it is set aside, or else its length plus one.
//   - A map's entries are in the order of their keys, so that equal maps have equal bytes.
type encoder struct {
	out   []byte
	aside []any
	// keys is a stack of those of the maps that are being written.
	keys      []string
	depth     int
	hasFailed bool
}

// What an empty interface holds.
const (
	holdsNil = iota
	holdsFalse
	holdsTrue
	holdsInteger
	holdsFloat
	holdsString
	holdsList
	holdsObject
)

// The location of a time.
const (
	inUTC = iota
	inLocal
	elsewhere
)

type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

func (e *encoder) number(n uint64) { e.out = binary.AppendUvarint(e.out, n) }

func (e *encoder) text(s string) {
	if len(s) >= longText {
		e.out, e.aside = append(e.out, 0), append(e.aside, s)
		return
	}
	e.number(uint64(len(s)) + 1)
	e.out = append(e.out, s...)
}

// length reports whether there is content to write.
func (e *encoder) length(n int, isNil bool) bool {
	if isNil {
		e.number(0)
	} else {
		e.number(uint64(n) + 1)
	}
	e.hasFailed = e.hasFailed || e.depth > maxDepth
	return !isNil && !e.hasFailed
}

func (e *encoder) value(n *node, p unsafe.Pointer) {
	e.depth++
	switch n.kind {
	case number1:
		e.number(uint64(*(*uint8)(p)))
	case number2:
		e.number(uint64(*(*uint16)(p)))
	case number4:
		e.number(uint64(*(*uint32)(p)))
	case number8:
		e.number(*(*uint64)(p))
	case text:
		e.text(*(*string)(p))
	case octets:
		if data := *(*[]byte)(p); e.length(0, data == nil) {
			e.text(string(data))
		}
	case instant:
		e.instant(*(*time.Time)(p))
	case decimal:
		e.decimal(*(**inf.Dec)(p))
	case record:
		e.record(n, p)
	case pointer:
		if to := *(*unsafe.Pointer)(p); e.length(0, to == nil) {
			e.value(n.elem, to)
		}
	case slice:
		if s := (*sliceHeader)(p); e.length(s.length, s.data == nil) {
			for i := range uintptr(s.length) {
				e.value(n.elem, unsafe.Add(s.data, i*n.elem.size))
			}
		}
	case mapping:
		n.maps.encode(e, n, p)
	case dynamic:
		e.dynamic(*(*any)(p))
	case constant:
		e.aside = append(e.aside, reflect.NewAt(n.typ, p).Elem().Interface())
	case opaque:
		e.hasFailed = e.hasFailed || !isZero(n, p)
	}
	e.depth--
}

func (e *encoder) record(n *node, p unsafe.Pointer) {
	last := -1
	for i, f := range n.fields {
		if at := unsafe.Add(p, f.offset); !isZero(f.node, at) {
			e.number(uint64(i - last))
			e.value(f.node, at)
			last = i
		}
	}
	e.number(0)
}

func isZero(n *node, p unsafe.Pointer) bool {
	switch n.kind {
	case number1:
		return *(*uint8)(p) == 0
	case number2:
		return *(*uint16)(p) == 0
	case number4:
		return *(*uint32)(p) == 0
	case number8:
		return *(*uint64)(p) == 0
	case text:
		return *(*string)(p) == ""
	case instant:
		return *(*time.Time)(p) == time.Time{} //nolint:staticcheck // a zero time with a zone must be kept
	case dynamic:
		return *(*any)(p) == nil
	case octets, decimal, pointer, slice, mapping: // whose first word is an address
		return *(*unsafe.Pointer)(p) == nil
	default:
		return reflect.NewAt(n.typ, p).Elem().IsZero()
	}
}

func (e *encoder) instant(t time.Time) {
	switch t.Location() {
	case time.UTC:
		e.number(inUTC)
	case time.Local:
		e.number(inLocal)
	default:
		e.number(elsewhere)
		e.aside = append(e.aside, t.Location())
	}
	e.number(uint64(t.Unix()))
	e.number(uint64(t.Nanosecond()))
}

func (e *encoder) decimal(d *inf.Dec) {
	if e.length(0, d == nil) {
		data, _ := d.GobEncode() // which never fails
		e.text(string(data))
	}
}

func (e *encoder) dynamic(value any) {
	e.depth++
	switch v := value.(type) {
	case nil:
		e.number(holdsNil)
	case bool:
		if v {
			e.number(holdsTrue)
		} else {
			e.number(holdsFalse)
		}
	case int64:
		e.number(holdsInteger)
		e.number(uint64(v))
	case float64:
		e.number(holdsFloat)
		e.number(math.Float64bits(v))
	case string:
		e.number(holdsString)
		e.text(v)
	case []any:
		if e.number(holdsList); e.length(len(v), v == nil) {
			for _, item := range v {
				e.dynamic(item)
			}
		}
	case map[string]any:
		e.number(holdsObject)
		encodeMap(e, v, e.dynamic)
	default:
		e.hasFailed = true
	}
	e.depth--
}

func encodeMap[V any](e *encoder, m map[string]V, encode func(V)) {
	if !e.length(len(m), m == nil) {
		return
	}
	start := len(e.keys)
	for key := range m {
		e.keys = append(e.keys, key)
	}
	keys := e.keys[start:]
	slices.Sort(keys)
	for _, key := range keys {
		e.text(key)
		encode(m[key])
	}
	e.keys = e.keys[:start]
}
