package plan

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kapis "knative.dev/pkg/apis"
)

// A Mismatch is a value that its Go type cannot hold.
type Mismatch struct {
	Path Path
	Node *Node
	// Value and Err hold or quote the object's data, which may be secret.
	Value any
	Err   error
}

// A Path leads from the root of an object to one value.
type Path []Step

// A Step is an index into a list or, if Index is negative, a member's name.
type Step struct {
	Name  string
	Index int
}

// Member returns the Step to the member called name.
func Member(name string) Step { return Step{Name: name, Index: -1} }

// String writes the path as in status.conditions[0].status. A name that is not
// a plain word is quoted, so the result is always printable. One that is
// longer than a label's key can be is cut, since many paths may share it.
func (p Path) String() string {
	var b strings.Builder
	for _, step := range p {
		if len(step.Name) > longestName {
			step.Name = step.Name[:longestName] + "…"
		}
		switch {
		case step.Index >= 0:
			fmt.Fprintf(&b, "[%d]", step.Index)
		case step.Name == "" || strings.Trim(step.Name, wordCharacters) != "":
			fmt.Fprintf(&b, "[%s]", strconv.Quote(step.Name))
		case b.Len() > 0:
			b.WriteString("." + step.Name)
		default:
			b.WriteString(step.Name)
		}
	}
	return b.String()
}

const longestName = 253 + 1 + 63

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// A Describer is a type with its own UnmarshalJSON that can say what it
// accepts, as a phrase such as "a URL".
type Describer interface {
	ExpectedJSON() string
}

const aTime = "an RFC 3339 time"

var wellKnown = map[reflect.Type]string{
	reflect.TypeFor[time.Time]():          aTime,
	reflect.TypeFor[metav1.Time]():        aTime,
	reflect.TypeFor[kapis.VolatileTime](): aTime,
	reflect.TypeFor[metav1.MicroTime]():   aTime + " with microseconds",
	reflect.TypeFor[metav1.Duration]():    "a duration",
	reflect.TypeFor[kapis.URL]():          "a URL",
	reflect.TypeFor[resource.Quantity]():  "a quantity",
	reflect.TypeFor[intstr.IntOrString](): "an integer or a string",
}

// Expected says what n accepts, as a phrase such as "a list".
func (n *Node) Expected() string {
	switch n.Kind {
	case Pointer:
		return n.Elem.Expected()
	case String:
		return "a string"
	case Bool:
		return "a boolean"
	case Int, Uint:
		return "an integer (" + n.Type.Kind().String() + ")"
	case Float:
		return "a number"
	case Bytes:
		return "base64 text"
	case Slice:
		return "a list"
	case Map, Struct, Untyped:
		return "an object"
	default:
	}
	if phrase, ok := wellKnown[n.Type]; ok {
		return phrase
	}
	if d, ok := reflect.New(n.Type).Interface().(Describer); ok {
		return d.ExpectedJSON()
	}
	if n.quoted {
		return "a string holding a value of type " + n.Type.String()
	}
	return "a value of type " + n.Type.String()
}

// Found says what is there instead, without giving the value.
func (m Mismatch) Found() string {
	if limit, ok := errors.AsType[limitError](m.Err); ok {
		return string(limit)
	}
	n := m.Node
	for n.Kind == Pointer {
		n = n.Elem
	}
	found := Describe(m.Value)
	switch {
	case found == "a string" && (n.Kind == Custom || n.Kind == Opaque || n.Kind == Bytes):
		return "an invalid string"
	case found == "an integer" && n.takesIntegers():
		return "an integer out of range"
	}
	return found
}

// takesIntegers goes by what n says of itself, since it may have its own decoder.
func (n *Node) takesIntegers() bool {
	expected := n.Expected()
	return strings.Contains(expected, "an integer") || strings.Contains(expected, "a number")
}

// Describe names the JSON type of an unstructured value.
func Describe(value any) string {
	switch v := reflect.ValueOf(value); {
	case !v.IsValid():
		return "null"
	case v.Kind() == reflect.String:
		return "a string"
	case v.Kind() == reflect.Bool:
		return "a boolean"
	case v.CanInt(), v.CanUint(), v.CanFloat() && v.Float() == math.Trunc(v.Float()):
		return "an integer"
	case v.CanFloat():
		return "a fractional number"
	case v.Kind() == reflect.Slice:
		return "a list"
	}
	return "an object"
}
