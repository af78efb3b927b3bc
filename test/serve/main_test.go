// Package serve tests the service against a real API server.
package serve

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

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

// A rig is the built service. It reaches the API server through a proxy, and
// its addressable duck has only the kinds of one test.
type rig struct {
	servetest.Client
	proxy *faultproxy.Proxy
	label map[string]string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return &rig{proxy: faultproxy.New(t, api.Config(), faultproxy.Options{}), label: map[string]string{"test": rand.Text()}}
}

// rigDuck replaces the built-in addressable, whose kinds all tests would share.
const rigDuck = `
apiVersion: discovery.knative.dev/v1alpha1
kind: ClusterDuckType
metadata: {name: addressables.test.example.com}
spec:
  names: {name: Addressable, plural: addressables, singular: addressable}
  selectors: [{labelSelector: test=%s}]
  versions:
  - name: v1
    additionalPrinterColumns: [{name: URL, type: string, jsonPath: .status.address.url}]
    schema:
      openAPIV3Schema:
        properties:
          status:
            type: object
            properties:
              address: {type: object, properties: {url: {type: string}}}
`

func (r *rig) install(t *testing.T, opts ...fixture.Option) *fixture.Kind {
	t.Helper()
	return fixture.Install(t, api.Config(), append(opts, fixture.Labels(r.label))...)
}

// start runs duckwatch serve with more arguments, and makes it the one that the rig asks.
func (r *rig) start(t *testing.T, args ...string) *servetest.Process {
	t.Helper()
	ducks := filepath.Join(t.TempDir(), "ducks.yaml")
	must(t, os.WriteFile(ducks, fmt.Appendf(nil, rigDuck, r.label["test"]), 0o600))
	service := servetest.Start(t, r.proxy.Kubeconfig(t), append(args, "--ducks", ducks)...)
	r.Client = service.Client
	return service
}

// awaitDescribed waits until what /ducks says of the rig's duck holds each text.
func (r *rig) awaitDescribed(t *testing.T, texts ...string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		var ducks struct{ Ducks []json.RawMessage }
		must(t, json.Unmarshal([]byte(r.Want(t, 200, "/ducks").Body), &ducks))
		for _, item := range ducks.Ducks {
			lacks := func(text string) bool { return !bytes.Contains(item, []byte(text)) }
			if !lacks(`"name":"addressable"`) && !slices.ContainsFunc(texts, lacks) {
				return nil
			}
		}
		return fmt.Errorf("want addressable with %q, got %s", texts, ducks.Ducks)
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
