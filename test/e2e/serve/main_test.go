//go:build e2e

// Package serve tests the built service against kube-apiserver, with RBAC, and
// its page in Chromium.
package serve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

var (
	api         *cluster.Server
	must        = servetest.Must
	addressable = fixture.Labels(map[string]string{"duck.knative.dev/addressable": "true"})
)

const (
	listAll  = "/ducks/addressable"
	watchAll = "/ducks/addressable?watch=true"
)

// The tests share the addressable duck of one cluster, so they run one at a time.
func TestMain(m *testing.M) {
	flag.Parse()
	authorizer, stopAuthorizer, err := startAuthorizer()
	if err != nil {
		log.Fatal(err)
	}
	if api, err = cluster.Start(context.Background(), cluster.Options{ExtraArgs: append(authorizer, "--enable-bootstrap-token-auth")}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	stopAuthorizer()
	if err := api.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func adminKubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, api.WriteKubeconfig(path))
	return path
}

// newCertificate returns a folder with tls.crt and tls.key, and an HTTP/2 client that trusts them.
func newCertificate(t testing.TB) (string, *http.Client) {
	t.Helper()
	credentials, err := serving.NewCredentials()
	must(t, err)
	dir, roots := t.TempDir(), x509.NewCertPool()
	must(t, os.WriteFile(filepath.Join(dir, "tls.crt"), credentials.Cert, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tls.key"), credentials.Key, 0o600))
	roots.AppendCertsFromPEM(credentials.Cert)
	return dir, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
}

// startDelegated serves with TLS and delegated access, and checks streams often.
func startDelegated(t testing.TB, kubeconfig string, args ...string) *servetest.Process {
	t.Helper()
	dir, client := newCertificate(t)
	service := servetest.Start(t, kubeconfig, append([]string{
		"--delegate-access", "--recheck-interval=200ms",
		"--tls-cert-file", filepath.Join(dir, "tls.crt"), "--tls-private-key-file", filepath.Join(dir, "tls.key"),
	}, args...)...)
	service.HTTP = client
	return service
}

func put(t *testing.T, kind *fixture.Kind, namespace, name string) {
	t.Helper()
	kind.PutYAML(t, `{metadata: {namespace: "`+namespace+`", name: `+name+`}, status: {address: {url: "http://a"}}}`)
}

func wantNoMention(t *testing.T, what, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("%s mentions %q: %s", what, secret, text[max(0, i-200):min(len(text), i+200)])
		}
	}
}
