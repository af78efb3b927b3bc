//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

// Service is the custom resource of workloads/service.yaml, whole.
type Service struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   appsv1.DeploymentSpec `json:"spec"`
	Status struct {
		appsv1.DeploymentStatus `json:",inline"`

		URL     string `json:"url"`
		Address struct {
			URL string `json:"url"`
		} `json:"address"`
	} `json:"status"`
}

// ServiceList is a list of Services.
type ServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Service `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (s *Service) DeepCopyObject() runtime.Object {
	out := *s
	s.DeepCopyInto(&out.ObjectMeta)
	s.Spec.DeepCopyInto(&out.Spec)
	s.Status.DeepCopyInto(&out.Status.DeploymentStatus)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *ServiceList) DeepCopyObject() runtime.Object {
	out := &ServiceList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Service))
	}
	return out
}

// A cacheSetup is one way to run a controller's cache.
type cacheSetup struct {
	keepsManagedFields, isUnstructured bool
	// listsByOwner adds an index, and a handler that lists by it.
	listsByOwner bool
}

const ownerIndex = "owner"

func ownerOf(obj client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return []string{owner.Name}
	}
	return nil
}

func (s cacheSetup) on(newCache cache.NewCacheFunc) starter {
	return func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		c := &controllerCache{cacheSetup: s, types: scheme.Scheme, kind: task.Resource.GroupVersion().WithKind(task.Kind)}
		if version := task.Resource.GroupVersion(); !c.types.IsVersionRegistered(version) {
			c.types = runtime.NewScheme()
			c.types.AddKnownTypes(version, &Service{}, &ServiceList{})
			metav1.AddToGroupVersion(c.types, version)
		}
		options := cache.Options{Scheme: c.types}
		if !s.keepsManagedFields {
			options.DefaultTransform = cache.TransformStripManagedFields()
		}
		var err error
		if c.Cache, err = newCache(config, options); err == nil && s.listsByOwner {
			err = c.IndexField(ctx, c.newObject(), ownerIndex, ownerOf)
		}
		if err != nil {
			return nil, err
		}
		informer, err := c.GetInformer(ctx, c.newObject())
		if err != nil {
			return nil, err
		}
		go func() { _ = c.Start(ctx) }() // fails only if started twice
		<-informer.HasSyncedChecker().Done()
		c.synced = synced{informer: informer.(toolscache.SharedIndexInformer), task: task}
		if s.listsByOwner {
			c.reconcile = func(obj client.Object) error {
				return c.List(ctx, c.newList(), client.InNamespace(obj.GetNamespace()), client.MatchingFields{ownerIndex: ownerOf(obj)[0]})
			}
		}
		return c, nil
	}
}

type controllerCache struct {
	cache.Cache
	cacheSetup
	synced
	types *runtime.Scheme
	kind  schema.GroupVersionKind
}

func (c *controllerCache) newObject() client.Object {
	return c.blank(c.kind, &unstructured.Unstructured{}).(client.Object)
}

func (c *controllerCache) newList() client.ObjectList {
	return c.blank(c.kind.GroupVersion().WithKind(c.kind.Kind+"List"), &unstructured.UnstructuredList{}).(client.ObjectList)
}

func (c *controllerCache) blank(kind schema.GroupVersionKind, obj runtime.Object) runtime.Object {
	if c.isUnstructured {
		obj.GetObjectKind().SetGroupVersionKind(kind)
		return obj
	}
	obj, _ = c.types.New(kind) // the scheme has both kinds
	return obj
}

// measureReads reads for one sample of objects after another, for about half a second of CPU each way.
func (c *controllerCache) measureReads(ctx context.Context) (reads protocol.Reads, err error) {
	keys := slices.Sorted(slices.Values(c.informer.GetStore().ListKeys()))
	var samples []metav1.Object
	for n := 0; n < len(keys); n += len(keys) / 50 {
		obj, _, _ := c.informer.GetStore().GetByKey(keys[n]) // nothing changes it meanwhile
		samples = append(samples, obj.(metav1.Object))
	}
	each := func(name string, read func(client.Object) error) float64 {
		count := 0
		total, readErr := measure(c.task.Profile, name, func() (err error) {
			for began := cpuTime(); err == nil && cpuTime()-began < time.Second/2; {
				for _, sample := range samples {
					count, err = count+1, errors.Join(err, read(sample.(client.Object)))
				}
			}
			return err
		})
		err = errors.Join(err, readErr)
		return float64(total.cpu.Nanoseconds()) / 1e3 / float64(count)
	}
	reads.Get = each("get", func(obj client.Object) error { return c.Get(ctx, client.ObjectKeyFromObject(obj), c.newObject()) })
	reads.ByNamespace = each("namespace", func(obj client.Object) error {
		return c.List(ctx, c.newList(), client.InNamespace(obj.GetNamespace()))
	})
	reads.ByLabel = each("label", func(obj client.Object) error { return c.List(ctx, c.newList(), client.MatchingLabels(obj.GetLabels())) })
	if c.listsByOwner {
		reads.ByIndex = each("index", c.reconcile)
	}
	return reads, err
}
