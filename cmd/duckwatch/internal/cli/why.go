package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/why"
)

type whyOptions struct {
	files         fileFlags
	output        outputFlags
	allNamespaces bool
}

func (a *app) whyCommand() *cobra.Command {
	var o whyOptions
	cmd := &cobra.Command{
		Use:   "why (RESOURCE/NAME... | -n NAMESPACE | -A | -f FILE [RESOURCE/NAME...])",
		Short: "Find the root cause, through what an object owns and refers to",
		Long: `Show an object, what it owns and what it refers to as a tree, each part with its
health and recent Warning events, and end with the most relevant cause. Healthy
branches are folded, and objects with one cause share a line.

With -n or -A and no object, give one cause for each problem there, worst first.

-f reads a dump, and then needs no cluster. If nothing in the files has a status,
they are a manifest, and their objects are looked up.

It exits with status 0 if all is healthy, and 1 if it has found a problem.`,
		Example: a.examples(`
# From an Ingress down to the image that cannot be pulled
duckwatch why ingress/shop -n shop

# What is wrong this morning?
duckwatch why -A

# From what someone has sent you
kubectl cluster-info dump -n shop > dump.txt
duckwatch why -f dump.txt`),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.completeTargets(cmd, slices.Insert(args, 0, apis.HealthDuck.Name), partial)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.why(cmd.Context(), &o, args) },
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Give the problems of the whole cluster")
	o.files.addTo(cmd)
	o.output.addTo(cmd)
	return cmd
}

// whyLine is the command that asks about an object.
func (a *app) whyLine(resource, namespace, name string) string {
	line := a.name + " why " + resource + "/" + name
	if namespace != "" {
		line += " -n " + namespace
	}
	return line
}

func (a *app) why(ctx context.Context, o *whyOptions, args []string) error {
	if err := o.output.validate(); err != nil {
		return err
	}
	hasFiles, unexpected := len(o.files.paths) > 0, args
	if hasFiles && !slices.ContainsFunc(args, isFile) {
		unexpected = nil // they name objects in the files
	}
	switch {
	case o.allNamespaces && len(args) > 0:
		return usagef("-A names no object; give the namespace of %s with -n", args[0])
	case hasFiles:
		if err := a.checkSources(o.files, unexpected, "RESOURCE/NAME"); err != nil {
			return err
		}
	case len(args) == 0 && !o.allNamespaces && *a.connection.Namespace == "":
		return usagef("give RESOURCE/NAME, -n and a namespace, -A, or -f and a file")
	}
	d, err := a.duck(apis.HealthDuck.Name)
	if err != nil {
		return err
	}
	if hasFiles {
		return a.whyOfFiles(ctx, d, o, args)
	}
	s, walker, err := a.walkerOfCluster(ctx, d, args, o.allNamespaces)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return a.reportProblems(ctx, o, s.namespace, func() (*why.Report, error) { return walker.ExplainNamespace(ctx, s.namespace) })
	}
	for _, err := range s.unknown {
		a.fail(err)
	}
	var roots []why.Ref
	for _, target := range s.named {
		if target.Name == "" {
			return errNoObject(target)
		}
		roots = append(roots, why.Ref{Group: target.Resource.Group, Kind: target.Kind.Kind, Namespace: s.namespace, Name: target.Name})
	}
	return a.printTrees(ctx, o, walker, roots, false)
}

func errNoObject(ref fmt.Stringer) error {
	return usagef("%q names no object; write RESOURCE/NAME", ref)
}

func (a *app) walkerOfCluster(ctx context.Context, d *duck.Definition, args []string, allNamespaces bool) (*selection, *why.Walker, error) {
	a.ignoresWarnings = true
	s, err := a.selectOn(ctx, d, args, selectionFlags{takesNames: true, readsSchemas: true, allNamespaces: allNamespaces})
	if err != nil {
		return nil, nil, err
	}
	return s, why.OnCluster(s.client, s.survey, why.Options{Duck: d}), nil
}

func (a *app) walk(ctx context.Context, walker *why.Walker, roots []why.Ref) (trees []*why.Tree) {
	a.showProgress("Reading kinds")
	defer a.showProgress("")
	for _, root := range roots {
		switch tree, err := walker.Walk(ctx, root); {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			a.fail(err)
		default:
			if trees = append(trees, tree); tree.Root.Health != duck.Healthy {
				a.raise(exitFinding)
			}
		}
	}
	return trees
}

// printTrees ends each tree with its cause. With foldHealthy, the trees that have
// nothing to show are only counted.
func (a *app) printTrees(ctx context.Context, o *whyOptions, walker *why.Walker, roots []why.Ref, foldHealthy bool) error {
	trees := a.walk(ctx, walker, roots)
	switch {
	case len(trees) == 0:
		return ctx.Err()
	case !o.output.forPeople():
		return printList(a.Out, &o.output, trees)
	}
	p := why.Printer{Paint: paletteFor(a.Out).paint}
	if !slices.ContainsFunc(trees, func(t *why.Tree) bool { return t.Root.Namespace != trees[0].Root.Namespace }) {
		p.Namespace = trees[0].Root.Namespace
	}
	folded := map[string]int{}
	var texts []string
	for _, t := range trees {
		if root := t.Root; foldHealthy && len(trees) > 1 && t.Cause == nil && len(root.Owns)+len(root.Refers)+len(root.Notes)+len(root.Events)+len(t.Unreadable) == 0 {
			folded[root.Kind]++
		} else {
			texts = append(texts, p.Tree(t))
		}
	}
	if len(folded) > 0 {
		texts = slices.Insert(texts, 0, p.Paint(string(duck.Healthy))+": "+tallied(folded))
	}
	return writeLines(a.Out, strings.Join(texts, "\n\n"))
}

func tallied[K ~string](counts map[K]int) string { return printable.Line(bulletin.Counts(counts, 8)) }

// reportProblems prints one cause for each. namespace goes without saying.
func (a *app) reportProblems(ctx context.Context, o *whyOptions, namespace string, explain func() (*why.Report, error)) error {
	a.showProgress("Reading kinds")
	report, err := explain()
	if a.showProgress(""); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return err
	}
	// Few may list every kind, so a refusal stands in the way of an all-clear only if nothing was read, or not all that was named.
	isGap := func(u why.Unreadable) bool {
		return len(report.Others) == 0 || len(report.Unread) > 0 || cause.Of(u.Err) != cause.Forbidden
	}
	summary := "No problem found"
	switch n := len(report.Problems); {
	case n > 0:
		a.raise(exitFinding)
		summary = fmt.Sprintf("Problems: %d", n)
	case slices.ContainsFunc(report.Unreadable, isGap):
		defer a.fail(errors.New("there may be a problem in what was not read"))
		fallthrough
	case len(report.Unreadable) > 0:
		summary += " in what was read"
	}
	if !o.output.forPeople() {
		for _, u := range report.Unreadable {
			a.notef("note: not read: %s", strings.TrimPrefix(bulletin.Few(u.Resources, 5)+": "+u.Cause, ": "))
		}
		return printList(a.Out, &o.output, report.Problems)
	}
	if len(report.Others) > 0 {
		summary += ". Objects without one: " + tallied(report.Others)
	}
	if text := (why.Printer{Namespace: namespace, Paint: paletteFor(a.Out).paint}).Report(report); text != "" {
		summary += "\n\n" + text
	}
	return writeLines(a.Out, summary)
}
