package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// A reference is a resource argument, with the name of an object or without, or
// else an object in a file.
type reference struct {
	resource, name string

	// These are for an object in a file.
	kind      duck.KindRef
	namespace string
	// isHook marks what Helm makes only for some operations, and may delete again.
	isHook bool
}

func (r reference) String() string {
	if r.resource == "" {
		return strings.ToLower(r.kind.String()) + "/" + r.name
	}
	return strings.TrimSuffix(r.resource+"/"+r.name, "/")
}

// resolve returns at least one kind, or an error.
func (r reference) resolve(survey *kinds.Survey) ([]kinds.Kind, error) {
	if r.resource != "" {
		return survey.Resolve(r.String())
	}
	kind, err := survey.Find(r.kind)
	if err != nil { // every version shows the same objects
		kind, err = survey.Find(duck.KindRef{Group: r.kind.Group, Kind: r.kind.Kind})
	}
	if err == nil {
		return []kinds.Kind{kind}, nil
	}
	// A Kind in the wrong case must not pass for one that has gone.
	for _, kind := range survey.Listable() {
		if kind.Resource.Group == r.kind.Group && strings.EqualFold(kind.Kind, r.kind.Kind) {
			return []kinds.Kind{kind}, nil
		}
	}
	return nil, err
}

// unresolved is the error for a reference whose kind was not found.
type unresolved struct {
	ref reference
	error
}

func (u unresolved) Unwrap() error { return u.error }

func parseReferences(args []string) ([]reference, error) {
	var refs []reference
	for _, arg := range args {
		for part := range strings.SplitSeq(arg, ",") {
			resource, name, hasName := strings.Cut(part, "/")
			if resource == "" || (hasName && name == "") || strings.Contains(name, "/") {
				return nil, usagef("%q is not RESOURCE or RESOURCE/NAME", arg)
			}
			refs = append(refs, reference{resource: resource, name: name})
		}
	}
	return refs, nil
}

// withNames reads args as kubectl's RESOURCE NAME..., provided that none of those
// names is a resource too. Otherwise it returns refs, which are args as resources.
func withNames(survey *kinds.Survey, args []string, refs []reference) []reference {
	isResource := func(arg string) bool {
		_, err := survey.Resolve(arg)
		return err == nil || strings.ContainsAny(arg, "/,")
	}
	if len(args) < 2 || strings.Contains(args[0], "/") || slices.ContainsFunc(args[1:], isResource) {
		return refs
	}
	var named []reference
	for resource := range strings.SplitSeq(args[0], ",") {
		if !isResource(resource) {
			return refs
		}
		for _, name := range args[1:] {
			named = append(named, reference{resource: resource, name: name})
		}
	}
	return named
}

// referencesIn returns what files name, less what -l leaves out, and reports each
// file and object that is bad. It returns none only with an error or such a report.
func (a *app) referencesIn(ctx context.Context, files fileFlags, resources []string, f selectionFlags) ([]reference, error) {
	if err := a.checkSources(files, resources, "resources"); err != nil {
		return nil, err
	}
	if f.allNamespaces || f.fields != "" {
		return nil, usagef("-f names its objects, so it goes with neither -A nor --field-selector")
	}
	selector, _, err := f.parse()
	if err != nil {
		return nil, err
	}
	var refs []reference
	for file, obj := range a.scan(ctx, files) {
		switch ref, err := referenceTo(obj); {
		case !selector.Matches(labelsOf(obj)), ref.isHook && ref.name == "":
		case err != nil:
			a.fail(fmt.Errorf("%s: %s: %w", file, strings.TrimSpace(obj.GetKind()+" "+ref.name), err))
		default:
			refs = append(refs, ref)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(refs) == 0 && !selector.Empty():
		return nil, a.nothingRead("object whose labels match " + selector.String())
	case len(refs) == 0:
		return nil, a.nothingRead("object")
	}
	return refs, nil
}

// labelsOf keeps the labels beside one that is no string, where GetLabels gives none.
func labelsOf(obj *unstructured.Unstructured) labels.Set {
	set := labels.Set{}
	found, _, _ := unstructured.NestedMap(obj.Object, "metadata", "labels") // nil unless it is an object
	for key, value := range found {
		set[key] = fmt.Sprint(value)
	}
	return set
}

func referenceTo(obj *unstructured.Unstructured) (reference, error) {
	ref := reference{name: obj.GetName(), namespace: obj.GetNamespace()}
	_, ref.isHook, _ = unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations", "helm.sh/hook")
	for _, field := range []string{"name", "namespace"} {
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", field) // nil unless metadata is an object
		text, isString := value.(string)
		if value != nil && !isString {
			return ref, fmt.Errorf("its %s is not a string; put it in quotes", field)
		}
		if reasons := content.IsPathSegmentName(text); len(reasons) > 0 {
			return ref, fmt.Errorf("its %s %s", field, reasons[0])
		}
	}
	version, err := schema.ParseGroupVersion(obj.GetAPIVersion())
	switch {
	case err != nil, version.Version == "":
		return ref, errors.New("it needs an apiVersion, such as v1 or apps/v1")
	case ref.name == "" && obj.GetGenerateName() != "":
		return ref, errors.New("it has only a generateName; give the output of kubectl create -o yaml instead")
	case ref.name == "":
		return ref, errors.New("it has no name")
	}
	ref.kind = duck.KindRef{Group: version.Group, Version: version.Version, Kind: obj.GetKind()}
	return ref, nil
}
