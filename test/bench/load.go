package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/etcd"
)

//go:embed workloads
var files embed.FS

type workload struct {
	name, title string
	file, crd   string
	resource    schema.GroupVersionResource
	kind        string
	// storage is the resource's folder in etcd.
	storage     string
	fixedSize   int
	contestants []string
	variety     *variety // in place of file
}

var (
	custom = &workload{
		name: "custom", title: "custom resources as Addressable", file: "service.yaml", crd: "service-crd.yaml",
		resource: schema.GroupVersionResource{Group: "serving.example.dev", Version: "v1", Resource: "services"},
		kind:     "Service", storage: "serving.example.dev/services",
		contestants: []string{
			protocol.Floor, protocol.OursDirect, protocol.OursDynamic, protocol.Knative,
			protocol.DynamicInformer, protocol.ControllerRuntime, protocol.MetadataInformer,
		},
	}
	deployments = &workload{
		name: "deployments", title: "Deployments as WithPod", file: "deployment.yaml",
		resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
		kind:     "Deployment", storage: "deployments",
		contestants: []string{
			protocol.Floor, protocol.OursDirect, protocol.OursDynamic, protocol.Knative,
			protocol.DynamicInformer, protocol.ControllerRuntime, protocol.MetadataInformer, protocol.TypedProtobuf,
		},
	}
	secrets = &workload{
		name: "secrets", title: "Secrets of 100 KB, 1% of them cached whole", file: "secret.yaml",
		resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"},
		kind:     "Secret", storage: "secrets", fixedSize: 2000,
		contestants: []string{protocol.OursSplit, protocol.OursMetadata, protocol.TypedProtobuf},
	}
	typed = &workload{
		name: "typed", title: "typed custom resources", file: custom.file, crd: custom.crd,
		resource: custom.resource, kind: custom.kind, storage: custom.storage, fixedSize: 10_000, contestants: caches,
	}
	pods      = cacheWorkload("pods", "Pods of 200 Deployments", "Pod", replicatedPods)
	lone      = cacheWorkload("lone-pods", "Pods, each of its own Deployment", "Pod", lonePods)
	unrelated = cacheWorkload("unrelated", "ConfigMaps in which nothing repeats", "ConfigMap", unrelatedConfigMaps)

	workloads = []*workload{custom, deployments, secrets, typed, pods, lone, unrelated}
	caches    = []string{protocol.StockCache, protocol.OursCache, protocol.StockCacheWhole, protocol.OursCacheWhole}
)

func cacheWorkload(name, title, kind string, v *variety) *workload {
	plural := strings.ToLower(kind) + "s"
	return &workload{
		name: name, title: title, resource: schema.GroupVersionResource{Version: "v1", Resource: plural},
		kind: kind, storage: plural, fixedSize: 2250, contestants: caches, variety: v,
	}
}

// A collection is a workload on a server of its own.
//
// Unless it is a variety, one object is written through the API. The rest are copies of its stored
// bytes under other names and UIDs, put straight into etcd, which takes seconds
// where the API would take many minutes.
type collection struct {
	*workload
	size       int
	kubeconfig string
	server     *cluster.Server
	etcd       *clientv3.Client
	stored     []byte
	uid        string
	objects    []client.Object // of a variety
	updates    int             // made to each of them so far
	others     int             // that the server made itself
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
	c.kubeconfig = filepath.Join(work, string(uuid.NewUUID()))
	if err := c.server.WriteKubeconfig(c.kubeconfig); err != nil {
		return nil, err
	}
	if c.etcd, err = clientv3.New(clientv3.Config{Endpoints: []string{c.server.EtcdEndpoint()}}); err != nil {
		return nil, err
	}
	if w.variety != nil {
		return c, c.createAll(ctx)
	}
	if err := c.createFirst(ctx); err != nil {
		return nil, fmt.Errorf("create the first object: %w", err)
	}
	return c, c.copyFirst(ctx)
}

func (c *collection) close() {
	if c.etcd != nil {
		_ = c.etcd.Close()
	}
	if err := c.server.Stop(); err != nil {
		log.Print(err)
	}
}

// Names are of one length, so that they can replace each other in protobuf.
func objectName(i int) string { return fmt.Sprintf("shop-%07d", i) }

func (c *collection) key(i int) string {
	return path.Join(etcd.Prefix, c.storage, metav1.NamespaceDefault, objectName(i))
}

func (c *collection) client() dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(c.server.Config()).Resource(c.resource).Namespace(metav1.NamespaceDefault)
}

var payload = seeded(1).word(100_000)

func readYAML[T any](file, name string) (*T, error) {
	text, err := files.ReadFile("workloads/" + file)
	if err != nil {
		return nil, err
	}
	var out T
	return &out, yaml.Unmarshal([]byte(strings.NewReplacer("NAME", name, "PAYLOAD", payload).Replace(string(text))), &out)
}

// createFirst writes the object and then its status, under two field managers.
func (c *collection) createFirst(ctx context.Context) error {
	if c.crd != "" {
		crd, err := readYAML[apiextensionsv1.CustomResourceDefinition](c.crd, objectName(0))
		if err != nil {
			return err
		}
		if err := c.server.InstallCRD(ctx, crd); err != nil {
			return err
		}
	}
	obj, err := readYAML[unstructured.Unstructured](c.file, objectName(0))
	if err != nil {
		return err
	}
	status := obj.Object["status"]
	if obj, err = c.client().Create(ctx, obj, metav1.CreateOptions{FieldManager: "deployer"}); err != nil {
		return err
	}
	if status != nil {
		obj.Object["status"] = status
		if _, err := c.client().UpdateStatus(ctx, obj, metav1.UpdateOptions{FieldManager: "controller"}); err != nil {
			return err
		}
	}
	response, err := c.etcd.Get(ctx, c.key(0))
	if err != nil || len(response.Kvs) == 0 {
		return cmp.Or(err, errors.New("it is not in etcd at "+c.key(0)))
	}
	c.stored, c.uid = response.Kvs[0].Value, string(obj.GetUID())
	return nil
}

func (c *collection) put(ctx context.Context, i int) (revision int64, err error) {
	value := bytes.ReplaceAll(c.stored, []byte(objectName(0)), []byte(objectName(i)))
	value = bytes.Replace(value, []byte(c.uid), fmt.Appendf(nil, "%08x%s", i, c.uid[8:]), 1)
	if c.workload == secrets && i%100 == 0 {
		_, full, _ := strings.Cut(protocol.FullLabel, "=")
		value = bytes.Replace(value, []byte("stub"), []byte(full), 1)
	}
	response, err := c.etcd.Put(ctx, c.key(i), string(value))
	if err != nil {
		return 0, err
	}
	return response.Header.Revision, nil
}

func (c *collection) copyFirst(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := 1; i < c.size; i++ {
		group.Go(func() error {
			_, err := c.put(groupCtx, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	revision, err := c.put(ctx, 0)
	if err != nil {
		return err
	}
	return c.awaitServer(ctx, objectName(0), revision)
}

// awaitServer gets at a version, which the watch cache answers once it has caught up.
func (c *collection) awaitServer(ctx context.Context, name string, revision int64) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, runTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := c.client().Get(ctx, name, metav1.GetOptions{ResourceVersion: strconv.FormatInt(revision, 10)})
		return err == nil, nil
	})
}

// change writes objects again at a steady rate, which gives each a new version.
func (c *collection) change(ctx context.Context) error {
	if c.variety != nil {
		return c.updateAll(ctx)
	}
	tick := time.NewTicker(time.Second / time.Duration(*rate))
	defer tick.Stop()
	for i := range *events {
		<-tick.C
		if _, err := c.put(ctx, i%c.size); err != nil {
			return err
		}
	}
	return nil
}
