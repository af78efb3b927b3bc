package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const parallelKinds = 16

type getOptions struct {
	selection           selectionFlags
	files               fileFlags
	output              outputFlags
	sortBy              string
	notReady, malformed bool
}

func (a *app) getCommand() *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get DUCK [RESOURCE[/NAME]... | -f FILE]",
		Short: "Show one table across every kind that implements a duck",
		Long: `Show one table across every kind that implements a duck, or across the resources
that you name. A kind that cannot be read is named on stderr, and the rest print.

-o json and -o yaml print a List, in which a malformed object is its 422 Status.
-o rows prints a List in JSON that has each object's state, health and reason.`,
		Example: a.examples(`
# Everything in the cluster that is not ready
duckwatch get conditions -A --not-ready

# The images of the workloads in one namespace
duckwatch get podspecable deploy,sts -n shop

# How the objects that some files name are doing
duckwatch get health -f app/ -o custom-columns=NAME:.name,HEALTH:.health,WHY:.message

# One object's URL
duckwatch get addressable ksvc/hello -o jsonpath='{.status.address.url}'`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.get(cmd.Context(), &o, args) },
	}
	o.selection.addTo(cmd)
	o.files.addTo(cmd)
	o.output.addForObjects(cmd)
	cmd.Flags().StringVar(&o.sortBy, "sort-by", "", "Sort by a JSONPath into the object or its row, such as .metadata.creationTimestamp or .health")
	cmd.Flags().BoolVar(&o.notReady, "not-ready", false, "Only objects that are not ready, pending or malformed")
	cmd.Flags().BoolVar(&o.malformed, "malformed", false, "Only objects that are malformed")
	return cmd
}

// begin is how the commands that read objects start.
func (a *app) begin(ctx context.Context, args []string, f selectionFlags, o *outputFlags) (*selection, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return nil, err
	}
	s, err := a.selectOn(ctx, d, args[1:], f)
	if err != nil {
		return nil, err
	}
	for _, err := range s.unknown {
		a.fail(err)
	}
	return s, nil
}

// selectToGet returns no selection only with an error, or after reporting one.
func (a *app) selectToGet(ctx context.Context, o *getOptions, args []string) ([]*selection, error) {
	if len(o.files.paths) == 0 {
		s, err := a.begin(ctx, args, o.selection, &o.output)
		if err != nil {
			return nil, err
		}
		a.noteOverlooked(ctx, s, false)
		return []*selection{s}, nil
	}
	if err := o.output.validate(); err != nil {
		return nil, err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return nil, err
	}
	filed, err := a.referencesIn(ctx, o.files, args[1:], o.selection)
	if len(filed) == 0 {
		return nil, err
	}
	return a.selectFiled(ctx, d, filed)
}

func (a *app) get(ctx context.Context, o *getOptions, args []string) error {
	order, err := parseFieldPath(o.sortBy)
	if err != nil && o.sortBy != "" {
		return usagef("--sort-by: %w", err)
	}
	selections, err := a.selectToGet(ctx, o, args)
	if len(selections) == 0 {
		return err
	}
	s := selections[0]
	isOneObject := len(selections) == 1 && !o.selection.allNamespaces && (len(s.sought) == 1 || len(s.named) == 1 && s.named[0].Name != "")
	items, anyRead := a.readAll(ctx, selections)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	total := len(items)
	items = slices.DeleteFunc(items, func(it item) bool { return !o.shows(s.duck, it.Object) })
	for _, it := range items {
		if status := duck.Failure(it.Object); status != nil {
			a.raise(exitFinding)
			if !o.output.showsFailures() {
				a.notef("warning: %s", status.Message)
			}
		}
	}
	if len(items) == 0 && o.output.forPeople() && anyRead {
		a.notef("%s", o.nothingToShow(s, total))
	}
	if o.sortBy != "" && len(items) > 0 && !sortBy(order, s.duck, items) {
		a.notef("warning: --sort-by: no object has %s, as %s sees it", order.text, s.duck)
	}
	return a.printItems(newLayout(&o.output, selections...), items, isOneObject)
}

func (o *getOptions) shows(d *duck.Definition, obj duck.Object) bool {
	switch {
	case o.notReady:
		return d.Judge(obj).State != duck.StateReady
	case o.malformed:
		return duck.IsStandIn(obj)
	}
	return true
}

func (o *getOptions) nothingToShow(s *selection, total int) string {
	switch {
	case total == 0:
		return "No objects found" + s.where() + "."
	case o.notReady:
		return fmt.Sprintf("Every object%s is ready (%d read).", s.where(), total)
	}
	return fmt.Sprintf("No object%s is malformed (%d read).", s.where(), total)
}

func (a *app) printItems(l *layout, items []item, isOneObject bool) error {
	objects := mapped(items, func(it item) duck.Object { return it.Object })
	switch {
	case l.forPeople():
		now := time.Now()
		for _, obj := range objects {
			l.addKind(obj.GetObjectKind().GroupVersionKind().GroupKind())
		}
		t := table{out: a.Out, headings: l.headings(), painted: "STATE", noHeaders: l.noHeaders}
		return t.write(mapped(items, func(it item) []string { return l.row(it, now) })...)
	case l.format == formatName:
		return writeLines(a.Out, mapped(objects, resourceName)...)
	case l.format == formatRows:
		return l.print(a.Out, listOf(mapped(items, func(it item) feed.Row { return rowOf(l.duck, it) })))
	// kubectl gives a template the one object that was named, and not a List of it.
	case isOneObject && len(objects) == 1 && l.template != nil && !strings.Contains(l.format, "items"):
		return l.print(a.Out, watchline.Item(objects[0]))
	}
	return l.print(a.Out, listOf(mapped(objects, watchline.Item)))
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// readAll returns the objects in the order of their targets, and reports what
// could not be read.
func (a *app) readAll(ctx context.Context, selections []*selection) (_ []item, anyRead bool) {
	type reading struct {
		*selection
		target  follow.Target
		objects []duck.Object
		err     error
	}
	var readings []*reading
	for _, s := range selections {
		s.mergeNames()
		picked := s.pick(ctx, s.survey)
		for _, gap := range picked.Gaps {
			a.fail(gap)
		}
		for _, target := range picked.Targets {
			readings = append(readings, &reading{selection: s, target: target})
		}
	}
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(parallelKinds)
	for _, r := range readings {
		group.Go(func() error {
			r.objects, r.err = r.read(ctx, r.target)
			a.showProgress(fmt.Sprintf("Read %d of %d kinds", done.Add(1), len(readings)))
			return nil
		})
	}
	_ = group.Wait() // failures are in the readings
	a.showProgress("")

	var items []item
	for _, r := range readings {
		if anyRead = anyRead || r.err == nil; r.err != nil && ctx.Err() == nil {
			a.fail(r.err)
		}
		for _, obj := range r.objects {
			items = append(items, item{Kind: r.target.Kind, Object: obj})
		}
	}
	return items, anyRead
}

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
