// Package samples holds duckpond's sample kinds and the story that their objects act out.
package samples

import (
	_ "embed"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

//go:embed schemas.yaml
var schemasYAML []byte

type kind struct {
	group, name, shortName string
	// duck is the duck that the CRD's label claims.
	duck string
	// urlPath is the field that kubectl shows as the URL.
	urlPath string
}

var (
	website = kind{"web.pond.example", "Website", "site", "addressable", ".status.address.url"}
	queue   = kind{"messaging.pond.example", "Queue", "q", "addressable", ".status.address.url"}
	ticker  = kind{"messaging.pond.example", "Ticker", "tick", "source", ".status.sinkUri"}
)

func (k kind) gvr() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: strings.ToLower(k.name) + "s"}
}

func (k kind) crd() (*apiextensionsv1.CustomResourceDefinition, error) {
	var schemas map[string]*apiextensionsv1.JSONSchemaProps
	if err := yaml.UnmarshalStrict(schemasYAML, &schemas); err != nil {
		return nil, err
	}
	gvr := k.gvr()
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: gvr.GroupResource().String(), Labels: map[string]string{"duck.knative.dev/" + k.duck: "true"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: k.group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: k.name, Plural: gvr.Resource, ShortNames: []string{k.shortName}, Categories: []string{"all"},
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: gvr.Version, Served: true, Storage: true,
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: schemas[k.name]},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{
					{Name: "URL", Type: "string", JSONPath: k.urlPath},
					{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`},
					{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`},
					{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
				},
			}},
		},
	}, nil
}
