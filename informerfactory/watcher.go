package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/internal/relay"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	// eventBuffer lets a burst reach the reflector without a goroutine switch
	// for every event.
	eventBuffer = 128
	// streamingSilence is how long a streaming list may pause before its final
	// bookmark is taken to be lost.
	streamingSilence = 10 * time.Second
	// shortWatch is the least time from one watch to the next.
	shortWatch = time.Second
)

// A watcher feeds one upstream watch to the reflector.
type watcher struct {
	*listWatch
	stream *watchproxy.Stream
	dog    *watchdog
	send   relay.Send
	// version is the resourceVersion that the watch has reached.
	version string
}

func (lw *listWatch) open(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	streamCtx, dog := startWatchdog(ctx, lw.silence)
	stream, err := lw.source.Watch(streamCtx, lw.selecting(opts))
	if err != nil {
		if dog.fired() {
			err = fmt.Errorf("no answer in %s", lw.silence)
		}
		dog.stop()
		return nil, err
	}
	return relay.Start(ctx, eventBuffer, func(ctx context.Context, send relay.Send) {
		defer stream.Close()
		defer dog.stop()
		defer context.AfterFunc(ctx, dog.stop)()
		w := &watcher{listWatch: lw, stream: stream, dog: dog, send: send, version: opts.ResourceVersion}
		if isStreamingList(opts) && !w.forwardInitialEvents(ctx) {
			send(errorEvent(errUseList))
			return
		}
		w.forwardChanges(ctx)
	}), nil
}

// forwardInitialEvents reports whether a streaming list reached its end. Left
// to itself, the reflector would wait for a lost bookmark for ever, and start a
// cut stream again and again.
func (w *watcher) forwardInitialEvents(ctx context.Context) bool {
	w.failures.beginList()
	for {
		w.dog.reset(min(streamingSilence, w.silence))
		event, err := w.stream.Next()
		// Initial events are all additions, so any other change comes after them.
		if w.dog.fired() || event.Type == watch.Modified || event.Type == watch.Deleted {
			w.noStreaming = true
			w.log.Info("A streaming list lacked its final bookmark; using plain lists from now on")
			return false
		}
		if err != nil {
			if ctx.Err() == nil {
				w.log.Debug("A streaming list failed; trying a plain list", zap.Error(err))
			}
			return false
		}
		w.forward(event)
		if event.Type == watch.Bookmark && event.Object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			w.failures.endList()
			return true
		}
	}
}

func (w *watcher) forwardChanges(ctx context.Context) {
	w.health.clear()
	w.markEstablished()
	silence, started := w.silence, time.Now()
	if w.isFake {
		silence = math.MaxInt64
	}
	for {
		w.dog.reset(silence)
		event, err := w.stream.Next()
		switch {
		case err == nil:
			w.forward(event)
			continue
		case ctx.Err() != nil:
		case errors.Is(err, io.EOF):
			sleep(ctx, shortWatch-time.Since(started), nil)
			// The reflector resumes a closed watch only if it lasted or had an
			// event. Otherwise it backs off and lists everything again.
			w.send(bookmarkAt(w.version))
		default:
			w.health.report(w.explain("watch", err))
			w.send(errorEvent(err))
		}
		return
	}
}

func (w *watcher) forward(event watchproxy.Event) {
	switch event.Type {
	case watch.Added, watch.Modified:
		w.failures.observe(event.Object)
	case watch.Deleted:
		w.failures.forget(event.Object)
	default:
	}
	w.version = event.Object.GetResourceVersion()
	w.send(watch.Event{Type: event.Type, Object: &box{event.Object}})
}

func bookmarkAt(version string) watch.Event {
	return watch.Event{Type: watch.Bookmark, Object: &box{&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}}}
}

func errorEvent(err error) watch.Event {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		status = apierrors.NewInternalError(err)
	}
	return watch.Event{Type: watch.Error, Object: &status.ErrStatus}
}

var errSilent = errors.New("the connection went silent")

// A watchdog ends a request whose connection has gone silent without closing.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func startWatchdog(ctx context.Context, limit time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &watchdog{ctx: ctx, cancel: cancel, timer: time.AfterFunc(limit, func() { cancel(errSilent) })}
}

func (d *watchdog) reset(limit time.Duration) { d.timer.Reset(limit) }

func (d *watchdog) fired() bool {
	return d.ctx.Err() != nil && errors.Is(context.Cause(d.ctx), errSilent)
}

// stop ends the request too.
func (d *watchdog) stop() {
	d.timer.Stop()
	d.cancel(nil)
}
