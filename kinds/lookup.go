package kinds

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Lookup asks about one resource now, in at most two small requests. It gives
// [ErrNotServed] only if the API server itself says so, in a document that lacks
// the resource. A 404 proves nothing: a gateway without a route gives one too.
func Lookup(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource) (Kind, error) {
	gv := resource.GroupVersion()
	absent := notServed("discovery does not list it")
	if gv.Group != "" {
		// A dynamic client joins and cleans the parts of a path, which makes this /apis.
		root, err := document[metav1.APIGroupList](ctx, client, "..", "apis", "APIGroupList")
		if err != nil {
			return Kind{}, err
		}
		if !slices.ContainsFunc(root.Groups, func(g metav1.APIGroup) bool {
			return slices.Contains(g.Versions, metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version})
		}) {
			return Kind{}, absent
		}
	} else if gv.Version != "v1" {
		return Kind{}, absent
	}
	list, err := document[metav1.APIResourceList](ctx, client, gv.Group, gv.Version, "APIResourceList")
	if err != nil {
		return Kind{}, err
	}
	for _, k := range servedIn(gv, list.APIResources) {
		if k.Resource == resource {
			return k.Kind, nil
		}
	}
	return Kind{}, absent
}

// document reads /apis/GROUP/NAME, or /api/NAME for the core group.
func document[T any](ctx context.Context, client dynamic.Interface, group, name, kind string) (*T, error) {
	ctx, cancel := withDeadline(ctx, requestTimeout)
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
