package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const parallelKinds = 16

// A reading is what get has from one cluster.
type reading struct {
	*app
	selections []*selection
	// kinds are those that could be read.
	kinds []kinds.Kind
	// items are in the order of their targets.
	items []item
}

// readAll reports what could not be read, with one line for each cause.
func (a *app) readAll(ctx context.Context, selections []*selection) *reading {
	type part struct {
		*selection
		target  follow.Target
		objects []duck.Object
		err     error
	}
	var parts []*part
	var troubles []bulletin.Bulletin
	for _, s := range selections {
		s.mergeNames()
		picked := s.pick(ctx, s.survey)
		for _, gap := range picked.Gaps {
			a.fail(gap)
		}
		for _, target := range picked.Targets {
			parts = append(parts, &part{selection: s, target: target})
		}
	}
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(parallelKinds)
	for _, p := range parts {
		group.Go(func() error {
			if p.objects, p.err = p.read(ctx, p.target); p.err != nil && ctx.Err() != nil {
				p.err = fmt.Errorf("read %s: %w", p.target, context.Cause(ctx))
			}
			a.showProgress(fmt.Sprintf("Read %d of %d kinds", done.Add(1), len(parts)))
			return nil
		})
	}
	_ = group.Wait() // failures are in the parts
	a.showProgress("")

	r := &reading{app: a, selections: selections}
	for _, p := range parts {
		if p.err == nil {
			r.kinds = append(r.kinds, p.target.Kind)
		} else if b := bulletin.Of(p.target.String(), p.err); !isInterrupted(ctx) {
			if p.target.Name != "" && apierrors.IsNotFound(p.err) {
				b.Gist = fmt.Sprint(len(troubles)) // that is an answer, and each has its line
			}
			troubles = append(troubles, b)
		}
		for _, obj := range p.objects {
			r.items = append(r.items, item{a.cluster, p.target.Kind, obj})
		}
	}
	for _, b := range bulletin.SumUp(troubles) {
		a.fail(errors.New(b.Text))
	}
	return r
}

// isInterrupted reports whether ctx has ended, and not because a cluster fell silent.
func isInterrupted(ctx context.Context) bool { return ctx.Err() != nil && !isAway(context.Cause(ctx)) }

// read gets or lists, and so needs no right to watch.
func (s *selection) read(ctx context.Context, target follow.Target) ([]duck.Object, error) {
	source := target.Source(s.client, s.duck, s.namespace)
	opts := metav1.ListOptions{LabelSelector: s.labels.String(), FieldSelector: s.fields.String()}
	if target.Name != "" {
		if s.labels.Empty() && s.fields.Empty() && (s.namespace != "" || !target.Namespaced) {
			obj, err := source.Get(ctx, target.Name)
			if err != nil {
				return nil, fmt.Errorf("get %s: %w", target, err)
			}
			return []duck.Object{obj}, nil
		}
		named := fields.OneTermEqualSelector(metav1.ObjectNameField, target.Name).String()
		opts.FieldSelector = strings.TrimSuffix(named+","+opts.FieldSelector, ",")
	}

	var pager watchproxy.Pager
	all, err := pager.List(ctx, source, opts, nil)
	if err == nil && target.Name != "" && len(all.Items) == 0 {
		err = apierrors.NewNotFound(target.Resource.GroupResource(), target.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", target, err)
	}
	slices.SortFunc(all.Items, compareObjects)
	return all.Items, nil
}

// readCluster returns nil if it could not begin, and has then said why.
func (a *app) readCluster(ctx context.Context, d *duck.Definition, resources []string, f selectionFlags, filed []reference) *reading {
	ctx, cancel := a.untilSilent(ctx)
	defer cancel()
	var err error
	selections := make([]*selection, 1)
	if filed != nil {
		selections, err = a.selectFiled(ctx, d, filed)
	} else if selections[0], err = a.selectKnown(ctx, d, resources, f); err == nil {
		a.noteOverlooked(ctx, selections[0], false)
	}
	switch {
	case err == nil:
		return a.readAll(ctx, selections)
	case ctx.Err() == nil:
		a.fail(err)
	case !isInterrupted(ctx):
		a.fail(context.Cause(ctx))
	}
	return nil
}

// gather reads the clusters at once, and yields the readings in their order. Unless it needs
// all, it yields those that come within firstTableDelay of the first, and then each as it comes.
func gather(clusters []*app, needsAll bool, read func(*app) *reading) iter.Seq[[]*reading] {
	return func(yield func([]*reading) bool) {
		arrivals := make(chan *reading, len(clusters))
		for _, c := range clusters {
			go func() { arrivals <- read(c) }()
		}
		var held []*reading
		var overdue <-chan time.Time
		for left, isOverdue := len(clusters), false; left > 0; {
			select {
			case r := <-arrivals:
				if left--; r != nil {
					held = append(held, r)
				}
			case <-overdue:
				isOverdue = true
			}
			if len(held) == 0 {
				continue
			}
			if overdue == nil && !needsAll {
				overdue = time.After(firstTableDelay)
			}
			if left == 0 || isOverdue {
				slices.SortFunc(held, func(a, b *reading) int { return slices.Index(clusters, a.app) - slices.Index(clusters, b.app) })
				if !yield(held) {
					return
				}
				held = nil
			}
		}
	}
}
