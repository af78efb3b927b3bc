package reader

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/clients"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A 429 means that the server is busy, that a watch cache is warming up, or that
// one cannot start, as behind a dead conversion webhook. This file tells which.

var errAskedToWait = apierrors.NewTooManyRequests("the server asks its clients to try again later", 0)

func (r *Reader) explainWarmingUp(ctx context.Context, err error) error {
	if hidden := r.hiddenCause(ctx); hidden != nil {
		return hidden
	}
	// Without the Status, so that the pause is ours: the server's grows to half a minute.
	return r.explain("watch", cause.WarmingUp.Errorf("the server is not ready to watch it: %w", cause.Opaque(err)))
}

// hiddenCause returns why the resource cannot be read at all, if that is so. A paged
// list without selectors passes the watch cache by.
func (r *Reader) hiddenCause(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(clients.AlongWatches(ctx), streamSilence/2)
	defer cancel()
	_, err := r.Source.List(ctx, metav1.ListOptions{Limit: 1})
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); !isAnswer || !mayWorkUnstreamed(ctx, err) {
		return nil
	}
	return r.explain("list", err)
}

// hiddenRetry is less than the least Retry-After.
const hiddenRetry = 500 * time.Millisecond

// onHiddenRetry is for a dynamic client, in which client-go obeys Retry-After ten times and
// tells no one. It reports trouble if a small request has had an answer and yet does not
// return. If that goes on and abort is set, it looks for a hidden cause, and calls abort
// on finding one. The caller calls answered when the request returns, and gets that cause.
func (r *Reader) onHiddenRetry(ctx context.Context, verb string, abort func()) (_ context.Context, answered func() error) {
	if _, isDirect := r.Source.Client.(*watchproxy.Client); isDirect {
		return ctx, func() error { return nil }
	}
	waiting, endWaiting := context.WithCancel(ctx)
	var hidden error
	investigate := func() {
		r.report(r.explain(verb, errAskedToWait), 0)
		// After an outage every reader meets a 429, and most pass within a second.
		if abort == nil || (!r.contact.IsZero() && !backoff.Sleep(waiting, backoff.Shortest, nil)) {
			return
		}
		if hidden = r.hiddenCause(waiting); hidden != nil {
			abort()
		}
	}
	var first sync.Once
	stop := func() {}
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { first.Do(func() { stop = after(hiddenRetry, investigate) }) }}
	return httptrace.WithClientTrace(ctx, trace), func() error {
		first.Do(func() {})
		endWaiting()
		stop()
		return hidden
	}
}
