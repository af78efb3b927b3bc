// Package cli_test runs the built duckwatch against a real API server.
package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPond returns an empty server and its kubeconfig.
func newPond(t testing.TB) (*pond.Server, string) {
	t.Helper()
	server, kubeconfig := pond.New(t), filepath.Join(t.TempDir(), "kubeconfig")
	must(t, server.WriteKubeconfig(kubeconfig))
	return server, kubeconfig
}

func objectsIn(t testing.TB, name string) []*unstructured.Unstructured {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "files", name))
	must(t, err)
	objects, err := manifest.Decode(strings.NewReader(string(text)))
	must(t, err)
	return objects
}

// stockedPond returns a server that holds the CRDs and objects of testdata/files.
func stockedPond(t testing.TB) (*pond.Server, string) {
	t.Helper()
	server, kubeconfig := newPond(t)
	for _, obj := range objectsIn(t, "crds.yaml") {
		crd, err := manifest.CRD(obj)
		must(t, err)
		must(t, server.InstallCRD(t.Context(), crd))
	}
	for _, obj := range objectsIn(t, "objects.yaml") {
		fixture.For(t, server.Config(), obj.GroupVersionKind().GroupVersion().WithResource("sites")).Put(t, obj.Object)
	}
	return server, kubeconfig
}

// addressable makes a kind that is found by its label.
func addressable(kind string) []fixture.Option {
	return []fixture.Option{
		fixture.Group("test.example"), fixture.Names(kind, strings.ToLower(kind)+"s"),
		fixture.Labels(map[string]string{"duck.knative.dev/addressable": "true"}),
	}
}

func at(name, url string) string {
	return `{metadata: {name: ` + name + `}, status: {address: {url: "` + url + `"}}}`
}
