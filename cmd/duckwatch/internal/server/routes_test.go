package server

import (
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// An unknownConn is a connection that the system knows nothing of.
type unknownConn struct{ net.Conn }

func (unknownConn) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
func (unknownConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func TestUnknownCallerOnLoopbackNeedsTheToken(t *testing.T) {
	s, err := newServer(&rest.Config{Host: "unused.invalid"}, DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	defer s.factory.Close()
	defer s.feeds.Close()
	want := func(code int, target, header string) {
		t.Helper()
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(withConnection(t.Context(), unknownConn{}), "GET", "http://localhost"+target, nil)
		r.Header.Set("Authorization", header)
		if s.routes().ServeHTTP(w, r); w.Code != code || strings.Contains(w.Body.String(), s.owner.Token) {
			t.Errorf("%s with %q: %d, want %d and no token: %s", target, header, w.Code, code, w.Body)
		}
	}
	for _, path := range []string{"/", "/ducks", "/ducks/health", "/why/pods/a", "/metrics", "/geese"} {
		want(401, path, "")
		want(401, path+"?token=wrong", "Bearer wrong")
	}
	for path, code := range map[string]int{"/": 200, "/metrics": 200, "/ducks/goose": 404} {
		want(code, path+"?token="+s.owner.Token, "")
		want(code, path, "Bearer "+s.owner.Token)
	}
	want(200, "/livez", "")
	want(200, "/readyz", "")
}
