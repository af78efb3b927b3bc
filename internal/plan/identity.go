package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An API server matches names exactly, so a kind that preserves unknown fields
// can store "Metadata" beside "metadata". encoding/json would read both into one
// field, and change the object's key or version. These names are therefore read
// from their exact spelling alone.
var (
	topNames      = []string{"apiVersion", "kind", "metadata"}
	metadataNames = func() (names []string) {
		for _, c := range candidates(reflect.TypeFor[metav1.ObjectMeta](), nil, nil) {
			names = append(names, c.name)
		}
		return names
	}()
)

func isObject(t reflect.Type) bool {
	ptr := reflect.PointerTo(t)
	return ptr.Implements(reflect.TypeFor[metav1.Object]()) ||
		ptr.Implements(reflect.TypeFor[interface{ GetObjectKind() schema.ObjectKind }]())
}

// asObject returns n as the root of a Kubernetes object.
func (n *Node) asObject() *Node {
	root := n.withExact(topNames)
	root.object = true
	if f := root.Field("metadata"); f != nil {
		f.Node = f.Node.withExact(metadataNames)
	}
	return root
}

// withExact returns a copy, because the same type may also occur deeper down.
func (n *Node) withExact(names []string) *Node {
	out := *n
	if n.Kind == Pointer {
		out.Elem = n.Elem.withExact(names)
	}
	out.Fields = slices.Clone(n.Fields)
	for _, name := range names {
		if f := out.Field(name); f != nil {
			f.exact = name
		}
	}
	return &out
}

// WithoutLookalikes returns obj without the members that n would mistake for the
// object's type or metadata, and whether there were any. It does not change obj.
func (n *Node) WithoutLookalikes(obj map[string]any) (map[string]any, bool) {
	if !n.object {
		return obj, false
	}
	out, atTop := n.without(obj, topNames)
	inner := n // without fields, if the type decodes itself
	if f := n.Field("metadata"); f != nil {
		inner = f.Node
	}
	metadata, _ := obj["metadata"].(map[string]any)
	metadata, inMetadata := inner.without(metadata, metadataNames)
	if inMetadata {
		out = maps.Clone(out)
		out["metadata"] = metadata
	}
	return out, atTop || inMetadata
}

func (n *Node) without(m map[string]any, names []string) (out map[string]any, changed bool) {
	for n.Kind == Pointer {
		n = n.Elem
	}
	out = m
	for key := range m {
		if slices.Contains(names, key) || !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, key) }) {
			continue
		}
		if f := n.Field(key); f != nil && f.exact == "" {
			continue // the duck has a field of its own for this spelling
		}
		if !changed {
			out, changed = maps.Clone(m), true
		}
		delete(out, key)
	}
	return out, changed
}
