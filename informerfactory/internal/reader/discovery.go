package reader

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
)

// discoveryTimeout bounds each request, so that an aggregated API that hangs costs no more than one that fails.
const discoveryTimeout = 15 * time.Second

// discover asks about one resource now, in a few small requests. It gives kinds.ErrNotServed
// only if the API server itself says that no version has it, in documents that lack the resource.
func discover(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource) (isNamespaced bool, _ error) {
	versions, err := versionsOf(ctx, client, resource.Group)
	if err != nil {
		return false, err
	}
	if at := slices.Index(versions, resource.Version); at > 0 {
		versions = slices.Insert(slices.Delete(versions, at, at+1), 0, resource.Version)
	}
	for _, version := range versions {
		gv := schema.GroupVersion{Group: resource.Group, Version: version}
		list, err := document[metav1.APIResourceList](ctx, client, gv.Group, gv.Version, "APIResourceList")
		if err != nil {
			return false, err
		}
		switch at := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }); {
		case at >= 0 && version == resource.Version:
			return list.APIResources[at].Namespaced, nil
		case at >= 0:
			return false, cause.Withdrawn.Errorf("version %s is not served; the server has it in %s", resource.Version, gv)
		}
	}
	return false, kinds.ErrNotServed
}

func versionsOf(ctx context.Context, client dynamic.Interface, group string) (versions []string, _ error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	// A dynamic client joins and cleans the parts of a path, which makes this /apis.
	root, err := document[metav1.APIGroupList](ctx, client, "..", "apis", "APIGroupList")
	if err != nil {
		return nil, err
	}
	for _, g := range root.Groups {
		for _, v := range g.Versions {
			if g.Name == group {
				versions = append(versions, v.Version)
			}
		}
	}
	return versions, nil
}

// document reads /apis/GROUP/NAME, or /api/NAME for the core group.
func document[T any](ctx context.Context, client dynamic.Interface, group, name, kind string) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	obj, err := client.Resource(schema.GroupVersionResource{Group: group}).Get(ctx, name, metav1.GetOptions{})
	if err == nil && obj.GetKind() != kind {
		err = fmt.Errorf("the answer is no %s", kind)
	}
	var doc T
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &doc)
	}
	if err != nil {
		return nil, fmt.Errorf("ask discovery: %w", err)
	}
	return &doc, nil
}
