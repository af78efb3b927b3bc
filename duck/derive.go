package duck

import (
	"reflect"
	"slices"
	"strings"
)

// A Deriver works a duck out from an object, where decoding alone would not give
// it. So one Go type can stand for kinds that must each be read in their own way.
// A duck's type may be its own Deriver, or a [Spec] may name one.
type Deriver interface {
	// ReadAs returns an empty object to decode a kind's objects into. The kind has
	// its Kind or its Resource, and either must lead to the same duck. A server is
	// asked only for what that type needs.
	ReadAs(KindRef) Object
	// Derive returns the duck for what was read, which it may take apart. If the
	// object did not fit, unread says where, and read has only its metadata.
	Derive(read Object, unread []Problem) Object
	// Statusless returns the Deriver for the kinds that are known to have no status.
	Statusless() Deriver
}

// ForKind returns the shape to read a kind with, for a caller that knows whether
// the kind has a status. One object cannot tell whether a missing status is
// still to come. Only a shape with a [Deriver] changes, and what is read with the
// result can be judged with the original.
func ForKind[S Shape](shape S, hasStatus bool) S {
	if hasStatus {
		return shape
	}
	switch s := Shape(shape).(type) {
	case *Definition:
		if s != nil && s.statusless != nil {
			return Shape(s.statusless).(S)
		}
	case typeShape:
		s.statusless = deriverOf(s) != nil
		return Shape(s).(S)
	}
	return shape
}

// Derivation is for code that reads objects. It returns the shape to decode a
// kind as, and the function that turns each result, be it a stand-in or a stub,
// into one of shape. Without a [Deriver] they are shape itself and nil.
func Derivation(shape Shape, kind KindRef) (from Shape, derive func(Object) Object) {
	deriver := deriverOf(shape)
	if deriver == nil {
		return shape, nil
	}
	want := reflect.TypeOf(shape.New())
	return ShapeOf(deriver.ReadAs(kind)), func(read Object) Object {
		if IsStub(read) {
			return Stub(shape, read)
		}
		var unread []Problem
		if _, mark := markOf(read, failureMark); mark != "" {
			read, unread = Metadata(read), misfitIn(mark).Problems
		}
		if slices.ContainsFunc(unread, Problem.isInIdentity) {
			return StandIn(shape, read, unread...)
		}
		obj := deriver.Derive(read, unread)
		if got := reflect.TypeOf(obj); got != want { // as when a type embeds one that is a Deriver
			return StandIn(shape, read, Problem{Expected: "its Deriver to give " + typeName(want), Found: typeName(got)})
		}
		if problems := shape.Admit(obj); len(problems) > 0 {
			return StandIn(shape, obj, problems...)
		}
		return obj
	}
}

func deriverOf(shape Shape) Deriver {
	if d, ok := shape.(*Definition); ok {
		return d.Deriver
	}
	deriver, ok := shape.New().(Deriver)
	if s, isType := shape.(typeShape); ok && isType && s.statusless {
		return deriver.Statusless()
	}
	return deriver
}

func (p Problem) isInIdentity() bool {
	member, _, _ := strings.Cut(p.Path, ".")
	return member == "apiVersion" || member == "kind" || member == "metadata"
}

func kindOf(obj Object) KindRef {
	gvk := obj.GetObjectKind().GroupVersionKind()
	return KindRef{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}
}
