package pond_test

import (
	"context"
	"fmt"
	"log"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/test/pond"
)

// In a test, pond.New(t) replaces Start and Stop.
func Example() {
	ctx := context.Background()
	server, err := pond.Start(ctx, pond.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer func() {
		if err := server.Stop(); err != nil {
			log.Print(err)
		}
	}()

	err = server.InstallCRD(ctx, &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets.example.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com",
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
			Scope: apiextensionsv1.NamespaceScoped,
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		},
	})
	if err != nil {
		log.Panic(err)
	}

	widgets := dynamic.NewForConfigOrDie(server.Config()).
		Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"})
	created, err := widgets.Namespace("team-a").Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": "first"},
	}}, metav1.CreateOptions{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(created.GetNamespace(), created.GetName(), created.GetGeneration())
	// Output: team-a first 1
}
