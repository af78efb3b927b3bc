package server

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

var itemSeparator = []byte(",\n")

// A lister writes one client's share of one moment of a feed, or a page of that.
type lister struct {
	*view
	body    *body
	listing *feed.Listing
	batch   [batchSize]feed.Change
	sent    int64
	last    feed.Position
	// done is set at the end of the page, and more if another follows.
	done, more bool
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, v *view, f *feed.Feed) error {
	if v.from.Duck != "" && v.from.Duck != v.duck.Name {
		return badRequest("continue: the token is from a list of another duck")
	}
	l := &lister{view: v, listing: f.List(v.from.Moment, v.from.After)}
	defer l.listing.Close()
	coverage := l.listing.Summary.Coverage
	if err := v.enter(r.Context(), l.listing.Summary); err != nil {
		return err
	}
	c := v.completeness(coverage)
	if !c.Complete {
		if !slices.ContainsFunc(v.kinds(coverage), wasRead) {
			return unavailable(c)
		}
		w.Header().Add("Warning", `299 - "the list is incomplete; see its gaps"`)
	}
	if v.from.Moment != "" && v.from.Moment != l.listing.Moment {
		v.from.Mixed = true
	}
	if v.from.Mixed {
		w.Header().Add("Warning", `299 - "this page is of a later moment than the first"`)
	}

	l.body = s.outlet.begin(w, r, head{code: http.StatusOK})
	l.body.add([]byte(`{"kind":"List","apiVersion":"v1",`))
	l.body.add(c.members()...)
	l.body.add([]byte(`,"items":[`))
	for !l.done {
		if l.read() != nil { // it is too late for a Status, and the list must not look whole
			l.body.cut()
			return nil
		}
		if l.body.size >= chunkSize && !l.done && l.body.flush() != nil {
			return nil
		}
	}
	var meta metav1.ListMeta
	if l.more {
		l.listing.Keep()
		meta = l.continuation()
	} else {
		f.Forget(l.listing.Moment)
	}
	l.body.add([]byte(`],"metadata":{`), membersOf(meta), []byte("}}\n"))
	l.body.end()
	return nil
}

// read adds the next batch to the body.
func (l *lister) read() error {
	changes, err := l.listing.Read(l.batch[:])
	defer clear(changes)
	for _, change := range changes {
		switch r := change.New; {
		case change.EndOfState:
			l.done = true
		case !l.reaches(r.Kind, r.Namespace) || !l.matches(r):
		case l.sent == l.limit && l.limit > 0:
			l.done, l.more = true, true
			return nil
		default:
			l.addItem(r)
		}
	}
	return err
}

func (l *lister) addItem(r *feed.Record) {
	separator, item := itemSeparator, r.Item()
	if l.sent == 0 {
		separator = separator[1:]
	}
	if l.rows {
		item = r.Row()
	}
	l.body.add(separator, item)
	l.sent, l.last = l.sent+1, r.Position()
}

// continuation tells how many items remain only where the feed's counts do.
func (l *lister) continuation() metav1.ListMeta {
	next := continueToken{Duck: l.duck.Name, Moment: l.listing.Moment, After: l.last, Sent: l.from.Sent + l.sent, Mixed: l.from.Mixed}
	meta := metav1.ListMeta{Continue: next.String()}
	if next.Mixed || l.labels != nil || len(l.verdicts) > 0 || len(l.objectNames) > 0 {
		return meta
	}
	remaining := -next.Sent
	for tally, n := range l.listing.Summary.Counts {
		if l.reaches(tally.Kind, tally.Namespace) && admits(l.states, tally.State) && admits(l.healths, tally.Health) {
			remaining += int64(n)
		}
	}
	if remaining > 0 {
		meta.RemainingItemCount = &remaining
	}
	return meta
}

func wasRead(kind follow.KindSync) bool {
	return kind.Phase != informerfactory.Syncing && kind.Phase != informerfactory.Failed
}
