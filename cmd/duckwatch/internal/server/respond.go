package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
)

const (
	// stallTimeout is how long a client may read nothing of what is waiting for it.
	stallTimeout = 2 * time.Minute
	bufferSize   = 32 << 10
)

// A publicError was worded for the caller. No other error's text is sent, since
// it may tell of the service's own identity, or of what the caller may not see.
type publicError struct{ status metav1.Status }

func (e *publicError) Error() string { return e.status.Message }

func failure(code int32, reason metav1.StatusReason, format string, args ...any) *publicError {
	return &publicError{metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...),
	}}
}

func badRequest(format string, args ...any) error {
	return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, format, args...)
}

// statusOf returns what the caller is told of err, and logs what it is not.
func (s *Server) statusOf(ctx context.Context, err error) *metav1.Status {
	public, ok := errors.AsType[*publicError](err)
	switch {
	case ok:
	case ctx.Err() != nil:
		public = failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "%v", context.Cause(ctx))
	case errors.Is(err, access.ErrUnauthenticated):
		public = failure(http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "%v", access.ErrUnauthenticated)
	case errors.Is(err, access.ErrRevoked):
		public = failure(http.StatusForbidden, metav1.StatusReasonForbidden, "%v", access.ErrRevoked)
	case errors.Is(err, access.ErrChanged), errors.Is(err, feed.ErrBehind):
		public = failure(http.StatusGone, metav1.StatusReasonExpired, "%v; watch again", err)
	case errors.Is(err, access.ErrUnavailable):
		s.log.Warn("Refusing a caller whose access could not be checked", zap.Error(err))
		public = failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "%v", access.ErrUnavailable)
	default:
		s.log.Error("A request failed", zap.Error(err))
		public = failure(http.StatusInternalServerError, metav1.StatusReasonInternalError, "the request failed; see the server's log")
	}
	return &public.status
}

func writeStatus(w http.ResponseWriter, status *metav1.Status) {
	switch status.Code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", "GET, HEAD")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	b := newBody(w, int(status.Code))
	b.writeJSON(status)
	_ = b.flush() // a client that has gone needs no answer
}

// A body is a JSON response that gives up on a client that stops reading. After
// a failed write the rest do nothing, and flush returns the error.
type body struct {
	buffer   *bufio.Writer
	response *http.ResponseController
}

func newBody(w http.ResponseWriter, code int) *body {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	return &body{buffer: bufio.NewWriterSize(patientWriter{w}, bufferSize), response: http.NewResponseController(w)}
}

func (b *body) write(data []byte)       { _, _ = b.buffer.Write(data) }
func (b *body) writeString(text string) { _, _ = b.buffer.WriteString(text) }

// writeJSON writes a line. The service's own types cannot fail to encode.
func (b *body) writeJSON(value any) {
	line, _ := watchline.Marshal(value)
	b.write(line)
}

func (b *body) flush() error {
	if err := b.buffer.Flush(); err != nil {
		return err
	}
	return b.response.Flush()
}

// A patientWriter allows each write stallTimeout. A quiet stream outlives it by its heartbeat.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)) // if it fails, so does Write
	return w.ResponseWriter.Write(data)
}
