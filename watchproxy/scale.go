package watchproxy

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// parallelScales bounds the reads of /scale that one list has under way.
const parallelScales = 8

// addScales gives each freshly read duck that is pending the counts of its /scale.
func (s *Source) addScales(ctx context.Context, objects ...duck.Object) error {
	d, ok := s.Shape.(*duck.Definition)
	if !s.Scale || !ok {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelScales)
	for _, obj := range objects {
		if !duck.IsStub(obj) && d.Judge(obj).Verdict == duck.Pending {
			group.Go(func() error { return s.addScale(ctx, obj) })
		}
	}
	return group.Wait()
}

func (s *Source) addScale(ctx context.Context, obj duck.Object) error {
	scale, err := s.Client.Resource(s.Resource).Namespace(obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{}, "scale")
	switch {
	// A server answers 500 for an object that has no count, which must harm only itself.
	// The rights to list and watch are enough for a cache, whose object then stays pending.
	case apierrors.IsNotFound(err), apierrors.IsInternalError(err), apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return fmt.Errorf("get the scale of %q: %w", obj.GetName(), err)
	}
	for _, member := range []string{"spec", "status"} {
		count, _, _ := unstructured.NestedInt64(scale.Object, member, "replicas") // a Scale leaves out 0
		if u, ok := obj.(*unstructured.Unstructured); ok {
			_ = unstructured.SetNestedField(u.Object, count, member, "replicas") // or else it stays pending
		} else {
			plan.Decode(map[string]any{member: map[string]any{"replicas": count}}, obj)
		}
	}
	return nil
}

// withScales has each object of a stream pass through addScales.
func (s *Source) withScales(ctx context.Context, stream *Stream) *Stream {
	if !s.Scale {
		return stream
	}
	ctx, cancel := context.WithCancel(ctx)
	return &Stream{
		next: func() (Event, error) {
			event, err := stream.next()
			if err == nil && (event.Type == watch.Added || event.Type == watch.Modified) {
				if err = s.addScales(ctx, event.Object); err != nil && ctx.Err() != nil {
					err = io.EOF
				}
			}
			return event, err
		},
		close: func() {
			stream.close()
			cancel()
		},
	}
}
