// Quickstart prints the address of each of duckpond's sample websites, from a
// live cache. Run it with KUBECONFIG set to the path that duckpond prints.
package main

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func main() {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err == nil {
		err = run(context.Background(), config)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config *rest.Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	client, err := watchproxy.NewClient(config)
	if err != nil {
		return err
	}
	factory := &informerfactory.TypedInformerFactory{Client: client, Type: &duckv1.AddressableType{}, StopChannel: ctx.Done()}
	_, lister, err := factory.Get(ctx, schema.GroupVersionResource{Group: "web.pond.example", Version: "v1", Resource: "websites"})
	if err != nil {
		return err
	}
	websites, err := lister.ByNamespace("default").List(labels.Everything()) // each is a *duckv1.AddressableType

	for _, obj := range websites {
		if website := obj.(*duckv1.AddressableType); website.Status.Address != nil {
			fmt.Println(website.Name, website.Status.Address.URL)
		}
	}
	return err
}
