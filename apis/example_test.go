package apis_test

import (
	"fmt"
	"log"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
)

func Example() {
	var certificate unstructured.Unstructured
	err := certificate.UnmarshalJSON([]byte(`{
		"apiVersion": "example.com/v1", "kind": "Certificate", "metadata": {"name": "tls", "generation": 3},
		"status": {"observedGeneration": "2", "conditions": [{"type": "Ready", "status": true}]}}`))
	if err != nil {
		log.Fatal(err)
	}
	report := apis.ConditionsDuck.Examine(&certificate)
	fmt.Println(report.Verdict, report.State, report.Message)
	for _, liberty := range report.Liberties {
		fmt.Println(liberty.Path+":", liberty.Note)
	}
	// Output:
	// conforms not-ready observedGeneration is 2 and generation is 3
	// status.observedGeneration: a numeric string, read as an integer
	// status.conditions[0].status: a boolean, read as True or False
}

func ExampleLoad() {
	ducks, err := apis.Load(strings.NewReader(`
apiVersion: discovery.knative.dev/v1alpha1
kind: ClusterDuckType
metadata: {name: scheduleds.example.com}
spec:
  names: {singular: scheduled}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec: {required: [schedule], properties: {schedule: {type: string}}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ducks[0], "requires", ducks[0].Required)
	// Output: scheduled requires [spec.schedule]
}
