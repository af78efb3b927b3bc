package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

// pondOf returns a server with many CRDs of about 20 KB, its kubeconfig and their resources.
func pondOf(b *testing.B, kinds int) (*pond.Server, string, []schema.GroupVersionResource) {
	server, kubeconfig := newPond(b)
	base, err := manifest.CRD(objectsIn(b, "crds.yaml")[0])
	must(b, err)
	for i := range 100 {
		base.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties[fmt.Sprint("field", i)] =
			apiextensionsv1.JSONSchemaProps{Type: "string", Description: strings.Repeat("Some words. ", 14)}
	}

	var group errgroup.Group
	group.SetLimit(8)
	resources := make([]schema.GroupVersionResource, kinds)
	for i := range kinds {
		crd := base.DeepCopy()
		crd.Spec.Group = fmt.Sprintf("g%d.example", i/5)
		crd.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: fmt.Sprintf("K%d", i), Plural: fmt.Sprintf("k%ds", i)}
		crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
		resources[i] = schema.GroupVersionResource{Group: crd.Spec.Group, Version: "v1", Resource: crd.Spec.Names.Plural}
		group.Go(func() error { return server.InstallCRD(b.Context(), crd) })
	}
	must(b, group.Wait())
	fixture.Binary(b, "duckwatch")
	return server, kubeconfig, resources
}

// BenchmarkGetOver200Kinds times the whole command, discovery included, over
// CRDs that are found by their schemas and hold five objects each.
func BenchmarkGetOver200Kinds(b *testing.B) {
	const kinds, objects = 200, 5
	server, kubeconfig, resources := pondOf(b, kinds)
	for _, resource := range resources {
		fixture.For(b, server.Config(), resource).PutMany(b, objects, func(i int) map[string]any {
			return fixture.YAML(b, fmt.Sprintf(`{metadata: {name: o%d}, status: {conditions: [{type: Ready, status: "True"}]}}`, i))
		})
	}

	for b.Loop() {
		got := command.Run(b, kubeconfig, "get conditions -A --no-headers")
		if rows := strings.Count(got.Stdout, "\n"); got.Status != 0 || rows != kinds*objects {
			b.Fatalf("status %d and %d rows, want 0 and %d:\n%s", got.Status, rows, kinds*objects, got.Stderr)
		}
	}
}

// BenchmarkWhyOver200Kinds times the whole command, discovery included, on an
// object that owns 5,000 others of 200 kinds. One of them has failed.
func BenchmarkWhyOver200Kinds(b *testing.B) {
	const kinds, objects = 200, 25
	server, kubeconfig, resources := pondOf(b, kinds)
	root := fixture.For(b, server.Config(), resources[0]).PutYAML(b, `{metadata: {name: root}, `+progressing+`}`)
	for k, resource := range resources {
		fixture.For(b, server.Config(), resource).PutMany(b, objects, func(i int) map[string]any {
			status := healthy
			if k == kinds-1 && i == 0 {
				status = failed
			}
			return fixture.YAML(b, fmt.Sprintf(`{metadata: {name: o%d, %s}, %s}`, i, ownedBy(root), status))
		})
	}

	for b.Loop() {
		got := command.Run(b, kubeconfig, "why k0s/root")
		if got.Status != 1 || !strings.Contains(got.Stdout, "Cause: K199/o0 is failed") || strings.Contains(got.Stdout, "Not read") {
			b.Fatalf("got %+v", got)
		}
	}
}
