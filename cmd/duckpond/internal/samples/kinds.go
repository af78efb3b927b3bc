// Package samples holds duckpond's sample kinds and the story that their objects act out.
package samples

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/duckwatch/duckwatch/test/pond"
)

//go:embed schemas.yaml
var schemasYAML []byte

type kind struct {
	group, name, shortName string
	// duck is the duck that the CRD's label claims, if any.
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
	meta := metav1.ObjectMeta{Name: gvr.GroupResource().String()}
	columns := []apiextensionsv1.CustomResourceColumnDefinition{
		{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`},
		{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`},
		{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
	}
	if k.duck != "" {
		meta.Labels = map[string]string{"duck.knative.dev/" + k.duck: "true"}
		columns = slices.Insert(columns, 0, apiextensionsv1.CustomResourceColumnDefinition{Name: "URL", Type: "string", JSONPath: k.urlPath})
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: meta,
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: k.group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: k.name, Plural: gvr.Resource, ShortNames: []string{k.shortName}, Categories: []string{"all"},
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: gvr.Version, Served: true, Storage: true,
				Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: schemas[k.name]},
				Subresources:             &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: columns,
			}},
		},
	}, nil
}

func install(ctx context.Context, server *pond.Server, kinds ...kind) error {
	for _, k := range kinds {
		crd, err := k.crd()
		if err != nil {
			return fmt.Errorf("read the schema of %s: %w", k.name, err)
		}
		if err := server.InstallCRD(ctx, crd); err != nil {
			return err
		}
	}
	return nil
}
