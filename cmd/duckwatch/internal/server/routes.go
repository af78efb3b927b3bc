package server

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/page"
)

// tokenParameter carries the owner's token. A Kubernetes token is never taken from a URL.
const tokenParameter = "token"

// A handler answers a request, or returns an error before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

// A callerHandler answers a caller that has been let in.
type callerHandler func(http.ResponseWriter, *http.Request, *access.Caller) error

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range map[string]handler{
		"/livez":                 s.serveLive,
		"/readyz":                s.serveReady,
		"/{$}":                   s.servePage,
		"/ducks":                 s.admit(s.serveDucks),
		"/ducks/{duck}":          s.admit(s.serveObjects),
		"/why/{resource}/{name}": s.admit(s.serveWhy),
		"/metrics":               s.admitScraper,
		"/":                      s.admit(serveUnknown),
	} {
		mux.Handle(pattern, s.metrics.instrument(strings.TrimSuffix(pattern, "{$}"), s.guard(h)))
	}
	return mux
}

// guard applies what holds for every route, and turns an error into a Status.
func (s *Server) guard(next handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		if r.ContentLength != 0 { // net/http would wait for ever for the rest of a body that is refused
			w.Header().Set("Connection", "close")
			_ = http.NewResponseController(w).SetReadDeadline(started.Add(time.Second)) // fails only if the client has gone
		}
		err := checkRequest(r, s.reviewer != nil)
		if err == nil {
			err = next(w, r)
		}
		if err != nil {
			s.writeStatus(w, r, s.statusOf(r.Context(), err))
		}
		s.log.Debug("Answered", zap.String("path", r.URL.Path), zap.Duration("took", time.Since(started)), zap.Error(err))
	}
}

// admit authenticates the caller, and holds a place for it among the clients.
func (s *Server) admit(next callerHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.authenticate(r)
		if err != nil {
			return err
		}
		return s.clients.serve(w, r, caller, next)
	}
}

func (s *Server) authenticate(r *http.Request) (*access.Caller, error) {
	switch {
	case s.reviewer != nil:
		return s.reviewer.Authenticate(r.Context(), bearerToken(r))
	case s.owner.Admits(connectionOf(r), cmp.Or(r.URL.Query().Get(tokenParameter), bearerToken(r))):
		return nil, nil
	}
	return nil, access.ErrUnauthenticated
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// servePage gives a browser that has no token the page as the body of its 401.
// The page holds nothing from the cluster, and asks for a token itself.
func (s *Server) servePage(w http.ResponseWriter, r *http.Request) error {
	code := http.StatusOK
	if _, err := s.authenticate(r); errors.Is(err, access.ErrUnauthenticated) && strings.Contains(r.Header.Get("Accept"), "text/html") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		code = http.StatusUnauthorized
	} else if err != nil {
		return err
	}
	document, policy := page.Assemble()
	w.Header().Set("Content-Security-Policy", policy)
	s.outlet.send(w, r, head{code: code, contentType: "text/html; charset=utf-8"}, document)
	return nil
}

func (*Server) serveLive(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "ok\n") // a client that has gone needs no answer
	return nil
}

// serveReady is open to anyone, so it names no duck.
func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) error {
	if err := r.Context().Err(); err != nil {
		return err
	}
	for _, lease := range s.pinned {
		select {
		case <-lease.Settled:
		default:
			return failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "check ducks-synced failed: the caches are still filling")
		}
	}
	return s.serveLive(w, r)
}

func serveUnknown(http.ResponseWriter, *http.Request, *access.Caller) error {
	return failure(http.StatusNotFound, metav1.StatusReasonNotFound, "no such path; there are /, /ducks, /ducks/DUCK, /why/RESOURCE/NAME, /metrics, /livez and /readyz")
}
