package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// catalog returns the built-in ducks and those of --ducks, which replace any of the same name.
func (a *app) catalog() (apis.Catalog, error) {
	catalog := apis.Builtin()
	definedIn := map[string]string{}
	var errs []error
	for file := range manifest.Files(a.duckFiles, a.In, false) {
		ducks, err := ducksIn(file)
		for _, d := range ducks {
			if other, ok := definedIn[d.Name]; ok {
				err = errors.Join(err, fmt.Errorf("duck %q is already defined in %s", d.Name, other))
			}
			definedIn[d.Name] = file.Name
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("--ducks %s: %w", file.Name, err))
		}
		catalog = catalog.With(ducks...)
	}
	return catalog, errors.Join(errs...)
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
	return catalog.Lookup(name)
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
