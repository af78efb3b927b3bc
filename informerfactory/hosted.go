package informerfactory

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/duckwatch/duckwatch/informerfactory/internal/hosted"
)

func init() {
	hosted.New = func(factory any, config hosted.Config) (hosted.Informer, error) {
		return factory.(*Factory).host(config)
	}
}

// A guest is an informer whose lifetime is someone else's to manage.
type guest struct {
	unmarked
	informer *informer
	pool     *pool
	started  sync.Once
	// wasMissing is set once the store has been emptied for want of a resource.
	wasMissing atomic.Bool
}

func (f *Factory) host(config hosted.Config) (*guest, error) {
	g := &guest{pool: &f.pool}
	s := spec{
		source: config.Source, labels: config.Labels, fields: config.Fields, resync: config.Resync,
		silence: f.options.SilenceTimeout, logger: f.options.Logger, hooks: config.Hooks, parts: f.parts,
	}
	s.hooks.Failed = func(ctx context.Context, err error) {
		if g.informer.ledger.read().latest.Phase == Missing {
			g.wasMissing.Store(true)
		}
		config.Failed(ctx, err)
	}
	if err := s.normalize(); err != nil {
		return nil, err
	}
	g.informer = newInformer(context.Background(), s)
	g.unmarked = unmarked{g.informer.shared}
	return g, nil
}

func (g *guest) Run(stop <-chan struct{}) { g.RunWithContext(wait.ContextForChannel(stop)) }

func (g *guest) RunWithContext(ctx context.Context) {
	g.started.Do(func() {
		defer context.AfterFunc(ctx, g.informer.stop)()
		g.pool.mu.Lock()
		stopped := g.pool.start(g.informer.key(), g.informer)
		g.pool.mu.Unlock()
		<-stopped
	})
}

// HasSynced turns false again while a resource that was missing is being read,
// since the store is then empty without a reason.
func (g *guest) HasSynced() bool {
	if !g.wasMissing.Load() {
		return g.unmarked.HasSynced()
	}
	phase := g.informer.ledger.current.Load().Phase
	return g.unmarked.HasSynced() && phase != Syncing && phase != Failed
}

func (g *guest) Doubt(name string) error {
	if now := g.informer.ledger.current.Load(); now.Phase == Stale || now.Phase == Missing {
		return g.informer.absence(now, name)
	}
	return nil
}
