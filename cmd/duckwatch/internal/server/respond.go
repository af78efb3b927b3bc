package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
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

// because adds a cause that a program can act on.
func (e *publicError) because(cause metav1.CauseType, message string) *publicError {
	e.status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: cause, Message: message}}}
	return e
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
	case errors.Is(err, access.ErrLapsed):
		public = failure(http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "%v", access.ErrLapsed)
	case errors.Is(err, access.ErrTooMany):
		public = failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, "%v", access.ErrTooMany)
	case errors.Is(err, access.ErrUnauthenticated):
		public = s.unauthenticated()
	case errors.Is(err, access.ErrRevoked):
		public = failure(http.StatusForbidden, metav1.StatusReasonForbidden, "%v", access.ErrRevoked).because("Revoked", "")
	case errors.Is(err, access.ErrChanged), errors.Is(err, feed.ErrBehind):
		public = failure(http.StatusGone, metav1.StatusReasonExpired, "%v; watch again", err)
	case errors.Is(err, access.ErrUnavailable):
		s.log.Warn("Refusing a caller whose access could not be checked", zap.Error(err))
		public = s.unchecked(err)
	default:
		s.log.Error("A request failed", zap.Error(err))
		public = failure(http.StatusInternalServerError, metav1.StatusReasonInternalError, "the request failed; see the server's log")
	}
	return &public.status
}

// unchecked says why a review could not be made, and when the API server last answered.
func (s *Server) unchecked(err error) *publicError {
	public := failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "%v; see the service's log", access.ErrUnavailable)
	if trouble := feed.ServerCause(err); trouble != "" {
		public.status.Message = fmt.Sprintf("%s, so %v", trouble, access.ErrUnavailable)
	}
	if last := s.feeds.LastContact(); !last.IsZero() {
		return public.because("LastContact", last.UTC().Format(time.RFC3339))
	}
	return public
}

func (s *Server) unauthenticated() *publicError {
	err := failure(http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "%v", access.ErrUnauthenticated)
	if s.owner != nil {
		err.status.Message += ": the system does not say that you are the user who started the service, so give the token in the URL that it printed"
		return err.because("Owner", tokenParameter)
	}
	if len(s.options.Audiences) == 0 {
		return err
	}
	audience := s.options.Audiences[0]
	err.status.Message += fmt.Sprintf(", meant for the audience %s, as from kubectl create token NAME --audience %[1]s", audience)
	return err.because("Audience", audience)
}

func (s *Server) writeStatus(w http.ResponseWriter, r *http.Request, status *metav1.Status) {
	switch status.Code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", "GET, HEAD")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	s.outlet.send(w, r, head{code: int(status.Code)}, line(status))
}
