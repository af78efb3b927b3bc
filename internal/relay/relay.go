// Package relay runs the goroutine behind a watch.Interface.
package relay

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
)

// Send delivers an event. It returns false once the watcher has been stopped.
type Send func(watch.Event) bool

// Start runs produce in a goroutine and returns the watcher that it feeds, with
// room for buffer events. The channel closes when produce returns. Stop ends
// the context of produce and waits for it, which watch.ProxyWatcher does not.
func Start(ctx context.Context, buffer int, produce func(context.Context, Send)) watch.Interface {
	ctx, cancel := context.WithCancel(ctx)
	w := &watcher{events: make(chan watch.Event, buffer), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		defer close(w.events)
		defer cancel()
		produce(ctx, func(event watch.Event) bool {
			if ctx.Err() != nil {
				return false
			}
			select {
			case w.events <- event:
				return true
			case <-ctx.Done():
				return false
			}
		})
	}()
	return w
}

type watcher struct {
	events chan watch.Event
	cancel context.CancelFunc
	done   chan struct{}
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

func (w *watcher) Stop() {
	w.cancel()
	<-w.done
}
