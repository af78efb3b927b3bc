package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/watchproxy"
)

// A 429 means that the server is busy, that a watch cache is warming up, or that
// one cannot start, as behind a dead conversion webhook. This file tells which.

var (
	errWarmingUp   = errors.New("the server is not ready to watch it")
	errAskedToWait = apierrors.NewTooManyRequests("the server asks its clients to try again later", 0)
)

func isWarmingUp(err error) bool {
	return apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "storage is (re)initializing")
}

func (r *reader) explainWarmingUp(ctx context.Context, err error) error {
	if cause := r.trueCause(ctx); cause != nil {
		return cause
	}
	// As text, so that the pause is ours: the server's grows to half a minute.
	return r.explain("watch", fmt.Errorf("%w: %s", errWarmingUp, err.Error()))
}

// trueCause returns why the resource cannot be read at all, if that is so. A
// paged list without selectors passes the watch cache by.
func (r *reader) trueCause(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, streamingSilence/2)
	defer cancel()
	_, err := r.source.List(ctx, metav1.ListOptions{Limit: 1})
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); !isAnswer || isRefusal(err) {
		return nil
	}
	return r.explain("list", err)
}

// hiddenRetry is less than the least Retry-After.
const hiddenRetry = 500 * time.Millisecond

// onRetryAfter is for a dynamic client, in which client-go obeys Retry-After ten
// times and tells no one. It calls report if a small request has had an answer and
// yet does not return. The caller calls answered when it does, and until then
// leaves the reader to report.
func (r *reader) onRetryAfter(ctx context.Context, report func()) (_ context.Context, answered func()) {
	if _, isDirect := r.source.Client.(*watchproxy.Client); isDirect {
		return ctx, func() {}
	}
	var first sync.Once
	stop := func() {}
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { first.Do(func() { stop = after(hiddenRetry, report) }) }}
	return httptrace.WithClientTrace(ctx, trace), func() {
		first.Do(func() {})
		stop()
	}
}
