// Package protoplan decodes the protobuf form of a built-in kind straight into
// a duck, reading only the fields that the duck has.
//
// A duck knows fields by their JSON names. The compiled API type maps those to
// field numbers. Where the result could differ from decoding the JSON, there is
// no plan, and the caller asks the server for JSON instead.
package protoplan

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// A Message says where the fields of one protobuf message go in a struct.
type Message struct {
	byNumber []*field
}

// A field has either a place in the struct, or is a message that JSON inlines.
type field struct {
	name   string
	index  []int
	value  *value
	inline *Message
}

// A value has the Kind and Type of the duck's side.
type value struct {
	*plan.Node
	elem    *value
	message *Message
}

// Generated is the decoder of an API type. What it decodes keeps none of its input.
type Generated interface{ Unmarshal([]byte) error }

type pair struct{ duck, api reflect.Type }

var compiled sync.Map // pair to *Message

// For returns the plan for decoding api into duck, or nil. apiVersion and kind
// are not in the message, and are left to the caller.
func For(duck, api reflect.Type) *Message {
	m, ok := compiled.Load(pair{duck, api})
	if !ok {
		m = compileMessage(plan.Of(duck).Without("apiVersion").Without("kind").Without("metadata", "managedFields"), plan.Of(api))
		compiled.Store(pair{duck, api}, m)
	}
	return m.(*Message)
}

// compileMessage ends, because the API types that it is given are not recursive.
func compileMessage(duck, api *plan.Node) *Message {
	if duck.Kind != plan.Struct || api.Kind != plan.Struct {
		return nil
	}
	m := &Message{}
	for _, to := range duck.Fields {
		// A field that the API type lacks may be one that a newer server has.
		from := api.Field(to.Name)
		if from == nil || from.Name != to.Name || embedsPointer(duck.Type, to.Index) || embedsPointer(api.Type, from.Index) {
			return nil
		}
		// JSON leaves out a zero struct so tagged, and protobuf does not.
		omitsZero := strings.Contains(api.Type.FieldByIndex(from.Index).Tag.Get("json"), ",omitzero")
		v := compileValue(to.Node, from.Node)
		if v == nil || v.Kind == plan.Bytes || (omitsZero && v.Kind == plan.Pointer && from.Node.Kind != plan.Pointer) {
			return nil
		}
		if !m.add(api.Type, from.Index, &field{name: to.Name, index: to.Index, value: v}) {
			return nil
		}
	}
	return m
}

func embedsPointer(t reflect.Type, index []int) bool {
	for n := 1; n < len(index); n++ {
		if t.FieldByIndex(index[:n]).Type.Kind() == reflect.Pointer {
			return true
		}
	}
	return false
}

// add files f under the number of the API field at index.
func (m *Message) add(api reflect.Type, index []int, f *field) bool {
	from := api.Field(index[0])
	number := numberOf(from)
	if number == 0 {
		return false
	}
	for len(m.byNumber) <= number {
		m.byNumber = append(m.byNumber, nil)
	}
	if len(index) == 1 {
		m.byNumber[number] = f
		return true
	}
	if m.byNumber[number] == nil {
		m.byNumber[number] = &field{inline: &Message{}}
	}
	return m.byNumber[number].inline.add(from.Type, index[1:], f)
}

// numberOf returns 0 for a field that is packed, or is not on the wire.
func numberOf(f reflect.StructField) int {
	tag := strings.Split(f.Tag.Get("protobuf")+",", ",") // bytes,1,opt,name=...
	if slices.Contains(tag, "packed") {
		return 0
	}
	number, _ := strconv.Atoi(tag[1])
	return number
}

func compileValue(duck, api *plan.Node) *value {
	v := &value{Node: duck}
	switch {
	case api.Kind == plan.Pointer && duck.Kind != plan.Pointer:
		return compileValue(duck, api.Elem)
	case api.Kind == plan.Struct && duck.Kind == plan.Pointer: // present in both forms
		v.elem = compileValue(duck.Elem, api)
	case api.Kind != duck.Kind:
		return nil
	case duck.Kind == plan.Pointer, duck.Kind == plan.Slice, duck.Kind == plan.Map:
		v.elem = compileValue(duck.Elem, api.Elem)
	case duck.Kind == plan.Struct:
		v.message = compileMessage(duck, api)
	case duck.Kind == plan.String, duck.Kind == plan.Bool, duck.Kind == plan.Bytes,
		duck.Kind == plan.Int && duck.Type.Bits() >= api.Type.Bits(),
		duck.Kind == plan.Custom && duck.Type == api.Type && reflect.PointerTo(duck.Type).Implements(reflect.TypeFor[Generated]()):
		return v
	}
	if v.elem == nil && v.message == nil {
		return nil
	}
	return v
}
