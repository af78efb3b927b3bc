package reader

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/revision"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var errQuiet = errors.New("the connection went quiet")

// watchLength is client-go's. It is random so that watches that began together end apart.
func watchLength() time.Duration { return 5*time.Minute + rand.N(5*time.Minute).Truncate(time.Second) }

// An openWatch has been accepted, and asked to end at due.
type openWatch struct {
	stream *watchproxy.Stream
	dog    *watchdog
	conn   *net.Conn
	due    time.Time
}

func (r *Reader) watchFrom(ctx context.Context, version string, length time.Duration) (*openWatch, error) {
	opts := r.Selectors
	opts.ResourceVersion = version
	return r.open(ctx, &r.Source, opts, length)
}

func (r *Reader) open(ctx context.Context, source *watchproxy.Source, opts metav1.ListOptions, length time.Duration) (*openWatch, error) {
	opts.AllowWatchBookmarks, opts.TimeoutSeconds = !r.NoBookmarks, new(int64(length/time.Second))
	w := &openWatch{due: time.Now().Add(length), dog: startWatchdog(ctx, r.answerTime())}
	requestCtx, answered := r.onHiddenRetry(w.dog.ctx, "watch", w.dog.stop)
	stream, err := source.Watch(r.tracing(requestCtx), opts)
	hidden := answered()
	if err == nil {
		w.dog.timer.Stop()
		w.stream, w.conn = stream, r.conn.Load()
		return w, nil
	}
	w.dog.stop()
	switch {
	case w.dog.fired():
		err = cause.NoAnswer.Errorf("no answer in %s", r.answerTime())
	case hidden != nil:
		return nil, hidden
	case cause.Of(err) == cause.WarmingUp:
		return nil, r.explainWarmingUp(ctx, err)
	}
	return nil, r.explain("watch", err)
}

// answerTime is how long a small request may go unanswered. It is shorter once the server
// has been seen to work, to leave time for trying another.
func (r *Reader) answerTime() time.Duration {
	if r.contact.IsZero() {
		return r.Silence
	}
	return r.Silence / 3
}

// next waits for an event for at most patience. The time between calls does not count:
// what is spent on the objects is no silence of the server's.
func (w *openWatch) next(patience time.Duration) (watchproxy.Event, error) {
	w.dog.timer.Reset(patience)
	event, err := w.stream.Next()
	w.dog.timer.Stop()
	if err != nil && w.dog.fired() {
		err = errQuiet
	}
	return event, err
}

func (w *openWatch) isDue() bool { return !time.Now().Before(w.due) }

func (w *openWatch) close() {
	w.stream.Close()
	w.dog.stop()
}

// deliver gives the Sink an event, and returns the version to resume from after it.
func (r *Reader) deliver(event watchproxy.Event, version string) string {
	// A watch from no version begins with every object, in no order.
	if own := event.Object.GetResourceVersion(); own != "" && !revision.IsOlder(own, version) {
		version = own
	}
	if event.Type != watch.Bookmark {
		if obj := r.keep(event.Object); obj != nil {
			r.sink.Apply(event.Type, obj, version)
			return version
		}
	}
	r.sink.Apply(watch.Bookmark, nil, version)
	return version
}

// A watchdog ends a request whose connection has gone silent without closing.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func startWatchdog(ctx context.Context, limit time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	return &watchdog{ctx: ctx, cancel: cancel, timer: time.AfterFunc(limit, func() { cancel(errQuiet) })}
}

func (d *watchdog) fired() bool { return errors.Is(context.Cause(d.ctx), errQuiet) }

// stop ends the request too.
func (d *watchdog) stop() {
	d.timer.Stop()
	d.cancel(nil)
}
