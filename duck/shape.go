package duck

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a pointer to a duck. Embedding metav1.TypeMeta and
// metav1.ObjectMeta implements it, and so does every Kubernetes API type.
type Object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
}

// A Shape is a duck chosen at run time. Informers are shared between equal
// shapes, so an implementation must be comparable. It must also be safe for
// concurrent use.
type Shape interface {
	// String names the duck in errors, logs and metrics.
	String() string
	// New returns a pointer to an empty duck, always of the same type.
	New() Object
	// Admit is called on each freshly decoded duck, and may trim it. Any
	// problem that it returns makes the object malformed.
	Admit(Object) []Problem
}

// ShapeOf returns the Shape that admits whatever decodes into the type of
// example. It reads only the type, so example may be a nil pointer.
func ShapeOf(example Object) Shape {
	return typeShape{typ: reflect.TypeOf(example)}
}

type typeShape struct {
	typ        reflect.Type
	statusless bool // see ForKind
}

func (s typeShape) String() string { return typeName(s.typ) }

func (s typeShape) New() Object {
	if s.typ == nil || s.typ.Kind() != reflect.Pointer {
		return nil
	}
	return reflect.New(s.typ.Elem()).Interface().(Object)
}

func (typeShape) Admit(Object) []Problem { return nil }

func typeName(t reflect.Type) string {
	switch {
	case t == nil:
		return "nil"
	case t.Kind() == reflect.Pointer:
		return t.Elem().String()
	}
	return t.String()
}
