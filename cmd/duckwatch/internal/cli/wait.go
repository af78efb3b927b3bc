package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/gate"
)

type waitOptions struct {
	selection selectionFlags
	files     fileFlags
	output    outputFlags
	timeout   time.Duration
	quiet     bool

	// These are the same on any cluster.
	gate    gate.Options
	objects []*metav1.PartialObjectMetadata
}

func (a *app) waitCommand() *cobra.Command {
	var o waitOptions
	var failFast bool
	cmd := &cobra.Command{
		Use:   "wait (DUCK [RESOURCE[/NAME]...] | [DUCK] -f FILE | [DUCK] -k DIR)",
		Short: "Wait until every selected object is ready, or all that files name is healthy",
		Long: `Wait until every selected object is ready at the same time. An empty status, a
stale observedGeneration and an empty selection are not success, and an object
that does not exist yet is waited for. What an earlier release left behind, such
as a CronJob's failed run or a Helm test's pod, does not count.

With -f, -k, -l or an object as the first argument, the duck is health unless you
name another. Kinds that do not exist yet are waited for too.

At the timeout it says what still blocks and why, and exits with status 1. With the
duck health, or --fail-fast, an object that has failed ends it at once with status 3.`,
		Example: a.examples(`
# Gate a release
kubectl apply -f app/ && duckwatch wait -f app/ --timeout 5m
helm get manifest shop -n shop | duckwatch wait -f - -n shop --timeout 5m

# Give up on a crash loop, and distrust a quick start
duckwatch wait -k overlays/prod --timeout 10m --max-degraded 2m --stable-for 30s

# Everything that has a label, whatever the kinds
duckwatch wait health -l app.kubernetes.io/instance=shop

# In every production cluster at once
duckwatch wait -f app/ --contexts 'prod-*' --timeout 5m

# A URL, whether or not the object is ready
duckwatch wait addressable broker/default --for address

# Another condition
duckwatch wait conditions gateway/edge --for condition=Accepted

# Until it has all gone
duckwatch wait -f app/ --for delete`),
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("fail-fast") {
				o.gate.FailFast = &failFast
			}
			if !cmd.Flags().Changed("timeout") {
				o.timeout += o.gate.StableFor
			}
			if o.impliesHealth(args) {
				args = slices.Insert(args, 0, apis.HealthDuck.Name)
			}
			if err := needDuck(cmd, args); err != nil {
				return err
			}
			return a.wait(cmd.Context(), &o, args)
		},
	}
	o.selection.addTo(cmd)
	o.files.addTo(cmd)
	o.output.addTo(cmd)
	a.addContextsFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.gate.For, "for", "ready", "What to wait for: ready, address, delete, or condition=TYPE[=STATUS]")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "How long to wait; --stable-for is added to the default. 0 looks once, and a negative time waits for ever")
	flags.BoolVar(&failFast, "fail-fast", false, "End at once, with status 3, when an object has failed. It is on for the duck health")
	flags.BoolVar(&o.gate.AllowSuspended, "allow-suspended", false, "Let a suspended or paused object pass for ready")
	flags.StringSliceVar(&o.gate.Ignore, "ignore", nil, `Excuse RESOURCE or RESOURCE/NAME, as the annotation duckwatch/ignore: "true" does; may be repeated`)
	flags.DurationVar(&o.gate.MaxDegraded, "max-degraded", 0, "End with status 3 once an object, or a pod of its current revision, has been degraded for this long")
	flags.DurationVar(&o.gate.StableFor, "stable-for", 0, "Ask that all stay healthy, with no restart, for this long")
	flags.BoolVar(&o.gate.Logs, "logs", false, "Add the last lines of the failing container to each cause. They may hold secrets")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "Leave out what has met the goal")
	completeFlag(cmd, "for", cobra.FixedCompletions([]string{"ready", "address", "delete", "condition="}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
	return cmd
}

// impliesHealth reports whether the command line selects objects and names no duck.
func (o *waitOptions) impliesHealth(args []string) bool {
	if len(args) == 0 {
		return len(o.files.paths) > 0 || o.selection.labels != ""
	}
	// A shell turns -f *.yaml into one flag and more arguments.
	return strings.Contains(args[0], "/") || (len(o.files.paths) > 0 && isFile(args[0]))
}

func (o *waitOptions) validate() error {
	if err := (gate.Options{For: o.gate.For}).Validate(); err != nil {
		return usagef("--for %w", err)
	}
	if err := (gate.Options{Ignore: o.gate.Ignore}).Validate(); err != nil {
		return usagef("--ignore %w", err)
	}
	if err := o.gate.Validate(); err != nil {
		return usageError{err}
	}
	if o.gate.StableFor > 0 && o.timeout >= 0 && o.timeout <= o.gate.StableFor {
		return usagef("--stable-for %v needs a longer --timeout than %v", o.gate.StableFor, o.timeout)
	}
	return o.output.validate()
}

func (a *app) wait(ctx context.Context, o *waitOptions, args []string) (err error) {
	if err := o.validate(); err != nil {
		return err
	}
	if o.gate.Duck, err = a.duck(args[0]); err != nil {
		return err
	}
	if len(o.files.paths) > 0 {
		// A gate that has lost a file would let too much through.
		if o.objects, err = a.namedIn(ctx, o.files, args[1:], o.selection); err != nil || a.hasFailed() {
			return err
		}
	} else if err := o.selection.validate(args[1:]); err != nil {
		return err
	}
	clusters, err := a.clusters()
	if err != nil {
		return err
	}

	limited := ctx
	if o.gate.Once = o.timeout == 0; o.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	verdicts := waitOnClusters(limited, o, args[1:], clusters)
	a.showProgress("")
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if v := verdicts[0]; v.cluster == "" && v.err != nil {
		return v.err
	}
	return a.conclude(o, verdicts)
}

// waitOnCluster is all that depends on the cluster. It does not change o, and its
// error means that there is no result.
func (a *app) waitOnCluster(ctx context.Context, o *waitOptions, resources []string, hold func(isDone bool) bool) (*gate.Result, error) {
	options := o.gate
	options.Progress, options.Hold = newProgress(a, o).show, hold
	if o.objects == nil {
		if err := a.selectFor(ctx, &options, resources, o.selection); err != nil {
			return nil, err
		}
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	namespace, isExplicit, err := a.namespace()
	if err != nil {
		return nil, err
	}
	if options.DefaultNamespace = namespace; isExplicit {
		options.Namespace = namespace
	}
	result, err := gate.Wait(ctx, config, o.objects, options)
	if result == nil {
		return nil, err
	}
	return result, nil
}

// selectFor puts the arguments and selectors into options, once the server has said what they mean.
func (a *app) selectFor(ctx context.Context, options *gate.Options, resources []string, f selectionFlags) (err error) {
	if options.Labels, options.Fields, err = f.parse(); err != nil {
		return err
	}
	s, err := a.selectOn(ctx, options.Duck, resources, f)
	if ctx.Err() != nil {
		return nil // the gate ends at once, and says that the server has not answered
	} else if err != nil {
		return err
	}
	options.Resources, options.AllNamespaces, options.Finder = mapped(s.arguments, reference.String), f.allNamespaces, s.finder
	var errs []error
	for _, u := range s.unknown {
		// A word without a group is more likely a slip than a kind to come.
		mayCome := options.Duck.Name == apis.HealthDuck.Name && !strings.EqualFold(options.For, "delete") && strings.Contains(u.ref.resource, ".")
		if !mayCome {
			errs = append(errs, u)
		}
	}
	a.noteOverlooked(ctx, s, false)
	return errors.Join(errs...)
}
