package main

import (
	"context"
	"embed"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

// A workload is a collection of objects, and who reads it.
type workload struct {
	name, title string
	resource    schema.GroupVersionResource
	kind        string
	fixedSize   int
	// contestants run in every round, and peers in the first alone.
	contestants, peers []string
	// together has all contestants watch one series of changes, which is slow to write.
	together bool
	fill     func(context.Context, *collection) (changer, error)
}

// A changer makes the changes that the contestants watch.
type changer interface {
	// expect says in task what they are to wait for.
	expect(task *protocol.Task)
	change(ctx context.Context) error
}

var (
	services = schema.GroupVersionResource{Group: "serving.example.dev", Version: "v1", Resource: "services"}

	rivals    = []string{protocol.Floor, protocol.OursDirect, protocol.Knative}
	caches    = []string{protocol.StockCache, protocol.OursCache, protocol.StockCacheWhole, protocol.OursCacheWhole}
	podCaches = append(slices.Clone(caches), protocol.StockCacheInterned, protocol.StockController, protocol.OursController)

	custom = &workload{
		name: "custom", title: "custom resources as Addressable", resource: services, kind: "Service", fill: copiesOf(serviceModel, models),
		contestants: rivals, peers: []string{protocol.OursDynamic, protocol.ControllerRuntime, protocol.MetadataInformer},
	}
	deployments = &workload{
		name: "deployments", title: "Deployments as WithPod", kind: "Deployment", fill: copiesOf(deploymentModel, models),
		resource:    schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
		contestants: rivals, peers: []string{protocol.OursDynamic, protocol.ControllerRuntime, protocol.MetadataInformer},
	}
	secrets = &workload{
		name: "secrets", title: "Secrets of 100 KB, 1% of them cached whole", kind: "Secret", fixedSize: 2000, fill: copiesOf(secretModel, 100),
		resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"},
		peers:    []string{protocol.OursSplit, protocol.OursMetadata, protocol.TypedProtobuf},
	}
	typed = &workload{
		name: "typed", title: "whole custom resources", resource: services, kind: custom.kind, fixedSize: 10_000, fill: custom.fill,
		contestants: append(slices.Clone(caches), protocol.StockUnstructured, protocol.OursUnstructured),
	}
	pods      = cacheWorkload("pods", "Pods of 200 Deployments", "Pod", replicatedPods, written, podCaches)
	lone      = cacheWorkload("lone-pods", "Pods, each of its own Deployment", "Pod", lonePods, written, caches)
	unrelated = cacheWorkload("unrelated", "ConfigMaps in which nothing repeats", "ConfigMap", unrelatedConfigMaps, written, caches)
	manyPods  = cacheWorkload("many-pods", "Pods of 1,800 Deployments", "Pod", copiedPods, 20_000, caches)
	mostPods  = cacheWorkload("most-pods", "Pods of 8,900 Deployments", "Pod", copiedPods, 100_000, caches[:2])

	workloads = []*workload{custom, deployments, secrets, typed, pods, lone, unrelated, manyPods, mostPods}
)

func cacheWorkload(name, title, kind string, v variety, size int, contestants []string) *workload {
	return &workload{
		name: name, title: title, resource: schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(kind) + "s"},
		kind: kind, fixedSize: size, contestants: contestants, together: v.updates > 0, fill: v.fill,
	}
}

//go:embed workloads
var files embed.FS

// readYAML takes pairs of words to replace in the file.
func readYAML[T any](file string, words ...string) (*T, error) {
	text, err := files.ReadFile("workloads/" + file)
	if err != nil {
		return nil, err
	}
	var out T
	return &out, yaml.UnmarshalStrict([]byte(strings.NewReplacer(words...).Replace(string(text))), &out)
}
