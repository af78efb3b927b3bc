package ducktest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/kinds"
)

// A kind is one version of a resource, with the rules that a server has for it.
type kind struct {
	gvk                   schema.GroupVersionKind
	plural                string
	namespaced, hasStatus bool
	scale                 *apiextensionsv1.CustomResourceSubresourceScale
	// rules is nil for a resource of NewClient, which stores what it is given.
	rules rules
	// crd names the CRD that it comes from, if any.
	crd string
}

func (k *kind) resource() schema.GroupVersionResource {
	return k.gvk.GroupVersion().WithResource(k.plural)
}

// A catalog has the kinds that a Cluster serves.
type catalog struct {
	// served is in order of preference. It is replaced, never changed.
	served []*kind
}

func newCatalog() *catalog {
	crds := &kind{gvk: kinds.CRDs.GroupVersion().WithKind("CustomResourceDefinition"), plural: kinds.CRDs.Resource, rules: crdRules{}}
	c := &catalog{served: builtInKinds()}
	c.add(crds)
	return c
}

func (c *catalog) add(more ...*kind) {
	c.served = slices.Concat(c.served, more)
	slices.SortStableFunc(c.served, func(a, b *kind) int { return version.CompareKubeAwareVersionStrings(b.gvk.Version, a.gvk.Version) })
}

func (c *catalog) find(matches func(*kind) bool) *kind {
	if at := slices.IndexFunc(c.served, matches); at >= 0 {
		return c.served[at]
	}
	return nil
}

// setCRD puts a CRD's kinds in the place of its earlier ones, and of those made up for its fixtures.
func (c *catalog) setCRD(crd change) {
	var now []*kind
	if crd.after != nil {
		now, _ = kindsOfCRD(crd.after) // crdRules have passed it
	}
	c.served = slices.DeleteFunc(slices.Clone(c.served), func(k *kind) bool {
		return k.crd == cmp.Or(crd.after, crd.before).GetName() || slices.ContainsFunc(now, func(other *kind) bool { return other.gvk == k.gvk })
	})
	c.add(now...)
}

// kindFor returns the kind of one of fixtures, which it makes up if none is served.
func (c *catalog) kindFor(gvk schema.GroupVersionKind, fixtures []*object) *kind {
	k := c.find(func(k *kind) bool { return k.gvk == gvk })
	if k == nil {
		namespaced := slices.ContainsFunc(fixtures, func(o *object) bool { return o.GroupVersionKind() == gvk && o.GetNamespace() != "" })
		k = &kind{gvk: gvk, plural: pluralOf(gvk), rules: anyFields{}, namespaced: namespaced}
		c.add(k)
	}
	return k
}

var regularPlural = regexp.MustCompile(`[aeiou]y$|(x|ch|sh)$`)

// pluralOf mends apimachinery's guess, which gives gatewaies and meshs.
func pluralOf(gvk schema.GroupVersionKind) string {
	guess, singular := meta.UnsafeGuessKindToResource(gvk)
	switch match := regularPlural.FindStringSubmatch(singular.Resource); {
	case match == nil:
		return guess.Resource
	case match[1] == "":
		return singular.Resource + "s"
	}
	return singular.Resource + "es"
}

func kindsOfCRD(obj *unstructured.Unstructured) (served []*kind, err error) {
	crd, err := manifest.CRD(obj)
	if err != nil {
		return nil, err
	}
	for _, v := range crd.Spec.Versions {
		if !v.Served {
			continue
		}
		k := &kind{
			gvk:    schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.Kind},
			plural: crd.Spec.Names.Plural, namespaced: crd.Spec.Scope != apiextensionsv1.ClusterScoped, rules: anyFields{}, crd: crd.Name,
		}
		if k.gvk.Group == "" || k.gvk.Kind == "" || k.plural == "" {
			return nil, errors.New("it needs spec.group, spec.names.kind and spec.names.plural")
		}
		if v.Subresources != nil {
			k.hasStatus, k.scale = v.Subresources.Status != nil, v.Subresources.Scale
		}
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			if k.rules, err = newSchemaRules(k.gvk, v.Schema.OpenAPIV3Schema); err != nil {
				return nil, fmt.Errorf("version %s: %w", v.Name, err)
			}
		}
		served = append(served, k)
	}
	return served, nil
}

// builtInKinds reads client-go's clientset, whose methods state each resource's
// plural, scope and subresources: AppsV1().Deployments(namespace).GetScale.
var builtInKinds = sync.OnceValue(func() (served []*kind) {
	stable := regexp.MustCompile(`V\d+$`)
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		if !stable.MatchString(group.Name) {
			continue
		}
		for resource := range group.Type.Out(0).Methods() {
			has := func(verb string) bool {
				_, ok := resource.Type.Out(0).MethodByName(verb)
				return ok
			}
			if !has("Watch") {
				continue
			}
			get, _ := resource.Type.Out(0).MethodByName("Get")
			gvks, _, _ := scheme.Scheme.ObjectKinds(reflect.New(get.Type.Out(0).Elem()).Interface().(runtime.Object))
			k := &kind{gvk: gvks[0], plural: strings.ToLower(resource.Name), namespaced: resource.Type.NumIn() == 1, hasStatus: has("UpdateStatus"), rules: goType{}}
			if has("GetScale") {
				k.scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.replicas"}
			}
			served = append(served, k)
		}
	}
	return served
})
