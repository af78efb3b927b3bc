package protoplan

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// ErrInvalid is the only error of decoding. It does not quote the content.
var ErrInvalid = errors.New("invalid protobuf")

// An item is one field on the wire.
type item struct {
	number  protowire.Number
	isBytes bool
	bytes   []byte
	varint  uint64
}

// next splits off the first field of b. Kubernetes uses two wire types only.
func next(b []byte) (it item, rest []byte, ok bool) {
	// Most fields have a tag of one byte, and a length of one.
	if len(b) > 1 && b[0] >= 1<<3 && b[0]|b[1] < 0x80 && protowire.Type(b[0]&7) == protowire.BytesType && int(b[1]) <= len(b)-2 {
		end := 2 + int(b[1])
		return item{number: protowire.Number(b[0] >> 3), isBytes: true, bytes: b[2:end]}, b[end:], true
	}
	number, typ, n := protowire.ConsumeTag(b)
	if n < 0 {
		return it, nil, false
	}
	b, it.number, it.isBytes = b[n:], number, typ == protowire.BytesType
	switch typ {
	case protowire.BytesType:
		it.bytes, n = protowire.ConsumeBytes(b)
	case protowire.VarintType:
		it.varint, n = protowire.ConsumeVarint(b)
	default:
		n = protowire.ConsumeFieldValue(number, typ, b)
	}
	if n < 0 {
		return it, nil, false
	}
	return it, b[n:], true
}

// Pair returns fields 1 and 2 of a message whose fields are strings or messages,
// which is the form of each envelope around an object. An absent one is nil.
func Pair(message []byte) (first, second []byte, err error) {
	a, b, ok := pairOf(message)
	if !ok {
		return nil, nil, ErrInvalid
	}
	return a.bytes, b.bytes, nil
}

func pairOf(b []byte) (first, second item, ok bool) {
	for len(b) > 0 {
		var it item
		if it, b, ok = next(b); !ok {
			return first, second, false
		}
		switch it.number {
		case 1:
			first = it
		case 2:
			second = it
		}
	}
	return first, second, true
}

// Decode fills target, a pointer to a zero duck, which keeps none of message.
// It returns the quantities that are past the limits, as decoding JSON would.
func (m *Message) Decode(strings *plan.Decoder, message []byte, target any) ([]plan.Mismatch, error) {
	d := &decoder{Decoder: strings}
	if !m.decode(d, message, reflect.ValueOf(target).Elem()) {
		return nil, ErrInvalid
	}
	return plan.Sorted(d.wrong), nil
}

type decoder struct {
	*plan.Decoder
	wrong []plan.Mismatch
}

// under puts step before the path of each mismatch but the first few, which were known.
func (d *decoder) under(known int, step plan.Step) {
	for i := known; i < len(d.wrong); i++ {
		d.wrong[i].Path = slices.Insert(d.wrong[i].Path, 0, step)
	}
}

var quantityType = reflect.TypeFor[resource.Quantity]()

// decodeQuantity looks at each string in the message, since Unmarshal parses each.
func (p *value) decodeQuantity(d *decoder, message []byte, v reflect.Value) bool {
	for it, rest, ok := next(message); ok; it, rest, ok = next(rest) {
		if err := plan.CheckNumber(it.bytes); err != nil {
			d.wrong = append(d.wrong, plan.Mismatch{Node: p.Node, Err: err})
			return true
		}
	}
	return v.Addr().Interface().(Generated).Unmarshal(message) == nil
}

func (m *Message) decode(d *decoder, b []byte, v reflect.Value) bool {
	for len(b) > 0 {
		it, rest, ok := next(b)
		if !ok {
			return false
		}
		if b = rest; int(it.number) >= len(m.byNumber) || m.byNumber[it.number] == nil {
			continue
		}
		if f := m.byNumber[it.number]; f.inline != nil {
			ok = f.inline.decode(d, it.bytes, v)
		} else if len(it.bytes) > 0 || it.varint != 0 || !f.value.staysZero() {
			known := len(d.wrong)
			ok = f.value.decode(d, it, rest, v.FieldByIndex(f.index))
			d.under(known, plan.Member(f.name))
		}
		if !ok {
			return false
		}
	}
	return true
}

// staysZero reports whether an empty field, of which there are many, changes nothing.
func (p *value) staysZero() bool {
	return p.Kind == plan.String || p.Kind == plan.Int || p.Kind == plan.Bool || p.Kind == plan.Struct
}

// decode stores it in v. rest is what follows it in its message.
func (p *value) decode(d *decoder, it item, rest []byte, v reflect.Value) bool {
	switch p.Kind {
	case plan.Pointer:
		if !v.CanSet() {
			return false
		}
		v.Set(reflect.New(p.Elem.Type))
		return p.elem.decode(d, it, nil, v.Elem())
	case plan.Slice:
		n := v.Len()
		if n == v.Cap() {
			v.Grow(1 + repeats(it.number, rest))
		}
		v.SetLen(n + 1)
		known := len(d.wrong)
		ok := p.elem.decode(d, it, nil, v.Index(n))
		d.under(known, plan.Step{Index: n})
		return ok
	case plan.Int:
		v.SetInt(int64(it.varint))
		return !it.isBytes
	case plan.Bool:
		v.SetBool(it.varint != 0)
		return !it.isBytes
	case plan.String:
		v.SetString(text(d, it.bytes))
	case plan.Bytes:
		v.SetBytes(bytes.Clone(it.bytes))
	case plan.Struct:
		return it.isBytes && p.message.decode(d, it.bytes, v)
	case plan.Map:
		return it.isBytes && p.decodeEntry(d, it.bytes, v)
	default:
		if p.Type == quantityType {
			return it.isBytes && p.decodeQuantity(d, it.bytes, v)
		}
		return it.isBytes && v.Addr().Interface().(Generated).Unmarshal(it.bytes) == nil
	}
	return it.isBytes
}

// repeats counts the fields with this number at the start of b.
func repeats(number protowire.Number, b []byte) (n int) {
	for it, rest, ok := next(b); ok && it.number == number; it, rest, ok = next(rest) {
		n++
	}
	return n
}

func (p *value) decodeEntry(d *decoder, entry []byte, v reflect.Value) bool {
	key, it, ok := pairOf(entry)
	if !ok {
		return false
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(p.Type))
	}
	if labels, ok := v.Interface().(map[string]string); ok {
		labels[text(d, key.bytes)] = text(d, it.bytes)
		return true
	}
	name, elem := reflect.New(p.Type.Key()).Elem(), reflect.New(p.Elem.Type).Elem()
	name.SetString(text(d, key.bytes))
	known := len(d.wrong)
	if it.number == 0 && p.elem.Kind == plan.Bytes {
		elem.SetBytes([]byte{}) // as the server's own decoder reads an absent value
	} else if it.number != 0 && !p.elem.decode(d, it, nil, elem) {
		return false
	}
	d.under(known, plan.Member(name.String()))
	v.SetMapIndex(name, elem)
	return true
}

// text replaces each byte that is not UTF-8, as writing JSON does. That also
// keeps a stand-in's mark out of real objects.
func text(d *decoder, b []byte) string {
	if !utf8.Valid(b) {
		return string(bytes.Runes(b))
	}
	return d.Share(b)
}
