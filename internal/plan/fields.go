package plan

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A candidate is a struct field that claims a JSON name.
type candidate struct {
	name   string
	index  []int
	typ    reflect.Type
	tagged bool
	quoted bool
}

// outranks applies the rule of encoding/json for two claims to one name: the
// shallower wins, then the tagged one. Equals cancel each other.
func (a *candidate) outranks(b *candidate) bool {
	if len(a.index) != len(b.index) {
		return len(a.index) < len(b.index)
	}
	return a.tagged && !b.tagged
}

func (c compiler) fields(t reflect.Type) []Field {
	all := candidates(t, nil, nil)
	var fields []Field
	for _, a := range all {
		if slices.ContainsFunc(all, func(b *candidate) bool { return a != b && a.name == b.name && !a.outranks(b) }) {
			continue
		}
		node := c.value(a.typ)
		if a.quoted {
			node = &Node{Kind: Opaque, Type: a.typ, quoted: true}
		}
		fields = append(fields, Field{Name: a.name, Index: a.index, Node: node})
	}
	return fields
}

// candidates lists the fields of t and of the structs that it embeds. outer
// holds the structs that embed t.
func candidates(t reflect.Type, index []int, outer []reflect.Type) []*candidate {
	if slices.Contains(outer, t) {
		return nil
	}
	var out []*candidate
	for f := range t.Fields() {
		base := f.Type
		if base.Kind() == reflect.Pointer && base.Name() == "" {
			base = base.Elem()
		}
		embedsStruct := f.Anonymous && base.Kind() == reflect.Struct
		tag := f.Tag.Get("json")
		if tag == "-" || (!f.IsExported() && !embedsStruct) {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		tagged := validName(name)
		at := slices.Concat(index, f.Index)
		if !tagged && embedsStruct {
			out = append(out, candidates(base, at, append(slices.Clip(outer), t))...)
			continue
		}
		if !tagged {
			name = f.Name
		}
		quoted := quotable(base.Kind()) && slices.Contains(strings.Split(options, ","), "string")
		out = append(out, &candidate{name: name, index: at, typ: f.Type, tagged: tagged, quoted: quoted})
	}
	return out
}

// validName reports whether encoding/json honours name in a tag.
func validName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		if r > unicode.MaxASCII {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r)
		}
		return unicode.IsControl(r) || strings.ContainsRune("\"'`\\", r)
	})
}

func quotable(k reflect.Kind) bool {
	return k == reflect.String || (k >= reflect.Bool && k <= reflect.Float64)
}

// in returns the field within the struct v, allocating embedded pointers on
// the way. It fails at a pointer to an unexported struct, which cannot be set.
func (f *Field) in(v reflect.Value) (reflect.Value, bool) {
	for _, i := range f.Index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				if !v.CanSet() {
					return v, false
				}
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v, true
}

// A fieldSet records which fields of one struct have been written. A second
// write merges with the first in ways that are left to encoding/json.
type fieldSet [4]uint64

// add reports whether i is certainly new.
func (s *fieldSet) add(i int) bool {
	word, bit := i/64, uint64(1)<<(i%64)
	if word >= len(s) || s[word]&bit != 0 {
		return false
	}
	s[word] |= bit
	return true
}
