package ctrlcache

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/relay"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A feed lists and watches for an informer of the user's own making. Like controller-runtime's
// ListerWatcher it heeds its caller's options, but for the cache's selectors.
type feed struct {
	spec *informer.Spec
	keep func(duck.Object) duck.Object

	mu sync.Mutex
	// passed has what the informer was last given of each object, which its store may yet lack.
	passed map[string]duck.Object
	// unlisted has the keys that the list under way has yet to mention.
	unlisted sets.Set[string]
	// unread has the stand-in of each object that readers can have no version of.
	unread map[string]duck.Object
}

func newFeed(spec *informer.Spec, keep func(duck.Object) duck.Object) *feed {
	return &feed{spec: spec, keep: keep, passed: map[string]duck.Object{}, unread: map[string]duck.Object{}}
}

func (f *feed) listWatch() toolscache.ListerWatcher {
	return &toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
}

func (f *feed) selecting(opts metav1.ListOptions) metav1.ListOptions {
	if !f.spec.Labels.Empty() {
		opts.LabelSelector = f.spec.Labels.String()
	}
	if !f.spec.Fields.Empty() {
		opts.FieldSelector = f.spec.Fields.String()
	}
	return opts
}

func (f *feed) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	page, err := f.spec.Source.List(ctx, f.selecting(opts))
	if err != nil {
		return nil, err
	}
	if opts.Continue == "" {
		f.beginList()
	}
	list := &internalversion.List{ListMeta: page.ListMeta}
	for _, item := range page.Items {
		if event := f.admit(watchproxy.Event{Type: watch.Added, Object: item}); event.Type == watch.Added {
			list.Items = append(list.Items, event.Object)
		}
	}
	if page.Continue == "" {
		f.endList()
	}
	return list, nil
}

func (f *feed) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.AllowWatchBookmarks = !f.spec.NoBookmarks
	stream, err := f.spec.Source.Watch(ctx, f.selecting(opts))
	if err != nil {
		return nil, err
	}
	if opts.SendInitialEvents != nil && *opts.SendInitialEvents {
		f.beginList()
	}
	return relay.Start(ctx, 0, func(ctx context.Context, send relay.Send) {
		context.AfterFunc(ctx, stream.Close)
		event, err := stream.Next()
		for err == nil && send(f.admit(event)) {
			event, err = stream.Next()
		}
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			send(watch.Event{Type: watch.Error, Object: &status.ErrStatus})
		} else if err != nil && !errors.Is(err, io.EOF) {
			send(watch.Event{Type: watch.Error, Object: &apierrors.NewInternalError(err).ErrStatus})
		}
	}), nil
}

func (f *feed) beginList() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unlisted = sets.KeySet(f.passed).Union(sets.KeySet(f.unread))
}

func (f *feed) endList() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.unlisted {
		delete(f.passed, key)
		delete(f.unread, key)
	}
	f.unlisted = nil
}

// admit returns what the informer is to get for an event.
func (f *feed) admit(event watchproxy.Event) watch.Event {
	version := event.Object.GetResourceVersion()
	if event.Type == watch.Bookmark {
		if event.Object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			f.endList()
		}
		return f.bookmark(version, event.Object.GetAnnotations())
	}
	obj := f.keep(event.Object)
	key, isStandIn := store.KeyOf(obj), duck.IsStandIn(obj)
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.passed[key]
	f.unlisted.Delete(key)
	delete(f.unread, key)
	delete(f.passed, key)
	hasLastGood := f.spec.KeepsLastGood && last != nil && !store.IsReplaced(last, obj)
	if isStandIn && event.Type != watch.Deleted {
		informer.LogMalformed(f.spec.Logger, obj)
		if !hasLastGood {
			f.unread[key] = obj
		}
	}
	switch {
	case !isStandIn || !f.spec.KeepsLastGood:
	case !hasLastGood:
		return f.bookmark(version, nil)
	case event.Type == watch.Modified:
		f.passed[key] = last
		return f.bookmark(version, nil)
	case event.Type == watch.Deleted:
		obj = last.(runtime.Object).DeepCopyObject().(duck.Object)
		obj.SetResourceVersion(version) // from which the informer resumes
	default:
		obj = last
	}
	if event.Type != watch.Deleted {
		f.passed[key] = obj
	}
	return watch.Event{Type: event.Type, Object: obj.(runtime.Object)}
}

// bookmark has the informer's usual type, as a reflector wants.
func (f *feed) bookmark(version string, annotations map[string]string) watch.Event {
	obj := f.spec.Source.Shape.New()
	obj.GetObjectKind().SetGroupVersionKind(kindOf(f.spec.Source.Shape))
	obj.SetResourceVersion(version)
	obj.SetAnnotations(annotations)
	return watch.Event{Type: watch.Bookmark, Object: unnamed(obj).(runtime.Object)}
}

// feedRecords are those of a user's informer.
type feedRecords struct {
	*feed
	store toolscache.Store
}

func (r feedRecords) get(name toolscache.ObjectName) (duck.Object, error) {
	item, _, err := r.store.GetByKey(name.String())
	obj, isCached := item.(duck.Object)
	if !isCached {
		r.mu.Lock()
		defer r.mu.Unlock()
		obj = r.unread[name.String()]
	}
	if duck.IsStandIn(obj) {
		return nil, informer.Malformed(obj)
	}
	return obj, err
}

func (r feedRecords) unreadable() ([]duck.Object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.unread)), nil
}
