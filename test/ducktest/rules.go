package ducktest

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/json"
)

// rules are what a server knows of a kind's fields.
type rules interface {
	// decode prunes and defaults obj, and gives an error for each field that it pruned.
	decode(k *kind, obj *unstructured.Unstructured) (unknown []error, err error)
	validate(obj *unstructured.Unstructured) field.ErrorList
	// types tells server-side apply how to merge.
	types() managedfields.TypeConverter
}

// anyFields are the rules of a kind without a schema.
type anyFields struct{}

func (anyFields) decode(*kind, *unstructured.Unstructured) ([]error, error) { return nil, nil }

func (anyFields) validate(*unstructured.Unstructured) field.ErrorList { return nil }

func (anyFields) types() managedfields.TypeConverter { return managedfields.NewDeducedTypeConverter() }

// crdRules refuse a CRD that cannot be served.
type crdRules struct{ anyFields }

func (crdRules) validate(obj *unstructured.Unstructured) field.ErrorList {
	if _, err := kindsOfCRD(obj); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
	}
	return nil
}

// goType are the rules of a built-in kind.
type goType struct{ anyFields }

func (goType) decode(k *kind, obj *unstructured.Unstructured) (unknown []error, err error) {
	typed, err := scheme.Scheme.New(k.gvk)
	if err != nil {
		return nil, err
	}
	raw, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if unknown, err = json.UnmarshalStrict(raw, typed); err != nil {
		return nil, err
	}
	if secret, ok := typed.(*corev1.Secret); ok && len(secret.StringData) > 0 {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		for key, value := range secret.StringData {
			secret.Data[key] = []byte(value)
		}
		secret.StringData = nil
	}
	if obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
		return nil, err
	}
	if _, found, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas"); !found && k.scale != nil {
		err = unstructured.SetNestedField(obj.Object, int64(1), "spec", "replicas")
	}
	return unknown, err
}

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

func (goType) types() managedfields.TypeConverter { return builtInTypes() }

// schemaRules are those of a CRD, applied by the server's own code.
type schemaRules struct {
	structural *structuralschema.Structural
	validator  validation.SchemaValidator
	converter  managedfields.TypeConverter
}

func newSchemaRules(gvk schema.GroupVersionKind, props *apiextensionsv1.JSONSchemaProps) (*schemaRules, error) {
	r, internal := &schemaRules{}, &apiextensions.JSONSchemaProps{}
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, internal, nil)
	if err != nil {
		return nil, err
	}
	if r.structural, err = structuralschema.NewStructural(internal); err != nil {
		return nil, err
	}
	if r.validator, _, err = validation.NewSchemaValidator(internal); err != nil {
		return nil, err
	}
	model := r.structural.ToKubeOpenAPI()
	model.AddExtension("x-kubernetes-group-version-kind", extensionFor(gvk))
	model.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).SetProperty("metadata", metadataModel())
	r.converter, err = managedfields.NewTypeConverter(map[string]*spec.Schema{gvk.Kind: model}, false)
	return r, err
}

// extensionFor returns the OpenAPI extension that says which kind a schema is of.
func extensionFor(gvk schema.GroupVersionKind) []any {
	return []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}}
}

// metadataModel has the lists of metadata that several managers share.
func metadataModel() spec.Schema {
	open := func() *spec.Schema {
		s := (&spec.Schema{}).Typed("object", "")
		s.AddExtension("x-kubernetes-preserve-unknown-fields", true)
		return s
	}
	finalizers, owners := spec.ArrayProperty(spec.StringProperty()), spec.ArrayProperty(open().SetProperty("uid", *spec.StringProperty()))
	finalizers.AddExtension("x-kubernetes-list-type", "set")
	owners.AddExtension("x-kubernetes-list-type", "map")
	owners.AddExtension("x-kubernetes-list-map-keys", []any{"uid"})
	return *open().SetProperty("finalizers", *finalizers).SetProperty("ownerReferences", *owners)
}

func (r *schemaRules) decode(_ *kind, obj *unstructured.Unstructured) (unknown []error, _ error) {
	for _, path := range pruning.PruneWithOptions(obj.Object, r.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		unknown = append(unknown, fmt.Errorf("unknown field %q", path))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, r.structural)
	defaulting.Default(obj.Object, r.structural)
	return unknown, nil
}

func (r *schemaRules) validate(obj *unstructured.Unstructured) field.ErrorList {
	return validation.ValidateCustomResource(nil, obj.Object, r.validator)
}

func (r *schemaRules) types() managedfields.TypeConverter { return r.converter }

// sameFields is the scheme of kinds whose versions differ only in name.
type sameFields struct{ runtime.ObjectConvertor }

func (sameFields) ConvertToVersion(in runtime.Object, to runtime.GroupVersioner) (runtime.Object, error) {
	out := in.DeepCopyObject()
	gvk, _ := to.KindForGroupVersionKinds([]schema.GroupVersionKind{in.GetObjectKind().GroupVersionKind()})
	out.GetObjectKind().SetGroupVersionKind(gvk)
	return out, nil
}

func (sameFields) Default(runtime.Object) {}

func (sameFields) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj, nil
}

func (k *kind) fieldManager(subresource string) (*managedfields.FieldManager, error) {
	types := anyFields{}.types()
	if k.rules != nil {
		types = k.rules.types()
	}
	return managedfields.NewDefaultCRDFieldManager(types, sameFields{}, sameFields{}, sameFields{}, k.gvk, k.gvk.GroupVersion(), subresource, nil)
}
