package faults

import (
	"context"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
)

// An api is either of the two factories.
type api struct {
	open func(schema.GroupVersionResource) (*view, error)
	stop func()
}

// A view is what either factory gives for one resource.
type view struct {
	informer  cache.SharedIndexInformer
	get       func(namespace, name string) error
	list      func() (int, error)
	err       func() error
	subscribe func(func(obj addressable, deleted bool))
	mirrors   []*mirror
	// keepsLastGood is set where a malformed version is an update that has not arrived.
	keepsLastGood bool
	lease         *informerfactory.Lease[addressable] // nil for Knative's API
}

// Both pass a context that never ends, as Knative does.

func newKnativeAPI(r *rig, logger *zap.Logger) api {
	stop := make(chan struct{})
	factory := sync.OnceValue(func() *informerfactory.TypedInformerFactory {
		return &informerfactory.TypedInformerFactory{
			Client: r.client, Type: &duckv1.AddressableType{}, StopChannel: stop, Logger: logger, SilenceTimeout: r.silence,
			StandIns: r.standIns,
		}
	})
	open := func(gvr schema.GroupVersionResource) (*view, error) {
		informer, lister, err := factory().Get(context.Background(), gvr)
		if err != nil {
			return nil, err
		}
		return &view{
			informer: informer, keepsLastGood: !r.standIns,
			get: func(namespace, name string) error {
				_, err := lister.ByNamespace(namespace).Get(name)
				return err
			},
			list: func() (int, error) {
				items, err := lister.List(labels.Everything())
				return len(items), err
			},
			err: func() error {
				for _, state := range factory().States() {
					if state.Resource == gvr {
						return state.Sync.Err
					}
				}
				return informerfactory.ErrStopped
			},
			subscribe: func(handle func(addressable, bool)) {
				if _, err := informer.AddEventHandler(untyped(handle)); err != nil {
					r.Error(err)
				}
			},
		}, nil
	}
	return api{open: open, stop: func() { close(stop) }}
}

func untyped(handle func(addressable, bool)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { handle(obj.(addressable), false) },
		UpdateFunc: func(_, obj any) { handle(obj.(addressable), false) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			handle(obj.(addressable), true)
		},
	}
}

func newLeaseAPI(r *rig, logger *zap.Logger) api {
	factory := sync.OnceValue(func() *informerfactory.Factory {
		return informerfactory.New(r.client, informerfactory.Options{Logger: logger, SilenceTimeout: r.silence})
	})
	open := func(gvr schema.GroupVersionResource) (*view, error) {
		lease, err := informerfactory.Acquire[addressable](context.Background(), factory(), gvr, informerfactory.Scope{})
		if err != nil {
			return nil, err
		}
		informer, err := lease.Informer("")
		return &view{
			informer: informer,
			get: func(namespace, name string) error {
				_, err := lease.Get(context.Background(), namespace, name)
				return err
			},
			list: func() (int, error) {
				items, err := lease.List("", nil)
				return len(items), err
			},
			err: lease.Err, lease: lease,
			subscribe: func(handle func(addressable, bool)) {
				if _, err := lease.Subscribe(func(e informerfactory.Event[addressable]) { handle(e.Object, e.Type == watch.Deleted) }); err != nil {
					r.Error(err)
				}
			},
		}, err
	}
	return api{open: open, stop: func() { factory().Close() }}
}
