package watchproxy

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
)

// A derivation serves a duck that has a [duck.Deriver], from a Source of what that reads.
type derivation struct {
	from   *Source
	derive func(duck.Object) duck.Object
}

func (s *Source) derivation() (derivation, bool) {
	shape, derive := duck.Derivation(s.Shape, duck.KindRef{Group: s.Resource.Group, Version: s.Resource.Version, Resource: s.Resource.Resource})
	if derive == nil {
		return derivation{}, false
	}
	from := *s
	from.Shape = shape
	return derivation{&from, derive}, true
}

func (d derivation) list(ctx context.Context, opts metav1.ListOptions) (*List, error) {
	list, err := d.from.List(ctx, opts)
	if err != nil {
		return nil, err
	}
	for i, item := range list.Items {
		list.Items[i] = d.derive(item)
	}
	return list, nil
}

func (d derivation) watch(ctx context.Context, opts metav1.ListOptions) (*Stream, error) {
	stream, err := d.from.Watch(ctx, opts)
	if err != nil {
		return nil, err
	}
	next := stream.next
	stream.next = func() (Event, error) {
		event, err := next()
		if err == nil && event.Type != watch.Bookmark {
			event.Object = d.derive(event.Object)
		}
		return event, err
	}
	return stream, nil
}

func (d derivation) get(ctx context.Context, name string) (duck.Object, error) {
	obj, err := d.from.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return d.derive(obj), nil
}
