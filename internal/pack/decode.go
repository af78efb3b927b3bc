package pack

import (
	"math"
	"reflect"
	"time"
	"unsafe"

	"gopkg.in/inf.v0"
)

// A decoder reads what an encoder wrote, into memory that is zero. Its strings are parts of in.
type decoder struct {
	in    string
	at    int
	aside []any
}

func (d *decoder) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := d.in[d.at]
		d.at++
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

// length is -1 for nil.
func (d *decoder) length() int { return int(d.number()) - 1 }

func (d *decoder) nextAside() any {
	value := d.aside[0]
	d.aside = d.aside[1:]
	return value
}

func (d *decoder) text() string {
	n := d.length()
	if n < 0 {
		return d.nextAside().(string)
	}
	d.at += n
	return d.in[d.at-n : d.at]
}

func (d *decoder) value(n *node, p unsafe.Pointer) {
	switch n.kind {
	case number1:
		*(*uint8)(p) = uint8(d.number())
	case number2:
		*(*uint16)(p) = uint16(d.number())
	case number4:
		*(*uint32)(p) = uint32(d.number())
	case number8:
		*(*uint64)(p) = d.number()
	case text:
		*(*string)(p) = d.text()
	case octets:
		if d.length() == 0 {
			*(*[]byte)(p) = []byte(d.text())
		}
	case instant:
		*(*time.Time)(p) = d.instant()
	case decimal:
		*(**inf.Dec)(p) = d.decimal()
	case record:
		for i, step := -1, d.number(); step > 0; step = d.number() {
			i += int(step)
			d.value(n.fields[i].node, unsafe.Add(p, n.fields[i].offset))
		}
	case pointer:
		if d.length() == 0 {
			to := reflect.New(n.elem.typ).UnsafePointer()
			*(*unsafe.Pointer)(p) = to
			d.value(n.elem, to)
		}
	case slice:
		d.slice(n, p)
	case mapping:
		n.maps.decode(d, n, p)
	case dynamic:
		*(*any)(p) = d.dynamic()
	case constant:
		reflect.NewAt(n.typ, p).Elem().Set(reflect.ValueOf(d.nextAside()))
	case opaque:
	}
}

func (d *decoder) slice(n *node, p unsafe.Pointer) {
	length, s := d.length(), (*sliceHeader)(p)
	switch {
	case length < 0:
		return
	case length <= 1: // which is most of them, and the cheapest to make
		s.data = reflect.New(n.elem.typ).UnsafePointer()
	default:
		reflect.NewAt(n.typ, p).Elem().Grow(length)
	}
	s.length, s.capacity = length, length
	for i := range uintptr(length) {
		d.value(n.elem, unsafe.Add(s.data, i*n.elem.size))
	}
}

func (d *decoder) instant() time.Time {
	place := d.number()
	t := time.Unix(int64(d.number()), int64(d.number()))
	switch place {
	case inUTC:
		return t.UTC()
	case elsewhere:
		return t.In(d.nextAside().(*time.Location))
	}
	return t
}

func (d *decoder) decimal() (dec *inf.Dec) {
	if d.length() == 0 {
		dec = &inf.Dec{}
		_ = dec.GobDecode([]byte(d.text())) // GobEncode wrote it
	}
	return dec
}

func (d *decoder) dynamic() any {
	switch holds := d.number(); holds {
	case holdsFalse, holdsTrue:
		return holds == holdsTrue
	case holdsInteger:
		return int64(d.number())
	case holdsFloat:
		return math.Float64frombits(d.number())
	case holdsString:
		return d.text()
	case holdsList:
		var list []any
		if n := d.length(); n >= 0 {
			list = make([]any, n)
		}
		for i := range list {
			list[i] = d.dynamic()
		}
		return list
	case holdsObject:
		return decodeMap(d, d.dynamic)
	}
	return nil
}

func decodeMap[V any](d *decoder, decode func() V) map[string]V {
	n := d.length()
	if n < 0 {
		return nil
	}
	m := make(map[string]V, n)
	for range n {
		key := d.text()
		m[key] = decode()
	}
	return m
}
