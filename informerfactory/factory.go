package informerfactory

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/internal/share"
	"github.com/duckwatch/duckwatch/kinds"
)

// Options configures a Factory. The zero value is ready.
type Options struct {
	// Logger receives one line for each malformed version of an object, and one
	// for each change in an informer's Sync. The default is zap.L().
	Logger *zap.Logger
	// KeepManagedFields keeps metadata.managedFields, which is often half of an
	// object. By default it is dropped here; the server still sends it.
	KeepManagedFields bool
	// SilenceTimeout is how long a cache stays Synced without evidence that its server
	// works, and how long a request may go unanswered. The default is 90 seconds.
	SilenceTimeout time.Duration
	// ShareEqualParts has cached objects hold one copy of the strings, maps, slices
	// and pointers that are equal among them. That saves memory here, for some CPU.
	// Changing a cached object in place then changes others too. The default is off.
	ShareEqualParts bool
}

// A Factory shares informers among the leases that [Acquire] hands out. It is
// safe for concurrent use.
type Factory struct {
	client  dynamic.Interface
	options Options
	pool    informer.Pool
	parts   *share.Table // nil unless they are shared
}

// New returns a Factory that reads through client. A *watchproxy.Client is the
// cheapest. Nothing runs until a lease is acquired.
func New(client dynamic.Interface, options Options) *Factory {
	options.Logger = cmp.Or(options.Logger, zap.L())
	f := &Factory{client: client, options: options}
	if options.ShareEqualParts {
		f.parts = &share.Table{}
	}
	return f
}

// Client returns the client that the Factory reads through.
func (f *Factory) Client() dynamic.Interface { return f.client }

// States describes each running informer.
func (f *Factory) States() []State { return statesOf(f.pool.All()) }

// Close stops every informer and waits for its goroutines, running handlers
// included, so a handler must not call it. Leases then give [ErrStopped].
func (f *Factory) Close() { f.pool.Close() }

// An AcquireOption changes how [Acquire] waits, or how its cache is kept.
type AcquireOption func(*acquireOptions)

type acquireOptions struct {
	allowMissing, noWait bool
	kind                 kinds.Kind
	transform            transform
}

// ordinaryKind is what a resource is taken for without [ForKind].
var ordinaryKind = kinds.Kind{Namespaced: true, Watchable: true, HasStatus: true}

// AllowMissing lets Acquire succeed when the resource is not served. The lease
// gives [ErrNotServed] until the CRD arrives, and fills within 15 seconds of that.
// If only other versions are served, the lease is Failed until this one is.
func AllowMissing() AcquireOption {
	return func(o *acquireOptions) { o.allowMissing = true }
}

// NoWait has Acquire return at once, with a lease that heals itself through any
// trouble: a missing CRD, a 403, an outage. Until it has synced, reads give
// [ErrNotSynced] or the failure. Follow it with [Lease.SubscribeWithSync].
func NoWait() AcquireOption {
	return func(o *acquireOptions) { o.noWait = true }
}

// ForKind suits the lease to what discovery says of its resource. A kind without
// namespaces ignores those of the Scope. One that cannot be watched is listed
// every ten seconds, and is Synced while those lists succeed. The duck is as
// [duck.ForKind] gives it, and has its replicas from /scale if it needs them.
func ForKind(kind kinds.Kind) AcquireOption {
	return func(o *acquireOptions) { o.kind = kind }
}

// Acquire returns a lease on a cache of resource, seen as the duck T: a pointer
// to any struct that embeds metav1.TypeMeta and metav1.ObjectMeta. With
// *metav1.PartialObjectMetadata and a *watchproxy.Client, the server sends only
// metadata.
//
// It returns once every namespace has synced and has had a watch accepted.
// Until then a failure is returned, naming each namespace that failed. A 410 or
// a 429 is waited out, for at most SilenceTimeout.
//
// ctx bounds only this call: if it ends, syncing goes on for a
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
	options := acquireOptions{kind: ordinaryKind}
	for _, opt := range opts {
		opt(&options)
	}
	if !options.kind.Namespaced {
		scope.Namespaces = nil
	}
	options.kind.Resource = resource
	s := informer.Spec{
		Source: *options.kind.Source(f.client, shape, metav1.NamespaceAll), Labels: scope.Labels, Fields: scope.Fields, Shard: informer.Shard(scope.Shard),
		Silence: f.options.SilenceTimeout, Logger: f.options.Logger, Parts: f.parts,
	}
	s.Source.Full, s.Source.KeepManagedFields = scope.Full, f.options.KeepManagedFields
	if !options.kind.Watchable {
		s.Poll = 10 * time.Second
	}
	if err := setTransform[T](&s, options.transform); err != nil {
		return nil, err
	}
	// All start before any is waited for.
	var informers []*informer.Informer
	var errs []error
	for _, s.Source.Namespace = range scope.namespaces() {
		i, err := f.pool.Claim(context.Background(), s)
		if err != nil {
			errs = append(errs, err)
			break
		}
		informers = append(informers, i)
	}
	if errs == nil && !options.noWait {
		errs = make([]error, len(informers))
		var waiting sync.WaitGroup
		for n, i := range informers {
			waiting.Go(func() { errs[n] = i.Wait(ctx, options.allowMissing) })
		}
		waiting.Wait()
	}
	if err := errors.Join(errs...); err != nil {
		for _, i := range informers {
			i.GiveUp(ctx)
		}
		return nil, err
	}
	return newLease[T](informers), nil
}
