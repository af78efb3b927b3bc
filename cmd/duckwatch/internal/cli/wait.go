package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
)

type waitOptions struct {
	selection selectionFlags
	goal      string
	timeout   time.Duration
}

func (a *app) waitCommand() *cobra.Command {
	var o waitOptions
	cmd := &cobra.Command{
		Use:   "wait DUCK [RESOURCE[/NAME]...]",
		Short: "Wait until every selected object is ready",
		Long: `Wait until every selected object is ready at the same time. An empty status, a
stale observedGeneration and an empty selection are not success, and an object
that does not exist yet is waited for.

At the timeout it says what still blocks, and exits with status 1.`,
		Example: a.examples(`
# Everything that one release installed, whatever the kinds
duckwatch wait conditions -l app.kubernetes.io/instance=shop --timeout 5m

# A URL, whether or not the object is ready
duckwatch wait addressable broker/default --for address

# Another condition
duckwatch wait conditions gateway/edge --for condition=Accepted`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.wait(cmd.Context(), &o, args) },
	}
	o.selection.addTo(cmd)
	cmd.Flags().StringVar(&o.goal, "for", "ready", "What to wait for: ready, address, or condition=TYPE[=STATUS]")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 30*time.Second, "How long to wait. 0 looks once, and a negative time waits for ever")
	completeFlag(cmd, "for", cobra.FixedCompletions([]string{"ready", "address", "condition="}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
	return cmd
}

func (a *app) wait(ctx context.Context, o *waitOptions, args []string) error {
	d, err := a.duck(args[0])
	if err != nil {
		return err
	}
	g, err := parseGoal(o.goal, d)
	if err != nil {
		return err
	}
	limited := ctx
	if o.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	s, err := a.selectOn(limited, d, args[1:], o.selection)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return a.conclude(g, standing{blockers: []string{"the server to say which kinds it has"}}, o.timeout)
	} else if err != nil {
		return err
	}
	if len(s.unknown) > 0 {
		return errors.Join(s.unknown...)
	}
	a.noteOverlooked(s, false)

	w := &waiter{selection: s, goal: g, objects: map[string]map[cache.ObjectName]awaited{}, changed: make(chan struct{}, 1)}
	last := a.await(limited, w, o.timeout == 0)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return a.conclude(g, last, o.timeout)
}

// await follows the selection until it has settled or ctx ends.
func (a *app) await(ctx context.Context, w *waiter, once bool) standing {
	subscription, stop := w.follow(w.goal.duck, w.record)
	defer stop()
	defer a.showProgress("")

	a.showProgress("Reading kinds")
	_ = subscription.WaitForSync(ctx) // the standing says what has not been read
	for {
		now := w.standing()
		if once || now.isSettled() || ctx.Err() != nil {
			return now
		}
		a.showProgress(fmt.Sprintf("%d done; waiting for %s", len(now.met), now.blockers[0]))
		select {
		case <-w.changed:
		case <-ctx.Done():
		}
		// A pause gathers changes, which bounds the cost of a busy selection.
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (a *app) conclude(g goal, s standing, timeout time.Duration) error {
	for _, err := range s.unread {
		a.fail(err)
	}
	if !s.isSettled() {
		a.raise(exitFinding)
		a.notef("error: timed out after %v, still waiting for:", timeout)
		for _, blocker := range s.blockers {
			a.notef("  %s", blocker)
		}
	}
	return writeLines(a.Out, mapped(s.met, func(name string) string { return name + " " + g.met })...)
}

// A waiter knows which objects meet the goal.
type waiter struct {
	*selection
	goal    goal
	changed chan struct{}

	mu       sync.Mutex
	objects  map[string]map[cache.ObjectName]awaited // by target
	coverage follow.Coverage
}

// awaited is one object, and why it does not meet the goal, if it does not.
type awaited struct{ name, obstacle string }

func (w *waiter) record(e event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	backoff.Wake(w.changed)
	if e.Type == informerfactory.SyncChanged {
		w.coverage = e.Coverage
		return
	}
	target, key := e.Target.String(), cache.MetaObjectToName(e.Object)
	if w.objects[target] == nil {
		w.objects[target] = map[cache.ObjectName]awaited{}
	}
	if e.Type == watch.Deleted {
		delete(w.objects[target], key)
	} else {
		w.objects[target][key] = awaited{w.nameOf(e.Object), printable.Line(w.goal.obstacle(e.Object))}
	}
}

func (w *waiter) nameOf(obj duck.Object) string {
	if w.namespace == "" && obj.GetNamespace() != "" {
		return resourceName(obj) + " in " + printable.Line(obj.GetNamespace())
	}
	return resourceName(obj)
}

// A standing is how a wait stands at one moment.
type standing struct {
	met      []string
	blockers []string // what more time may mend
	unread   []error  // why the objects seen may not be all
}

func (s standing) isSettled() bool { return len(s.blockers) == 0 }

func (w *waiter) standing() standing {
	w.mu.Lock()
	defer w.mu.Unlock()
	states := w.coverage.Kinds
	var s standing
	if w.discovers || len(states) == 0 {
		s.unread = slices.Clone(w.coverage.Gaps)
	}
	for _, k := range states {
		if k.Phase == informerfactory.Failed || k.Phase == informerfactory.Stale {
			s.unread = append(s.unread, k.Err)
		}
		objects := w.objects[k.String()]
		if blocker := blockerOf(k, len(objects)); blocker != "" {
			s.blockers = append(s.blockers, k.String()+": "+blocker)
		}
		for object := range maps.Values(objects) {
			if object.obstacle == "" {
				s.met = append(s.met, object.name)
			} else {
				s.blockers = append(s.blockers, object.name+": "+object.obstacle)
			}
		}
	}
	if len(s.met)+len(s.blockers) == 0 && (len(states) == 0 || slices.ContainsFunc(states, mayBeRead)) {
		s.blockers = []string{"an object: none is selected" + w.where()}
	}
	// An object is seen twice if it is named along with its kind.
	s.met = slices.Compact(slices.Sorted(slices.Values(s.met)))
	s.blockers = slices.Compact(slices.Sorted(slices.Values(s.blockers)))
	return s
}

// blockerOf says why a target holds up the wait, whatever its objects are like.
func blockerOf(k follow.KindSync, objects int) string {
	switch {
	case !mayBeRead(k):
		return ""
	case k.Phase == informerfactory.Syncing:
		return fmt.Sprintf("it has not been read yet (%v)", k.Err)
	case k.Phase == informerfactory.Missing && k.Name == "":
		return "the server does not serve it"
	case k.Phase == informerfactory.Synced || k.Phase == informerfactory.Missing:
		if k.Name != "" && objects == 0 {
			return "it does not exist"
		}
		return ""
	}
	return "it cannot be read at present"
}
