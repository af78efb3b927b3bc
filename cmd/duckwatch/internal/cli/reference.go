package cli

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/kinds"
)

// A reference is a resource argument, with the name of an object or without, or
// else an object in a file.
type reference struct {
	resource, name string

	// These are for an object in a file.
	kind      schema.GroupVersionKind
	namespace string
}

func (r reference) String() string {
	if r.resource == "" {
		return strings.ToLower(r.kind.GroupKind().String()) + "/" + r.name
	}
	return strings.TrimSuffix(r.resource+"/"+r.name, "/")
}

// resolve returns at least one kind, or an error.
func (r reference) resolve(survey *kinds.Survey) ([]kinds.Kind, error) {
	if r.resource != "" {
		return survey.Resolve(r.String())
	}
	kind, err := survey.KindOf(r.kind)
	if err != nil {
		return nil, err
	}
	return []kinds.Kind{kind}, nil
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

// referencesIn is namedIn for a command that needs no more than the names.
func (a *app) referencesIn(ctx context.Context, files fileFlags, resources []string, f selectionFlags) ([]reference, error) {
	objects, err := a.namedIn(ctx, files, resources, f)
	return mapped(objects, func(obj *metav1.PartialObjectMetadata) reference {
		return reference{kind: obj.GroupVersionKind(), namespace: obj.Namespace, name: obj.Name}
	}), err
}
