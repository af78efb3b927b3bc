package gate

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// Wait returns once the objects all meet the goal at the same time, or one has
// failed, or ctx ends. The error is nil only if the Result is [Met]. Otherwise it
// says what the Result says. There is no Result if the wait could not begin.
//
// Of the objects it reads only the kind and the metadata. Give them as the server
// returned them from the apply: then an older generation is never taken for
// theirs. One that does not exist yet is waited for, and so is its kind.
//
// Without a deadline on ctx it may wait for ever. After a failure or that deadline,
// it takes a few more seconds to find the causes. Cancelling ctx ends it at once.
//
// Unless config sets a rate limit there is none, as the wait bounds its own requests.
func Wait[T duck.Object](ctx context.Context, config *rest.Config, objects []T, options Options) (*Result, error) {
	applied := make([]duck.Object, len(objects))
	for i, obj := range objects {
		applied[i] = obj
	}
	g, err := newGate(config, applied, options)
	if err != nil {
		return nil, err
	}
	result, err := g.run(ctx)
	if err != nil {
		return nil, err
	}
	if result.Outcome == Failed || result.Outcome == Timeout {
		g.explain(ctx, result)
	}
	return result, result.err(ctx)
}

// A gate is one wait. Only the goroutine of run touches it: others post to its inbox.
type gate struct {
	Options
	goal
	config *rest.Config
	client *watchproxy.Client
	inbox  chan func()
	done   <-chan struct{}

	release
	survey  *kinds.Survey // nil before the first
	factory *informerfactory.Factory
	nearby  nearby
	pods    podClocks
	// refusal ends the wait without a result.
	refusal error

	// metSince is when everything came to meet the goal. It is zero while something does not.
	metSince time.Time
	// hasWaited is set once a look has found all read, and not all done.
	hasWaited    bool
	confirmation *confirmation
	confirming   sync.WaitGroup
	// asking has a token for each request of askIfGone.
	asking chan struct{}
}

func newGate(config *rest.Config, objects []duck.Object, options Options) (_ *gate, err error) {
	if config == nil {
		return nil, errors.New("the rest.Config is nil")
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	g := &gate{Options: options, config: rest.CopyConfig(config), inbox: make(chan func(), 256), pods: podClocks{}, asking: make(chan struct{}, 8)}
	g.Duck = cmp.Or(g.Duck, apis.HealthDuck)
	g.DefaultNamespace = cmp.Or(g.Namespace, g.DefaultNamespace, metav1.NamespaceDefault)
	if g.goal, err = g.parseGoal(); err != nil {
		return nil, err
	}
	if err := g.seek(objects); err != nil {
		return nil, err
	}
	if g.discovers { // they would be about kinds that the user did not ask for
		g.config.WarningHandler, g.config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	}
	if g.config.QPS == 0 && g.config.RateLimiter == nil {
		g.config.QPS = -1
	}
	if g.client, err = watchproxy.NewClient(g.config); err != nil {
		return nil, err
	}
	if g.Finder == nil {
		g.Finder, err = kinds.NewFinder(g.config)
	}
	g.resources = map[schema.GroupResource]*resource{}
	return g, err
}

const (
	// gathering is the least pause between two looks.
	gathering = 20 * time.Millisecond
	// idling is the longest, since some rules go by the clock.
	idling = time.Second
	// firstReading is how long a failure waits for the other objects to be read.
	firstReading = time.Second
	// recentSurvey is the age of a survey that still does to begin with.
	recentSurvey = 2 * time.Second
)

// run watches until there is a result.
func (g *gate) run(outer context.Context) (*Result, error) {
	ctx, cancel := context.WithCancel(outer)
	g.done = ctx.Done()
	// The times of the last writes tell which spec a failure belongs to.
	g.factory = informerfactory.New(g.client, informerfactory.Options{ShareEqualParts: true, KeepManagedFields: true})
	g.nearby.open(g)
	defer g.factory.Close()
	defer g.nearby.close()
	defer g.confirming.Wait()
	defer cancel()

	survey, err := g.Finder.Survey(ctx, recentSurvey)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	if err == nil {
		g.adopt(ctx, survey)
		// A flock surveys again whenever a CRD changes. This one follows no kind itself.
		surveys, err := follow.Start[duck.Object](ctx, g.factory, g.Finder, g.Duck, informerfactory.Scope{}, follow.NoWait(),
			follow.Select(func(s *kinds.Survey) follow.Selection {
				g.post(func() { g.adopt(ctx, s) })
				return follow.Selection{}
			}))
		if err != nil {
			return nil, err
		}
		defer func() {
			cancel()
			surveys.Stop()
		}()
	}

	for began := time.Now(); g.refusal == nil; {
		now := time.Now()
		l := g.look(ctx, now)
		g.confirm(l)
		g.hasWaited = g.hasWaited || l.isRead
		hasFailed := l.has(Failed) && (l.isRead || now.Sub(began) >= firstReading)
		isHeld := g.Hold != nil && g.Hold(l.isOver())
		if (l.isOver() && !isHeld) || hasFailed || (g.Once && l.isRead) || ctx.Err() != nil {
			return l.conclusion(), nil
		}
		if g.Progress != nil {
			g.Progress(l.progress())
		}
		// A large and busy release is looked at less often, which bounds the cost.
		g.listen(max(gathering, 20*time.Since(now)))
	}
	return nil, g.refusal
}

// post has run call f. It gives up once the wait has ended.
func (g *gate) post(f func()) {
	select {
	case g.inbox <- f:
	case <-g.done:
	}
}

// listen serves the inbox for at least pause, and until there is news or idling has passed.
func (g *gate) listen(pause time.Duration) {
	earliest, timer := time.Now().Add(min(pause, idling)), time.NewTimer(idling)
	defer timer.Stop()
	for hasNews := false; ; hasNews = true {
		select {
		case f := <-g.inbox:
			f()
		case <-timer.C:
			return
		case <-g.done:
			return
		}
		if !hasNews {
			timer.Reset(time.Until(earliest))
		}
	}
}
