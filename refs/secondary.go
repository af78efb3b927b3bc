package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/kinds"
)

// Secondaries describes the objects that a controller makes on behalf of its
// own, seen as the duck T. Set at least one of the three Owner fields; each
// adds to the owners that the others find.
type Secondaries[T duck.Object] struct {
	// Resources may mix namespaced and cluster-scoped ones. One without a
	// version is watched in the version that the server prefers, and in
	// another if that is withdrawn.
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
	secondaries map[schema.GroupVersionResource]*secondary
	stop        context.CancelFunc
}

// A secondary is the watch of one resource.
type secondary struct {
	ref    duck.KindRef
	view   atomic.Pointer[view]
	handle func(informerfactory.Event[duck.Object])
	// doubt brings the next survey forward.
	doubt chan struct{}
}

func (s *secondary) subscribe() error {
	_, err := s.view.Load().lease.SubscribeWithSync(func(event informerfactory.Event[duck.Object]) {
		if event.Type != informerfactory.SyncChanged {
			s.handle(event)
		} else if mayHaveMoved(event.Sync.Phase) {
			backoff.Wake(s.doubt)
		}
	})
	return err
}

// follow moves the watch whenever it is in trouble and discovery has another version, until ctx ends.
func (s *secondary) follow(ctx context.Context, finder *kinds.Finder) {
	finder.Watch(ctx, kinds.WatchOptions{Changed: s.doubt}, func(survey *kinds.Survey) time.Duration {
		now := s.view.Load()
		if !mayHaveMoved(now.lease.Sync().Phase) {
			return kindAge
		}
		if kind, err := survey.Find(s.ref); err == nil && kind.Resource != now.kind.Resource {
			s.move(ctx, kind)
		}
		return 0
	})
	s.view.Load().lease.Release() // which may be newer than the one that Release found
}

// move leaves the watch as it is unless kind can be read.
func (s *secondary) move(ctx context.Context, kind kinds.Kind) {
	old := s.view.Load()
	next := &view{resolver: old.resolver, kind: kind, shape: old.shape, scope: old.scope}
	if next.acquire(ctx) != nil {
		return
	}
	defer old.lease.Release()
	if s.view.Store(next); s.subscribe() != nil {
		return // the factory is closed
	}
	// No event tells of an object that has gone, or changed its owner, between the two watches.
	last, _ := old.lease.List(metav1.NamespaceAll, nil) // what that leaves out are the Failures
	for _, obj := range append(last, old.lease.Failures()...) {
		s.handle(informerfactory.Event[duck.Object]{Type: watch.Deleted, Object: obj})
	}
}

func (s *secondary) read(ctx context.Context, to target) ([]duck.Object, error) {
	for {
		v := s.view.Load()
		if found, _, err := v.read(ctx, to); !isStopped(err) || v == s.view.Load() {
			return found, err
		}
	}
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
	w := &Watches[T]{secondaries: map[schema.GroupVersionResource]*secondary{}, stop: stop}
	err := errors.Join(ownerErr, w.acquire(ctx, r, s))
	for _, one := range w.secondaries {
		if one.handle = handler.handle; err == nil {
			err = one.subscribe()
		}
		if err == nil && one.ref.Version == "" {
			err = r.life.start(func() { one.follow(life, r.finder) })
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
	all, errs := make([]*secondary, len(s.Resources)), make([]error, len(s.Resources))
	var syncing sync.WaitGroup
	for n, gvr := range s.Resources {
		all[n] = &secondary{ref: duck.KindRef{Group: gvr.Group, Version: gvr.Version, Resource: gvr.Resource}, doubt: make(chan struct{}, 1)}
		syncing.Go(func() {
			kind, err := r.find(ctx, all[n].ref, time.Second)
			if errs[n] = err; err == nil {
				v := &view{resolver: r, kind: kind, shape: r.shapeOf(example), scope: r.scopeOf(kind.GroupKind())}
				v.scope.Labels = bothOf(v.scope.Labels, s.Labels)
				errs[n] = v.acquire(ctx)
				all[n].view.Store(v)
			}
		})
	}
	syncing.Wait()
	for n, gvr := range s.Resources {
		switch {
		case errs[n] != nil:
		case w.secondaries[gvr] != nil: // named twice
			all[n].view.Load().lease.Release()
		default:
			w.secondaries[gvr] = all[n]
		}
	}
	return errors.Join(errs...)
}

// Lister returns the lister of a resource, written as it was in
// Secondaries.Resources. For any other it returns nil. As [Get] does, it shows
// the Resolver's writes and returns no stub, for which it may ask the server.
func (w *Watches[T]) Lister(resource schema.GroupVersionResource) informerfactory.Lister[T] {
	if s := w.secondaries[resource]; s != nil {
		return lister[T]{s}
	}
	return nil
}

// Release ends the watches, as closing the Resolver does. Further calls do nothing.
func (w *Watches[T]) Release() {
	w.stop()
	for _, s := range w.secondaries {
		s.view.Load().lease.Release()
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
