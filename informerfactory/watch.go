package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/watchproxy"
)

// How a watch can end, other than as it was asked to.
var (
	errCut   = errors.New("the watch was closed early")
	errQuiet = errors.New("the watch went quiet")
)

// An openWatch has been accepted, and asked to end at due.
//
// Silence proves nothing: some resources get no bookmarks, and a connection can
// die without a sign. A watch that ends when it is due has shown that it worked.
type openWatch struct {
	stream *watchproxy.Stream
	dog    *watchdog
	length time.Duration
	due    time.Time
	// hasSpoken is set by its first event.
	hasSpoken bool
}

// schedule is the length of a watch, which leaves time to notice that it is overdue.
func (r *reader) schedule() time.Duration {
	return max(r.silence*2/3, time.Second).Truncate(time.Second)
}

func (r *reader) watch(ctx context.Context, length time.Duration) (*openWatch, error) {
	return r.open(ctx, metav1.ListOptions{ResourceVersion: r.version}, length)
}

func (r *reader) open(ctx context.Context, opts metav1.ListOptions, length time.Duration) (*openWatch, error) {
	opts.AllowWatchBookmarks, opts.TimeoutSeconds = !r.hooks.NoBookmarks, new(int64(length/time.Second))
	w := &openWatch{length: length, due: time.Now().Add(length)}
	streamCtx, dog := startWatchdog(ctx, r.silence)
	var hidden error
	streamCtx, answered := r.onRetryAfter(streamCtx, func() {
		r.report(r.explain("watch", errAskedToWait), 0)
		if hidden = r.trueCause(dog.ctx); hidden != nil {
			dog.stop()
		}
	})
	stream, err := r.source.Watch(streamCtx, r.selecting(opts))
	if answered(); err == nil {
		w.stream, w.dog = stream, dog
		return w, nil
	}
	dog.stop()
	switch {
	case dog.fired():
		err = fmt.Errorf("no answer in %s", r.silence)
	case hidden != nil:
		return nil, hidden
	case isWarmingUp(err):
		return nil, r.explainWarmingUp(ctx, err)
	}
	return nil, r.explain("watch", err)
}

// next waits for an event for at most patience. The time between calls does not count:
// storing a long list is no silence of the server's.
func (w *openWatch) next(patience time.Duration) (watchproxy.Event, error) {
	w.dog.timer.Reset(patience)
	event, err := w.stream.Next()
	w.dog.timer.Stop()
	if err != nil && w.dog.fired() {
		err = errQuiet
	}
	w.hasSpoken = w.hasSpoken || err == nil
	return event, err
}

func (w *openWatch) close() {
	w.stream.Close()
	w.dog.stop()
}

// forward gives the store a watch's events, and closes it. It returns no error
// if the watch ended when it was due, or has reached the version until.
func (r *reader) forward(w *openWatch, until string) (changed bool, err error) {
	defer w.close()
	// A healthy server sends a bookmark each minute, or else ends the watch.
	patience := max(r.silence*3/4, r.schedule()+time.Second)
	if r.isFake {
		patience = math.MaxInt64
	} else if w.length == time.Second {
		patience = min(patience, streamingSilence)
	}
	for {
		event, err := w.next(patience)
		if err != nil {
			return changed, r.explain("watch", r.endOf(w, err))
		}
		r.flush()
		version := event.Object.GetResourceVersion() // which a transform may drop
		if event.Type != watch.Bookmark {
			if changed = true; r.part.excludes(event.Object) {
				event.Type = watch.Bookmark // for its version
			} else {
				event.Object = r.finish(event.Object)
			}
		}
		switch event.Type {
		case watch.Added, watch.Modified:
			r.failures.observe(event.Object)
		case watch.Deleted:
			r.failures.forget(event.Object)
		default:
		}
		// A watch from no version begins with every object, in no order.
		if version != "" && !isOlder(version, r.version) {
			r.version = version
		}
		r.pump.send(event.Type, event.Object)
		if until != "" && hasReached(r.version, until) {
			return changed, nil
		}
	}
}

func (r *reader) endOf(w *openWatch, err error) error {
	switch isDue := !time.Now().Before(w.due); {
	case errors.Is(err, io.EOF) && isDue && r.version != "":
		return nil
	case errors.Is(err, io.EOF):
		return errCut
	case errors.Is(err, errQuiet) && isDue:
		r.version = "" // nothing that it left out can be told from silence
		return fmt.Errorf("it sent nothing, and did not end after %s as it was asked to", w.length)
	}
	return err
}

// A watchdog ends a request whose connection has gone silent without closing.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func startWatchdog(ctx context.Context, limit time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &watchdog{ctx: ctx, cancel: cancel, timer: time.AfterFunc(limit, func() { cancel(errQuiet) })}
}

func (d *watchdog) fired() bool { return errors.Is(context.Cause(d.ctx), errQuiet) }

// stop ends the request too.
func (d *watchdog) stop() {
	d.timer.Stop()
	d.cancel(nil)
}
