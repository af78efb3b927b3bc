package server

import (
	"crypto/tls"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/cert"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || (err != nil && !strings.Contains(err.Error(), text)) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestOnlyLoopbackMayGoWithoutTLSAndDelegation(t *testing.T) {
	for listen, loopback := range map[string]bool{
		"127.0.0.1:0": true, "127.1.2.3:80": true, "[::1]:80": true, "LOCALHOST:80": true,
		":80": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1:80": false, "localhost.example:80": false,
	} {
		for _, secured := range []struct{ tls, delegated bool }{{}, {true, false}, {false, true}, {true, true}} {
			o := DefaultOptions()
			o.Listen, o.DelegateAccess = listen, secured.delegated
			if secured.tls {
				o.CertFile, o.KeyFile = "crt", "key"
			}
			if err := o.Validate(); (err == nil) != (loopback || (secured.tls && secured.delegated)) {
				t.Errorf("%s with %+v: %v", listen, secured, err)
			}
		}
	}
}

func TestCheckRequest(t *testing.T) {
	for name, test := range map[string]struct {
		method, url, header, body string
		delegated                 bool
		want                      int32
	}{
		"localhost":                     {url: "http://localhost:1/ducks"},
		"IPv6 loopback":                 {url: "http://[::1]:1/ducks"},
		"foreign host":                  {url: "http://localhost.example/ducks", want: 403},
		"any host with tokens":          {url: "https://duckwatch.example/ducks", header: "Origin: https://duckwatch.example", delegated: true},
		"foreign origin with tokens":    {url: "https://duckwatch.example/ducks", header: "Origin: https://other.example", delegated: true, want: 403},
		"origin on another port":        {url: "http://localhost:1/ducks", header: "Origin: http://localhost:2", want: 403},
		"null origin":                   {url: "http://localhost:1/ducks", header: "Origin: null", want: 403},
		"image on another site":         {url: "http://localhost:1/ducks/source", header: "Sec-Fetch-Site: cross-site", want: 403},
		"link to the page from another": {url: "http://localhost:1/", header: "Sec-Fetch-Site: cross-site"},
		"write":                         {method: "DELETE", url: "http://localhost/ducks", want: 405},
		"body":                          {url: "http://localhost/ducks", body: "x", want: 413},
		"long URL":                      {url: "http://localhost/" + strings.Repeat("a", maxURLBytes), want: 414},
	} {
		t.Run(name, func(t *testing.T) {
			r := httptest.NewRequest(test.method, test.url, strings.NewReader(test.body))
			if name, value, ok := strings.Cut(test.header, ": "); ok {
				r.Header.Set(name, value)
			}
			var got int32
			if public, ok := errors.AsType[*publicError](checkRequest(r, test.delegated)); ok {
				got = public.status.Code
			}
			if got != test.want {
				t.Errorf("got %d, want %d", got, test.want)
			}
		})
	}
}

func TestParseQuery(t *testing.T) {
	for raw, want := range map[string]string{
		"namespace=&labelSelector=&watch=1":      "",
		"token=A":                                "",
		"state=ready,+pending&state=malformed":   "",
		"labelSelector=a+in+(b,c)":               "",
		"namespace=*":                            "",
		"namespace=*,a":                          `"*" is not the name of a namespace`,
		"labelselector=a":                        `unknown parameter "labelselector"`,
		"labelSelector=a+in+(":                   "labelSelector: ",
		"namespace=Team":                         `"Team" is not the name of a namespace`,
		"verdict=ready":                          `"ready" is not one of [conforms pending malformed]`,
		"watch=yes":                              `"yes" is not true or false`,
		"watch=true&timeoutSeconds=-1":           "not a number of seconds",
		"timeoutSeconds=1":                       "needs watch=true",
		"health=failed,degraded&name=a&limit=0":  "",
		"health=ready":                           `"ready" is not one of [failed degraded`,
		"limit=-1":                               "not a number of items",
		"limit=1&watch=true":                     "are for lists",
		"continue=e30":                           "not the metadata.continue of a list",
		"continue=*":                             "not the metadata.continue of a list",
		"as=table":                               "not one of [objects rows]",
		"namespace=%zz":                          "cannot read the query",
		"namespace=" + strings.Repeat("a,", 101): "at most 100 values",
	} {
		_, err := parseQuery(raw, objectParameters...)
		wantError(t, err, want)
	}
}

func TestInternalErrorsAreNotSent(t *testing.T) {
	s := &Server{log: zap.NewNop()}
	if status := s.statusOf(t.Context(), errors.New("private")); status.Code != 500 || strings.Contains(status.Message, "private") {
		t.Errorf("got %+v", status)
	}
}

func TestRenewedCertificateIsPickedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "pair.pem")
		write := func(data []byte) {
			if err := os.WriteFile(file, data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		issue := func(host string) {
			certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
			wantError(t, err, "")
			write(append(certificate, key...))
		}
		_, err := newTLSConfig(file, file, zap.NewNop())
		wantError(t, err, "pair.pem")
		issue("first")
		config, err := newTLSConfig(file, file, zap.NewNop())
		wantError(t, err, "")
		wantServed := func(host string) {
			t.Helper()
			time.Sleep(2 * certificateAge)
			served, err := config.GetCertificate(&tls.ClientHelloInfo{})
			wantError(t, errors.Join(err, served.Leaf.VerifyHostname(host)), "")
		}
		write([]byte("half written"))
		wantServed("first")
		issue("second")
		wantServed("second")
	})
}
