package watchline

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

func TestASecretsAnnotationsArePrintedOnlyWithItsData(t *testing.T) {
	const key = "deployer.example/original"
	stored := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": "a", "annotations": map[string]any{key: "sesame"}},
		}}
	}
	withColumn := &duck.Definition{Spec: duck.Spec{Columns: []duck.Column{{Value: func(obj duck.Object) string { return obj.GetAnnotations()[key] }}}}}
	metadata := duck.ShapeOf(&metav1.PartialObjectMetadata{})
	for name, tc := range map[string]struct {
		obj   duck.Object
		shown bool
	}{
		"its health":       {duck.Convert(apis.HealthDuck, stored("Secret")), false},
		"a duck of a file": {stored("Secret"), false},
		"a stub":           {duck.Stub(metadata, stored("Secret")), false},
		"a stand-in":       {duck.StandIn(metadata, stored("Secret")), false},
		"the whole Secret": {duck.Convert(duck.ShapeOf(&corev1.Secret{}), stored("Secret")), true},
		"another kind":     {duck.Convert(metadata, stored("ConfigMap")), true},
	} {
		line, err := For(watch.Deleted, tc.obj).Line()
		if err != nil || !strings.Contains(string(line), key) || strings.Contains(string(line), "sesame") != tc.shown {
			t.Errorf("%s: got %s, %v", name, line, err)
		}
		if cell := withColumn.Cells(tc.obj)[0]; (cell == "sesame") != tc.shown {
			t.Errorf("%s: its column shows %q", name, cell)
		}
		if tc.obj.GetAnnotations()[key] != "sesame" {
			t.Errorf("%s: the shared object was changed", name)
		}
	}
}
