package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/printable"
)

const contextsFlag = "contexts"

// oneClusterFlags say where one cluster is, or are credentials that the others should not be sent.
var oneClusterFlags = []string{"context", "cluster", "server", "tls-server-name", "certificate-authority", "user", "token", "client-certificate", "client-key"}

func (a *app) addContextsFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.contexts, contextsFlag, nil, "Several clusters, by the names of their contexts or by patterns, as in east,west,'prod-*'")
	cmd.PreRunE = usage(func(cmd *cobra.Command, _ []string) error {
		changed := cmd.Flags().Changed
		if !changed(contextsFlag) {
			return nil
		}
		if i := slices.IndexFunc(oneClusterFlags, changed); i >= 0 {
			return fmt.Errorf("--%s is for one cluster, so it does not go with --contexts", oneClusterFlags[i])
		}
		if len(a.contexts) == 0 { // as from an unset variable, which must not mean the current context
			return errors.New("--contexts needs a name or a pattern")
		}
		return nil
	})
	completeFlag(cmd, contextsFlag, func(_ *cobra.Command, _ []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
		config, _ := a.connection.ToRawKubeConfigLoader().RawConfig() // empty if it is unreadable
		return offerInList(slices.Collect(maps.Keys(config.Contexts)), partial)
	})
}

// clusters returns an app for each context of --contexts, or else a itself.
func (a *app) clusters() ([]*app, error) {
	if len(a.contexts) == 0 {
		return []*app{a}, nil
	}
	loader := a.connection.ToRawKubeConfigLoader()
	config, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	names, err := matchContexts(a.contexts, slices.Sorted(maps.Keys(config.Contexts)))
	if err != nil {
		return nil, usagef("--contexts: %w", err)
	}
	return mapped(names, func(name string) *app {
		c := *a
		// Unlike the loader, this never falls back on a pod's own cluster or namespace.
		c.cluster, c.clientConfig = name, clientcmd.NewNonInteractiveClientConfig(config, name, a.sharedOverrides(), loader.ConfigAccess())
		return &c
	}), nil
}

// matchContexts returns each name once, in the order of the patterns.
func matchContexts(patterns, known []string) (names []string, _ error) {
	// A slash is a character like any other in a context's name, but not in a path.
	flat := strings.NewReplacer("/", "\x00").Replace
	for _, pattern := range patterns {
		pattern = strings.TrimSpace(pattern)
		found := []string{pattern}
		if !slices.Contains(known, pattern) {
			if _, err := path.Match(flat(pattern), ""); err != nil {
				return nil, fmt.Errorf("%q: %w", pattern, err)
			}
			found = slices.DeleteFunc(slices.Clone(known), func(name string) bool {
				matches, _ := path.Match(flat(pattern), flat(name)) // the pattern is sound
				return !matches
			})
		}
		switch {
		case len(known) == 0:
			return nil, errors.New("the kubeconfig has no contexts")
		case len(found) == 0:
			return nil, fmt.Errorf("no context matches %q; the kubeconfig has %s", pattern, bulletin.Few(known, 10))
		}
		names = append(names, slices.DeleteFunc(found, func(name string) bool { return slices.Contains(names, name) })...)
	}
	return names, nil
}

// about puts the cluster before text, if the command names its clusters.
func (a *app) about(text string) string {
	if a.cluster == "" {
		return text
	}
	return printable.Line(a.cluster) + ": " + text
}

// isAway reports whether err is that of a server which may soon answer.
func isAway(err error) bool {
	return slices.Contains([]cause.Cause{cause.Unreachable, cause.NoAnswer, cause.Unavailable, cause.ServerError, cause.Throttled}, cause.Of(err))
}

// persist repeats attempt for a cluster of --contexts that is away, until it succeeds
// or ctx ends, and returns its last error. Once the cluster has been away no error is
// final, since a server that is starting refuses callers and lacks kinds.
func (a *app) persist(ctx context.Context, attempt func() error) error {
	err := attempt()
	if a.cluster == "" || !isAway(err) {
		return err
	}
	var pauses backoff.Backoff
	for told := cause.None; err != nil && ctx.Err() == nil; {
		if cause.Of(err) != told {
			told = cause.Of(err)
			a.notef("warning: %s; trying again", a.about(err.Error()))
		}
		if backoff.Sleep(ctx, pauses.After(err), nil) {
			if next := attempt(); next == nil || ctx.Err() == nil {
				err = next
			}
		}
	}
	if err == nil {
		a.notef("note: %s", a.about("it answers again"))
	}
	return err
}

// An inCluster is an object in JSON that gains the member cluster, unless that is "".
type inCluster struct {
	cluster string
	object  any
}

func (c inCluster) MarshalJSON() ([]byte, error) {
	line, err := watchline.Marshal(c.object)
	if err != nil || c.cluster == "" {
		return line, err
	}
	members := strings.TrimSuffix(strings.TrimSpace(string(line)), "}")
	if members != "{" {
		members += ","
	}
	name, err := json.Marshal(c.cluster)
	return fmt.Appendf(nil, `%s"cluster":%s}`, members, name), err
}
