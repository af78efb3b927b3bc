package gate_test

import (
	"context"
	"fmt"
	"log"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/gate"
	"github.com/duckwatch/duckwatch/test/pond"
)

// An installer applies a release, and waits for it. Here one database fails.
func ExampleWait() {
	config, stop := startCluster()
	defer stop()
	applied := []*unstructured.Unstructured{
		apply(config, "orders", `{type: Ready, status: "True"}`),
		apply(config, "payments", `{type: Stalled, status: "True", reason: QuotaExceeded, message: no disk is left}`),
	}

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	result, err := gate.Wait(ctx, config, applied, gate.Options{Namespace: "shop"})
	if result == nil {
		log.Panic(err) // otherwise err only sums up a result that is not gate.Met
	}
	fmt.Println(result.Outcome)
	for _, item := range result.Items {
		fmt.Println(item)
	}
	for _, c := range result.Causes {
		fmt.Println("because of", c.Cause.Ref, c.Cause.Reason)
	}
	// Output:
	// failed
	// database.example.com/orders is healthy
	// database.example.com/payments: failed (QuotaExceeded: no disk is left)
	// because of Database/payments QuotaExceeded
}

// apply creates a Database with a condition that its controller would give it.
func apply(config *rest.Config, name, condition string) *unstructured.Unstructured {
	obj := parse[unstructured.Unstructured](`{apiVersion: example.com/v1, kind: Database, metadata: {name: ` + name + `}, status: {conditions: [` + condition + `]}}`)
	databases := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "databases"})
	obj, err := databases.Namespace("shop").Create(context.Background(), obj, metav1.CreateOptions{})
	check(err)
	return obj
}

func startCluster() (_ *rest.Config, stop func()) {
	server, err := pond.Start(context.Background(), pond.Options{})
	check(err)
	check(server.InstallCRD(context.Background(), parse[apiextensionsv1.CustomResourceDefinition](`
metadata: {name: databases.example.com}
spec:
  group: example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)))
	return server.Config(), func() { check(server.Stop()) }
}

func parse[T any](text string) *T {
	value := new(T)
	check(yaml.Unmarshal([]byte(text), value))
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
