package plan

import (
	"encoding/base64"
	"reflect"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/internal/jsonscan"
)

var timeType = reflect.TypeFor[metav1.Time]()

// FromStream decodes the next value of s into target, a pointer to a zero
// value of n's type. If it returns false, both are left part-way: the value
// does not fit or is unusual, and FromMap is the way to find out which.
func (d *Decoder) FromStream(s *jsonscan.Scanner, n *Node, target any) bool {
	if n.object && n.Kind != Struct {
		return false // its own decoder must not meet a lookalike of its metadata
	}
	return d.read(s, n, reflect.ValueOf(target).Elem()) && s.Err() == nil
}

func (d *Decoder) read(s *jsonscan.Scanner, n *Node, v reflect.Value) bool {
	c := s.Peek()
	switch {
	case c == 'n' && n.Kind != Custom && n.Kind != Opaque:
		s.Skip()
	case c == '"' && n.Kind == String:
		v.SetString(d.Share(s.String()))
	case c == '{' && n.Kind == Struct:
		return d.readStruct(s, n, v)
	case c == '{' && n.Kind == Map:
		return d.readMap(s, n, v)
	case c == '[' && n.Kind == Slice:
		return d.readSlice(s, n, v)
	case n.Kind == Pointer:
		if !v.CanSet() {
			return false
		}
		v.Set(reflect.New(n.Elem.Type))
		return d.read(s, n.Elem, v.Elem())
	case (c == 't' || c == 'f') && n.Kind == Bool:
		s.Skip()
		v.SetBool(c == 't')
	case n.Kind == Int || n.Kind == Uint:
		i, err := strconv.ParseInt(string(s.Raw()), 10, 64)
		return err == nil && n.setInteger(v, i)
	case c == '"' && n.Kind == Bytes:
		b, err := base64.StdEncoding.AppendDecode([]byte{}, s.String())
		v.SetBytes(b)
		return err == nil
	case c == '"' && n.Kind == Custom && n.Type == timeType && v.CanInterface(): // its own method takes a detour through encoding/json
		t, err := time.Parse(time.RFC3339, string(s.String()))
		v.Addr().Interface().(*metav1.Time).Time = t.Local()
		return err == nil
	default:
		raw := s.Raw()
		return raw != nil && n.unmarshal(raw, v) == nil
	}
	return true
}

func (d *Decoder) readStruct(s *jsonscan.Scanner, n *Node, v reflect.Value) bool {
	var written fieldSet
	for key := range s.Members() {
		i := n.fieldIndex(string(key))
		if i < 0 {
			s.Skip()
			continue
		}
		f := &n.Fields[i]
		if f.exact != "" && f.exact != string(key) {
			return false
		}
		if fv, ok := f.in(v); !ok || !written.add(i) || !d.read(s, f.Node, fv) {
			return false
		}
	}
	return true
}

func (d *Decoder) readSlice(s *jsonscan.Scanner, n *Node, v reflect.Value) bool {
	for i := range s.Elements() {
		v.Grow(1)
		v.SetLen(i + 1)
		if !d.read(s, n.Elem, v.Index(i)) {
			return false
		}
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(n.Type, 0, 0))
	}
	return true
}

func (d *Decoder) readMap(s *jsonscan.Scanner, n *Node, v reflect.Value) bool {
	if n.Type == stringMapType {
		return d.readStringMap(s, v)
	}
	v.Set(reflect.MakeMap(n.Type))
	key, elem := reflect.New(n.Type.Key()).Elem(), reflect.New(n.Elem.Type).Elem()
	for name := range s.Members() {
		key.SetString(d.Share(name))
		elem.SetZero()
		if !d.read(s, n.Elem, elem) {
			return false
		}
		v.SetMapIndex(key, elem)
	}
	return true
}

// readStringMap spares labels and annotations the cost of reflection.
func (d *Decoder) readStringMap(s *jsonscan.Scanner, v reflect.Value) bool {
	m := map[string]string{}
	for name := range s.Members() {
		if s.Peek() != '"' {
			return false
		}
		m[d.Share(name)] = d.Share(s.String())
	}
	v.Set(reflect.ValueOf(m))
	return true
}
