// Package reader lists and watches one resource, does all of the retrying, and says how
// far the result can be trusted. It knows nothing of stores or handlers.
//
// A [Reader] is one goroutine that moves between the states in states.go. It tells its
// [Sink] that it is current only on evidence that is newer than the last trouble.
package reader

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	"k8s.io/client-go/util/watchlist"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/clients"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// Config says what a Reader reads.
type Config struct {
	// Source should have FailFast set, as a Reader makes its own pauses.
	Source watchproxy.Source
	// Selectors has the label, field and shard selectors.
	Selectors metav1.ListOptions
	// Name is the resource as errors name it.
	Name string
	// Silence is how long the Reader may count as current without new evidence.
	Silence time.Duration
	// Poll, if set, is the time between lists of a resource that cannot be watched.
	Poll time.Duration
	// NoBookmarks asks for none, and so for no streaming list.
	NoBookmarks bool
}

// A Sink is told what a Reader learns. Trouble may come from any goroutine.
type Sink interface {
	// Keep returns what to pass on for an object that has just been read, or nil.
	Keep(duck.Object) duck.Object
	// Replace is given a whole list.
	Replace(items []duck.Object, version string)
	// Apply is given one change, or a bookmark with no object.
	Apply(eventType watch.EventType, obj duck.Object, version string)
	// IsEmpty reports whether those leave no object.
	IsEmpty() bool

	// Current says that the Sink has what the server has, and is being sent each change.
	Current()
	// Trouble says that this may have ceased to hold, or cannot be reached.
	Trouble(Trouble)
	// Gone says that the server has the resource in no version.
	Gone(error)
}

// Trouble is why a Reader is not current.
type Trouble struct {
	Err error
	// LastContact is when it last had evidence that it was. It may be zero.
	LastContact time.Time
	// Pause is the time until the next attempt, or 0 while one is still under way.
	Pause time.Duration
}

// A Reader keeps one Sink current.
type Reader struct {
	Config
	sink  Sink
	group *Group
	retry chan struct{}

	isFake bool
	// streams is cleared for good once streaming lists are known not to work.
	streams bool
	pager   watchproxy.Pager
	// namespace is that of some object, to which a check can be confined.
	namespace string
	// conn carried the last request. It is nil if the transport does not tell.
	conn atomic.Pointer[net.Conn]

	// troubles counts the calls of Sink.Trouble. Evidence holds until that changes.
	troubles atomic.Uint64
	// endDoubt stops the timer that runs while the Sink is current and no watch is open.
	endDoubt func()
	// contact is the time of the last evidence, and currentSince that of the first in a row.
	contact, currentSince time.Time
	pauses                backoff.Backoff
	// abandoned counts the connections that were closed since the last evidence.
	abandoned int
}

// New returns a Reader that shares its evidence and its limits with the rest of group.
func New(config Config, sink Sink, group *Group) *Reader {
	client := config.Source.Client
	return &Reader{
		Config: config, sink: sink, group: group, retry: make(chan struct{}, 1), endDoubt: func() {},
		isFake: clients.IsFake(client), pager: watchproxy.Pager{Timeout: config.Silence},
		streams: config.Poll == 0 && !config.NoBookmarks && !watchlist.DoesClientNotSupportWatchListSemantics(client) &&
			features.FeatureGates().Enabled(features.WatchListClient),
	}
}

// Retry cuts short the pause after a failure, unless the server asked for that pause.
func (r *Reader) Retry() { backoff.Wake(r.retry) }

// Run reads until ctx ends.
func (r *Reader) Run(ctx context.Context) {
	defer func() { r.endDoubt() }()
	for now := state(listing{}); now != nil; {
		next, err := now.step(ctx, r)
		if err != nil {
			next = r.recover(ctx, next, err)
		}
		now = next
	}
}

// recover reports a failure, waits, and returns where to go on: nowhere if ctx has ended.
func (r *Reader) recover(ctx context.Context, next state, err error) state {
	isGone := false
	if apierrors.IsNotFound(err) {
		r.namespace = "" // the resource may be back without namespaces
		isGone, err = r.explainNotFound(ctx, err)
	}
	r.endDoubt()
	if ctx.Err() != nil {
		return nil
	}
	if !r.currentSince.IsZero() && time.Since(r.currentSince) > backoff.Longest {
		r.pauses = backoff.Backoff{}
	}
	r.currentSince = time.Time{}
	pause := r.pauses.After(err)
	if isGone {
		r.sink.Gone(err)
	} else {
		r.report(err, pause)
	}
	if isGone || r.rulesOutResuming(err) {
		next = listing{}
	}
	r.leaveBrokenServer(err)

	wake := r.retry
	if apierrors.IsTooManyRequests(err) {
		wake = nil
	}
	if !backoff.Sleep(ctx, pause, wake) {
		return nil
	}
	return next
}

func (r *Reader) rulesOutResuming(err error) bool {
	switch cause.Of(err) {
	case cause.Expired, cause.Rewound:
		return true
	case cause.Rejected:
		return !apierrors.IsMethodNotSupported(err)
	case cause.Lagging:
		// A server without streaming lists may be too old to ask etcd for progress. The
		// watch cache of a quiet resource then seems to lag for good.
		return !r.streams && time.Since(r.contact) > r.Silence
	}
	return false
}

func (r *Reader) report(err error, pause time.Duration) {
	r.troubles.Add(1)
	r.sink.Trouble(Trouble{Err: err, LastContact: r.contact, Pause: pause})
}

// claim tells the Sink that it is current on evidence e, unless there has been trouble since.
func (r *Reader) claim(e evidence) bool {
	r.endDoubt()
	if r.troubles.Load() != e.troubles {
		return false
	}
	if r.currentSince.IsZero() {
		r.currentSince = time.Now()
	}
	r.contact, r.abandoned = later(r.contact, e.at), 0
	r.sink.Current()
	return true
}

// evidence shows that the reader was in step with the server's storage at some time.
type evidence struct {
	at time.Time
	// troubles is the Reader's count at that time.
	troubles uint64
}

func (r *Reader) now() evidence { return evidence{time.Now(), r.troubles.Load()} }

// startDoubt reports trouble unless there is a new claim soon.
func (r *Reader) startDoubt() {
	grace := min(r.Silence/6, 5*time.Second)
	r.endDoubt = after(grace, func() {
		r.report(r.explain("watch", cause.NoAnswer.Errorf("no answer in %s since the last one ended", grace)), 0)
	})
}

// explain says what was attempted and what would help.
func (r *Reader) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s %s: %w; grant list and watch", verb, r.Name, err)
	}
	return fmt.Errorf("%s %s: %w", verb, r.Name, err)
}

// after calls f after d. The function that it returns prevents that, or else waits for f to return.
func after(d time.Duration, f func()) (stop func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(d, func() {
		defer close(done)
		f()
	})
	return func() {
		if timer.Stop() {
			close(done)
		}
		<-done
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
