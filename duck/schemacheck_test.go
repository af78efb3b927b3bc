package duck_test

import (
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

func TestCheckSchemaAgreesWithTheServersPruning(t *testing.T) {
	const preserve = "x-kubernetes-preserve-unknown-fields: true"
	for _, status := range []string{
		preserve,
		"additionalProperties: true",
		"additionalProperties: true, " + preserve,
		"additionalProperties: {" + preserve + "}",
		"additionalProperties: {type: object, additionalProperties: true}",
		"properties: {address: {type: object, additionalProperties: true}}",
	} {
		props := fromYAML[*apiextensionsv1.JSONSchemaProps](t, "type: object\nproperties: {status: {type: object, "+status+"}}")
		var internal apiextensions.JSONSchemaProps
		if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, &internal, nil); err != nil {
			t.Fatal(err)
		}
		structural, err := schema.NewStructural(&internal)
		if err != nil {
			t.Fatal(err)
		}
		obj := widgetWith(t, `status: {address: {url: "http://a"}}`).Object
		pruning.Prune(obj, structural, true)
		_, kept, _ := unstructured.NestedString(obj, "status", "address", "url")

		report := apis.AddressableDuck.CheckSchema(props)
		for _, f := range report.Findings {
			if f.Required && (f.Path != "status.address.url" || (f.Fit == duck.FitPruned) == kept) {
				t.Errorf("%s: the server keeps the URL: %t; we say %+v", status, kept, f)
			}
		}
		if !kept && report.Fit != duck.FitPruned {
			t.Errorf("%s: %s, want it pruned", status, report.Fit)
		}
	}
}
