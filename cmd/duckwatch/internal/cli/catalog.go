package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/apis/celrules"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// The variables that stand in for --ducks and --health-rules.
const (
	ducksVariable = "DUCKWATCH_DUCKS"
	rulesVariable = "DUCKWATCH_HEALTH_RULES"
)

func (a *app) addCatalogFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringArrayVar(&a.duckFiles, "ducks", nil, "A file or folder of ClusterDuckType objects that define more ducks; may be repeated (default $"+ducksVariable+")")
	flags.StringArrayVar(&a.ruleFiles, "health-rules", nil, "A file of CEL rules, in Flux's format, that decide the health of their kinds; may be repeated (default $"+rulesVariable+")")
	for _, name := range []string{"ducks", "health-rules"} {
		_ = root.MarkPersistentFlagFilename(name, manifest.Extensions...) // fails only for an unknown flag
	}
}

// pathsFrom returns the paths of a flag, or else those of a variable that is
// written like PATH, and the name of the one that gave them.
func pathsFrom(paths []string, flag, variable string) (_ []string, source string) {
	if len(paths) > 0 {
		return paths, flag
	}
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(variable)), func(path string) bool { return path == "" }), variable
}

// catalog returns the built-in ducks and those of --ducks, which replace any of
// the same name, under the rules of --health-rules. With an error, it has those that did load.
func (a *app) catalog() (apis.Catalog, error) {
	if slices.Contains(a.duckFiles, manifest.Stdin) && slices.Contains(a.ruleFiles, manifest.Stdin) {
		return apis.Builtin(), usagef("--ducks and --health-rules cannot both read stdin")
	}
	catalog, ducksErr := a.loadDucks()
	rules, rulesErr := a.loadRules()
	return mapped(catalog, rules.Apply), errors.Join(ducksErr, rulesErr)
}

func (a *app) loadDucks() (apis.Catalog, error) {
	catalog := apis.Builtin()
	definedIn := map[string]string{}
	var errs []error
	paths, source := pathsFrom(a.duckFiles, "--ducks", ducksVariable)
	for file := range manifest.Files(paths, a.In, manifest.Options{}) {
		ducks, err := ducksIn(file)
		for _, d := range ducks {
			if other, ok := definedIn[d.Name]; ok {
				err = errors.Join(err, fmt.Errorf("duck %q is already defined in %s", d.Name, other))
			}
			definedIn[d.Name] = file.Name
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", source, file.Name, err))
		}
		catalog = catalog.With(ducks...)
	}
	return catalog, errors.Join(errs...)
}

func (a *app) loadRules() (apis.HealthRules, error) {
	var set celrules.Set
	var errs []error
	paths, source := pathsFrom(a.ruleFiles, "--health-rules", rulesVariable)
	for _, path := range paths {
		for _, err := range causesOf(a.loadRuleFile(&set, path)) {
			errs = append(errs, fmt.Errorf("%s %w", source, err))
		}
	}
	return set.Rules(), errors.Join(errs...)
}

func (a *app) loadRuleFile(set *celrules.Set, path string) error {
	if path == manifest.Stdin {
		return set.Load("stdin", a.In)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	return set.Load(path, file)
}

func ducksIn(file manifest.File) ([]*duck.Definition, error) {
	if file.Err == nil && len(file.Objects) == 0 {
		return nil, errors.New("it holds no " + apis.DuckTypeKind)
	}
	var ducks []*duck.Definition
	errs := []error{file.Err}
	for _, obj := range file.Objects {
		defined, err := apis.FromDuckType(obj)
		ducks, errs = append(ducks, defined...), append(errs, err)
	}
	return ducks, errors.Join(errs...)
}

// duck looks up one duck in the catalog.
func (a *app) duck(name string) (*duck.Definition, error) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, err
	}
	d, err := catalog.Lookup(name)
	if len(a.ruleFiles) > 0 && slices.Contains(apis.Builtin(), d) { // which the rules have left as it was
		a.notef("note: --health-rules has no effect on %s, only on health and on ducks from files", d)
	}
	return d, err
}

// completeDucks offers the name of every duck.
func (a *app) completeDucks(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	catalog, _ := a.catalog() // the ducks that did load are still of use
	var names []cobra.Completion
	for _, d := range catalog {
		names = append(names, cobra.CompletionWithDesc(d.Name, d.Description))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
