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
)

// BenchmarkGetOver200Kinds times the whole command, discovery included, over
// CRDs of about 20 KB that are found by their schemas and hold five objects each.
func BenchmarkGetOver200Kinds(b *testing.B) {
	const kinds, objects = 200, 5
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
	for _, resource := range resources {
		fixture.For(b, server.Config(), resource).PutMany(b, objects, func(i int) map[string]any {
			return fixture.YAML(b, fmt.Sprintf(`{metadata: {name: o%d}, status: {conditions: [{type: Ready, status: "True"}]}}`, i))
		})
	}
	fixture.Binary(b, "duckwatch")

	for b.Loop() {
		got := command.Run(b, kubeconfig, "get conditions -A --no-headers")
		if rows := strings.Count(got.Stdout, "\n"); got.Status != 0 || rows != kinds*objects {
			b.Fatalf("status %d and %d rows, want 0 and %d:\n%s", got.Status, rows, kinds*objects, got.Stderr)
		}
	}
}
