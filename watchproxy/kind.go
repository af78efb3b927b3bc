package watchproxy

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/apitype"
)

// kindInList gives the kind of the items that state none, in a list of kind
// listKind. Only a CRD can name its list otherwise, and its items state theirs.
func (s *Source) kindInList(listKind string) schema.GroupVersionKind {
	return s.Resource.GroupVersion().WithKind(strings.TrimSuffix(listKind, "List"))
}

// kindRestorer returns a function that gives an object back the kind that a
// metadata-only response has replaced with its own. The kind is looked up when
// the first object needs it, and serves the pages and watches that follow, until
// a list starts afresh.
func (s *Source) kindRestorer(ctx context.Context, client *Client, opts metav1.ListOptions, afresh bool) func(duck.Object) error {
	if afresh {
		client.kinds.Delete(s.Resource)
	}
	var gvk schema.GroupVersionKind
	if shape, ok := s.Shape.(apitype.Shape); ok {
		gvk = shape.APIType().Kind
	} else if api := protobufKinds[s.Resource]; api != nil {
		gvk = s.Resource.GroupVersion().WithKind(api.Name()) // so no Secret is read for it
	} else if known, ok := client.kinds.Load(s.Resource); ok {
		gvk = known.(schema.GroupVersionKind)
	}
	return func(obj duck.Object) error {
		if gvk.Kind != "" {
			obj.GetObjectKind().SetGroupVersionKind(gvk)
			return nil
		}
		// Unlike discovery, a list is never behind a new CRD and needs no more access.
		// The field selector stays, because access may be granted for one name only.
		list, guess, err := s.fetchList(ctx, client, metav1.ListOptions{Limit: 1, FieldSelector: opts.FieldSelector}, acceptJSON, nil)
		if err != nil {
			return fmt.Errorf("look up the kind: %w", err)
		}
		if len(list.Items) > 0 { // or else obj has been deleted since
			gvk = list.Items[0].GetObjectKind().GroupVersionKind()
			client.kinds.Store(s.Resource, gvk)
			guess = gvk
		}
		obj.GetObjectKind().SetGroupVersionKind(guess)
		return nil
	}
}
