//go:build linux

package main

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	protocol.ControllerRuntime:  startControllerRuntime,
	protocol.StockCache:         cacheSetup{}.on(stock.New),
	protocol.OursCache:          cacheSetup{}.on(ctrlcache.New),
	protocol.StockCacheWhole:    cacheSetup{keepsManagedFields: true}.on(stock.New),
	protocol.StockCacheInterned: cacheSetup{keepsManagedFields: true}.on(stock.New),
	protocol.OursCacheWhole:     cacheSetup{keepsManagedFields: true}.on(ctrlcache.New),
	protocol.StockUnstructured:  cacheSetup{isUnstructured: true}.on(stock.New),
	protocol.OursUnstructured:   cacheSetup{isUnstructured: true}.on(ctrlcache.New),
	protocol.StockController:    cacheSetup{listsByOwner: true}.on(stock.New),
	protocol.OursController:     cacheSetup{listsByOwner: true}.on(ctrlcache.New),
}

func duckOf(task protocol.Task) kapis.Listable {
	if task.Kind == "Deployment" {
		return &duckv1.WithPod{}
	}
	return &duckv1.AddressableType{}
}

func fromFactory(ctx context.Context, task protocol.Task, factory kduck.InformerFactory) (contestant, error) {
	informer, _, err := factory.Get(ctx, task.Resource)
	return synced{informer: informer, task: task}, err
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
	return synced{informer: informer, task: task}, err
}

func runPeer(ctx context.Context, task protocol.Task, peer informers.GenericInformer) (contestant, error) {
	informer := peer.Informer()
	if err := informer.SetTransform(stock.TransformStripManagedFields()); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	<-informer.HasSyncedChecker().Done()
	return synced{informer: informer, task: task}, nil
}

// startControllerRuntime uses the generated type, and so protobuf, where there is one.
func startControllerRuntime(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
	return cacheSetup{isUnstructured: task.Kind != "Deployment"}.on(stock.New)(ctx, config, task)
}

type synced struct {
	informer cache.SharedIndexInformer
	task     protocol.Task
	// reconcile, if set, is called for each change.
	reconcile func(client.Object) error
}

func (s synced) follow(changed func(isLast bool)) error {
	keys := s.informer.GetStore().ListKeys()
	if len(keys) != s.task.Objects {
		return fmt.Errorf("cached %d objects, want %d", len(keys), s.task.Objects)
	}
	handle, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) {
		if s.reconcile != nil {
			if err := s.reconcile(obj.(client.Object)); err != nil {
				log.Fatal(err)
			}
		}
		changed(obj.(metav1.Object).GetGeneration() == protocol.LastGeneration)
	}})
	if err != nil {
		return err
	}
	<-handle.HasSyncedChecker().Done()
	return nil
}
