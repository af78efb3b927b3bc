// Package bound ties HTTP requests to a context, for clients such as discovery's
// whose methods do not take one.
package bound

import (
	"context"
	"net/http"
)

// Transport returns next, or the default transport, with its requests ending
// when ctx does. The client must have a timeout, which frees what each one holds.
func Transport(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return transport{ctx, next}
}

type transport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	unbind := context.AfterFunc(t.ctx, cancel)
	context.AfterFunc(ctx, func() { unbind() })
	return t.next.RoundTrip(request.WithContext(ctx))
}
