package faultproxy

import (
	"context"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
)

// handler answers a request. An error aborts the response.
type handler func(http.ResponseWriter, *http.Request) error

// exchange is one request and the writer of its response, which it records.
type exchange struct {
	http.ResponseWriter
	ctx context.Context

	request Request // Never changed: the fields below complete it.
	code    atomic.Int64
	bytes   atomic.Int64
	done    atomic.Bool
	silent  atomic.Bool
}

func (p *Proxy) serveHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{ResponseWriter: w, ctx: r.Context(), request: describe(r)}
	if !p.admit(x) {
		panic(http.ErrAbortHandler)
	}
	defer p.running.Done()
	defer x.finish()

	forwarded := r.Clone(r.Context())
	forwarded.Header.Del("Accept-Encoding")
	err := p.handlerFor(x.request)(x, forwarded)
	if x.hold() != nil || err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (p *Proxy) admit(x *exchange) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.running.Add(1)
	p.exchanges = append(p.exchanges, x)
	return true
}

// forward is the handler behind all faults.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) error {
	r.URL.Scheme, r.URL.Host = p.upstreamURL.Scheme, p.upstreamURL.Host
	r.Host, r.RequestURI = "", ""
	if r.ContentLength == 0 {
		r.Body = http.NoBody
	}
	response, err := p.transport.RoundTrip(r)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	maps.Copy(w.Header(), response.Header)
	w.Header().Del("Content-Length") // A fault may end the body early.
	w.WriteHeader(response.StatusCode)
	_, err = io.Copy(w, response.Body)
	return err
}

func (x *exchange) WriteHeader(code int) {
	if x.hold() != nil {
		return
	}
	x.code.Store(int64(code))
	x.ResponseWriter.WriteHeader(code)
	_ = http.NewResponseController(x.ResponseWriter).Flush() // A broken connection also ends x.ctx.
}

func (x *exchange) Write(data []byte) (int, error) {
	if err := x.hold(); err != nil {
		return 0, err
	}
	// Counted first, so that a client never sees more than the record shows.
	x.bytes.Add(int64(len(data)))
	n, err := x.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(x.ResponseWriter).Flush()
}

// hold blocks a silenced exchange until its client is gone.
func (x *exchange) hold() error {
	if x.silent.Load() {
		return silence(x.ctx)
	}
	return nil
}

// finish lets go of the connection's buffers, since the record stays for good.
func (x *exchange) finish() {
	x.ResponseWriter, x.ctx = nil, nil
	x.done.Store(true)
}

func silence(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
