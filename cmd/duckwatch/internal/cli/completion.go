package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// completionTimeout bounds the wait at a Tab key. A completion that fails offers nothing.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for an unknown flag
}

// offer returns the candidates that continue partial.
func offer(candidates []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
	candidates = slices.DeleteFunc(candidates, func(c string) bool { return !strings.HasPrefix(c, partial) })
	return mapped(slices.Sorted(slices.Values(candidates)), printable.Line), cobra.ShellCompDirectiveNoFileComp
}

// offerInList is offer for the last of several values with commas between them.
func offerInList(candidates []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
	given := partial[:strings.LastIndex(partial, ",")+1]
	others := slices.DeleteFunc(slices.Clone(candidates), func(c string) bool { return slices.Contains(strings.Split(given, ","), c) })
	return offer(mapped(others, func(c string) string { return given + c }), partial)
}

func (a *app) completeConnectionFlags(root *cobra.Command) {
	fromKubeconfig := func(flag string, names func(clientcmdapi.Config) []string) {
		completeFlag(root, flag, func(_ *cobra.Command, _ []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
			config, _ := a.connection.ToRawKubeConfigLoader().RawConfig() // empty if it is unreadable
			return offer(names(config), partial)
		})
	}
	fromKubeconfig("context", func(c clientcmdapi.Config) []string { return slices.Collect(maps.Keys(c.Contexts)) })
	fromKubeconfig("cluster", func(c clientcmdapi.Config) []string { return slices.Collect(maps.Keys(c.Clusters)) })
	fromKubeconfig("user", func(c clientcmdapi.Config) []string { return slices.Collect(maps.Keys(c.AuthInfos)) })
	completeFlag(root, "namespace", func(cmd *cobra.Command, _ []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var s selection
		if a.connect(&s, true) != nil {
			return offer(nil, partial)
		}
		return offer(s.names(cmd.Context(), kinds.Kind{Resource: corev1.SchemeGroupVersion.WithResource("namespaces")}), partial)
	})
}

// completeResources offers a duck, and then any resource.
func (a *app) completeResources(cmd *cobra.Command, args []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeDucks(cmd, args, partial)
	}
	s := a.selectToComplete(cmd.Context(), args[0], kinds.CRDs.Resource)
	if s == nil {
		return offer(nil, partial)
	}
	return offer(mapped(s.survey.Listable(), kinds.Kind.String), partial)
}

// completeTargets offers a duck, then its kinds, and after a slash their objects.
func (a *app) completeTargets(cmd *cobra.Command, args []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeDucks(cmd, args, partial)
	}
	var candidates []string
	if resource, _, hasName := strings.Cut(partial, "/"); !hasName {
		if s := a.selectToComplete(cmd.Context(), args[0]); s != nil {
			candidates = mapped(s.survey.KindsOf(cmd.Context(), s.duck).Kinds, kinds.Kind.String)
		}
	} else if s := a.selectToComplete(cmd.Context(), args[0], resource); s != nil && len(s.named) == 1 {
		names := s.names(cmd.Context(), s.named[0].Kind)
		candidates = mapped(names, func(name string) string { return resource + "/" + name })
	}
	return offer(candidates, partial)
}

func (a *app) selectToComplete(ctx context.Context, duckName string, resources ...string) *selection {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	d, err := a.duck(duckName)
	if err != nil {
		return nil
	}
	s, _ := a.selectOn(ctx, d, resources, selectionFlags{})
	return s
}

func (s *selection) names(ctx context.Context, kind kinds.Kind) []string {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	source := kind.Source(s.client, duck.ShapeOf(&metav1.PartialObjectMetadata{}), s.namespace)
	var pager watchproxy.Pager
	all, err := pager.List(ctx, source, metav1.ListOptions{}, nil)
	if err != nil {
		return nil
	}
	return mapped(all.Items, duck.Object.GetName)
}
