package plan

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"unicode/utf8"
)

// Decode is FromMap for a single object, with the plan of target's type.
func Decode(obj map[string]any, target any) []Mismatch {
	var sharesNothing *Decoder
	return sharesNothing.FromMap(obj, Of(reflect.TypeOf(target).Elem()), target)
}

// FromMap decodes an unstructured object into target, a pointer to a zero
// value of n's type, as if through its JSON text. It returns every place that
// does not fit, ordered by path, and fills in all the others. target shares
// nothing mutable with obj.
func (d *Decoder) FromMap(obj map[string]any, n *Node, target any) []Mismatch {
	obj, _ = n.WithoutLookalikes(obj)
	return Sorted(d.copy(obj, n, reflect.ValueOf(target).Elem()))
}

// Sorted orders mismatches by path, in place.
func Sorted(found []Mismatch) []Mismatch {
	slices.SortFunc(found, func(a, b Mismatch) int {
		return slices.CompareFunc(a.Path, b.Path, func(a, b Step) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Index, b.Index))
		})
	})
	return found
}

func (d *Decoder) copy(value any, n *Node, v reflect.Value) []Mismatch {
	if n.Kind == Pointer && v.CanSet() && isPlainValue(value) {
		v.Set(reflect.New(n.Elem.Type))
		return d.copy(value, n.Elem, v.Elem())
	}
	switch x := value.(type) {
	case string:
		if n.Kind == String && utf8.ValidString(x) {
			v.SetString(d.shareString(x))
			return nil
		}
	case bool:
		if n.Kind == Bool {
			v.SetBool(x)
			return nil
		}
	case int64:
		if n.setInteger(v, x) {
			return nil
		}
	case map[string]any:
		if x != nil && n.Kind == Struct {
			return d.copyStruct(x, n, v)
		}
		if x != nil && n.Kind == Map {
			return d.copyMap(x, n, v)
		}
	case []any:
		if x != nil && n.Kind == Slice {
			return d.copySlice(x, n, v)
		}
	}
	return n.throughJSON(value, v)
}

// isPlainValue reports whether value is of a type that JSON decodes to, and not null.
func isPlainValue(value any) bool {
	switch x := value.(type) {
	case string, bool, int64, float64:
		return true
	case map[string]any:
		return x != nil
	case []any:
		return x != nil
	}
	return false
}

// throughJSON is the general case, and the only judge of what does not fit.
func (n *Node) throughJSON(value any, v reflect.Value) []Mismatch {
	raw, err := json.Marshal(value)
	if err == nil {
		err = n.unmarshal(raw, v)
	}
	if err != nil {
		return []Mismatch{{Node: n, Value: value, Err: err}}
	}
	return nil
}

func (d *Decoder) copyStruct(m map[string]any, n *Node, v reflect.Value) (found []Mismatch) {
	var written fieldSet
	unusual := false
	for name, value := range m {
		i := n.fieldIndex(name)
		if i < 0 {
			continue
		}
		f := &n.Fields[i]
		fv, ok := f.in(v)
		if !ok || !written.add(i) {
			unusual, fv = true, reflect.New(f.Node.Type).Elem()
		}
		found = appendUnder(found, Member(name), d.copy(value, f.Node, fv))
	}
	if unusual && found == nil {
		if v.CanSet() {
			v.SetZero()
		}
		return n.throughJSON(m, v)
	}
	return found
}

func (d *Decoder) copyMap(m map[string]any, n *Node, v reflect.Value) (found []Mismatch) {
	v.Set(reflect.MakeMapWithSize(n.Type, len(m)))
	key, elem := reflect.New(n.Type.Key()).Elem(), reflect.New(n.Elem.Type).Elem()
	for name, value := range m {
		if !utf8.ValidString(name) {
			v.SetZero()
			return n.throughJSON(m, v)
		}
		key.SetString(d.shareString(name))
		elem.SetZero()
		if wrong := d.copy(value, n.Elem, elem); wrong != nil {
			found = appendUnder(found, Member(name), wrong)
			continue
		}
		v.SetMapIndex(key, elem)
	}
	return found
}

func (d *Decoder) copySlice(items []any, n *Node, v reflect.Value) (found []Mismatch) {
	v.Set(reflect.MakeSlice(n.Type, len(items), len(items)))
	for i, item := range items {
		found = appendUnder(found, Step{Index: i}, d.copy(item, n.Elem, v.Index(i)))
	}
	return found
}

// appendUnder builds paths on the way out, so that objects that fit pay nothing for them.
func appendUnder(found []Mismatch, step Step, inner []Mismatch) []Mismatch {
	for _, m := range inner {
		m.Path = slices.Insert(m.Path, 0, step)
		found = append(found, m)
	}
	return found
}
