package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
)

type getOptions struct {
	selection           selectionFlags
	files               fileFlags
	output              outputFlags
	sortBy              string
	notReady, malformed bool
	health              healthFilter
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

# What is wrong in several clusters, the worst first
duckwatch get health -A --contexts 'prod-*' --health failed,degraded --sort-by .health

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
	o.health.addTo(cmd)
	a.addContextsFlag(cmd)
	cmd.Flags().StringVar(&o.sortBy, "sort-by", "", "Sort by a JSONPath into the object or its row, such as .metadata.creationTimestamp, or .health for the worst first")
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
	return a.selectKnown(ctx, d, args[1:], f)
}

// selectKnown is selectOn, and reports each resource that the cluster lacks.
func (a *app) selectKnown(ctx context.Context, d *duck.Definition, resources []string, f selectionFlags) (*selection, error) {
	s, err := a.selectOn(ctx, d, resources, f)
	if err != nil {
		return nil, err
	}
	for _, err := range s.unknown {
		a.fail(err)
	}
	return s, nil
}

func (a *app) get(ctx context.Context, o *getOptions, args []string) error {
	order, err := parseFieldPath(o.sortBy)
	if err != nil && o.sortBy != "" {
		return usagef("--sort-by: %w", err)
	}
	if err := o.output.validate(); err != nil {
		return err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return err
	}
	var filed []reference
	if len(o.files.paths) > 0 {
		if filed, err = a.referencesIn(ctx, o.files, args[1:], o.selection); len(filed) == 0 {
			return err
		}
	} else if err := o.selection.validate(args[1:]); err != nil {
		return err
	}
	clusters, err := a.clusters()
	if err != nil {
		return err
	}

	p := &listPrinter{app: a, options: o, order: order, layout: newLayout(&o.output, d, clusters)}
	p.layout.withNamespaces = o.selection.spanNamespaces(clusters)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An order and a template need all the clusters. Otherwise a slow one's objects come later.
	needsAll := o.sortBy != "" || o.output.template != nil
	for readings := range gather(clusters, needsAll, func(c *app) *reading { return c.readCluster(ctx, d, args[1:], o.selection, filed) }) {
		if ctx.Err() != nil {
			break
		}
		if err := p.print(readings); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return p.close()
}

func (o *getOptions) shows(d *duck.Definition, obj duck.Object) bool {
	return o.health.admits(d, obj) && (!o.notReady || d.Judge(obj).State != duck.StateReady) && (!o.malformed || duck.IsStandIn(obj))
}

func (o *getOptions) nothingToShow(s *selection, total int) string {
	switch {
	case total == 0:
		return "No objects found" + s.where() + "."
	case len(o.health) > 0 && (o.notReady || o.malformed):
		return fmt.Sprintf("No object%s passes all the filters (%d read).", s.where(), total)
	case len(o.health) > 0:
		return fmt.Sprintf("No object%s is %s (%d read).", s.where(), strings.Join(o.health, " or "), total)
	case o.notReady:
		return fmt.Sprintf("Every object%s is ready (%d read).", s.where(), total)
	}
	return fmt.Sprintf("No object%s is malformed (%d read).", s.where(), total)
}

// A listPrinter writes the readings of get in any format.
type listPrinter struct {
	*app
	options *getOptions
	order   fieldPath
	layout  *layout

	table    *table      // once its columns are fixed
	list     *listWriter // once a List has begun
	hasShown bool
	// whyEmpty has a note for each cluster that was read, for when there is no row at all.
	whyEmpty []string
}

func (p *listPrinter) print(readings []*reading) error {
	o, l := p.options, p.layout
	var items []item
	for _, r := range readings {
		items = append(items, p.pick(r)...)
	}
	p.hasShown = p.hasShown || len(items) > 0
	if o.sortBy != "" && len(items) > 0 && !sortBy(p.order, l.duck, items) {
		p.notef("warning: --sort-by: no object has %s, as %s sees it", p.order.text, l.duck)
	}
	s := readings[0].selections[0]
	isOneObject := len(items) == 1 && len(p.contexts) == 0 && len(readings[0].selections) == 1 && !o.selection.allNamespaces &&
		(len(s.sought) == 1 || len(s.named) == 1 && s.named[0].Name != "")
	switch {
	case l.forPeople():
		if p.table == nil {
			p.table = &table{out: p.Out, headings: l.headings(), painted: "STATE", noHeaders: l.noHeaders, reserved: map[string]int{"CLUSTER": l.clusterWidth}}
		}
		now := time.Now()
		return p.table.write(mapped(items, func(it item) []string { return l.row(it, now) })...)
	case l.format == formatName:
		return writeLines(p.Out, mapped(items, item.name)...)
	// kubectl gives a template the one object that was named, and not a List of it.
	case isOneObject && l.template != nil && !strings.Contains(l.format, "items"):
		return l.print(p.Out, watchline.Item(items[0].Object))
	}
	return p.addToList(items)
}

func (p *listPrinter) addToList(items []item) error {
	if p.list == nil {
		p.list = newListWriter(p.Out, &p.options.output)
	}
	for _, it := range items {
		if p.layout.format == formatRows {
			p.list.add(it.with(rowOf(p.layout.duck, it)), nil)
		} else {
			p.list.add(it.with(watchline.Item(it.Object)), nil)
		}
	}
	return p.list.flush()
}

// close ends the List, or says why a table has no row.
func (p *listPrinter) close() error {
	if p.list != nil {
		return p.list.close()
	}
	if !p.hasShown && p.layout.forPeople() {
		for _, note := range p.whyEmpty {
			p.notef("%s", note)
		}
	}
	return nil
}

// pick returns the items to show, reports the malformed among them, and fits the layout to r.
func (p *listPrinter) pick(r *reading) []item {
	o, l := p.options, p.layout
	for _, kind := range r.kinds {
		l.addKind(kind.GroupKind())
	}
	if p.table == nil && slices.ContainsFunc(r.selections, func(s *selection) bool { return s.isElsewhere }) {
		l.withNamespaces = true
	}
	if len(r.kinds) > 0 {
		p.whyEmpty = append(p.whyEmpty, r.about(o.nothingToShow(r.selections[0], len(r.items))))
	}
	items := slices.DeleteFunc(r.items, func(it item) bool { return !o.shows(l.duck, it.Object) })
	for _, it := range items {
		if status := duck.Failure(it.Object); status != nil {
			p.raise(exitFinding)
			if !l.showsFailures() {
				p.notef("warning: %s", r.about(status.Message))
			}
		}
	}
	return items
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
