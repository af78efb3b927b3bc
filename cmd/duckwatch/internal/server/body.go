package server

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
)

const (
	// chunkSize is how much goes to a client in one write.
	chunkSize = 32 << 10
	// smallHold is what any client may keep waiting. More than that counts
	// against maxHeld, for all clients together, once it has waited for holdGrace.
	smallHold = 2 * chunkSize
	maxHeld   = 64 << 20
	holdGrace = 2 * time.Second
)

// An outlet makes the bodies of responses, and bounds what they hold and for how long.
type outlet struct {
	stallTimeout time.Duration
	held         atomic.Int64
	// onCut is called for each client that is cut off to keep a bound.
	onCut func()
}

type connectionKey struct{}

func withConnection(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, c)
}

func connectionOf(r *http.Request) net.Conn { return r.Context().Value(connectionKey{}).(net.Conn) }

// A body is a response that gives up on a client that stops reading. What is
// added to it is neither copied nor sent until flush, so its owner can first let
// go of all else. After a flush has failed, so do the rest.
type body struct {
	outlet     *outlet
	connection io.Closer
	response   *http.ResponseController
	writer     io.Writer
	gzip       *gzipWriter // or nil

	pieces []feed.Text
	size   int
	err    error
}

// A head is how a response begins.
type head struct {
	code        int
	contentType string // JSON by default
	neverGzip   bool
}

func (o *outlet) begin(w http.ResponseWriter, r *http.Request, h head) *body {
	b := &body{outlet: o, connection: connectionOf(r), response: http.NewResponseController(w), writer: w}
	if h.contentType == "" {
		h.contentType = "application/json"
	}
	w.Header().Set("Content-Type", h.contentType)
	w.Header().Set("Vary", "Accept-Encoding")
	if !h.neverGzip && acceptsGzip(r) {
		w.Header().Set("Content-Encoding", "gzip")
		b.gzip = &gzipWriter{to: w}
		b.writer = b.gzip
	}
	w.WriteHeader(h.code)
	return b
}

// send answers with data alone.
func (o *outlet) send(w http.ResponseWriter, r *http.Request, h head, data []byte) {
	b := o.begin(w, r, h)
	b.add(data)
	b.end()
}

// line encodes one of the service's own types, which cannot fail.
func line(value any) []byte {
	data, _ := watchline.Marshal(value)
	return data
}

func (b *body) add(pieces ...[]byte) {
	for _, piece := range pieces {
		b.addText(feed.Plain(piece))
	}
}

func (b *body) addText(piece feed.Text) {
	b.pieces, b.size = append(b.pieces, piece), b.size+piece.Len()
}

var chunkWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, chunkSize) }}

func (b *body) flush() error {
	if b.err != nil {
		return b.err
	}
	if b.size > smallHold {
		defer b.hold()()
	}
	chunks := chunkWriters.Get().(*bufio.Writer)
	chunks.Reset(patientWriter{b})
	for _, piece := range b.pieces {
		piece.Write(chunks)
	}
	if b.err = chunks.Flush(); b.err == nil {
		b.setDeadline()
		b.err = b.response.Flush()
	}
	chunks.Reset(nil)
	chunkWriters.Put(chunks)
	clear(b.pieces)
	b.pieces, b.size = b.pieces[:0], 0
	// HTTP/2 would enforce the deadline on a stream that is merely quiet.
	_ = b.response.SetWriteDeadline(time.Time{})
	return b.err
}

// hold counts what is being flushed against maxHeld, if the client is slow to take it.
func (b *body) hold() (release func()) {
	size, counted := int64(b.size), make(chan struct{})
	timer := time.AfterFunc(holdGrace, func() {
		defer close(counted)
		if b.outlet.held.Add(size) > maxHeld {
			b.cut()
		}
	})
	return func() {
		if !timer.Stop() {
			<-counted
			b.outlet.held.Add(-size)
		}
	}
}

// cut closes the connection, since HTTP/2 cannot end one stream of a connection that is full.
func (b *body) cut() {
	b.outlet.onCut()
	_ = b.connection.Close() // it may be closed already
}

// end sends the rest. A client that has gone needs no answer, so there is no error.
func (b *body) end() {
	err := b.flush()
	if b.setDeadline(); err == nil && b.gzip != nil {
		_ = b.gzip.Close()
	}
}

func (b *body) setDeadline() {
	_ = b.response.SetWriteDeadline(time.Now().Add(b.outlet.stallTimeout)) // if it fails, so does the write
}

// A patientWriter allows each chunk the stall timeout.
type patientWriter struct{ *body }

func (w patientWriter) Write(data []byte) (written int, err error) {
	for n := 0; written < len(data) && err == nil; written += n {
		w.setDeadline()
		n, err = w.writer.Write(data[written:min(written+chunkSize, len(data))])
	}
	return written, err
}
