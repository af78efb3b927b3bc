package apis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// A Catalog is a list of ducks with distinct names.
type Catalog []*duck.Definition

// Builtin returns the built-in ducks.
func Builtin() Catalog {
	return Catalog{
		AddressableDuck, BindingDuck, ConditionsDuck, HealthDuck, PodSpecableDuck,
		ProvisionedServiceDuck, ScalableDuck, SourceDuck, SubscribableDuck,
	}
}

// With returns a Catalog that also has ducks, ordered by name. Each replaces
// any earlier duck of its name.
func (c Catalog) With(ducks ...*duck.Definition) Catalog {
	out := slices.Clone(c)
	for _, d := range ducks {
		out = append(slices.DeleteFunc(out, func(old *duck.Definition) bool { return old.Name == d.Name }), d)
	}
	slices.SortFunc(out, func(a, b *duck.Definition) int { return strings.Compare(a.Name, b.Name) })
	return out
}

// Lookup finds a duck by its name or else by an alias, ignoring case.
func (c Catalog) Lookup(name string) (*duck.Definition, error) {
	matches := func(other string) bool { return strings.EqualFold(name, other) }
	i := slices.IndexFunc(c, func(d *duck.Definition) bool { return matches(d.Name) })
	if i < 0 {
		i = slices.IndexFunc(c, func(d *duck.Definition) bool { return slices.ContainsFunc(d.Aliases, matches) })
	}
	if i < 0 {
		return nil, fmt.Errorf("unknown duck %q; the ducks are %s", name, strings.Join(c.Names(), ", "))
	}
	return c[i], nil
}

// Names returns the name of each duck.
func (c Catalog) Names() []string {
	names := make([]string, len(c))
	for i, d := range c {
		names[i] = d.Name
	}
	return names
}
