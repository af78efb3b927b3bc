package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/kinds"
)

type checkOptions struct {
	files  fileFlags
	output outputFlags
	strict bool
}

func (a *app) checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check DUCK (RESOURCE... | -f FILE)",
		Short: "Say whether a CRD's schema can hold a duck",
		Long: `Compare the schema of each served version with a duck, path by path. A path
conforms, clashes (the schema allows a type that the duck cannot read), would be
pruned (the schema lacks it), or cannot be told (unknown fields are preserved).

The exit status is 1 if any path clashes or a required one would be pruned.
Files need no cluster, and what is not a CRD in them is passed over. -o wide
also lists the optional paths that conform.`,
		Example: a.examples(`
# A gate in CI
duckwatch check addressable -f config/crd/

# Kinds that are installed
duckwatch check conditions certificates gateways`),
		Args:              needDuck,
		ValidArgsFunction: a.completeResources,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.check(cmd.Context(), &o, args) },
	}
	o.files.addTo(cmd)
	o.output.addTo(cmd, formatWide)
	cmd.Flags().BoolVar(&o.strict, "strict", false, `Also fail if the answer is "cannot tell"`)
	return cmd
}

// A checked is the answer for one version of one resource.
type checked struct {
	File     string `json:"file,omitempty"`
	Resource string `json:"resource"`
	Duck     string `json:"duck"`
	duck.SchemaReport
}

func (a *app) check(ctx context.Context, o *checkOptions, args []string) error {
	if err := a.checkSources(o.files, args[1:], "a RESOURCE"); err != nil {
		return err
	}
	gather := a.checkLive
	if len(o.files.paths) > 0 {
		gather = a.checkFiles
	}
	results, err := gather(ctx, o, args)
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return a.nothingRead("CustomResourceDefinition")
	}
	if slices.ContainsFunc(results, func(r checked) bool { return r.Fit.Fails() || (o.strict && r.Fit != duck.FitConforms) }) {
		a.raise(exitFinding)
	}
	if !o.output.forPeople() {
		return printList(a.Out, &o.output, results)
	}
	for i, result := range results {
		if err := a.printChecked(result, &o.output, i == 0); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) checkFiles(ctx context.Context, o *checkOptions, args []string) ([]checked, error) {
	if err := o.output.validate(); err != nil {
		return nil, err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return nil, err
	}
	var results []checked
	for file, obj := range a.objectsIn(ctx, o.files) {
		if !manifest.IsCRD(obj) {
			continue
		}
		versions, err := checkCRD(d, obj, file)
		if err != nil {
			a.fail(fmt.Errorf("%s: %w", file, err))
		}
		results = append(results, versions...)
	}
	return results, ctx.Err()
}

func checkCRD(d *duck.Definition, obj *unstructured.Unstructured, file string) ([]checked, error) {
	crd, err := manifest.CRD(obj)
	if err != nil {
		return nil, err
	}
	return mapped(d.CheckCRD(crd), func(r duck.SchemaReport) checked { return checked{file, crd.Name, d.Name, r} }), nil
}

func (a *app) checkLive(ctx context.Context, o *checkOptions, args []string) ([]checked, error) {
	s, err := a.begin(ctx, args, selectionFlags{allNamespaces: true}, &o.output)
	if err != nil {
		return nil, err
	}
	var results []checked
	for _, target := range s.named {
		kind := target.Kind
		if target.Name != "" {
			if kind.Resource.GroupResource() != kinds.CRDs.GroupResource() {
				return nil, usagef("check takes a kind, and not an object; write %s", kind)
			}
			resolved, err := s.survey.Resolve(target.Name + "/") // as in crd/widgets.example.com
			if err != nil {
				a.fail(err)
				continue
			}
			kind = resolved[0]
		}
		versions, err := s.checkKind(ctx, kind)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			a.fail(fmt.Errorf("check %s: %w", kind, err))
		}
		results = append(results, versions...)
	}
	return results, nil
}

// checkKind reads the CRD or, if there is none to be had, the published schemas.
func (s *selection) checkKind(ctx context.Context, kind kinds.Kind) ([]checked, error) {
	crd, err := s.client.Resource(kinds.CRDs).Get(ctx, kind.String(), metav1.GetOptions{})
	if err == nil {
		return checkCRD(s.duck, crd, "")
	}
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var results []checked
	for _, version := range s.survey.Versions(kind) {
		schema, err := s.finder.Schema(ctx, version)
		if err != nil {
			return results, err
		}
		report := s.duck.CheckSchema(schema)
		report.Version = version.Resource.Version
		results = append(results, checked{Resource: kind.String(), Duck: s.duck.Name, SchemaReport: report})
	}
	return results, nil
}

func (a *app) printChecked(r checked, o *outputFlags, first bool) error {
	subject := printable.Line(strings.TrimPrefix(r.File+": "+r.Resource+" "+r.Version, ": "))
	lines := []string{"", subject + ": " + paletteFor(a.Out).paint(string(r.Fit)) + ", as " + r.Duck}
	if first {
		lines = lines[1:]
	}
	if len(r.Findings) == 0 {
		lines = append(lines, "  The duck has no schema to compare.")
	}
	if err := writeLines(a.Out, lines...); err != nil {
		return err
	}
	var required, optional [][]string
	for _, f := range r.Findings {
		if f.Required {
			required = append(required, []string{f.Path, "required", string(f.Fit), f.Expected, f.Found})
		} else if f.Fit != duck.FitConforms || o.format == formatWide {
			optional = append(optional, []string{f.Path, "optional", string(f.Fit), f.Expected, f.Found})
		}
	}
	t := table{out: a.Out, headings: []string{"PATH", "NEED", "FIT", "EXPECTED", "FOUND"}, indent: "  ", painted: "FIT", noHeaders: o.noHeaders}
	return t.write(append(required, optional...)...)
}
