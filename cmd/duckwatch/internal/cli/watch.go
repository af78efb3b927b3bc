package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/kinds"
)

// firstTableDelay is how long a slow kind may hold back the first rows, which
// are gathered so that they can be sorted and aligned.
const firstTableDelay = 3 * time.Second

// An event is what a watch hears of the selected objects and their kinds.
type event = follow.Event[duck.Object]

func (a *app) watchCommand() *cobra.Command {
	var selection selectionFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "watch DUCK [RESOURCE...]",
		Short: "Show the same table live, as objects and CRDs come and go",
		Long: `Show every object of a duck, and then each change, until Ctrl-C. With no resource
named, kinds are picked up and dropped as their CRDs come and go. A table gets a
row only when a change shows in it.

-o json prints every change as one {"type","object"} event per line. A malformed
object is an ERROR event that holds its 422 Status, and the stream goes on. -o rows
prints such lines with each object's state, health and reason instead.`,
		Example: a.examples(`
# Every URL in the cluster, as it changes
duckwatch watch addressable -A

# Feed another program
duckwatch watch conditions -l app=shop -o json | jq -c '[.type, .object.metadata.name]'`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			s, err := a.begin(ctx, args, selection, &output)
			if err == nil && (s.discovers || len(s.named) > 0) {
				err = a.watch(ctx, s, &output)
			}
			if ctx.Err() != nil { // Ctrl-C is how a watch is meant to end
				return nil
			}
			return err
		},
	}
	selection.addTo(cmd)
	output.addForObjects(cmd)
	return cmd
}

func (a *app) watch(ctx context.Context, s *selection, o *outputFlags) error {
	a.noteOverlooked(ctx, s, false)
	s.mergeNames()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	p := newEventPrinter(a, s, o, stop)
	// Other formats print at once, and their output would run into a progress line.
	reporter := &kindReporter{app: a, showsProgress: o.forPeople()}
	defer reporter.close()
	factory := informerfactory.New(s.client, informerfactory.Options{ShareEqualParts: true})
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
			p.print(e)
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
	if _ = subscription.WaitForSync(first); ctx.Err() == nil { // a slow kind's rows come later
		reporter.endProgress()
		p.flush()
	}
	if subscription.WaitForSync(ctx) == nil {
		if states := reporter.kinds(); len(states) > 0 && !slices.ContainsFunc(states, mayBeRead) {
			return errors.New("none of the kinds can be watched")
		}
	}
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

// mayBeRead is false for a kind that the server has refused in a way that waiting will not mend.
func mayBeRead(k follow.KindSync) bool {
	return k.Phase != informerfactory.Failed || !bulletin.IsRefusal(k.Err)
}

// An eventPrinter writes a follower's events in any format.
type eventPrinter struct {
	*app
	output *outputFlags
	abort  context.CancelCauseFunc

	mu      sync.Mutex
	layout  *layout
	table   table
	held    []event // until the first flush, for a table
	flushed bool
}

func newEventPrinter(a *app, s *selection, o *outputFlags, abort context.CancelCauseFunc) *eventPrinter {
	l := newLayout(o, s)
	return &eventPrinter{
		app: a, output: o, abort: abort, layout: l,
		table: table{
			out: a.Out, headings: append([]string{"EVENT"}, l.headings()...), painted: "STATE", noHeaders: o.noHeaders,
			reserved: map[string]int{"EVENT": len(watch.Modified), "STATE": len(duck.StateMalformed), "HEALTH": len(duck.Progressing), "AGE": len("9m59s")},
		},
	}
}

func (p *eventPrinter) addKinds(coverage follow.Coverage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range coverage.Kinds {
		p.layout.addKind(k.GroupKind())
	}
}

func (p *eventPrinter) print(e event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !p.output.forPeople():
		p.check(p.printForPrograms(e))
	case p.flushed:
		p.printRows(e)
	default:
		p.held = append(p.held, e)
	}
}

func (p *eventPrinter) check(err error) {
	if err != nil {
		p.abort(err)
	}
}

func (p *eventPrinter) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortStableFunc(p.held, func(a, b event) int { return compareObjects(a.Object, b.Object) })
	p.printRows(p.held...)
	p.held, p.flushed = nil, true
}

func (p *eventPrinter) printRows(events ...event) {
	var rows [][]string
	now := time.Now()
	for _, e := range events {
		row := p.layout.row(item{Kind: e.Target.Kind, Object: e.Object}, now)
		if e.Type != watch.Modified || !slices.Equal(row, p.layout.row(item{Kind: e.Target.Kind, Object: e.Old}, now)) {
			rows = append(rows, append([]string{string(watchline.For(e.Type, e.Object).Type)}, row...))
		}
	}
	p.check(p.table.write(rows...))
}

func (p *eventPrinter) printForPrograms(e event) error {
	event := watchline.For(e.Type, e.Object)
	if p.output.format == formatRows {
		event = watchline.Event{Type: e.Type, Object: rowOf(p.layout.duck, item{Kind: e.Target.Kind, Object: e.Object})}
	}
	switch p.output.format {
	case formatJSON, formatRows:
		line, err := event.Line()
		if err == nil {
			_, err = p.Out.Write(line)
		}
		return err
	case formatYAML:
		if err := writeLines(p.Out, "---"); err != nil {
			return err
		}
		return p.output.print(p.Out, event)
	}
	if event.Type == watch.Error {
		p.notef("warning: %s", duck.Failure(e.Object).Message)
	}
	if p.output.format == formatName {
		return writeLines(p.Out, resourceName(e.Object))
	}
	return p.output.print(p.Out, event.Object)
}
