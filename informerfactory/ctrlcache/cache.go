package ctrlcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/metrics"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/share"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// Cache is what [New] and [Options.New] return, and so a manager's GetCache.
type Cache interface {
	cache.Cache
	// States describes each running informer, with its sync state.
	States() []informerfactory.State
}

// Options are what cache.Options has no place for. The zero value is ready.
type Options struct {
	// Full splits the cache of each kind that it names. Objects that the selector
	// matches are cached whole, and the rest as stubs, which have only metadata (see
	// duck.IsStub). Handlers see the stubs, and transforms and index functions may
	// see either. Get and List replace each stub with a live read, which needs the right
	// to get. It saves memory only: the server still sends every object whole.
	//
	// A List by a field index that reads more than metadata has to read live every stub
	// that its namespace, labels and other fields select.
	Full map[client.Object]labels.Selector
	// Plain names kinds whose objects are cached as they are, as in the stock cache, and
	// not packed. That takes many times the memory, and saves a handler the unpacking.
	Plain []client.Object
	// StandIns has handlers get a stand-in for each malformed version (see
	// duck.IsStandIn), and Get its 422. By default such a version is an update that
	// has not arrived: the last good one stays.
	StandIns bool
	// Metrics is given the collector of informerfactory/metrics until the cache
	// stops. Pass controller-runtime's metrics.Registry. The default is none.
	Metrics prometheus.Registerer
}

var _ cache.NewCacheFunc = New

// New is a cache.NewCacheFunc. It logs through controller-runtime's logger.
//
// An informer made by opts.NewInformer is safe from malformed objects too. It
// does its own retrying, is not among the States, and packs nothing.
func New(config *rest.Config, opts cache.Options) (cache.Cache, error) {
	return Options{}.New(config, opts)
}

// New is the package's [New], with these options.
func (o Options) New(config *rest.Config, opts cache.Options) (cache.Cache, error) {
	if config == nil {
		return nil, errors.New("create cache: the rest.Config is nil")
	}
	if err := setDefaults(config, &opts); err != nil {
		return nil, fmt.Errorf("create cache: %w", err)
	}
	direct, err := watchproxy.NewClientForConfigAndClient(config, opts.HTTPClient)
	if err != nil {
		return nil, err
	}
	c := &wholeCache{
		options: o, client: direct, scheme: opts.Scheme, mapper: opts.Mapper, usersInformer: opts.NewInformer,
		running: registry{guards: map[form][]*guard{}}, splits: map[form]*split{},
		log: logf.Log.WithName("duckwatch"), unregister: func() {},
	}
	if c.plain, err = plainKindsOf(o.Plain, opts); err != nil {
		return nil, fmt.Errorf("create cache: %w", err)
	}
	for obj, selector := range o.Full {
		gvk, err := apiutil.GVKForObject(obj, opts.Scheme)
		if err != nil {
			return nil, fmt.Errorf("create cache: split %T: %w", obj, err)
		}
		if _, isRepeated := c.splits[form{kind: gvk}]; isRepeated {
			return nil, fmt.Errorf("create cache: Full names %s twice", gvk.Kind)
		}
		if selector == nil {
			selector = labels.Everything()
		}
		c.splits[form{kind: gvk}], c.splits[form{kind: gvk, isUnstructured: true}] = &split{full: selector}, &split{full: selector}
	}
	opts.HTTPClient, opts.NewInformer = answeringProbes(opts.HTTPClient), c.newInformer
	if c.Cache, err = cache.New(config, opts); err != nil {
		return nil, err
	}
	if o.Metrics != nil {
		collector := metrics.NewCollector(c)
		if err := o.Metrics.Register(collector); err != nil {
			return nil, fmt.Errorf("create cache: %w; give all sources to one metrics.NewCollector instead", err)
		}
		c.unregister = func() { o.Metrics.Unregister(collector) }
	}
	return c, nil
}

// setDefaults makes what this package and controller-runtime have to agree on.
func setDefaults(config *rest.Config, opts *cache.Options) (err error) {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	if opts.Scheme == nil {
		opts.Scheme = scheme.Scheme
	}
	if opts.HTTPClient == nil {
		opts.HTTPClient, err = rest.HTTPClientFor(config)
	}
	if err == nil && opts.Mapper == nil {
		opts.Mapper, err = apiutil.NewDynamicRESTMapper(config, opts.HTTPClient)
	}
	return err
}

// A wholeCache is controller-runtime's cache over this package's informers.
type wholeCache struct {
	cache.Cache
	options       Options
	client        *watchproxy.Client
	pool          informer.Pool
	plain         *plainKinds
	parts         share.Table // of what packed objects keep outside their bytes
	running       registry
	scheme        *runtime.Scheme
	mapper        meta.RESTMapper
	usersInformer func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer
	splits        map[form]*split
	log           logr.Logger
	unregister    func()
}

var _ Cache = (*wholeCache)(nil)

func (c *wholeCache) States() (states []informerfactory.State) {
	for _, i := range informer.Running(c.pool.All()) {
		k, counts, now := i.Key(), i.Store.Counts(), i.Sync()
		states = append(states, informerfactory.State{
			Duck: k.Shape.String(), Resource: k.Resource, Namespace: k.Namespace, Labels: k.Labels, Fields: k.Fields, Full: k.Full,
			Objects: counts.Objects, Malformed: counts.Malformed, ConversionFailures: counts.Failures,
			Sync: informerfactory.Sync{Phase: informerfactory.Phase(now.Phase), Err: now.Err, Since: now.Since, LastContact: now.LastContact},
		})
	}
	return states
}

// NeedLeaderElection is for a cache that is added to a manager by hand.
func (*wholeCache) NeedLeaderElection() bool { return false }

func (c *wholeCache) Start(ctx context.Context) error {
	err := c.Cache.Start(ctx)
	if err == nil { // else it was running already
		c.unregister()
	}
	return err
}

func (c *wholeCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformer(ctx, obj, opts...)
	return public(i), c.explain(err)
}

func (c *wholeCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformerForKind(ctx, gvk, opts...)
	return public(i), c.explain(err)
}

func public(i cache.Informer) cache.Informer {
	if p, ok := i.(packedInformer); ok {
		return publicInformer{p}
	}
	return i
}

func (c *wholeCache) kindOf(obj runtime.Object) schema.GroupVersionKind {
	kind, _ := apiutil.GVKForObject(obj, c.scheme) // without one, the read itself fails
	return kind
}

func (c *wholeCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if len(opts) > 0 && isSet((&client.GetOptions{}).ApplyOptions(opts).UnsafeDisableDeepCopy) {
		c.plain.lends(c.kindOf(obj)).Store(true)
	}
	err := c.Cache.Get(ctx, key, obj, opts...)
	if stub, ok := errors.AsType[*stubError](err); ok {
		return stub.getLive(ctx, obj)
	}
	return c.explain(err)
}

func (c *wholeCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	selection := (&client.ListOptions{}).ApplyOptions(opts)
	kind := c.kindOf(list)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	if isSet(selection.UnsafeDisableDeepCopy) {
		c.plain.lends(kind).Store(true)
	}
	f := formOf(kind, list)
	before := c.omissions(f, selection) // an object may be mended between the list and the next look
	var err error
	if c.splits[f] == nil {
		err = c.Cache.List(ctx, list, opts...)
	} else {
		err = c.listSplit(ctx, f, list, *selection)
	}
	return cmp.Or(c.explain(err), c.omissions(f, selection), before)
}

// explain adds, to a wait that timed out, why informers have failed to sync.
func (c *wholeCache) explain(err error) error {
	if err == nil || !apierrors.IsTimeout(err) {
		return err
	}
	for _, state := range c.States() {
		if phase := state.Sync.Phase; phase == informerfactory.Failed || phase == informerfactory.Syncing {
			err = fmt.Errorf("%w; %w", err, cause.Opaque(state.Sync.Err)) // the timeout is its only Status
		}
	}
	return err
}
