//go:build linux

package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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

// typedCache starts a controller's cache of the kind's own Go type.
func typedCache(newCache cache.NewCacheFunc, transform toolscache.TransformFunc) starter {
	return func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		version, types := task.Resource.GroupVersion(), scheme.Scheme
		if !types.IsVersionRegistered(version) {
			types = runtime.NewScheme()
			types.AddKnownTypes(version, &Service{}, &ServiceList{})
			metav1.AddToGroupVersion(types, version)
		}
		example, err := types.New(version.WithKind(task.Kind))
		if err != nil {
			return nil, err
		}
		c, err := newCache(config, cache.Options{Scheme: types, DefaultTransform: transform})
		if err != nil {
			return nil, err
		}
		return runCache(ctx, c, example.(client.Object), task)
	}
}

func runCache(ctx context.Context, c cache.Cache, example client.Object, task protocol.Task) (contestant, error) {
	informer, err := c.GetInformer(ctx, example)
	if err != nil {
		return nil, err
	}
	go func() { _ = c.Start(ctx) }() // fails only if started twice
	<-informer.HasSyncedChecker().Done()
	return synced{informer.(toolscache.SharedIndexInformer), task}, nil
}
