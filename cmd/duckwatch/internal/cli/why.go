package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/why"
)

type whyOptions struct {
	files  fileFlags
	output outputFlags
}

func (a *app) whyCommand() *cobra.Command {
	var o whyOptions
	cmd := &cobra.Command{
		Use:   "why (RESOURCE/NAME... | -f FILE [RESOURCE/NAME...])",
		Short: "Show what holds an object back, down through what it owns",
		Long: `Show an object and what it owns as a tree, each part with its health and recent
Warning events, and end with the deepest cause. Healthy branches are folded, and
objects with one cause share a line.

It lists every kind in the object's namespace but Secrets, and names those that it
may not. With -f it reads a dump instead, and needs no cluster. If no object is
named then, it starts from each that has no owner in the dump.

It exits with status 0 if the object is healthy, and otherwise 1.`,
		Example: a.examples(`
# From a Deployment down to the image that cannot be pulled
duckwatch why deploy/web -n shop

# The same, from what someone has sent you
kubectl get all,events -n shop -o yaml > dump.yaml
duckwatch why -f dump.yaml`),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, partial string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.completeTargets(cmd, slices.Insert(args, 0, apis.HealthDuck.Name), partial)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.why(cmd.Context(), &o, args) },
	}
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
	isDump, unexpected := len(o.files.paths) > 0, args
	if isDump && !slices.ContainsFunc(args, isFile) {
		unexpected = nil // they name objects in the dump
	}
	if err := a.checkSources(o.files, unexpected, "RESOURCE/NAME"); err != nil {
		return err
	}
	d, err := a.duck(apis.HealthDuck.Name)
	if err != nil {
		return err
	}
	var walker *why.Walker
	var roots []why.Ref
	if isDump {
		walker, roots, err = a.walkerOfDump(ctx, d, o.files, args)
	} else {
		walker, roots, err = a.walkerOfCluster(ctx, d, args)
	}
	if err != nil {
		return err
	}
	trees := a.walk(ctx, walker, roots)
	switch {
	case ctx.Err() != nil || len(trees) == 0:
		return ctx.Err()
	case o.output.forPeople():
		return a.printTrees(trees, len(args) == 0)
	}
	return o.output.print(a.Out, listOf(trees))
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

func errNoObject(ref fmt.Stringer) error {
	return usagef("%q names no object; write RESOURCE/NAME", ref)
}

func (a *app) walkerOfCluster(ctx context.Context, d *duck.Definition, args []string) (*why.Walker, []why.Ref, error) {
	a.ignoresWarnings = true
	s, err := a.selectOn(ctx, d, args, selectionFlags{takesNames: true, readsSchemas: true})
	if err != nil {
		return nil, nil, err
	}
	for _, err := range s.unknown {
		a.fail(err)
	}
	var roots []why.Ref
	for _, target := range s.named {
		if target.Name == "" {
			return nil, nil, errNoObject(target)
		}
		roots = append(roots, why.Ref{Group: target.Resource.Group, Kind: target.Kind.Kind, Namespace: s.namespace, Name: target.Name})
	}
	return why.OnCluster(s.client, s.survey, why.Options{Duck: d}), roots, nil
}

func (a *app) walkerOfDump(ctx context.Context, d *duck.Definition, files fileFlags, args []string) (*why.Walker, []why.Ref, error) {
	if len(args) == 2 && !strings.Contains(args[0]+args[1], "/") {
		args = []string{args[0] + "/" + args[1]}
	}
	refs, err := parseReferences(args)
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(refs, func(r reference) bool { return r.name == "" }); i >= 0 {
		return nil, nil, errNoObject(refs[i])
	}
	var objects []*unstructured.Unstructured
	for _, obj := range a.objectsIn(ctx, files) {
		objects = append(objects, obj)
	}
	walker, roots := why.InDump(objects, why.Options{Duck: d})
	// The context's namespace has nothing to do with a dump, so only -n counts.
	isElsewhere := func(ref why.Ref) bool {
		return *a.connection.Namespace != "" && ref.Namespace != "" && ref.Namespace != *a.connection.Namespace
	}
	if roots = slices.DeleteFunc(roots, isElsewhere); len(refs) == 0 {
		if len(roots) == 0 && ctx.Err() == nil {
			return nil, nil, a.nothingRead("object to start from")
		}
		return walker, roots, nil
	}

	roots = nil
	for _, ref := range refs {
		var namesakes []string
		before := len(roots)
		for _, obj := range objects {
			kind := obj.GroupVersionKind()
			switch root := (why.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}); {
			case root.Name != ref.name || isElsewhere(root) || slices.Contains(roots[before:], root):
			case isCalled(kind, ref.resource):
				roots = append(roots, root)
			default:
				namesakes = append(namesakes, resourceName(obj))
			}
		}
		if len(roots) == before && len(namesakes) > 0 {
			a.fail(fmt.Errorf("the input holds no %s, but it has %s", ref, few(namesakes, 5)))
		} else if len(roots) == before && ctx.Err() == nil {
			a.fail(fmt.Errorf("the input holds no %s", ref))
		}
	}
	return walker, roots, nil
}

// shortNames are the common ones, for when there is no server to ask.
var shortNames = map[string]string{
	"cj": "cronjob.batch", "deploy": "deployment.apps", "ds": "daemonset.apps", "hpa": "horizontalpodautoscaler",
	"ing": "ingress", "ksvc": "service.serving.knative.dev", "no": "node.", "ns": "namespace.", "po": "pod.",
	"pv": "persistentvolume.", "pvc": "persistentvolumeclaim.", "rs": "replicaset.apps", "sts": "statefulset.apps", "svc": "service.",
}

// isCalled reports whether a resource argument may mean kind.
func isCalled(kind schema.GroupVersionKind, resource string) bool {
	resource = strings.ToLower(resource)
	if long, ok := shortNames[resource]; ok {
		resource = long
	}
	name, qualifier, isQualified := strings.Cut(resource, ".")
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	return (name == singular.Resource || name == plural.Resource) &&
		(!isQualified || qualifier == kind.Group || qualifier == kind.Version+"."+kind.Group)
}
