package informerfactory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// eventBuffer lets a burst reach the reflector without a goroutine switch for
// every event.
const eventBuffer = 128

// A pump carries what a reader reads into client-go's informer. The reflector
// gets one list and one watch that never ends, so its backoff of up to a minute
// never applies. Later lists reach it as events.
type pump struct {
	ctx    context.Context
	store  cache.Store
	first  chan *internalversion.List
	events chan watch.Event
	primed bool // the first list has been given; belongs to the reader
}

func newPump(ctx context.Context) *pump {
	return &pump{ctx: ctx, first: make(chan *internalversion.List, 1), events: make(chan watch.Event, eventBuffer)}
}

// IsWatchListSemanticsUnSupported has the reflector begin with List.
func (*pump) IsWatchListSemanticsUnSupported() bool { return true }

func (p *pump) List(metav1.ListOptions) (runtime.Object, error) {
	select {
	case list := <-p.first:
		return list, nil
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}

func (p *pump) Watch(metav1.ListOptions) (watch.Interface, error) {
	return watch.NewProxyWatcher(p.events), nil
}

func (p *pump) send(eventType watch.EventType, obj duck.Object) {
	select {
	case p.events <- watch.Event{Type: eventType, Object: &box{obj}}:
	case <-p.ctx.Done():
	}
}

// replace makes items the content of the store.
func (p *pump) replace(items []duck.Object, version string) {
	if !p.primed {
		list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: make([]runtime.Object, len(items))}
		for i, item := range items {
			list.Items[i] = &box{item}
		}
		p.primed = true
		p.first <- list
		return
	}
	listed := make(map[string]struct{}, len(items))
	for _, item := range items {
		listed[cache.MetaObjectToName(item).String()] = struct{}{}
	}
	p.drain()
	for _, key := range p.store.ListKeys() {
		if _, ok := listed[key]; !ok {
			last, _, _ := p.store.GetByKey(key) // only this goroutine causes changes
			p.send(watch.Deleted, &tombstone{PartialObjectMetadata: named(key), last: last})
		}
	}
	// The store takes each event's version for its own, so that must not run ahead.
	slices.SortFunc(items, func(a, b duck.Object) int {
		x, y := a.GetResourceVersion(), b.GetResourceVersion()
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
	for i, item := range items {
		p.send(watch.Modified, item)
		items[i] = nil
	}
	p.send(watch.Bookmark, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}})
}

// drain returns once the store has all that was sent.
func (p *pump) drain() {
	reached := make(chan struct{})
	p.sendMark(&mark{reached: reached})
	select {
	case <-reached:
	case <-p.ctx.Done():
	}
}

func (p *pump) isEmpty() bool {
	p.drain()
	return len(p.store.ListKeys()) == 0
}

func (p *pump) sendMark(m *mark) {
	m.PartialObjectMetadata = named(markName)
	p.send(watch.Deleted, m)
}

func named(key string) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: key}}
}

// A box carries a duck through the reflector, which wants a runtime.Object.
// The store holds the duck itself.
type box struct{ duck.Object }

// DeepCopyObject shares the duck: no one writes to it while it is boxed.
func (b *box) DeepCopyObject() runtime.Object { return &box{b.Object} }

// A tombstone is an object that was absent from a later list.
type tombstone struct {
	metav1.PartialObjectMetadata
	last any
}

// A mark is a place in the stream of events. It travels as the deletion of an
// object that cannot exist, so the store is unchanged, and each handler meets it
// after all that came before.
type mark struct {
	metav1.PartialObjectMetadata
	claim   *news
	reached chan struct{} // closed by the informer's own handler
}

// markName is not valid UTF-8, so no real object has it.
const markName = "\xffduckwatch/mark"

// unbox is the informer's transform, and so has to be idempotent.
func unbox(obj any) (any, error) {
	b, ok := obj.(*box)
	if !ok {
		return obj, nil
	}
	switch content := b.Object.(type) {
	case *tombstone:
		return cache.DeletedFinalStateUnknown{Key: content.Name, Obj: content.last}, nil
	case *mark:
		return cache.DeletedFinalStateUnknown{Key: markName, Obj: content}, nil
	}
	return b.Object, nil
}

// markIn returns the mark that a handler's OnDelete was given, or nil.
func markIn(obj any) *mark {
	deleted, _ := obj.(cache.DeletedFinalStateUnknown)
	m, _ := deleted.Obj.(*mark)
	return m
}

// unmarked is the informer as others get it. Their handlers never meet a mark.
type unmarked struct{ cache.SharedIndexInformer }

func (u unmarked) AddEventHandler(h cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return u.AddEventHandlerWithOptions(h, cache.HandlerOptions{})
}

func (u unmarked) AddEventHandlerWithResyncPeriod(h cache.ResourceEventHandler, period time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return u.AddEventHandlerWithOptions(h, cache.HandlerOptions{ResyncPeriod: &period})
}

func (u unmarked) AddEventHandlerWithOptions(h cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return u.SharedIndexInformer.AddEventHandlerWithOptions(unmarkedHandler{h}, options)
}

type unmarkedHandler struct{ cache.ResourceEventHandler }

func (h unmarkedHandler) OnDelete(obj any) {
	if markIn(obj) == nil {
		h.ResourceEventHandler.OnDelete(obj)
	}
}
