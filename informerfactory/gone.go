package informerfactory

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/internal/relay"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const storePoll = 10 * time.Millisecond

// awaitReturn is the watch of a resource that is gone, and whose cache an empty
// list has cleared. It lists until the resource is back and replays that list
// as events, after which the reflector watches from the list's version.
//
// Returning an error instead would cost the reflector's backoff. A real watch
// from no version would replay the objects too, but if it were cut half-way
// nothing would say where to resume.
func (lw *listWatch) awaitReturn(ctx context.Context) (watch.Interface, error) {
	lw.markEstablished()
	for backoff := newBackoff(); sleep(ctx, backoff.Step(), lw.wake); {
		list, err := lw.listPage(ctx, metav1.ListOptions{})
		if err == nil {
			return relay.Start(ctx, eventBuffer, func(ctx context.Context, send relay.Send) { lw.refill(ctx, list, send) }), nil
		}
		if ctx.Err() == nil {
			lw.health.report(lw.explain("list", err))
		}
	}
	return nil, ctx.Err()
}

func (lw *listWatch) refill(ctx context.Context, list *watchproxy.List, send relay.Send) {
	defer lw.gone.Store(false)
	// First, so that a handler woken by these events can read what woke it.
	lw.health.clear()
	for _, item := range list.Items {
		send(watch.Event{Type: watch.Added, Object: &box{item}})
	}
	send(bookmarkAt(list.ResourceVersion))
	if len(list.Items) == 0 {
		return
	}
	last := cache.MetaObjectToName(list.Items[len(list.Items)-1]).String()
	_ = wait.PollUntilContextCancel(ctx, storePoll, true, func(context.Context) (bool, error) {
		_, stored, err := lw.shared.GetStore().GetByKey(last)
		return stored, err
	})
}

// confirmServed is for a caller that needs the resource to exist, and shares an
// informer that last found it gone. It asks the server, so that the answer is
// not an old one, and if the resource is back it waits for the cache to fill.
func (lw *listWatch) confirmServed(ctx context.Context) error {
	for lw.gone.Load() {
		probeCtx, cancel := context.WithTimeout(ctx, lw.silence)
		_, err := lw.source.List(probeCtx, lw.selecting(metav1.ListOptions{Limit: 1}))
		cancel()
		if err != nil {
			return lw.explain("list", err)
		}
		select {
		case lw.wake <- struct{}{}:
		default:
		}
		err = wait.PollUntilContextTimeout(ctx, storePoll, time.Second, true, func(context.Context) (bool, error) {
			return !lw.gone.Load(), lw.stopped()
		})
		if !wait.Interrupted(err) {
			return err
		}
	}
	return nil
}
