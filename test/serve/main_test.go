// Package serve tests the service against a real API server.
package serve

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
	"github.com/duckwatch/duckwatch/test/pond"
)

var api *pond.Server

var must = servetest.Must

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil { // they mostly wait
		log.Fatal(err)
	}
	var err error
	if api, err = pond.Start(context.Background(), pond.Options{}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := api.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// A rig is the service in this process, where the race detector sees it. It
// reaches the API server through a proxy, and its addressable duck has only
// the kinds of one test.
type rig struct {
	servetest.Client
	options server.Options
	proxy   *faultproxy.Proxy
	label   map[string]string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{options: server.DefaultOptions(), label: map[string]string{"test": rand.Text()}}
	spec := apis.AddressableDuck.Spec
	spec.Discovery = duck.Discovery{Labels: []labels.Selector{labels.SelectorFromSet(r.label)}}
	d, err := duck.Define(spec)
	must(t, err)
	r.options.Ducks, r.options.Listen = apis.Catalog{d}, "127.0.0.1:0"
	r.proxy = faultproxy.New(t, api.Config(), faultproxy.Options{})
	return r
}

func (r *rig) install(t *testing.T, opts ...fixture.Option) *fixture.Kind {
	t.Helper()
	return fixture.Install(t, api.Config(), append(opts, fixture.Labels(r.label))...)
}

func (r *rig) start(t *testing.T) {
	t.Helper()
	config := r.proxy.Config()
	service, err := server.Listen(config, r.options)
	must(t, err)
	done := make(chan error)
	go func() { done <- service.Run(t.Context()) }()
	r.Client = servetest.Client{URL: service.URL(), HTTP: &http.Client{Transport: &http.Transport{}}}
	t.Cleanup(func() {
		r.HTTP.CloseIdleConnections()
		must(t, <-done)
	})
}

// openWatches counts the upstream watches of a kind.
func (r *rig) openWatches(kind *fixture.Kind) (n int) {
	for _, request := range r.proxy.RequestsFor(faultproxy.AnyWatch, kind.GVR()) {
		if !request.Done {
			n++
		}
	}
	return n
}

func kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, api.WriteKubeconfig(path))
	return path
}

// The status of an addressable object in each state.
const (
	ready     = `{address: {url: "http://a"}}`
	notReady  = `{address: {url: "http://a"}, conditions: [{type: Ready, status: "False", reason: Down}]}`
	pending   = `{}`
	malformed = `{address: {url: 7}}`
)

func put(t *testing.T, kind *fixture.Kind, metadata, status string) {
	t.Helper()
	kind.PutYAML(t, fmt.Sprintf(`{metadata: {%s}, status: %s}`, metadata, status))
}
