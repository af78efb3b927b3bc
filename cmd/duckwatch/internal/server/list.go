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
	// total counts the items of all pages, or is 0 if that is not known.
	sent, total int64
	last        feed.Position
	// done is set at the end of the page, and more if another follows.
	done, more bool
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, v *view, f *feed.Feed) error {
	if v.from.Duck != "" && v.from.Duck != v.duck.Name {
		return badRequest("continue: the token is from a list of another duck")
	}
	listing, summary := f.List(v.from.Moment, v.from.After)
	defer listing.Close()
	coverage := summary.Coverage
	if err := v.enter(r.Context(), summary); err != nil {
		return err
	}
	c := v.completeness(coverage)
	if !c.Complete {
		if !slices.ContainsFunc(v.kinds(coverage), wasRead) {
			return unavailable(c)
		}
		w.Header().Add("Warning", `299 - "the list is incomplete; see its gaps"`)
	}
	if v.from.Mixed = v.from.Mixed || (v.from.Moment != "" && v.from.Moment != listing.Moment); v.from.Mixed {
		w.Header().Add("Warning", `299 - "this page is of a later moment than the first"`)
	}
	v.narrow(listing.Subscription, summary)
	l := &lister{view: v, listing: listing}
	if v.limit > 0 {
		listing.Keep(summary)
		l.total = v.total(summary)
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
		meta = l.continuation()
	} else {
		f.Forget(listing.Moment)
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
		case !l.reaches(r.Part()) || !l.matches(r):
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
	l.body.add(separator)
	l.body.addText(item)
	l.sent, l.last = l.sent+1, r.Position()
}

func (l *lister) continuation() metav1.ListMeta {
	next := continueToken{Duck: l.duck.Name, Moment: l.listing.Moment, After: l.last, Sent: l.from.Sent + l.sent, Mixed: l.from.Mixed}
	meta := metav1.ListMeta{Continue: next.String()}
	if l.total > next.Sent && !next.Mixed {
		meta.RemainingItemCount = new(l.total - next.Sent)
	}
	return meta
}

// total counts what the view has, or gives 0 if it has a filter that the feed does not count by.
func (v *view) total(summary feed.Summary) (total int64) {
	if v.labels != nil || len(v.verdicts) > 0 || len(v.objectNames) > 0 {
		return 0
	}
	for tally := range v.tallies(summary) {
		total += int64(tally.Objects)
	}
	return total
}

func wasRead(kind follow.KindSync) bool {
	return kind.Phase != informerfactory.Syncing && kind.Phase != informerfactory.Failed
}
