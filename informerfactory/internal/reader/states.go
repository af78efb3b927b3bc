package reader

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/clients"
	"github.com/duckwatch/duckwatch/internal/revision"
)

// A state does its work and returns the next one. With an error, that is the state to try
// after a pause.
//
//	listing ──► opening ──► watching ──► opening           the watch ended when it was due
//	   ▲           ▲            │
//	   │       catchingUp ◄── checking                     it was cut, or has gone without evidence
//	   └────────────────────────┘                          there is no version to resume from
type state interface {
	step(context.Context, *Reader) (state, error)
}

var errCut = cause.Cut.Errorf("the watch was closed early")

// listing reads the whole resource as it is now, and never from a cache that lags.
type listing struct {
	// isCheck is set where the list is expected to be empty.
	isCheck bool
}

func (s listing) step(ctx context.Context, r *Reader) (state, error) {
	if s.isCheck {
		ctx = clients.AlongWatches(ctx)
	}
	list, err := r.list(ctx)
	if err != nil {
		return s, err
	}
	r.sink.Replace(list.Items, list.ResourceVersion)
	switch {
	case list.watch != nil:
		return watching{list.watch, list.ResourceVersion, list.evidence}, nil
	case r.Poll > 0:
		return polling{list.evidence}, nil
	}
	return opening{list.ResourceVersion, list.evidence}, nil
}

// polling waits between the lists of a resource that cannot be watched.
type polling struct{ evidence evidence }

func (s polling) step(ctx context.Context, r *Reader) (state, error) {
	if r.claim(s.evidence) {
		backoff.Sleep(ctx, r.Poll, nil)
		r.startDoubt()
	}
	return listing{}, ctx.Err()
}

// opening starts a long watch.
type opening struct {
	version  string
	evidence evidence
}

func (s opening) step(ctx context.Context, r *Reader) (state, error) {
	w, err := r.watchFrom(ctx, s.version, watchLength())
	if err != nil {
		return checking{version: s.version}, err
	}
	return watching{w, s.version, s.evidence}, nil
}

// watching is current, and passes on the events of a watch until that ends.
type watching struct {
	watch    *openWatch
	version  string
	evidence evidence
}

func (s watching) step(ctx context.Context, r *Reader) (state, error) {
	w, began := s.watch, time.Now()
	defer w.close()
	// A watch that was slow to open has yet to bring what was missed meanwhile.
	if !r.claim(s.evidence) {
		return checking{version: s.version}, nil
	}
	g := r.startGuard(w, s.version)
	event, err := w.stream.Next()
	for ; err == nil; event, err = w.stream.Next() {
		s.version = r.deliver(event, s.version)
		g.saw(event.Type, s.version)
	}
	var wasInterrupted bool
	r.contact, wasInterrupted = g.stop()
	r.startDoubt()

	next := checking{version: s.version}
	switch {
	case wasInterrupted:
		next.isRoutine = true
		return next, nil
	case !errors.Is(err, io.EOF):
		return next, r.explain("watch", err)
	case w.isDue() && s.version == "":
		return listing{}, nil
	case w.isDue():
		return opening{s.version, evidence{r.contact, s.evidence.troubles}}, nil
	// Proxies cut watches, which is no trouble if the next one works. A list would not show that.
	case r.mustList(s.version) && time.Since(began) < backoff.Longest:
		return next, r.explain("watch", errCut)
	}
	backoff.Sleep(ctx, backoff.Shortest-time.Since(began), nil)
	return next, ctx.Err()
}

// checking asks for the server's present version. The answer shows that the server reaches
// its storage, and that this has not been restored to an earlier state.
type checking struct {
	version string
	// isRoutine is set if nothing is known to have been missed.
	isRoutine bool
}

func (s checking) step(ctx context.Context, r *Reader) (state, error) {
	if r.mustList(s.version) {
		return listing{isCheck: r.sink.IsEmpty()}, nil
	}
	asked := r.now()
	present, err := r.check(ctx, s.isRoutine)
	switch {
	case err != nil:
		return checking{version: s.version}, err
	case revision.IsOlder(present.version, s.version):
		return listing{}, r.explain("watch", cause.Rewound.Errorf(
			"resource versions went backwards, as after a restore of etcd, from %s to %s", s.version, present.version))
	case s.isRoutine && present.wasStreamed:
		return opening{s.version, asked}, nil
	}
	return catchingUp{s.version, present.version, evidence{asked.at, r.troubles.Load()}}, nil
}

// mustList reports whether a watch cannot be trusted to resume from version. For an empty
// Sink a list costs no more than a check. It also finds what the watch of a deleted CRD has
// passed over with its bookmarks: the objects of a successor of the other scope.
func (r *Reader) mustList(version string) bool { return version == "" || r.isFake || r.sink.IsEmpty() }

// catchingUp brings what was missed, in short watches. A long one would not tell when it had
// done so, or that watches deliver at all.
type catchingUp struct {
	// The server's watch cache is known to have reached target.
	version, target string
	evidence        evidence
}

func (s catchingUp) step(ctx context.Context, r *Reader) (state, error) {
	w, err := r.watchFrom(ctx, s.version, time.Second)
	if err != nil {
		return checking{version: s.version}, err
	}
	defer w.close()
	for from := s.version; ; {
		event, err := w.next(min(streamSilence, max(r.Silence*3/4, 2*time.Second)))
		switch isBehind := s.version != from && revision.IsOlder(s.version, s.target); {
		case err == nil:
			if s.version = r.deliver(event, s.version); s.target != "" && revision.HasReached(s.version, s.target) {
				return opening{s.version, s.evidence}, nil
			}
		// A server cuts a watch that is behind, which a pause would only make worse.
		case errors.Is(err, io.EOF) && isBehind:
			return s, ctx.Err()
		case errors.Is(err, io.EOF) && w.isDue():
			return opening{s.version, s.evidence}, nil
		case errors.Is(err, io.EOF):
			return checking{version: s.version}, r.explain("watch", errCut)
		case errors.Is(err, errQuiet): // what it left out cannot be told from silence
			return listing{}, r.explain("watch", cause.NoAnswer.Errorf("it went quiet, and did not end after a second as it was asked to"))
		default:
			return checking{version: s.version}, r.explain("watch", err)
		}
	}
}
