package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

type waitOptions struct {
	selection      selectionFlags
	files          fileFlags
	output         outputFlags
	goal           string
	timeout        time.Duration
	allowSuspended bool
	failFast       *bool // nil unless the flag was given
}

func (a *app) waitCommand() *cobra.Command {
	var o waitOptions
	var failFast bool
	cmd := &cobra.Command{
		Use:   "wait (DUCK [RESOURCE[/NAME]...] | [DUCK] -f FILE)",
		Short: "Wait until every selected object is ready, or all that files name is healthy",
		Long: `Wait until every selected object is ready at the same time. An empty status, a
stale observedGeneration and an empty selection are not success, and an object
that does not exist yet is waited for. One that met the goal and was then removed
has met it.

With -f, or an object as the first argument, the duck is health unless you name
another. Kinds that do not exist yet are waited for too.

At the timeout it says what still blocks, and exits with status 1. With the duck
health, or --fail-fast, an object that has failed ends it at once with status 3.`,
		Example: a.examples(`
# Gate a release
kubectl apply -f app/ && duckwatch wait -f app/ --timeout 5m
helm template shop ./chart | duckwatch wait -f - -n shop

# Everything that has a label, whatever the kinds
duckwatch wait health -l app.kubernetes.io/instance=shop

# A URL, whether or not the object is ready
duckwatch wait addressable broker/default --for address

# Another condition
duckwatch wait conditions gateway/edge --for condition=Accepted

# Until it has all gone
duckwatch wait -f app/ --for delete`),
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("fail-fast") {
				o.failFast = &failFast
			}
			if o.impliesHealth(args) {
				args = slices.Insert(args, 0, apis.HealthDuck.Name)
			}
			if err := needDuck(cmd, args); err != nil {
				return err
			}
			return a.wait(cmd.Context(), &o, args)
		},
	}
	o.selection.addTo(cmd)
	o.files.addTo(cmd)
	o.output.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.goal, "for", "ready", "What to wait for: ready, address, delete, or condition=TYPE[=STATUS]")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "How long to wait. 0 looks once, and a negative time waits for ever")
	flags.BoolVar(&failFast, "fail-fast", false, "End at once, with status 3, when an object has failed. It is on for the duck health")
	flags.BoolVar(&o.allowSuspended, "allow-suspended", false, "Let a suspended or paused object pass for ready")
	completeFlag(cmd, "for", cobra.FixedCompletions([]string{"ready", "address", "delete", "condition="}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
	return cmd
}

// impliesHealth reports whether the command line selects objects and names no duck.
func (o *waitOptions) impliesHealth(args []string) bool {
	if len(args) == 0 {
		return len(o.files.paths) > 0 || o.selection.labels != ""
	}
	// A shell turns -f *.yaml into one flag and more arguments.
	return strings.Contains(args[0], "/") || (len(o.files.paths) > 0 && isFile(args[0]))
}

func (a *app) wait(ctx context.Context, o *waitOptions, args []string) error {
	if err := o.output.validate(); err != nil {
		return err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return err
	}
	g, err := o.goalFor(d)
	if err != nil {
		return err
	}
	var filed []reference
	if len(o.files.paths) > 0 {
		// A gate that has lost a file would let too much through.
		if filed, err = a.referencesIn(ctx, o.files, args[1:], o.selection); err != nil || a.hasFailed() {
			return err
		}
	}

	limited := ctx
	if o.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	last := standing{entries: []entry{noSurvey}}
	if selections, err := a.selectToAwait(limited, d, g, filed, args[1:], o.selection); err == nil {
		last = a.await(limited, newGate(g, selections), o.timeout == 0)
	} else if limited.Err() == nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return a.conclude(o, last)
}

func (a *app) selectToAwait(ctx context.Context, d *duck.Definition, g goal, filed []reference, args []string, f selectionFlags) ([]*selection, error) {
	if filed != nil {
		return a.selectFiled(ctx, d, filed)
	}
	s, err := a.selectOn(ctx, d, args, f)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, u := range s.unknown {
		// A word without a group is more likely a slip than a kind to come.
		if isHealth(d) && !g.isDeletion && strings.Contains(u.ref.resource, ".") {
			s.sought = append(s.sought, u.ref)
		} else {
			errs = append(errs, u)
		}
	}
	a.noteOverlooked(ctx, s, false)
	return []*selection{s}, errors.Join(errs...)
}

const (
	// gathering is a pause between looks, which bounds the cost of a busy selection.
	gathering = 20 * time.Millisecond
	// firstReading is how long a failure waits for the other objects to be read.
	firstReading = time.Second
)

// await follows the selections until there is a result, or ctx ends.
func (a *app) await(ctx context.Context, g *gate, once bool) standing {
	factory := informerfactory.New(g.parts[0].client, informerfactory.Options{ShareEqualParts: true})
	defer factory.Close()
	for _, p := range g.parts {
		_, stop := p.follow(ctx, factory, g.duck, func(e event) { g.record(p, e) })
		defer stop()
	}
	defer a.showProgress("")
	progress, ticks := newProgress(a), time.NewTicker(progressInterval)
	defer ticks.Stop()

	for began, hasWaited := time.Now(), false; ; time.Sleep(gathering) {
		now := g.standing()
		if now.isOver() && hasWaited {
			now = g.confirmed(ctx)
		}
		hasWaited = hasWaited || now.isRead
		hasFailed := len(now.with(failed)) > 0 && (now.isRead || time.Since(began) >= firstReading)
		if now.isOver() || hasFailed || (once && now.isRead) || ctx.Err() != nil {
			return now
		}
		progress.show(now)
		select {
		case <-g.changed:
		case <-ticks.C:
			if !once {
				progress.tell(now)
			}
		case <-ctx.Done():
		}
	}
}

// A waitResult is what wait prints for programs.
type waitResult struct {
	// Result is met, timeout, failed or incomplete.
	Result string   `json:"result"`
	Items  []entry  `json:"items"`
	Errors []string `json:"errors,omitempty"`
}

func (a *app) conclude(o *waitOptions, s standing) error {
	result := waitResult{Result: "met", Items: append([]entry{}, s.entries...)}
	for _, e := range s.with(left, skipped) {
		a.notef("note: %s", e)
	}
	for _, trouble := range s.unread {
		a.fail(errors.New(trouble.text))
		result.Result, result.Errors = "incomplete", append(result.Errors, trouble.text)
	}
	switch failures, blockers := s.with(failed), s.with(waiting); {
	case len(failures) > 0:
		result.Result = "failed"
		a.raise(exitFailed)
		for _, e := range failures {
			a.notef("error: %s", e)
		}
		if e := failures[0]; !e.Removed {
			a.notef("See '%s' for the cause", a.whyLine(e.Resource, e.Namespace, e.Name))
		}
	case len(blockers) > 0:
		result.Result = "timeout"
		a.raise(exitFinding)
		a.notef("error: timed out after %v, still waiting for:", o.timeout)
		for _, e := range blockers {
			a.notef("  %s", e)
		}
	}
	if !o.output.forPeople() {
		return o.output.print(a.Out, result)
	}
	return writeLines(a.Out, mapped(s.with(met), entry.String)...)
}
