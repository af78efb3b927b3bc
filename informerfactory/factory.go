package informerfactory

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// Options configures a Factory. The zero value is ready.
type Options struct {
	// Logger receives one line for each malformed version of an object, and one
	// for each change in an informer's health. The default is zap.L().
	Logger *zap.Logger
	// KeepManagedFields keeps metadata.managedFields, which is often half of an
	// object. By default it is dropped here; the server still sends it.
	KeepManagedFields bool
	// SilenceTimeout is how long a watch may send nothing before it is opened
	// again, and how long a list may take at first. The default is 90 seconds,
	// as servers send a bookmark each minute.
	SilenceTimeout time.Duration
}

// A Factory shares informers among the leases that [Acquire] hands out. It is
// safe for concurrent use.
type Factory struct {
	client  dynamic.Interface
	options Options
	pool    pool
}

// New returns a Factory that reads through client. A *watchproxy.Client is the
// cheapest. Nothing runs until a lease is acquired.
func New(client dynamic.Interface, options Options) *Factory {
	options.Logger = cmp.Or(options.Logger, zap.L())
	return &Factory{client: client, options: options}
}

// Client returns the client that the Factory reads through.
func (f *Factory) Client() dynamic.Interface { return f.client }

// States describes each running informer.
func (f *Factory) States() []State { return statesOf(f.pool.all()) }

// Close stops every informer and waits for its goroutines, running handlers
// included, so a handler must not call it. Leases then give [ErrStopped].
func (f *Factory) Close() { f.pool.close() }

// An AcquireOption changes how [Acquire] waits.
type AcquireOption func(*acquireOptions)

type acquireOptions struct{ mayBeMissing bool }

// AllowMissing lets Acquire succeed when the resource is not served. The lease
// gives [ErrNotServed] until the CRD arrives, and fills within 15 seconds of that.
func AllowMissing() AcquireOption {
	return func(o *acquireOptions) { o.mayBeMissing = true }
}

// Acquire returns a lease on a cache of resource, seen as the duck T: a pointer
// to any struct that embeds metav1.TypeMeta and metav1.ObjectMeta. With
// *metav1.PartialObjectMetadata and a *watchproxy.Client, the server sends only
// metadata.
//
// It returns once every namespace has synced and has had a watch accepted.
// Until then any failure but 410 and 429 is returned, naming each namespace
// that failed. ctx bounds only this call: if it ends, syncing goes on for a
// minute so that a retry finds the cache ready.
func Acquire[T duck.Object](ctx context.Context, f *Factory, resource schema.GroupVersionResource, scope Scope, opts ...AcquireOption) (*Lease[T], error) {
	var example T
	return acquire[T](ctx, f, duck.ShapeOf(example), resource, scope, opts)
}

// AcquireShape is [Acquire] for a duck that is chosen at run time.
func AcquireShape(ctx context.Context, f *Factory, shape duck.Shape, resource schema.GroupVersionResource, scope Scope, opts ...AcquireOption) (*Lease[duck.Object], error) {
	return acquire[duck.Object](ctx, f, shape, resource, scope, opts)
}

func acquire[T duck.Object](ctx context.Context, f *Factory, shape duck.Shape, resource schema.GroupVersionResource, scope Scope, opts []AcquireOption) (*Lease[T], error) {
	var options acquireOptions
	for _, opt := range opts {
		opt(&options)
	}
	s := spec{
		source: watchproxy.Source{
			Client: f.client, Resource: resource, Shape: shape,
			Full: scope.Full, KeepManagedFields: f.options.KeepManagedFields,
		},
		labels: scope.Labels, fields: scope.Fields,
		silence: f.options.SilenceTimeout, logger: f.options.Logger,
	}
	informers, err := f.claimAll(ctx, s, scope.namespaces(), options)
	if err != nil {
		giveUp := f.pool.release
		if ctx.Err() != nil {
			giveUp = f.pool.abandon
		}
		for _, i := range informers {
			giveUp(i)
		}
		return nil, err
	}
	return newLease[T](&f.pool, informers), nil
}

// claimAll returns the informers that it claimed, even with an error. It starts
// them all before it waits for any.
func (f *Factory) claimAll(ctx context.Context, s spec, namespaces []string, options acquireOptions) ([]*informer, error) {
	var informers []*informer
	for _, s.source.Namespace = range namespaces {
		i, err := f.pool.claim(context.Background(), s, options.mayBeMissing)
		if err != nil {
			return informers, err
		}
		informers = append(informers, i)
	}
	errs := make([]error, len(informers))
	for n, i := range informers {
		err := i.wait(ctx)
		if options.mayBeMissing && errors.Is(err, ErrNotServed) && i.ctx.Err() != nil {
			// This claim came just as a stricter caller's informer was failing.
			again, claimErr := f.pool.claim(context.Background(), i.spec, true)
			if err = claimErr; err == nil {
				f.pool.release(i)
				informers[n], err = again, again.wait(ctx)
			}
		} else if err == nil && !options.mayBeMissing {
			err = i.listWatch.confirmServed(ctx)
		}
		errs[n] = err
	}
	return informers, errors.Join(errs...)
}
