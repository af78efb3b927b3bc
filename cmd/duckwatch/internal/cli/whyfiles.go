package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/why"
)

func (a *app) whyOfFiles(ctx context.Context, d *duck.Definition, o *whyOptions, args []string) error {
	if len(args) == 2 && !strings.Contains(args[0]+args[1], "/") {
		args = []string{args[0] + "/" + args[1]}
	}
	refs, err := parseReferences(args)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(refs, func(r reference) bool { return r.name == "" }); i >= 0 {
		return errNoObject(refs[i])
	}
	o.files.LastKeyWins = true // it may be a manifest
	o.files.Recursive = o.files.Recursive || slices.ContainsFunc(o.files.paths, isClusterInfo)
	var objects []*unstructured.Unstructured
	for _, obj := range a.objectsIn(ctx, o.files) {
		objects = append(objects, obj)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(objects) > 0 && isManifest(objects):
		return a.whyOfManifest(ctx, d, o, objects, refs)
	}

	walker, roots := why.InDump(objects, why.Options{Duck: d})
	if o.allNamespaces && len(roots) > 0 {
		return a.reportProblems(ctx, o, "", func() (*why.Report, error) { return walker.ExplainNamespace(ctx, "") })
	}
	// The context's namespace has nothing to do with a dump, so only -n counts.
	isElsewhere := func(ref why.Ref) bool {
		return *a.connection.Namespace != "" && ref.Namespace != "" && ref.Namespace != *a.connection.Namespace
	}
	if slices.ContainsFunc(roots, isElsewhere) && !slices.ContainsFunc(roots, func(ref why.Ref) bool { return ref.Namespace == *a.connection.Namespace }) && len(refs) == 0 {
		return a.nothingRead("object in namespace " + *a.connection.Namespace)
	}
	if len(refs) > 0 {
		roots = a.namedAmong(slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool { return isElsewhere(whyRef(obj)) }), refs)
	} else if roots = slices.DeleteFunc(roots, isElsewhere); len(roots) == 0 {
		return a.nothingRead("object to start from")
	}
	return a.printTrees(ctx, o, walker, roots, len(refs) == 0)
}

// isClusterInfo reports whether kubectl cluster-info dump has made a folder, in which each namespace has its own.
func isClusterInfo(path string) bool {
	return isFile(filepath.Join(path, "nodes.json")) || isFile(filepath.Join(path, "nodes.yaml"))
}

// isManifest reports whether objects are yet to be applied: none has a status, and not all came from a server.
func isManifest(objects []*unstructured.Unstructured) bool {
	return !slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return saysAnything(obj.Object["status"]) }) &&
		slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.GetUID() == "" })
}

// saysAnything is false of what generators write for a status, such as {loadBalancer: {}} and {replicas: 0}.
func saysAnything(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), saysAnything)
	case []any:
		return len(v) > 0
	}
	return value != nil && value != "" && value != int64(0)
}

func (a *app) whyOfManifest(ctx context.Context, d *duck.Definition, o *whyOptions, objects []*unstructured.Unstructured, refs []reference) error {
	s, walker, err := a.walkerOfCluster(ctx, d, nil, false)
	if err != nil {
		return fmt.Errorf("nothing in the input has a status, so its objects are to be looked up: %w", err)
	}
	var roots []why.Ref
	if len(refs) > 0 {
		roots = a.namedAmong(objects, refs)
	} else {
		for _, obj := range objects {
			// Helm makes a hook only for some operations, and may delete it again.
			if _, isHook := obj.GetAnnotations()["helm.sh/hook"]; !isHook && obj.GetName() != "" {
				roots = append(roots, whyRef(obj))
			}
		}
	}
	for i := range roots {
		roots[i].Namespace = cmp.Or(roots[i].Namespace, s.namespace)
	}
	switch {
	case len(refs) > 0:
		return a.printTrees(ctx, o, walker, roots, false)
	case len(roots) == 0:
		return a.nothingRead("object to look up")
	}
	return a.reportProblems(ctx, o, s.namespace, func() (*why.Report, error) { return walker.Explain(ctx, roots...) })
}

func whyRef(obj *unstructured.Unstructured) why.Ref {
	kind := obj.GroupVersionKind()
	return why.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// namedAmong returns the objects that refs name, and reports each ref that names none.
func (a *app) namedAmong(objects []*unstructured.Unstructured, refs []reference) (roots []why.Ref) {
	for _, ref := range refs {
		var namesakes []string
		before := len(roots)
		for _, obj := range objects {
			switch root := whyRef(obj); {
			case root.Name != ref.name || slices.Contains(roots[before:], root):
			case isCalled(obj.GroupVersionKind(), ref.resource):
				roots = append(roots, root)
			default:
				namesakes = append(namesakes, resourceName(obj))
			}
		}
		if len(roots) == before && len(namesakes) > 0 {
			a.fail(fmt.Errorf("the input holds no %s, but it has %s", ref, bulletin.Few(namesakes, 5)))
		} else if len(roots) == before {
			a.fail(fmt.Errorf("the input holds no %s", ref))
		}
	}
	return roots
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
