package server

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
)

// errClientGone ends a stream that there is no way to write to.
var errClientGone = errors.New("the client has gone or stopped reading")

// A stream writes one client's share of a feed.
type stream struct {
	*view
	body         *body
	subscription *feed.Subscription
	batch        [batchSize]feed.Change
	heartbeat    time.Duration
	beat         *time.Ticker
	// told is the completeness that the last bookmark gave. It is nil until the first.
	told     [][]byte
	coverage *feed.Coverage // that it was of
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, v *view, f *feed.Feed) error {
	ctx := r.Context()
	subscription, summary := f.Subscribe()
	defer subscription.Close()
	if err := v.enter(ctx, summary); err != nil {
		return err
	}
	v.narrow(subscription, summary)
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	st := &stream{view: v, subscription: subscription, heartbeat: s.options.Heartbeat, beat: time.NewTicker(s.options.Heartbeat)}
	defer st.beat.Stop()
	// Go's client asks for gzip unbidden, and compressing each object again for
	// each program would cost more than all else. Rows are for browsers.
	st.body = s.outlet.begin(w, r, head{code: http.StatusOK, neverGzip: !v.rows})
	defer st.body.end()
	err := st.run(ctx, s.options.RecheckInterval)
	if err == nil || errors.Is(err, errClientGone) || errors.Is(context.Cause(ctx), context.Canceled) {
		return nil
	}
	subscription.Close()
	status := s.statusOf(ctx, err)
	s.metrics.ended.WithLabelValues(string(status.Reason)).Inc()
	if ctx.Err() == nil {
		s.log.Info("Ending a stream", zap.Stringer("duck", v.duck), zap.String("cause", status.Message))
	}
	st.body.add(line(watchline.Error(status)))
	return nil
}

// run returns nil at the timeout that the client asked for, and else why the stream ends.
func (st *stream) run(ctx context.Context, recheckInterval time.Duration) error {
	var recheck, timeout <-chan time.Time
	if st.grants != nil {
		recheck = time.Tick(recheckInterval)
	}
	if st.timeout > 0 {
		timeout = time.After(st.timeout)
	}
	for {
		var err error
		select {
		case <-st.subscription.Ready():
			// After a long write both may be due, and the check has to come first.
			if isDue(recheck) {
				err = st.recheck(ctx)
			}
			if err == nil {
				err = st.forward(ctx)
			}
		case <-recheck:
			err = st.recheck(ctx)
		case <-st.beat.C:
			if st.told != nil {
				st.writeBookmark(false)
			}
		case <-timeout:
			if st.told != nil {
				return nil
			}
			err = failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "timeoutSeconds passed before the current state had been sent")
		case <-ctx.Done():
			err = ctx.Err()
		}
		if errors.Is(err, access.ErrTooMany) { // places that have come and gone count no longer for a new stream
			return access.ErrChanged
		} else if err != nil {
			return err
		}
		if st.body.flush() != nil {
			return errClientGone
		}
	}
}

func (st *stream) recheck(ctx context.Context) error {
	if err := st.grants.Recheck(ctx); err != nil {
		return err
	}
	err := st.listing.Recheck(ctx)
	if errors.Is(err, access.ErrRevoked) { // which takes nothing from this stream
		return access.ErrChanged
	}
	return err
}

func isDue(tick <-chan time.Time) bool {
	select {
	case <-tick:
		return true
	default:
		return false
	}
}

func (st *stream) forward(ctx context.Context) error {
	changes, err := st.subscription.Read(st.batch[:])
	defer clear(changes)
	if err != nil {
		return err
	}
	if places := st.undecided(changes); len(places) > 0 {
		if err := st.decide(ctx, places); err != nil {
			return err
		}
		st.grants.Doubt(places)
		// What was refused may have made the stream restricted.
		if st.coverage != nil {
			changes = slices.Insert(slices.Clone(changes), 0, feed.Change{Coverage: st.coverage})
		}
	}
	for _, change := range changes {
		if change.Coverage == nil {
			st.writeChange(change)
			continue
		}
		// Bad news does not wait for reviews, which may need the very server that has been lost.
		if st.grants != nil && st.told != nil && !st.completeness(change.Coverage).Complete && st.tell(change) && st.body.flush() != nil {
			return errClientGone
		}
		if err := st.review(ctx, change.Coverage); err != nil {
			return err
		}
		st.coverage = change.Coverage
		st.tell(change)
	}
	return nil
}

// tell writes a bookmark for a change of coverage, and reports whether that had news.
func (st *stream) tell(change feed.Change) bool {
	now := st.completeness(change.Coverage).members()
	if slices.EqualFunc(now, st.told, bytes.Equal) {
		return false
	}
	st.told = now
	st.writeBookmark(change.EndOfState)
	return true
}

// undecided returns the places that have got their first object.
func (st *stream) undecided(changes []feed.Change) []access.Place {
	var places []access.Place
	for _, change := range changes {
		if r := change.New; r != nil && st.spans(r.Part()) && !st.grants.Decided(st.placeOf(r.Part())) {
			places = append(places, st.placeOf(r.Part()))
			if st.namespaced()[0] == metav1.NamespaceAll { // one yes then serves for every namespace to come
				places = append(places, access.Place{Resource: r.Kind.Resource})
			}
		}
	}
	return places
}

// writeChange does as the API server does: an object that enters the filter is
// added, and one that leaves it is deleted, with the state that last matched.
func (st *stream) writeChange(change feed.Change) {
	if !st.reaches(change.New.Part()) {
		return
	}
	was, is := st.matches(change.Old), !change.Deleted && st.matches(change.New)
	switch {
	case was && is:
		st.writeEvent(watch.Modified, change.New)
	case is:
		st.writeEvent(watch.Added, change.New)
	case was && change.Deleted:
		st.writeEvent(watch.Deleted, change.New)
	case was:
		st.writeEvent(watch.Deleted, change.Old)
	}
}

// The parts of a line that are not its object.
var (
	lineStarts = map[watch.EventType][]byte{
		watch.Added: []byte(`{"type":"ADDED","object":`), watch.Modified: []byte(`{"type":"MODIFIED","object":`),
		watch.Deleted: []byte(`{"type":"DELETED","object":`), watch.Error: []byte(`{"type":"ERROR","object":`),
	}
	lineEnd = []byte("}\n")
)

// writeEvent gives the line that watchline.For does, around bytes that all clients share.
func (st *stream) writeEvent(eventType watch.EventType, r *feed.Record) {
	object := r.Item()
	switch {
	case st.rows:
		object = r.Row()
	case eventType == watch.Deleted:
		object = r.Last()
	case r.Verdict == duck.Malformed:
		eventType = watch.Error
	}
	st.body.add(lineStarts[eventType])
	st.body.addText(object)
	st.body.add(lineEnd)
}

// A bookmark is the object of a BOOKMARK, but for its completeness.
type bookmark struct {
	*metav1.PartialObjectMetadata
	HeartbeatSeconds float64 `json:"heartbeatSeconds"`
}

func (st *stream) writeBookmark(endOfState bool) {
	meta := watchline.InitialEventsEnd().Object.(*metav1.PartialObjectMetadata)
	if !endOfState {
		meta.Annotations = nil
	}
	st.body.add([]byte(`{"type":"BOOKMARK","object":{`), membersOf(bookmark{meta, st.heartbeat.Seconds()}), comma)
	st.body.add(st.told...)
	st.body.add([]byte("}"), lineEnd)
	st.beat.Reset(st.heartbeat)
}
