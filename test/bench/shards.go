package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/pond"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	shardsName     = "shards"
	shardCount     = 4
	shardedObjects = 1000
)

// measureShards prints what each shard of a collection is sent. It uses a pond,
// which is new enough to filter by shard.
func measureShards(ctx context.Context, w io.Writer) (err error) {
	log.Printf("Loading %d custom resources to shard", shardedObjects)
	if err := utilfeature.DefaultMutableFeatureGate.Set("ShardedListAndWatch=true"); err != nil {
		return err
	}
	server, err := pond.Start(ctx, pond.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	if err := installServices(ctx, server.InstallCRD); err != nil {
		return err
	}
	client := dynamic.NewForConfigOrDie(server.Config()).Resource(services).Namespace(metav1.NamespaceDefault)
	if err := each(shardedObjects, func(n int) error {
		obj, err := serviceModel(n)
		if err == nil {
			_, err = write(ctx, client, obj)
		}
		return err
	}); err != nil {
		return err
	}

	_, whole, err := receive(ctx, server.Config(), informerfactory.Shard{})
	if err != nil {
		return err
	}
	printHeader(w, fmt.Sprintf("%d custom resources of %.1f MB, in shards by UID", shardedObjects, whole/1e6), "Shard", "Objects", "Share of the bytes")
	for i := range shardCount {
		shard := informerfactory.Shard{Index: i, Count: shardCount}
		objects, bytes, err := receive(ctx, server.Config(), shard)
		if err != nil {
			return err
		}
		printRow(w, shard.String(), fmt.Sprint(objects), fmt.Sprintf("%.3f", bytes/whole))
	}
	return nil
}

// receive syncs a lease, and counts the bytes of the responses.
func receive(ctx context.Context, config *rest.Config, shard informerfactory.Shard) (objects int, bytes float64, err error) {
	var count atomic.Int64
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &count} })
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return 0, 0, err
	}
	factory := informerfactory.New(client, informerfactory.Options{})
	defer factory.Close()
	lease, err := informerfactory.Acquire[*apis.Addressable](ctx, factory, services, informerfactory.Scope{Shard: shard})
	if err != nil {
		return 0, 0, err
	}
	all, err := lease.List(metav1.NamespaceAll, nil)
	return len(all), float64(count.Load()), err
}

type countingTransport struct {
	next  http.RoundTripper
	count *atomic.Int64
}

func (t countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = countingBody{response.Body, t.count}
	}
	return response, err
}

type countingBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (b countingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count.Add(int64(n))
	return n, err
}
