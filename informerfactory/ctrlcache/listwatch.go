package ctrlcache

import (
	"context"
	"errors"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/informerfactory/internal/hosted"
	"github.com/duckwatch/duckwatch/internal/relay"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// listWatchOf is for an informer of the user's own making. Like controller-runtime's
// ListerWatcher it heeds its caller's options, but for the cache's selectors.
func listWatchOf(config hosted.Config) toolscache.ListerWatcher {
	selecting := func(opts metav1.ListOptions) metav1.ListOptions {
		if !config.Labels.Empty() {
			opts.LabelSelector = config.Labels.String()
		}
		if !config.Fields.Empty() {
			opts.FieldSelector = config.Fields.String()
		}
		return opts
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			page, err := config.Source.List(ctx, selecting(opts))
			if err != nil {
				return nil, err
			}
			list := &internalversion.List{ListMeta: page.ListMeta}
			for _, item := range page.Items {
				list.Items = append(list.Items, unnamed(item).(runtime.Object))
			}
			return list, nil
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.AllowWatchBookmarks = !config.NoBookmarks
			stream, err := config.Source.Watch(ctx, selecting(opts))
			if err != nil {
				return nil, err
			}
			return relay.Start(ctx, 0, func(ctx context.Context, send relay.Send) {
				context.AfterFunc(ctx, stream.Close)
				forward(&config.Source, stream, send)
			}), nil
		},
	}
}

func forward(source *watchproxy.Source, stream *watchproxy.Stream, send relay.Send) {
	for {
		event, err := stream.Next()
		if err != nil {
			status, ok := errors.AsType[*apierrors.StatusError](err)
			if !ok {
				status = apierrors.NewInternalError(err)
			}
			if !errors.Is(err, io.EOF) {
				send(watch.Event{Type: watch.Error, Object: &status.ErrStatus})
			}
			return
		}
		obj := event.Object
		if event.Type == watch.Bookmark { // a reflector wants its usual type
			obj = source.Shape.New()
			obj.GetObjectKind().SetGroupVersionKind(kindOf(source.Shape))
			obj.SetResourceVersion(event.Object.GetResourceVersion())
			obj.SetAnnotations(event.Object.GetAnnotations())
		}
		if !send(watch.Event{Type: event.Type, Object: unnamed(obj).(runtime.Object)}) {
			return
		}
	}
}
