package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/idle"
	"github.com/duckwatch/duckwatch/kinds"
)

// surveyAge is how old a survey may be when a request uses it.
const surveyAge = 2 * time.Second

// Options configures a Pool. Each field but Scope and Discreet is required.
type Options struct {
	Factory *informerfactory.Factory
	Finder  *kinds.Finder
	// Ping makes the smallest request of the API server.
	Ping   func(context.Context) error
	Scope  Scope
	Logger *zap.Logger
	// Discreet keeps the text of errors from clients. It can name the service's
	// account, the API server and other namespaces.
	Discreet bool
	// MaxBacklog is how many bytes of changes a subscription may be behind,
	// beyond the size of the feed's state at its largest.
	MaxBacklog int64
	// IdleTimeout is how long a feed runs on after its last user.
	IdleTimeout time.Duration
}

// A Pool runs at most one Feed for each duck. It is safe for concurrent use.
type Pool struct {
	options Options
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	feeds     map[*duck.Definition]*run
	contact   contact
	stopPings context.CancelFunc // of those that go on while there are feeds
}

type run struct {
	feed    *Feed
	started time.Time
	settled chan struct{}
	stop    context.CancelFunc
	// Guarded by Pool.mu.
	users int
	idle  idle.Timer
}

// NewPool returns a Pool in which nothing runs yet.
func NewPool(options Options) *Pool {
	p := &Pool{options: options, feeds: map[*duck.Definition]*run{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Close stops every feed and waits for them.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}

// A Lease keeps a Feed running until Release.
type Lease struct {
	*Feed
	// Started is when the feed was. Settled is closed once each kind that it
	// found at first has been read or has failed.
	Started time.Time
	Settled <-chan struct{}
	Release func()
}

// Acquire starts the duck's feed, unless it is running. It does not block.
func (p *Pool) Acquire(d *duck.Definition) Lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.feeds[d]
	if r == nil {
		r = p.start(d)
		p.feeds[d] = r
	}
	r.idle.Stop()
	r.users++
	return Lease{Feed: r.feed, Started: r.started, Settled: r.settled, Release: sync.OnceFunc(func() { p.release(d, r) })}
}

func (p *Pool) release(d *duck.Definition, r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.users--; r.users > 0 {
		return
	}
	r.idle.Start(&p.mu, p.options.IdleTimeout, func() {
		r.stop()
		if delete(p.feeds, d); len(p.feeds) == 0 {
			p.stopPings()
			p.contact = contact{}
		}
	})
}

// spawn runs do, unless the Pool is closed, and returns what stops it.
func (p *Pool) spawn(do func(context.Context)) context.CancelFunc {
	ctx, stop := context.WithCancel(p.ctx)
	if ctx.Err() == nil {
		p.running.Go(func() { do(ctx) })
	}
	return stop
}

func (p *Pool) start(d *duck.Definition) *run {
	if len(p.feeds) == 0 {
		p.stopPings = p.spawn(p.keepContact)
	}
	r := &run{feed: newFeed(d, p.options), started: time.Now(), settled: make(chan struct{})}
	r.feed.onContact(p.contact)
	r.stop = p.spawn(func(ctx context.Context) { p.follow(ctx, r) })
	return r
}

func (p *Pool) follow(ctx context.Context, r *run) {
	f, scope := r.feed, p.options.Scope
	log := p.options.Logger.With(zap.Stringer("duck", f.duck))
	log.Info("Following a duck")
	defer log.Info("Stopped following a duck")
	pick := func(survey *kinds.Survey) follow.Selection {
		f.setSurvey(survey)
		return scope.narrow(survey.KindsOf(ctx, f.duck))
	}
	// These fail only for another type of duck, and once the flock has stopped.
	flock, _ := follow.Start[duck.Object](ctx, p.options.Factory, p.options.Finder, f.duck,
		informerfactory.Scope{Namespaces: scope.Namespaces, Labels: scope.Labels, Shard: scope.Shard}, follow.Select(pick), follow.Transform(f.transformFor), follow.NoWait())
	defer flock.Stop()
	subscription, _ := flock.SubscribeWithSync(func(e follow.Event[duck.Object]) {
		switch {
		case e.Sync.Phase == informerfactory.Failed: // an informer that has synced logs its own trouble
			log.Warn("A kind cannot be read; retrying", zap.Stringer("kind", e.Target), zap.Error(e.Sync.Err))
		case e.Target == follow.Target{} && len(e.Coverage.Gaps) > 0 && !errors.Is(e.Coverage.Gaps[0], informerfactory.ErrNotSynced):
			log.Warn("Some kinds may be missing", zap.Errors("problems", e.Coverage.Gaps))
		}
		f.onEvent(e)
	})
	if subscription.WaitForSync(ctx) == nil {
		close(r.settled)
	}
	<-ctx.Done()
}

// Running returns the duck's Feed, or nil. It does not keep it running.
func (p *Pool) Running(d *duck.Definition) *Feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.feeds[d]; r != nil {
		return r.feed
	}
	return nil
}

// Survey returns a recent look at the server's kinds.
func (p *Pool) Survey(ctx context.Context) (*kinds.Survey, error) {
	return p.options.Finder.Survey(ctx, surveyAge)
}

// Preview describes ducks without starting them. One that is not running has
// the kinds that it would follow, as [Idle].
func (p *Pool) Preview(ctx context.Context, ducks ...*duck.Definition) []Summary {
	survey := sync.OnceValues(func() (*kinds.Survey, error) { return p.Survey(ctx) })
	summaries := make([]Summary, len(ducks))
	for i, d := range ducks {
		var summary Summary
		if f := p.Running(d); f != nil {
			summary = f.Summary()
		}
		if summary.Coverage == nil || (len(summary.Kinds) == 0 && slices.Contains(summary.Gaps, ErrSyncing)) {
			found, err := survey()
			summary = Summary{Coverage: newCoverage(follow.Coverage{Gaps: []error{err}}, p.options.Discreet)}
			if err == nil {
				summary = p.unstarted(ctx, d, found)
			}
		}
		summaries[i] = summary
	}
	return summaries
}

func (p *Pool) unstarted(ctx context.Context, d *duck.Definition, survey *kinds.Survey) Summary {
	selection := p.options.Scope.narrow(survey.KindsOf(ctx, d))
	coverage := follow.Coverage{Gaps: selection.Gaps}
	for _, target := range selection.Targets {
		coverage.Kinds = append(coverage.Kinds, follow.KindSync{Target: target, Sync: informerfactory.Sync{Phase: Idle}})
	}
	return Summary{Coverage: newCoverage(coverage, p.options.Discreet), Survey: survey}
}
