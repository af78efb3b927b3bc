package pond

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// trackedStorage remembers each custom resource's storage while it is open. The
// server closes that of a changed or deleted CRD a second later, even if it has
// stopped meanwhile, and until then the storage would redial etcd and log about it.
type trackedStorage struct {
	generic.RESTOptionsGetter
	open sync.Map // storage.Interface to the func() that closes it.
}

func (t *trackedStorage) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	opts, err := t.RESTOptionsGetter.GetRESTOptions(resource, example)
	decorate := opts.Decorator
	opts.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attrs storage.AttrFunc, trigger storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		opened, destroy, err := decorate(config, prefix, key, newObject, newList, attrs, trigger, indexers)
		if err != nil {
			return nil, nil, err
		}
		closeOnce := sync.OnceFunc(func() {
			destroy()
			t.open.Delete(opened)
		})
		t.open.Store(opened, closeOnce)
		return opened, closeOnce, nil
	}
	return opts, err
}

func (t *trackedStorage) closeAll() {
	for _, closeOnce := range t.open.Range {
		closeOnce.(func())()
	}
}
