package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
)

const (
	// syncWait is how long after a duck starts requests wait for all of its kinds.
	// After that they get what there is, with gaps.
	syncWait = 15 * time.Second
	// batchSize bounds the changes that a client takes from its feed at a time.
	batchSize = 128
)

func (s *Server) serveObjects(w http.ResponseWriter, r *http.Request, caller *access.Caller) error {
	d, err := s.options.Ducks.Lookup(r.PathValue("duck"))
	if err != nil {
		return failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%v", err)
	}
	q, err := parseQuery(r.URL.RawQuery, objectParameters...)
	if err != nil {
		return err
	}
	ctx, v := r.Context(), s.newView(d, q, caller, caller.Grants(q.verb()))
	if q.watch && q.rows {
		v.listing = caller.Grants("list")
	}
	// A caller who may see nothing must not start informers, or keep them running.
	if caller != nil {
		if err := s.screen(ctx, v); err != nil {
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
		return s.watch(w, r, v, lease.Feed)
	}
	return s.list(w, r, v, lease.Feed)
}

// screen checks a request before its duck is started. A caller who lacks only the verb watch is told so.
func (s *Server) screen(ctx context.Context, v *view) error {
	summary := s.preview(ctx, v.duck)[0]
	err := v.enter(ctx, summary)
	if !v.watch || !isForbidden(err) {
		return err
	}
	switch listErr := s.newView(v.duck, v.query, v.caller, cmp.Or(v.listing, v.caller.Grants("list"))).enter(ctx, summary); {
	case listErr == nil:
		return failure(http.StatusForbidden, metav1.StatusReasonForbidden,
			"you may list the kinds of %s, but not watch them; ask for the verb watch, or leave out watch=true", v.duck).because("MissingVerb", "watch")
	case isForbidden(listErr):
		return err
	default: // a plain refusal would say that the caller may not list them either
		return listErr
	}
}

func isForbidden(err error) bool {
	public, ok := errors.AsType[*publicError](err)
	return ok && public.status.Code == http.StatusForbidden
}

// enter opens the view and checks the request against it.
func (v *view) enter(ctx context.Context, summary feed.Summary) error {
	if err := v.open(ctx, summary); err != nil {
		return err
	}
	return v.check(summary.Coverage)
}
