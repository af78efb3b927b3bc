package ducktest

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// errNoStreamingLists is what a server answers that has the WatchList feature off.
var errNoStreamingLists = apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", field.ErrorList{
	field.Forbidden(field.NewPath("sendInitialEvents"), "streaming lists are not served"),
})

// A cursor is where one watch is in the log of its store.
type cursor struct {
	resource
	kind   *kind
	store  *store
	filter filter
	next   int
}

// Watch replays the log from the given version, or else starts with the current objects.
func (r resource) Watch(ctx context.Context, opts metav1.ListOptions) (_ watch.Interface, err error) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	c := &cursor{resource: r}
	if c.kind, c.store, err = r.client.open(r.gvr, "watch"); err != nil {
		return nil, err
	}
	if opts.SendInitialEvents != nil {
		return nil, errNoStreamingLists
	}
	if c.filter, err = newFilter(c.kind.gvk, r.namespace, opts); err != nil {
		return nil, err
	}
	var initial []watch.Event
	if c.next, _ = strconv.Atoi(opts.ResourceVersion); c.next <= 0 {
		c.next = len(c.store.log)
		for _, obj := range c.store.list(c.filter).Items {
			initial = append(initial, watch.Event{Type: watch.Added, Object: &obj})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(ptr.Deref(opts.TimeoutSeconds, 0))*time.Second, math.MaxInt64))
	events := make(chan watch.Event)
	watcher := watch.NewProxyWatcher(events)
	go func() {
		defer cancel()
		select {
		case <-watcher.StopChan():
		case <-ctx.Done():
		}
	}()
	go func() {
		defer cancel()
		defer close(events)
		c.run(ctx, initial, events)
	}()
	return watcher, nil
}

func (c *cursor) run(ctx context.Context, initial []watch.Event, out chan<- watch.Event) {
	for ; ; initial = nil {
		due, changed := c.advance()
		for _, event := range append(initial, due...) {
			select {
			case out <- event:
			case <-ctx.Done():
				return
			}
		}
		if changed == nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// advance returns the events that are due, and a channel that is closed when there
// may be more. That is nil once the watch is to end: it fails, or its CRD has changed.
func (c *cursor) advance() (events []watch.Event, changed <-chan struct{}) {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	k, _, err := c.client.open(c.gvr, "watch")
	isInjected := err != nil && !errors.Is(err, errNoSuchPath)
	for ; c.next < len(c.store.log) && !isInjected && !c.client.holds(c.gvr); c.next++ {
		if event, ok := c.filter.eventFor(c.store.log[c.next], c.next+1); ok {
			events = append(events, event)
		}
	}
	if err != nil || k.rules != nil && k != c.kind {
		return events, nil
	}
	return events, c.client.changed
}
