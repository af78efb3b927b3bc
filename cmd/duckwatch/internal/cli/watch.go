package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/kinds"
)

// firstTableDelay is how long a slow kind or cluster may hold back the first rows,
// which are gathered so that they can be sorted and aligned.
const firstTableDelay = 3 * time.Second

// An event is what a watch hears of the selected objects and their kinds.
type event = follow.Event[duck.Object]

type watchOptions struct {
	selection selectionFlags
	output    outputFlags
	health    healthFilter
}

func (a *app) watchCommand() *cobra.Command {
	var o watchOptions
	cmd := &cobra.Command{
		Use:   "watch DUCK [RESOURCE...]",
		Short: "Show the same table live, as objects and CRDs come and go",
		Long: `Show every object of a duck, and then each change, until Ctrl-C. With no resource
named, kinds are picked up and dropped as their CRDs come and go. A table gets a
row only when a change shows in it.

-o json prints every change as one {"type","object"} event per line. A malformed
object is an ERROR event that holds its 422 Status, and the stream goes on. -o rows
prints such lines with each object's state, health and reason instead.

With --health, an object that enters the filter is ADDED, and one that leaves it is
LEFT in a table, and a DELETED event with "left": true for programs.`,
		Example: a.examples(`
# Every URL in the cluster, as it changes
duckwatch watch addressable -A

# Trouble in two clusters, as it comes and goes
duckwatch watch health -A --contexts east,west --health failed,degraded

# Feed another program
duckwatch watch conditions -l app=shop -o json | jq -c '[.type, .object.metadata.name]'`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.watch(cmd.Context(), &o, args) },
	}
	o.selection.addTo(cmd)
	o.output.addForObjects(cmd)
	o.health.addTo(cmd)
	a.addContextsFlag(cmd)
	return cmd
}

func (a *app) watch(outer context.Context, o *watchOptions, args []string) error {
	if err := o.output.validate(); err != nil {
		return err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return err
	}
	if err := o.selection.validate(args[1:]); err != nil {
		return err
	}
	clusters, err := a.clusters()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(outer)
	defer stop(nil)
	p := newEventPrinter(a, d, o, clusters, stop)
	var running sync.WaitGroup
	for _, c := range clusters {
		running.Go(func() {
			defer p.excuse(c)
			s, err := c.selectToWatch(ctx, args[1:], o.selection, p)
			if s != nil {
				err = c.watchCluster(ctx, s, p)
			}
			// An interrupt is no fault, but one of several clusters is a gap if it is still away.
			if err != nil && (ctx.Err() == nil || c.cluster != "" && !errors.Is(context.Cause(ctx), syscall.EPIPE)) {
				c.fail(err)
			}
		})
	}
	running.Wait()
	if err := context.Cause(ctx); outer.Err() == nil && !errors.Is(err, syscall.EPIPE) { // which are how a watch is meant to end
		return err
	}
	return nil
}

var errNoAnswerYet = errors.New("it has not answered")

// selectToWatch returns no selection if there is nothing to watch.
func (a *app) selectToWatch(ctx context.Context, resources []string, f selectionFlags, p *eventPrinter) (s *selection, err error) {
	err = a.persist(ctx, func() (err error) {
		if s, err = a.selectOn(ctx, p.layout.duck, resources, f); err == nil && !s.discovers && len(s.named) == 0 {
			err = s.unknown[0]
		}
		if err != nil {
			p.excuse(a)
		}
		if err != nil && ctx.Err() != nil {
			return errNoAnswerYet
		}
		return err
	})
	if s == nil {
		return nil, err
	}
	for _, err := range s.unknown {
		a.fail(err)
	}
	if err != nil {
		return nil, nil
	}
	return s, nil
}

// watchCluster prints until ctx ends. Its error is then why no kind could be read at that time, if so.
func (a *app) watchCluster(ctx context.Context, s *selection, p *eventPrinter) error {
	a.noteOverlooked(ctx, s, false)
	s.mergeNames()
	// Other formats print at once, and their output would run into a progress line.
	reporter := &kindReporter{app: a, showsProgress: p.layout.forPeople()}
	defer reporter.close()
	options := informerfactory.Options{ShareEqualParts: true}
	if a.cluster != "" { // the rows of the others would hide its silence
		options.SilenceTimeout = a.longestSilence()
	}
	factory := informerfactory.New(s.client, options)
	defer factory.Close()
	scope := informerfactory.Scope{Namespaces: []string{s.namespace}, Labels: s.labels, Fields: s.fields}
	flock, err := follow.Start[duck.Object](ctx, factory, s.finder, s.duck, scope, follow.NoWait(),
		follow.Select(func(survey *kinds.Survey) follow.Selection { return s.pick(ctx, survey) }))
	if err != nil {
		return err
	}
	defer flock.Stop()
	subscription, err := flock.SubscribeWithSync(func(e event) {
		if e.Type != informerfactory.SyncChanged {
			p.print(a, e)
			return
		}
		reporter.report(e)
		p.addKinds(e.Coverage)
	})
	if err != nil {
		return err
	}

	first, cancel := context.WithTimeout(ctx, firstTableDelay)
	defer cancel()
	_ = subscription.WaitForSync(first) // a slow kind's rows come later
	reporter.endProgress()
	p.excuse(a)
	select {
	case <-p.gathered:
	case <-first.Done():
	}
	p.flush(a)
	if subscription.WaitForSync(ctx) == nil {
		if states := reporter.kinds(); len(states) > 0 && !slices.ContainsFunc(states, mayBeRead) {
			return errors.New("none of the kinds can be watched")
		}
	}
	<-ctx.Done()
	if last := flock.Kinds(); !slices.ContainsFunc(last.Kinds, func(k follow.KindSync) bool { return k.Phase == informerfactory.Synced }) && last.Err() != nil {
		return causesOf(last.Err())[0]
	}
	return nil
}

// mayBeRead is false for a kind that the server has refused in a way that waiting will not mend.
func mayBeRead(k follow.KindSync) bool {
	return k.Phase != informerfactory.Failed || !bulletin.IsRefusal(k.Err)
}
