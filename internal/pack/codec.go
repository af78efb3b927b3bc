package pack

import (
	"reflect"
	"sync"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// longText is the length from which a string is kept beside the bytes and not in them.
	// Copies then share it, as deep copies do.
	longText = 4 << 10
	// maxDepth stops at a value that holds itself.
	maxDepth = 500
)

// A Codec packs the objects of one Go type. Unpacking one gives what a deep copy would, in
// about the same time: it makes the same allocations, and one more that holds all the strings.
//
// It reads and writes memory through a layout that is compiled from the reflect type, and so
// needs no tags and no generated code, and keeps what JSON or protobuf would lose.
//
// It is safe for concurrent use.
type Codec struct {
	root       *node
	compressor Compressor
}

// NewCodec returns a Codec for the type of example, a pointer to a struct.
func NewCodec(example metav1.Object) *Codec {
	return &Codec{root: layouts{}.of(reflect.TypeOf(example).Elem())}
}

// A Value is a packed object. It never changes, and nothing that is done to the object
// or to its copies reaches it.
type Value struct {
	block Block
	// aside has what is not in the block, in order. It is a pointer since it is nearly always nil.
	aside *[]any
}

var encoders = sync.Pool{New: func() any { return &encoder{} }}

// Pack returns false if obj is of another type, or holds a reference that only its
// own DeepCopy could copy, such as one in an unexported field.
func (c *Codec) Pack(obj metav1.Object) (Value, bool) {
	v := reflect.ValueOf(obj)
	if v.Kind() != reflect.Pointer || v.IsNil() || v.Type().Elem() != c.root.typ {
		return Value{}, false
	}
	e := encoders.Get().(*encoder)
	defer func() {
		clear(e.keys[:cap(e.keys)])
		*e = encoder{out: e.out[:0], keys: e.keys[:0]}
		encoders.Put(e)
	}()
	if e.value(c.root, v.UnsafePointer()); e.hasFailed {
		return Value{}, false
	}
	packed := Value{block: c.compressor.Compress(e.out, obj)}
	if e.aside != nil {
		packed.aside = new(e.aside)
	}
	return packed, true
}

// Unpack returns a new object. packed must have come from this Codec.
func (c *Codec) Unpack(packed Value) metav1.Object {
	raw := packed.block.Expand(nil)
	d := decoder{in: unsafe.String(unsafe.SliceData(raw), len(raw))} // no one writes to raw
	if packed.aside != nil {
		d.aside = *packed.aside
	}
	v := reflect.New(c.root.typ)
	d.value(c.root, v.UnsafePointer())
	return v.Interface().(metav1.Object)
}
