package plan

import (
	"encoding/json"
	"errors"
	"hash/maphash"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A Decoder decodes a series of objects, one at a time, and lets them share
// the short strings that they repeat: label keys, namespaces, condition types.
// The zero value is ready. A nil *Decoder works too, and shares nothing.
type Decoder struct {
	recent [1024]string
}

const longestShared = 96

var seed = maphash.MakeSeed()

// Share returns b as a string, and a recent equal one if there is one.
func (d *Decoder) Share(b []byte) string {
	if d == nil || len(b) > longestShared {
		return string(b)
	}
	slot := &d.recent[maphash.Bytes(seed, b)%uint64(len(d.recent))]
	if *slot != string(b) {
		*slot = string(b)
	}
	return *slot
}

func (d *Decoder) shareString(s string) string {
	if d == nil || len(s) > longestShared {
		return s
	}
	slot := &d.recent[maphash.String(seed, s)%uint64(len(d.recent))]
	if *slot != s {
		*slot = s
	}
	return *slot
}

// errPanicked leaves out what the panic said, which may quote the input.
var errPanicked = errors.New("the type's decoder panicked")

// Accepts reports whether n's type can hold the JSON value raw.
func (n *Node) Accepts(raw string) bool {
	return n.unmarshal([]byte(raw), reflect.New(n.Type).Elem()) == nil
}

// unmarshal decodes raw into v by the standard library or the type's own method.
func (n *Node) unmarshal(raw []byte, v reflect.Value) (err error) {
	defer func() {
		if recover() != nil {
			err = errPanicked
		}
	}()
	if n.limit != nil {
		if err := n.limit(raw); err != nil {
			return err
		}
	}
	switch {
	case n.Kind == Custom:
		return v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(raw)
	case n.Kind == Untyped:
		return utiljson.Unmarshal(raw, &v.Addr().Interface().(*unstructured.Unstructured).Object)
	case n.quoted:
		return unmarshalQuoted(raw, v)
	case n.byCase:
		return utiljson.Unmarshal(raw, v.Addr().Interface())
	}
	return json.Unmarshal(raw, v.Addr().Interface())
}

// unmarshalQuoted goes through a struct, the only place for the ",string" option.
func unmarshalQuoted(raw []byte, v reflect.Value) error {
	holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "V", Type: v.Type(), Tag: `json:",string"`}}))
	err := json.Unmarshal([]byte(`{"V":`+string(raw)+`}`), holder.Interface())
	v.Set(holder.Elem().Field(0))
	return err
}

// setInteger stores i in an integer of any size, if it fits.
func (n *Node) setInteger(v reflect.Value, i int64) bool {
	switch {
	case n.Kind == Int && !v.OverflowInt(i):
		v.SetInt(i)
	case n.Kind == Uint && i >= 0 && !v.OverflowUint(uint64(i)):
		v.SetUint(uint64(i))
	default:
		return false
	}
	return true
}

var stringMapType = reflect.TypeFor[map[string]string]()
