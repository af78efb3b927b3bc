package informerfactory

import (
	"fmt"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
)

// Transform has the cache hold what f returns in place of each object, so that it can
// keep less. T is the lease's. f may change the object, and may be called concurrently.
// Its result must have the same name, namespace, UID and resourceVersion, and should be
// equal for equal objects. Stand-ins and stubs are cached as they are.
// It also applies to a live read, and is never given a part that other objects share.
//
// Such a lease shares its informers with no other, so they stop at once if Acquire fails.
func Transform[T duck.Object](f func(T) T) AcquireOption {
	return func(o *acquireOptions) { o.transform = typedTransform[T](f) }
}

type typedTransform[T duck.Object] func(T) T

// A transform is a typedTransform of any type.
type transform interface {
	apply(duck.Object) duck.Object
}

func (f typedTransform[T]) apply(obj duck.Object) duck.Object {
	if duck.IsStandIn(obj) || duck.IsStub(obj) {
		return obj
	}
	return f(obj.(T))
}

// setTransform fails unless t is nil, or is for a Lease[T].
func setTransform[T duck.Object](s *informer.Spec, t transform) error {
	if t == nil {
		return nil
	}
	if f, ok := t.(typedTransform[T]); !ok || f == nil {
		return fmt.Errorf("watch %s: the Transform must be a %T", s, (func(T) T)(nil))
	}
	s.Transform = t.apply
	return nil
}
