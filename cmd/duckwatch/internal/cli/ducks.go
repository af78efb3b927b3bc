package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/kinds"
)

func (a *app) ducksCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "ducks [DUCK]",
		Short: "List the known ducks, or the kinds that implement one",
		Long: `With no argument, list the known ducks. That needs no cluster.

With a duck, list the kinds that implement it, and how that is known: "listed" in
the duck's definition, by a "label" on the CRD, or by its "schema".`,
		Example: a.examples(`
# The ducks, with those of a file
duckwatch ducks --ducks my-ducks.yaml

# The kinds in this cluster that have an address
duckwatch ducks addressable`),
		Args: usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeDucks(cmd, args, partial)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listDucks(&output)
			}
			return a.listKinds(cmd.Context(), &output, args)
		},
	}
	output.addTo(cmd, formatWide, formatName)
	return cmd
}

type duckItem struct {
	Name        string             `json:"name"`
	Aliases     []string           `json:"aliases,omitempty"`
	Description string             `json:"description"`
	Required    []duck.Requirement `json:"required,omitempty"`
	Labels      []string           `json:"labels,omitempty"`
	Kinds       []string           `json:"kinds,omitempty"`
	BySchema    bool               `json:"bySchema"`
}

func (a *app) listDucks(o *outputFlags) error {
	if err := o.validate(); err != nil {
		return err
	}
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	items := mapped(catalog, func(d *duck.Definition) duckItem {
		return duckItem{
			Name: d.Name, Aliases: d.Aliases, Description: d.Description, Required: d.Required, BySchema: d.Discovery.BySchema,
			Labels: mapped(d.Discovery.Labels, labels.Selector.String), Kinds: mapped(d.Discovery.Kinds, duck.KindRef.String),
		}
	})
	join := func(items []string) string { return cmp.Or(strings.Join(items, ", "), noValue) }
	headings := []string{"NAME", "DESCRIPTION", "REQUIRES", "LABELS", "KINDS"}
	return printItems(a, o, items, headings, 2, func(d duckItem) []string {
		return []string{d.Name, d.Description, join(mapped(d.Required, duck.Requirement.String)), join(d.Labels), join(d.Kinds)}
	})
}

type kindItem struct {
	Name       string         `json:"name"`
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Namespaced bool           `json:"namespaced"`
	FoundBy    kinds.Evidence `json:"foundBy"`
}

func (a *app) listKinds(ctx context.Context, o *outputFlags, args []string) error {
	s, err := a.begin(ctx, args, selectionFlags{allNamespaces: true}, o)
	if err != nil {
		return err
	}
	a.noteOverlooked(ctx, s, true)
	found := s.survey.KindsOf(ctx, s.duck)
	for _, gap := range found.Gaps {
		a.fail(gap)
	}
	items := mapped(found.Kinds, func(k kinds.Kind) kindItem {
		return kindItem{k.String(), k.Resource.GroupVersion().String(), k.Kind, k.Namespaced, k.Via}
	})
	headings := []string{"NAME", "VERSION", "KIND", "NAMESPACED", "FOUND-BY"}
	return printItems(a, o, items, headings, len(headings), func(k kindItem) []string {
		version := k.APIVersion[strings.LastIndex(k.APIVersion, "/")+1:]
		return []string{k.Name, version, k.Kind, strconv.FormatBool(k.Namespaced), string(k.FoundBy)}
	})
}

// printItems prints in any format. A row starts with the item's name, and only
// its first narrow cells are shown without -o wide.
func printItems[T any](a *app, o *outputFlags, items []T, headings []string, narrow int, row func(T) []string) error {
	switch o.format {
	case formatName:
		return writeLines(a.Out, mapped(items, func(item T) string { return printable.Line(row(item)[0]) })...)
	case formatText:
		headings = headings[:narrow]
	case formatWide:
	default:
		return printList(a.Out, o, items)
	}
	t := table{out: a.Out, headings: headings, noHeaders: o.noHeaders}
	return t.write(mapped(items, func(item T) []string { return row(item)[:len(headings)] })...)
}
