package why_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
	"github.com/duckwatch/duckwatch/why"
)

func Example() {
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(`
apiVersion: pki.example/v1
kind: Certificate
metadata: {namespace: shop, name: web}
spec: {issuerRef: {kind: Issuer, name: corp}}
status: {conditions: [{type: Ready, status: "False", reason: Pending, message: the issuer is not ready}]}
---
apiVersion: pki.example/v1
kind: Issuer
metadata: {namespace: shop, name: corp}
status: {conditions: [{type: Ready, status: "False", reason: Error, message: its key has expired}]}
`, "---") {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), obj); err != nil {
			log.Fatal(err)
		}
		objects = append(objects, obj)
	}

	walker, _ := why.InDump(objects, why.Options{})
	tree, err := walker.Walk(context.Background(), why.Ref{Group: "pki.example", Kind: "Certificate", Namespace: "shop", Name: "web"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tree)
	// Output:
	// Certificate/web  progressing: Pending: the issuer is not ready
	// └─ spec.issuerRef → Issuer/corp  degraded: Error: its key has expired
	//
	// Cause: Issuer/corp is degraded: Error: its key has expired
	//   Certificate/web names Issuer/corp in spec.issuerRef
}

func ExampleOnCluster() {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", clientcmd.RecommendedHomeFile)
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1 // a walk bounds its own requests
	client, err := watchproxy.NewClient(config)
	if err != nil {
		log.Fatal(err)
	}
	finder, err := kinds.NewFinder(config)
	if err != nil {
		log.Fatal(err)
	}
	survey, err := finder.Survey(ctx, 0)
	if err != nil {
		log.Fatal(err)
	}

	report, err := why.OnCluster(client, survey, why.Options{}).ExplainNamespace(ctx, "shop")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
}
