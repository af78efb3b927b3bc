package cli

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/duckwatch/duckwatch/internal/cause"
)

// longestSilence is 20 s, or a longer --request-timeout. That is longer than discovery
// gives a request, so that one dead API group does not cost a cluster.
func (a *app) longestSilence() time.Duration {
	limit := 20 * time.Second
	if config, err := a.restConfig(); err == nil { // connecting reports an error
		limit = max(limit, config.Timeout)
	}
	return limit
}

// untilSilent returns a context that ends once a cluster of --contexts has sent nothing
// for longestSilence. A large answer may take any time.
func (a *app) untilSilent(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.cluster == "" {
		return context.WithCancel(ctx)
	}
	limit := a.longestSilence()
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(cause.NoAnswer.Errorf("the cluster has sent nothing for %v", limit)) })
	a.wrapTransport = func(next http.RoundTripper) http.RoundTripper {
		return heardTransport{next, func() { timer.Reset(limit) }}
	}
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// A heardTransport calls heard whenever a part of a response arrives.
type heardTransport struct {
	next  http.RoundTripper
	heard func()
}

func (t heardTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		t.heard()
		response.Body = heardBody{response.Body, t.heard}
	}
	return response, err
}

type heardBody struct {
	io.ReadCloser
	heard func()
}

func (b heardBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	if n > 0 {
		b.heard()
	}
	return n, err
}
