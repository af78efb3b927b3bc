package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// Secondaries describes the objects that a controller makes on behalf of its
// own, seen as the duck T. Set at least one of the three Owner fields; each
// adds to the owners that the others find.
type Secondaries[T duck.Object] struct {
	// Resources may mix namespaced and cluster-scoped ones. One without a
	// version is watched in the version that the server prefers.
	Resources []schema.GroupVersionResource
	// Labels has the server send only the objects that match. The default is all.
	Labels labels.Selector

	// OwnerKind finds the owner in a controller reference to this kind.
	OwnerKind schema.GroupKind
	// OwnerAnnotation finds it in this annotation, as "namespace/name". A bare
	// name is cluster-scoped, unless OwnerKind is namespaced: then it is in the
	// object's own namespace.
	OwnerAnnotation string
	// OwnerFunc finds owners in any other way. It also sees stand-ins and stubs.
	OwnerFunc func(T) []types.NamespacedName

	// Enqueue is called once for each owner of an object that exists at the
	// start or later changes, and for the old owners too. It is called from
	// other goroutines, several at a time.
	Enqueue func(types.NamespacedName)
}

// Watches are running secondary watches. They are safe for concurrent use.
type Watches[T duck.Object] struct {
	views map[schema.GroupVersionResource]*view
	stop  context.CancelFunc
}

// WatchSecondaries starts a watch on each resource, within the Resolver's
// namespaces and Scopes, and returns once all have synced. If any fails, or ctx ends
// first, nothing is enqueued and the error names each such resource and its
// cause. ctx bounds only this call.
//
// With *metav1.PartialObjectMetadata for T the server sends only metadata, and
// a change to anything else still enqueues the owner.
func WatchSecondaries[T duck.Object](ctx context.Context, r *Resolver, s Secondaries[T]) (*Watches[T], error) {
	if s.Enqueue == nil || (s.OwnerKind.Empty() && s.OwnerAnnotation == "" && s.OwnerFunc == nil) {
		return nil, errors.New("watch secondaries: set Enqueue, and one of OwnerKind, OwnerAnnotation and OwnerFunc")
	}
	if _, isScale := any(*new(T)).(*Scale); isScale {
		return nil, errors.New("watch secondaries: a Scale cannot be watched; use metadata")
	}
	handler := ownerHandler[T]{Secondaries: s}
	var ownerErr error
	if !s.OwnerKind.Empty() {
		owner, err := r.find(ctx, duck.KindRef{Group: s.OwnerKind.Group, Kind: s.OwnerKind.Kind}, time.Second)
		handler.ownerIsNamespaced, ownerErr = owner.Namespaced, err
	}
	life, stop := context.WithCancel(r.life.ctx)
	w := &Watches[T]{views: map[schema.GroupVersionResource]*view{}, stop: stop}
	err := errors.Join(ownerErr, w.acquire(ctx, r, s))
	for _, v := range w.views {
		if err == nil {
			_, err = v.lease.Subscribe(handler.handle)
		}
	}
	if err == nil {
		err = r.life.start(func() {
			<-life.Done()
			w.Release()
		})
	}
	if err != nil {
		w.Release()
		return nil, fmt.Errorf("watch secondaries: %w", err)
	}
	return w, nil
}

// acquire syncs the resources side by side, so that a slow one hides no other's failure.
func (w *Watches[T]) acquire(ctx context.Context, r *Resolver, s Secondaries[T]) error {
	var example T
	views, errs := make([]*view, len(s.Resources)), make([]error, len(s.Resources))
	var syncing sync.WaitGroup
	for n, gvr := range s.Resources {
		syncing.Go(func() {
			kind, err := r.find(ctx, duck.KindRef{Group: gvr.Group, Version: gvr.Version, Resource: gvr.Resource}, time.Second)
			if errs[n] = err; err == nil {
				v := &view{resolver: r, kind: kind, shape: r.shapeOf(example), scope: r.scopeOf(kind.GroupKind())}
				v.scope.Labels = bothOf(v.scope.Labels, s.Labels)
				views[n], errs[n] = v, v.acquire(ctx)
			}
		})
	}
	syncing.Wait()
	for n, gvr := range s.Resources {
		switch {
		case errs[n] != nil:
		case w.views[gvr] != nil: // named twice
			views[n].lease.Release()
		default:
			w.views[gvr] = views[n]
		}
	}
	return errors.Join(errs...)
}

// Lister returns the lister of a resource, written as it was in
// Secondaries.Resources. For any other it returns nil. As [Get] does, it shows
// the Resolver's writes and returns no stub, for which it may ask the server.
func (w *Watches[T]) Lister(resource schema.GroupVersionResource) informerfactory.Lister[T] {
	if v := w.views[resource]; v != nil {
		return lister[T]{v}
	}
	return nil
}

// Release ends the watches, as closing the Resolver does. Further calls do nothing.
func (w *Watches[T]) Release() {
	w.stop()
	for _, v := range w.views {
		v.lease.Release()
	}
}

type ownerHandler[T duck.Object] struct {
	Secondaries[T]
	ownerIsNamespaced bool
}

func (h ownerHandler[T]) handle(event informerfactory.Event[duck.Object]) {
	owners := referrers{}.Insert(h.ownersOf(event.Object.(T))...)
	if event.Type == watch.Modified {
		owners.Insert(h.ownersOf(event.Old.(T))...)
	}
	for owner := range owners {
		h.Enqueue(owner)
	}
}

func (h ownerHandler[T]) ownersOf(obj T) []types.NamespacedName {
	var owners []types.NamespacedName
	add := func(namespace, name string) {
		if h.ownerIsNamespaced {
			namespace = cmp.Or(namespace, obj.GetNamespace())
		}
		if name != "" && (namespace != "" || !h.ownerIsNamespaced) {
			owners = append(owners, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == h.OwnerKind {
		add("", ref.Name)
	}
	if name, err := cache.ParseObjectName(obj.GetAnnotations()[h.OwnerAnnotation]); err == nil {
		add(name.Namespace, name.Name)
	}
	if h.OwnerFunc != nil {
		owners = append(owners, h.OwnerFunc(obj)...)
	}
	return owners
}
