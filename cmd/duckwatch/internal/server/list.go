package server

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// syncWait is how long after a duck starts requests wait for all of its kinds.
// After that they get what there is, with gaps.
const syncWait = 15 * time.Second

func (s *Server) serveObjects(w http.ResponseWriter, r *http.Request, caller *access.Caller) error {
	d, err := s.options.Ducks.Lookup(r.PathValue("duck"))
	if err != nil {
		return failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%v", err)
	}
	q, err := parseQuery(r.URL.RawQuery, objectParameters...)
	if err != nil {
		return err
	}
	ctx, v := r.Context(), s.newView(d, q, caller.Grants(q.verb()))
	// A caller who may see nothing must not start informers, or keep them running.
	if caller != nil {
		if err := v.enter(ctx, s.preview(ctx, d)[0]); err != nil {
			return err
		}
	}
	lease := s.feeds.Acquire(d)
	defer lease.Release()
	select {
	case <-lease.Settled:
	case <-time.After(time.Until(lease.Started.Add(syncWait))):
	case <-ctx.Done():
		return ctx.Err()
	}
	if q.watch && r.Method != http.MethodHead {
		return s.watch(ctx, w, v, lease.Feed)
	}
	return list(ctx, w, v, lease.Feed)
}

// enter opens the view and checks the request against it.
func (v *view) enter(ctx context.Context, summary feed.Summary) error {
	if err := v.open(ctx, summary); err != nil {
		return err
	}
	return v.check(summary.Coverage)
}

// A listHead is a List without its items.
type listHead struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ListMeta `json:"metadata"`
	completeness
}

func list(ctx context.Context, w http.ResponseWriter, v *view, f *feed.Feed) error {
	records, summary := f.Snapshot()
	if err := v.enter(ctx, summary); err != nil {
		return err
	}
	head := listHead{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, completeness: v.completeness(summary.Coverage)}
	if !head.Complete {
		if !slices.ContainsFunc(v.kinds(summary.Coverage), wasRead) {
			return unavailable(head.completeness)
		}
		w.Header().Set("Warning", `299 - "the list is incomplete; see its gaps"`)
	}
	records = slices.DeleteFunc(records, func(r *feed.Record) bool { return !v.reaches(r.Kind, r.Namespace) || !v.matches(r) })
	slices.SortFunc(records, compareRecords)
	opening, err := watchline.Marshal(head)
	if err != nil {
		return err
	}

	b := newBody(w, http.StatusOK)
	b.write(bytes.TrimSuffix(opening, []byte("}\n")))
	b.writeString(`,"items":[`)
	for i, r := range records {
		if i > 0 {
			b.writeString(",")
		}
		b.writeString("\n")
		if v.rows {
			b.write(r.Row())
		} else {
			b.write(r.Item())
		}
	}
	b.writeString("]}\n")
	_ = b.flush() // a client that has gone needs no answer
	return nil
}

func wasRead(kind follow.KindSync) bool {
	return kind.Phase != informerfactory.Syncing && kind.Phase != informerfactory.Failed
}

func compareRecords(a, b *feed.Record) int {
	if a.Kind != b.Kind {
		return kinds.Compare(*a.Kind, *b.Kind)
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
