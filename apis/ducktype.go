package apis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"

	"github.com/duckwatch/duckwatch/apis/internal/health"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// DuckTypeKind is the Kind of the objects that define ducks.
const DuckTypeKind = "ClusterDuckType"

type duckType struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec duckTypeSpec `json:"spec"`
}

type duckTypeSpec struct {
	Group string `json:"group"`
	Names struct {
		Name     string `json:"name"`
		Plural   string `json:"plural"`
		Singular string `json:"singular"`
	} `json:"names"`
	Selectors []struct {
		LabelSelector string `json:"labelSelector"`
	} `json:"selectors"`
	Versions []duckVersion  `json:"versions"`
	Role     map[string]any `json:"role"` // allowed, and not used
}

type duckVersion struct {
	Name    string                                           `json:"name"`
	Refs    []resourceRef                                    `json:"refs"`
	Columns []apiextensionsv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns"`
	Schema  struct {
		// It is decoded later, once its depth is known to be reasonable.
		OpenAPIV3Schema map[string]any `json:"openAPIV3Schema"`
	} `json:"schema"`
}

type resourceRef struct {
	APIVersion string `json:"apiVersion"`
	Group      string `json:"group"`
	Version    string `json:"version"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Scope      string `json:"scope"` // allowed; discovery knows it
}

// Load reads ClusterDuckType objects, as YAML or JSON, and defines their ducks.
// See [FromDuckType].
func Load(r io.Reader) ([]*duck.Definition, error) {
	objects, err := manifest.Decode(r)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, errors.New("it holds no " + DuckTypeKind)
	}
	var ducks []*duck.Definition
	for _, obj := range objects {
		defined, err := FromDuckType(obj)
		if err != nil {
			return nil, err
		}
		ducks = append(ducks, defined...)
	}
	return ducks, nil
}

// FromDuckType defines a duck for each version of a ClusterDuckType. The newest
// version is named by spec.names.singular, and the others as in addressable.v1beta1.
//
// An object is pending until the paths that the schema marks as required are
// filled or, if it marks none, until any one of its fields is. The duck holds
// what its schema and columns read, the object's conditions, and its phase if
// that is not well.
func FromDuckType(obj *unstructured.Unstructured) ([]*duck.Definition, error) {
	if obj.GetKind() != DuckTypeKind {
		return nil, fmt.Errorf("%s %q is not a %s", obj.GetKind(), obj.GetName(), DuckTypeKind)
	}
	ducks, err := defineVersions(obj.Object)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", DuckTypeKind, obj.GetName(), err)
	}
	return ducks, nil
}

func defineVersions(content map[string]any) ([]*duck.Definition, error) {
	var t duckType
	if wrong := plan.Decode(content, &t); wrong != nil {
		return nil, fmt.Errorf("%s: expected %s, found %s", wrong[0].Path, wrong[0].Node.Expected(), wrong[0].Found())
	}
	if err := decodeStrictly(content["spec"], &duckTypeSpec{}); err != nil {
		return nil, fmt.Errorf("spec: %w", err)
	}
	name := strings.ToLower(cmp.Or(t.Spec.Names.Singular, t.Spec.Names.Name))
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil, fmt.Errorf("spec.names.singular: %q is not a name of letters, digits and hyphens", name)
	}
	if len(t.Spec.Versions) == 0 {
		return nil, errors.New("spec.versions: it needs at least one")
	}
	newest := slices.MaxFunc(t.Spec.Versions, func(a, b duckVersion) int { return version.CompareKubeAwareVersionStrings(a.Name, b.Name) })

	var selectors []labels.Selector
	for i, s := range t.Spec.Selectors {
		selector, err := labels.Parse(s.LabelSelector)
		if err == nil && selector.Empty() {
			err = errors.New("it is empty")
		}
		if err != nil {
			return nil, fmt.Errorf("spec.selectors[%d].labelSelector: %w", i, err)
		}
		selectors = append(selectors, selector)
	}

	var ducks []*duck.Definition
	for i, v := range t.Spec.Versions {
		if len(validation.IsDNS1123Label(v.Name)) > 0 || slices.IndexFunc(t.Spec.Versions, func(o duckVersion) bool { return o.Name == v.Name }) != i {
			return nil, fmt.Errorf("spec.versions[%d].name: %q is not a distinct version name, such as v1", i, v.Name)
		}
		spec := duck.Spec{
			Name: name + "." + v.Name, Description: "defined by " + DuckTypeKind + " " + cmp.Or(t.Name, name),
			Discovery: duck.Discovery{Labels: selectors},
		}
		if v.Name == newest.Name {
			spec.Name, spec.Aliases = name, slices.DeleteFunc([]string{t.Spec.Names.Plural, t.Name, spec.Name}, func(s string) bool { return s == "" })
		}
		d, err := v.define(spec)
		if err != nil {
			return nil, fmt.Errorf("spec.versions[%d].%w", i, err)
		}
		ducks = append(ducks, d)
	}
	return ducks, nil
}

// define completes spec. Its errors begin with a path within the version.
func (v duckVersion) define(spec duck.Spec) (*duck.Definition, error) {
	for i, ref := range v.Refs {
		kind, err := ref.kind()
		if err != nil {
			return nil, fmt.Errorf("refs[%d]: %w", i, err)
		}
		spec.Discovery.Kinds = append(spec.Discovery.Kinds, kind)
	}
	spec.Discovery.BySchema = len(spec.Discovery.Labels)+len(spec.Discovery.Kinds) == 0

	var rules *rule
	var err error
	if spec.Schema, rules, err = compileSchema(v.Schema.OpenAPIV3Schema); err != nil {
		return nil, fmt.Errorf("schema.openAPIV3Schema: %w", err)
	}
	spec.Required = requirementsOf(spec.Schema)
	keep := newMask(spec.Schema)
	for i, c := range v.Columns {
		if strings.TrimSpace(c.JSONPath) == ".metadata.creationTimestamp" {
			continue // every table has the age
		}
		column, reads, err := pathColumn(c)
		if err != nil {
			return nil, fmt.Errorf("additionalPrinterColumns[%d]: %w", i, err)
		}
		spec.Columns = append(spec.Columns, column)
		keep.add(reads...)
	}
	spec.Validate = func(obj duck.Object) []duck.Problem {
		u := obj.(*unstructured.Unstructured)
		problems := rules.check(u.Object, nil)
		phase := troubledPhase(u)
		u.Object = keep.trim(u.Object).(map[string]any)
		if status, ok := u.Object["status"].(map[string]any); ok {
			maps.Copy(status, phase)
		}
		return problems
	}
	spec.Diagnose, spec.Liberties = byStatus, statusLiberties
	d, err := duck.Define(spec)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	return d, nil
}

func (r resourceRef) kind() (duck.KindRef, error) {
	ref := duck.KindRef{Group: r.Group, Version: r.Version, Kind: r.Kind, Resource: r.Resource}
	if r.APIVersion != "" {
		gv, err := schema.ParseGroupVersion(r.APIVersion)
		if err != nil {
			return ref, err
		}
		ref.Group, ref.Version = gv.Group, gv.Version
	}
	if ref.Kind == "" && ref.Resource == "" {
		return ref, errors.New("it needs a kind or a resource")
	}
	return ref, nil
}

// troubledPhase returns the members of a status that say, in a word, that the
// object is not well and why. It returns nil if there is no such word.
func troubledPhase(obj *unstructured.Unstructured) (kept map[string]any) {
	status, _ := obj.Object["status"].(map[string]any)
	for name, value := range status {
		if health.IsTroubledPhase(name, value) {
			if kept == nil {
				kept = map[string]any{}
			}
			kept[name] = value
		}
	}
	if message, _ := status["message"].(string); kept != nil && message != "" {
		kept["message"] = message
	}
	return kept
}
