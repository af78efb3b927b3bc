package main

import (
	"cmp"
	"context"
	"log"
	"path"
	"path/filepath"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/etcd"
)

// A collection is a workload on a server of its own.
type collection struct {
	*workload
	size       int
	others     int // that the server made itself
	kubeconfig string
	server     *cluster.Server
	dynamic    dynamic.Interface
	etcd       *clientv3.Client
	changes    changer
}

func load(ctx context.Context, w *workload, size int, work string) (_ *collection, err error) {
	c := &collection{workload: w, size: cmp.Or(w.fixedSize, size)}
	log.Printf("Loading %d %s", c.size, w.title)
	// Some contestants need more than the default minute for a large list.
	if c.server, err = cluster.Start(ctx, cluster.Options{ExtraArgs: []string{"--request-timeout=" + runTimeout.String()}}); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	c.dynamic, c.kubeconfig = dynamic.NewForConfigOrDie(c.server.Config()), filepath.Join(work, string(uuid.NewUUID()))
	if err := c.server.WriteKubeconfig(c.kubeconfig); err != nil {
		return nil, err
	}
	if c.etcd, err = clientv3.New(clientv3.Config{Endpoints: []string{c.server.EtcdEndpoint()}}); err != nil {
		return nil, err
	}
	if w.resource == services {
		if err := installServices(ctx, c.server.InstallCRD); err != nil {
			return nil, err
		}
	}
	c.changes, err = w.fill(ctx, c)
	return c, err
}

func installServices(ctx context.Context, install func(context.Context, *apiextensionsv1.CustomResourceDefinition) error) error {
	crd, err := readYAML[apiextensionsv1.CustomResourceDefinition]("service-crd.yaml")
	if err != nil {
		return err
	}
	return install(ctx, crd)
}

func (c *collection) close() {
	if c.etcd != nil {
		_ = c.etcd.Close()
	}
	if err := c.server.Stop(); err != nil {
		log.Print(err)
	}
}

func (c *collection) client(namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(c.resource).Namespace(namespace)
}

// key is where the server keeps an object. Only a custom resource's has its group.
func (c *collection) key(namespace, name string) string {
	folder := c.resource.Resource
	if c.resource == services {
		folder = path.Join(services.Group, folder)
	}
	return path.Join(etcd.Prefix, folder, namespace, name)
}

// store puts an object into etcd. A server reads JSON and protobuf alike from there.
func (c *collection) store(ctx context.Context, namespace, name, encoded string) error {
	_, err := c.etcd.Put(ctx, c.key(namespace, name), encoded)
	return err
}

// awaitServer lists at etcd's present version, which the watch cache answers once it has caught up.
func (c *collection) awaitServer(ctx context.Context) error {
	now, err := c.etcd.Get(ctx, "absent")
	if err != nil {
		return err
	}
	at := metav1.ListOptions{ResourceVersion: strconv.FormatInt(now.Header.Revision, 10), FieldSelector: "metadata.name=absent"}
	return wait.PollUntilContextTimeout(ctx, time.Second, runTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := c.client(metav1.NamespaceDefault).List(ctx, at)
		return err == nil, nil
	})
}

// each calls f with the numbers below count, several at a time.
func each(count int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
