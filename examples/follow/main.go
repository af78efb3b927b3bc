// Follow prints the address of everything that has one, whatever its kind, and
// says whether that is all. With -watch it goes on to print each change. Run it
// with KUBECONFIG set to the path that duckpond prints.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func main() {
	keepOn := flag.Bool("watch", false, "print each change, until Ctrl-C")
	flag.Parse()
	if err := run(*keepOn); err != nil {
		log.Fatal(err)
	}
}

func run(keepOn bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return err
	}
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return err
	}
	finder, err := kinds.NewFinder(config)
	if err != nil {
		return err
	}
	factory := informerfactory.New(client, informerfactory.Options{})
	defer factory.Close()

	flock, err := follow.Start[*apis.Addressable](ctx, factory, finder, apis.AddressableDuck, informerfactory.Scope{})
	if err != nil {
		return err
	}
	defer flock.Stop()
	if keepOn {
		return printChanges(ctx, flock)
	}

	items, err := flock.List(metav1.NamespaceAll, labels.Everything()) // some may come with an error
	for _, item := range items {
		fmt.Println(item.Kind.Kind, item.Object.Name, item.Object.URL())
	}
	if err != nil {
		return fmt.Errorf("there may be more: %w", err)
	}
	return flock.Kinds().Err()
}

func printChanges(ctx context.Context, flock *follow.Flock[*apis.Addressable]) error {
	_, err := flock.SubscribeWithSync(func(event follow.Event[*apis.Addressable]) {
		switch {
		case event.Type != informerfactory.SyncChanged:
			fmt.Println(event.Type, event.Target.Kind.Kind, event.Object.Name)
		case event.Coverage.Err() == nil:
			fmt.Println("That is all, of", len(event.Coverage.Kinds), "kinds.")
		case event.Coverage.Settled():
			fmt.Println("There may be more:", event.Coverage.Err())
		}
	})
	if err == nil {
		<-ctx.Done()
	}
	return err
}
