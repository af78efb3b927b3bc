//go:build linux

package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	kapis "knative.dev/pkg/apis"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	stock "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A contestant has synced.
type contestant interface {
	// follow checks what was synced, and from then on reports each change.
	follow(changed func(isLast bool)) error
}

type starter func(context.Context, *rest.Config, protocol.Task) (contestant, error)

var contestants = map[string]starter{
	protocol.Floor: startFloor,
	protocol.Knative: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		return fromFactory(ctx, task, &kduck.TypedInformerFactory{Client: dynamic.NewForConfigOrDie(config), Type: duckOf(task), StopChannel: ctx.Done()})
	},
	protocol.OursDynamic: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		return fromFactory(ctx, task, &informerfactory.TypedInformerFactory{Client: dynamic.NewForConfigOrDie(config), Type: duckOf(task), StopChannel: ctx.Done()})
	},
	protocol.OursDirect: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		direct, err := watchproxy.NewClient(config)
		if err != nil {
			return nil, err
		}
		return fromFactory(ctx, task, &informerfactory.TypedInformerFactory{Client: direct, Type: duckOf(task), StopChannel: ctx.Done()})
	},
	protocol.OursSplit: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		full, err := labels.Parse(protocol.FullLabel)
		if err != nil {
			return nil, err
		}
		return fromLease[*corev1.Secret](ctx, config, task, informerfactory.Scope{Full: full})
	},
	protocol.OursMetadata: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		return fromLease[*metav1.PartialObjectMetadata](ctx, config, task, informerfactory.Scope{})
	},
	protocol.MetadataInformer: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		return runPeer(ctx, task, metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(config), 0).ForResource(task.Resource))
	},
	protocol.TypedProtobuf: func(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
		config.ContentType = runtime.ContentTypeProtobuf
		generated, err := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0).ForResource(task.Resource)
		if err != nil {
			return nil, err
		}
		return runPeer(ctx, task, generated)
	},
	protocol.ControllerRuntime: startControllerRuntime,
	protocol.StockCache:        typedCache(stock.New, stock.TransformStripManagedFields()),
	protocol.OursCache:         typedCache(ctrlcache.New, stock.TransformStripManagedFields()),
	protocol.StockCacheWhole:   typedCache(stock.New, nil),
	protocol.OursCacheWhole:    typedCache(ctrlcache.New, nil),
}

func duckOf(task protocol.Task) kapis.Listable {
	if task.Kind == "Deployment" {
		return &duckv1.WithPod{}
	}
	return &duckv1.AddressableType{}
}

func fromFactory(ctx context.Context, task protocol.Task, factory kduck.InformerFactory) (contestant, error) {
	informer, _, err := factory.Get(ctx, task.Resource)
	return synced{informer, task}, err
}

func fromLease[T duck.Object](ctx context.Context, config *rest.Config, task protocol.Task, scope informerfactory.Scope) (contestant, error) {
	direct, err := watchproxy.NewClient(config)
	if err != nil {
		return nil, err
	}
	lease, err := informerfactory.Acquire[T](ctx, informerfactory.New(direct, informerfactory.Options{}), task.Resource, scope)
	if err != nil {
		return nil, err
	}
	informer, err := lease.Informer(metav1.NamespaceAll)
	return synced{informer, task}, err
}

func runPeer(ctx context.Context, task protocol.Task, peer informers.GenericInformer) (contestant, error) {
	informer := peer.Informer()
	if err := informer.SetTransform(stock.TransformStripManagedFields()); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	<-informer.HasSyncedChecker().Done()
	return synced{informer, task}, nil
}

// startControllerRuntime uses the generated type, and so protobuf, where there is one.
func startControllerRuntime(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
	var example client.Object = &appsv1.Deployment{}
	if task.Kind != "Deployment" {
		example = &unstructured.Unstructured{}
		example.GetObjectKind().SetGroupVersionKind(task.Resource.GroupVersion().WithKind(task.Kind))
	}
	c, err := stock.New(config, stock.Options{DefaultTransform: stock.TransformStripManagedFields()})
	if err != nil {
		return nil, err
	}
	return runCache(ctx, c, example, task)
}

type synced struct {
	informer cache.SharedIndexInformer
	task     protocol.Task
}

func (s synced) follow(changed func(isLast bool)) error {
	objects := s.informer.GetStore().List()
	if len(objects) != s.task.Objects || duck.IsStandIn(objects[0]) {
		return fmt.Errorf("cached %d objects, want %d good ones", len(objects), s.task.Objects)
	}
	handle, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) {
		changed(obj.(metav1.Object).GetGeneration() == protocol.LastGeneration)
	}})
	if err != nil {
		return err
	}
	<-handle.HasSyncedChecker().Done()
	return nil
}
