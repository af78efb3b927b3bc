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

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	parallelKinds = 16
	pageSize      = 500
	// pageTimeout is a little more than a server allows itself for one request.
	pageTimeout = 70 * time.Second
)

type getOptions struct {
	selection           selectionFlags
	output              outputFlags
	notReady, malformed bool
}

func (a *app) getCommand() *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get DUCK [RESOURCE[/NAME]...]",
		Short: "Show one table across every kind that implements a duck",
		Long: `Show one table across every kind that implements a duck, or across the resources
that you name. A kind that cannot be read is named on stderr, and the rest print.

-o json and -o yaml print a List, in which a malformed object is its 422 Status.`,
		Example: a.examples(`
# Everything in the cluster that is not ready
duckwatch get conditions -A --not-ready

# The images of the workloads in one namespace
duckwatch get podspecable deploy,sts -n shop

# One object's URL
duckwatch get addressable ksvc/hello -o jsonpath='{.status.address.url}'`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.get(cmd.Context(), &o, args) },
	}
	o.selection.addTo(cmd)
	o.output.addTo(cmd, formatWide, formatName)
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

func (a *app) get(ctx context.Context, o *getOptions, args []string) error {
	s, err := a.begin(ctx, args, o.selection, &o.output)
	if err != nil {
		return err
	}
	a.noteOverlooked(s, false)
	isOneObject := len(s.named) == 1 && s.named[0].Name != "" && !o.selection.allNamespaces
	s.mergeNames()
	picked := s.pick(s.survey)
	objects, errs := a.readAll(ctx, s, picked.Targets)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, err := range slices.Concat(picked.Gaps, errs) {
		a.fail(err)
	}

	total := len(objects)
	objects = slices.DeleteFunc(objects, func(obj duck.Object) bool { return !o.shows(s.duck, obj) })
	for _, obj := range objects {
		if status := duck.Failure(obj); status != nil {
			a.raise(exitFinding)
			if !o.output.forPeople() {
				a.notef("warning: %s", status.Message)
			}
		}
	}
	if len(objects) == 0 && o.output.forPeople() && len(errs) < len(picked.Targets) {
		a.notef("%s", o.nothingToShow(s, total))
	}
	return a.printObjects(s, &o.output, objects, isOneObject)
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

func (a *app) printObjects(s *selection, o *outputFlags, objects []duck.Object, isOneObject bool) error {
	switch {
	case o.forPeople():
		l, now := newLayout(s, o), time.Now()
		for _, obj := range objects {
			l.addKind(obj.GetObjectKind().GroupVersionKind().GroupKind())
		}
		t := table{out: a.Out, headings: l.headings(), painted: "STATE", noHeaders: o.noHeaders}
		return t.write(mapped(objects, func(obj duck.Object) []string { return l.row(obj, now) })...)
	case o.format == formatName:
		return writeLines(a.Out, mapped(objects, resourceName)...)
	// kubectl gives a template the one object that was named, and not a List of it.
	case isOneObject && len(objects) == 1 && o.template != nil && !strings.Contains(o.format, "items"):
		return o.print(a.Out, watchline.Item(objects[0]))
	}
	return o.print(a.Out, listOf(mapped(objects, watchline.Item)))
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// readAll returns the objects and the failures in the order of targets.
func (a *app) readAll(ctx context.Context, s *selection, targets []follow.Target) ([]duck.Object, []error) {
	defer a.showProgress("")
	objects, errs := make([][]duck.Object, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(parallelKinds)
	for i, target := range targets {
		group.Go(func() error {
			objects[i], errs[i] = s.read(ctx, target)
			a.showProgress(fmt.Sprintf("Read %d of %d kinds", done.Add(1), len(targets)))
			return nil
		})
	}
	_ = group.Wait() // failures are in errs
	return slices.Concat(objects...), slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// read gets or lists, and so needs no right to watch.
func (s *selection) read(ctx context.Context, target follow.Target) ([]duck.Object, error) {
	source := &watchproxy.Source{Client: s.client, Resource: target.Resource, Namespace: s.namespaceOf(target.Kind), Shape: s.duck}
	opts := metav1.ListOptions{LabelSelector: s.labels.String(), FieldSelector: s.fields.String(), Limit: pageSize}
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

	objects, err := listPages(ctx, source, opts)
	if apierrors.IsResourceExpired(err) {
		opts.Limit = 0
		objects, err = listPages(ctx, source, opts)
	}
	if err == nil && target.Name != "" && len(objects) == 0 {
		err = apierrors.NewNotFound(target.Resource.GroupResource(), target.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", target, err)
	}
	slices.SortFunc(objects, compareObjects)
	return objects, nil
}

func listPages(ctx context.Context, source *watchproxy.Source, opts metav1.ListOptions) ([]duck.Object, error) {
	var objects []duck.Object
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := source.List(pageCtx, opts)
		cancel()
		if err != nil {
			return nil, err
		}
		objects = append(objects, page.Items...)
		if opts.Continue = page.Continue; opts.Continue == "" {
			return objects, nil
		}
	}
}
