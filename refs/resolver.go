package refs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const defaultSyncTimeout = 5 * time.Second

// Options configures a Resolver. The zero value is ready.
type Options struct {
	// Namespaces has namespaced kinds watched only in these, one informer in
	// each as it is needed, which takes only a Role there. A reference to any
	// other gives informerfactory.ErrOutOfScope. The default is one informer
	// across all namespaces.
	Namespaces []string
	// Scopes limits what is cached of a kind, for references and secondary
	// watches alike. What Labels or Fields leave out is NotFound. What Full leaves
	// out is read from the server each time. Namespaces replace those above. By
	// default every object of a kind is cached.
	Scopes map[schema.GroupKind]informerfactory.Scope
	// AllowedKinds, unless it is nil, has the only kinds that may be referred to.
	// Any other gives [ErrKindNotAllowed], and nothing is asked of the server.
	AllowedKinds []schema.GroupKind
	// HealthRules come before the built-in ones in [Health].
	HealthRules apis.HealthRules
	// SyncTimeout is how long the first reads of a kind wait for its cache.
	// From then until it has synced, reads give [ErrNotSynced] at once. It also
	// bounds each request that a read has to make. The default is 5 seconds.
	SyncTimeout time.Duration
	// Logger is for the factory that [NewResolverForConfig] makes. The default
	// is zap.L().
	Logger *zap.Logger
	// ShareEqualParts is for that factory too: see informerfactory.Options.
	ShareEqualParts bool
}

// A Resolver finds the resource behind a kind, and reads it through an
// informerfactory.Factory. It is safe for concurrent use.
type Resolver struct {
	factory     *informerfactory.Factory
	ownsFactory bool
	options     Options
	health      *duck.Definition
	finder      *kinds.Finder
	life        *lifetime
	written     *writeLog
	writing     writeOptions
	// freshSurveys limits the first reads that wait for discovery to confirm an absence.
	freshSurveys *rate.Limiter
}

// NewResolver returns a Resolver that shares the informers of factory. Nothing
// runs until it is used.
//
// The factory's client may send a write again after a 5xx with Retry-After. A patch
// is still stored at most once, and an error then is an [ErrOutcomeUnknown].
func NewResolver(factory *informerfactory.Factory, client discovery.ServerResourcesInterface, options Options) *Resolver {
	return newResolver(factory, kinds.NewFinderForDiscovery(client), options)
}

// NewResolverForConfig returns a Resolver with a factory and clients of its own.
func NewResolverForConfig(config *rest.Config, options Options) (*Resolver, error) {
	if config != nil {
		config = rest.CopyConfig(config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return sendOnce{next} })
	}
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return nil, err
	}
	finder, err := kinds.NewFinder(config)
	if err != nil {
		return nil, err
	}
	r := newResolver(informerfactory.New(client, informerfactory.Options{Logger: options.Logger, ShareEqualParts: options.ShareEqualParts}), finder, options)
	r.ownsFactory = true
	return r, nil
}

func newResolver(factory *informerfactory.Factory, finder *kinds.Finder, options Options) *Resolver {
	if options.SyncTimeout <= 0 {
		options.SyncTimeout = defaultSyncTimeout
	}
	options.Namespaces, options.AllowedKinds = slices.Clone(options.Namespaces), slices.Clone(options.AllowedKinds)
	options.Scopes = maps.Clone(options.Scopes)
	return &Resolver{
		factory: factory, finder: finder, options: options, health: options.HealthRules.Apply(apis.HealthDuck),
		life: newLifetime(), written: newWriteLog(factory), freshSurveys: rate.NewLimiter(rate.Every(10*time.Second), 3),
	}
}

// scopeOf has no Namespaces for all of them.
func (r *Resolver) scopeOf(kind schema.GroupKind) informerfactory.Scope {
	scope := r.options.Scopes[kind]
	if len(scope.Namespaces) == 0 {
		scope.Namespaces = r.options.Namespaces
	}
	if slices.Contains(scope.Namespaces, metav1.NamespaceAll) {
		scope.Namespaces = nil
	}
	return scope
}

// bounded is for a request that a read has to make.
func (r *Resolver) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, r.options.SyncTimeout)
}

// Factory returns the factory that the Resolver reads through, for its States
// or for leases of your own.
func (r *Resolver) Factory() *informerfactory.Factory { return r.factory }

// Close releases what every Tracker and secondary watch holds, and waits for
// the Resolver's goroutines, so an enqueue function must not call it. It closes
// the factory only if [NewResolverForConfig] made it. Later calls on the
// Resolver give informerfactory.ErrStopped.
func (r *Resolver) Close() {
	r.life.end()
	if r.ownsFactory {
		r.factory.Close()
	}
}

// find is for a caller that will not ask again, and whose wait Close has to end.
func (r *Resolver) find(ctx context.Context, ref duck.KindRef, maxAge time.Duration) (kinds.Kind, error) {
	if r.life.ctx.Err() != nil {
		return kinds.Kind{}, errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.life.ctx, func() { cancel(errClosed) })()
	return r.finder.Find(ctx, ref, maxAge)
}

var errClosed = fmt.Errorf("the resolver is closed: %w", informerfactory.ErrStopped)

// A lifetime is a set of goroutines that end together.
type lifetime struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // orders start against end
	running sync.WaitGroup
}

func newLifetime() *lifetime {
	l := &lifetime{}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// start runs f, unless the lifetime has ended.
func (l *lifetime) start(f func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return errClosed
	}
	l.running.Go(f)
	return nil
}

func (l *lifetime) end() {
	l.mu.Lock()
	l.cancel(errClosed)
	l.mu.Unlock()
	l.running.Wait()
}

func isStopped(err error) bool { return errors.Is(err, informerfactory.ErrStopped) }
