package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
)

// healthNames has the worst first.
var healthNames = mapped(feed.WorstFirst, func(h duck.Health) string { return string(h) })

// A healthFilter is the flag --health. An empty one admits all.
type healthFilter []string

func (f *healthFilter) addTo(cmd *cobra.Command) {
	choices := strings.Join(healthNames, ", ")
	cmd.Flags().Func("health", "Only objects with one of these `healths`, as in failed,degraded: "+choices, func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(healthNames, name) {
				return fmt.Errorf("%q is none of %s", name, choices)
			}
			*f = append(*f, name)
		}
		return nil
	})
	completeFlag(cmd, "health", func(_ *cobra.Command, _ []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return offerInList(healthNames, partial)
	})
}

func (f healthFilter) admits(d *duck.Definition, obj duck.Object) bool {
	return len(f) == 0 || slices.Contains(f, string(d.Judge(obj).Health))
}
