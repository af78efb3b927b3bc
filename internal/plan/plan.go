// Package plan compiles a Go type into a description of the JSON that it
// reads, and decodes with that description from a byte stream or from an
// unstructured map.
//
// The result is the one that encoding/json gives, except that an object's type
// and metadata are read from their exact names alone. Only plain cases are
// decoded here; whatever is unusual is handed to encoding/json itself.
package plan

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Kind says how a Node is decoded.
type Kind uint8

// The kinds of Node.
const (
	Opaque  Kind = iota // left to encoding/json: interfaces, arrays, text unmarshalers and the like
	Custom              // has an UnmarshalJSON method
	Untyped             // an unstructured.Unstructured
	String
	Bool
	Int
	Uint
	Float
	Bytes
	Pointer
	Slice
	Map
	Struct
)

// A Node describes one Go type. Nodes are immutable, and cyclic where the type
// is recursive.
type Node struct {
	Kind   Kind
	Type   reflect.Type
	Elem   *Node   // of a Pointer, Slice or Map
	Fields []Field // of a Struct, in declaration order

	// byLength holds the indexes of Fields by the length of their names, which
	// narrows a search faster than hashing would.
	byLength [][]int
	nonASCII bool // in a field's name
	quoted   bool // the field has the ",string" option
	object   bool // the root of a Kubernetes object
	byCase   bool // see CaseSensitive

	limit func(raw []byte) error // of a Custom or Opaque node; see limitFor
}

// A Field is a JSON member that a struct reads.
type Field struct {
	Name  string
	Index []int // as for reflect.Value.FieldByIndex
	Node  *Node

	exact string // if set, the only spelling that it reads
}

var (
	plans, caseSensitivePlans sync.Map // reflect.Type to *Node

	unmarshalerType     = reflect.TypeFor[json.Unmarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// Of returns the plan for decoding into a *t.
func Of(t reflect.Type) *Node { return planIn(&plans, t, false) }

// CaseSensitive is [Of] with the result of apimachinery's decoder: every name is
// read from its exact spelling alone, and a whole number in an interface is an int64.
func CaseSensitive(t reflect.Type) *Node { return planIn(&caseSensitivePlans, t, true) }

func planIn(known *sync.Map, t reflect.Type, byCase bool) *Node {
	if n, ok := known.Load(t); ok {
		return n.(*Node)
	}
	n := compiler{}.pointee(t)
	if byCase {
		n.matchByCase()
	}
	if n.Kind != Untyped && isObject(t) {
		n = n.asObject()
	}
	known.Store(t, n)
	return n
}

func (n *Node) matchByCase() {
	if n == nil || n.byCase {
		return
	}
	n.byCase = true
	n.Elem.matchByCase()
	for _, f := range n.Fields {
		f.Node.matchByCase()
	}
}

// Without returns a plan that passes over the member at path. It returns n
// itself where the path does not lead through plain structs.
func (n *Node) Without(path ...string) *Node {
	i := n.fieldIndex(path[0])
	if i < 0 {
		return n
	}
	fields := slices.Clone(n.Fields)
	if len(path) == 1 {
		fields = slices.Delete(fields, i, i+1)
	} else {
		fields[i].Node = fields[i].Node.Without(path[1:]...)
	}
	out := &Node{Kind: Struct, Type: n.Type, object: n.object, byCase: n.byCase}
	out.setFields(fields)
	return out
}

// Field returns the field that reads the JSON member called name, or nil.
func (n *Node) Field(name string) *Field {
	if i := n.fieldIndex(name); i >= 0 {
		return &n.Fields[i]
	}
	return nil
}

// fieldIndex matches as encoding/json does: exactly, or else ignoring case.
func (n *Node) fieldIndex(name string) int {
	var sameLength []int
	if len(name) < len(n.byLength) {
		sameLength = n.byLength[len(name)]
	}
	for _, i := range sameLength {
		if n.Fields[i].Name == name {
			return i
		}
	}
	if n.byCase {
		return -1
	}
	// Only outside ASCII can a letter's cases differ in length.
	if n.nonASCII || !isASCII(name) {
		return slices.IndexFunc(n.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	}
	for _, i := range sameLength {
		if strings.EqualFold(n.Fields[i].Name, name) {
			return i
		}
	}
	return -1
}

func isASCII(s string) bool { return utf8.RuneCountInString(s) == len(s) }

func (n *Node) setFields(fields []Field) {
	n.Fields = fields
	for i, f := range fields {
		for len(n.byLength) <= len(f.Name) {
			n.byLength = append(n.byLength, nil)
		}
		n.byLength[len(f.Name)] = append(n.byLength[len(f.Name)], i)
		n.nonASCII = n.nonASCII || !isASCII(f.Name)
	}
}

// A compiler holds the nodes made so far, which ends recursion.
type compiler map[reflect.Type]*Node

// pointee compiles a type that is reached through a pointer, whose methods
// therefore apply.
func (c compiler) pointee(t reflect.Type) *Node {
	switch ptr := reflect.PointerTo(t); {
	case t == reflect.TypeFor[unstructured.Unstructured]():
		return &Node{Kind: Untyped, Type: t}
	case ptr.Implements(unmarshalerType):
		return &Node{Kind: Custom, Type: t, limit: limitFor(t)}
	case ptr.Implements(textUnmarshalerType):
		return &Node{Kind: Opaque, Type: t, limit: limitFor(t)}
	}
	return c.plain(t)
}

// value compiles a field or an element. encoding/json looks for methods on
// those only if their type has a name.
func (c compiler) value(t reflect.Type) *Node {
	if t.Name() == "" {
		return c.plain(t)
	}
	return c.nested(t)
}

// nested is pointee below the root, where an Unstructured is decoded by its
// own method, which insists on a kind.
func (c compiler) nested(t reflect.Type) *Node {
	n := c.pointee(t)
	if n.Kind == Untyped {
		n.Kind = Custom
	}
	return n
}

func (c compiler) plain(t reflect.Type) *Node {
	if n, ok := c[t]; ok {
		return n
	}
	n := &Node{Kind: kindOf(t), Type: t}
	c[t] = n
	switch n.Kind {
	case Pointer:
		n.Elem = c.nested(t.Elem())
	case Slice, Map:
		n.Elem = c.value(t.Elem())
	case Struct:
		n.setFields(c.fields(t))
	case Opaque:
		n.limit = limitFor(t)
	default:
	}
	return n
}

func kindOf(t reflect.Type) Kind {
	switch t.Kind() {
	case reflect.String:
		if t != reflect.TypeFor[json.Number]() {
			return String
		}
	case reflect.Bool:
		return Bool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return Int
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return Uint
	case reflect.Float32, reflect.Float64:
		return Float
	case reflect.Pointer:
		if t.Name() == "" {
			return Pointer
		}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return Bytes
		}
		return Slice
	case reflect.Map:
		if t.Key().Kind() == reflect.String && !reflect.PointerTo(t.Key()).Implements(textUnmarshalerType) {
			return Map
		}
	case reflect.Struct:
		return Struct
	default:
	}
	return Opaque
}
