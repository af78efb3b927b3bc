package cli

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/duckwatch/duckwatch/gate"
	"github.com/duckwatch/duckwatch/internal/cause"
)

// A verdict is how a wait ended in one cluster.
type verdict struct {
	*app
	*gate.Result
	// err is why the wait could not begin there. The Result has it too.
	err error
}

// waitOnClusters runs a gate for each cluster. Those that have met the goal keep
// watching until all have, and a failure in one ends them all.
func waitOnClusters(ctx context.Context, o *waitOptions, resources []string, clusters []*app) []verdict {
	verdicts := make([]verdict, len(clusters))
	line := finishLine{isDone: make([]bool, len(clusters))}
	failure, fail := context.WithCancel(context.Background())
	defer fail()
	var running sync.WaitGroup
	for i, c := range clusters {
		running.Go(func() {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			// A gate that is under way ends at its next look. So one that has failed too finds its causes.
			spare := context.AfterFunc(failure, stop)
			hold := func(isDone bool) bool {
				spare()
				if failure.Err() != nil {
					stop()
				}
				return line.holds(i, isDone)
			}
			if verdicts[i] = c.verdict(ctx, o, resources, hold); verdicts[i].Outcome == gate.Failed {
				fail()
			} else {
				line.holds(i, true) // whatever its outcome, there is no more to wait for here
			}
		})
	}
	running.Wait()
	return verdicts
}

// A finishLine holds back the gates until all are done at the same time.
type finishLine struct {
	mu     sync.Mutex
	isDone []bool
}

func (f *finishLine) holds(i int, isDone bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isDone[i] = isDone
	return slices.Contains(f.isDone, false)
}

func (a *app) verdict(ctx context.Context, o *waitOptions, resources []string, hold func(isDone bool) bool) verdict {
	v := verdict{app: a}
	attempt := func() (err error) {
		v.Result, err = a.waitOnCluster(ctx, o, resources, hold)
		return err
	}
	if o.gate.Once {
		v.err = attempt()
	} else {
		v.err = a.persist(ctx, attempt)
	}
	if v.Result == nil {
		v.Result = &gate.Result{Outcome: gate.Incomplete, Errors: mapped(causesOf(v.err), error.Error)}
	}
	switch {
	case a.cluster == "", v.Outcome != gate.Timeout:
	case errors.Is(ctx.Err(), context.Canceled): // by another cluster's failure
		v.Outcome = gate.Waiting
	case len(v.Errors) == 0 && slices.ContainsFunc(v.Items, func(item gate.Item) bool { return item.Unread }):
		v.Errors = []string{string(cause.NoAnswer)}
	}
	return v
}
