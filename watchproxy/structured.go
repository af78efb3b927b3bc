package watchproxy

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
	"github.com/duckwatch/duckwatch/internal/relay"
	"github.com/duckwatch/duckwatch/internal/secret"
)

// AsStructuredWatcher wraps a function that watches unstructured objects, such
// as the Watch method of a dynamic client, so that its events hold values of
// obj's type. obj supplies only its type.
//
// An object that does not fit becomes a watch.Error event holding a 422
// *metav1.Status, and the stream goes on. Its deletion is a plain Deleted event
// with only metadata. Events that hold no unstructured object, the server's
// errors among them, pass through unchanged. Stopping the watcher, or ending
// its context, stops the upstream watch. Of a Secret, a type that does not read
// the data also lacks kubectl's last-applied annotation, which repeats it.
//
// Do not hand the result to a reflector, which relists on any Error event.
// informerfactory caches stand-ins instead.
func AsStructuredWatcher(watch func(context.Context, metav1.ListOptions) (watch.Interface, error), obj runtime.Object) cache.WatchFuncWithContext {
	return structuredWatcher{open: watch, typ: reflect.TypeOf(obj)}.watch
}

type structuredWatcher struct {
	open cache.WatchFuncWithContext
	typ  reflect.Type
}

func (w structuredWatcher) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if w.typ == nil || w.typ.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("watch as %v: the example object must be a pointer", w.typ)
	}
	upstream, err := w.open(ctx, opts)
	if err != nil {
		return nil, err
	}
	return relay.Start(ctx, 0, func(ctx context.Context, send relay.Send) {
		defer upstream.Stop()
		for {
			select {
			case event, open := <-upstream.ResultChan():
				if !open || isCut(event) || !send(w.convert(event)) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}), nil
}

func (w structuredWatcher) convert(event watch.Event) watch.Event {
	u, ok := event.Object.(*unstructured.Unstructured)
	if !ok || u == nil || event.Type == watch.Error {
		return event
	}
	obj := w.fresh()
	err := duck.FromUnstructured(u, obj)
	onlyMetadata := err != nil && (event.Type == watch.Deleted || event.Type == watch.Bookmark)
	if onlyMetadata {
		obj = w.fresh()
		plan.Decode(map[string]any{"apiVersion": u.GetAPIVersion(), "kind": u.GetKind(), "metadata": u.Object["metadata"]}, obj)
	}
	if err == nil || onlyMetadata {
		if meta, ok := obj.(metav1.Object); ok && secret.Is(u) && (onlyMetadata || !secret.ReadsData(meta, true)) {
			secret.Withhold(meta)
		}
		return watch.Event{Type: event.Type, Object: obj}
	}
	var status metav1.Status
	if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = failure.ErrStatus
	}
	if u.GetName() == "" {
		// No server sends such an object, and Knative's callers expect this text.
		if wrong := plan.Decode(u.Object, w.fresh()); wrong != nil {
			status.Message = wrong[0].Err.Error()
		}
	}
	return watch.Event{Type: watch.Error, Object: &status}
}

func (w structuredWatcher) fresh() runtime.Object {
	return reflect.New(w.typ.Elem()).Interface().(runtime.Object)
}
