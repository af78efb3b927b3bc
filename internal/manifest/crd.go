package manifest

import (
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// MaxSchemaDepth bounds the levels of JSON in a CRD or a duck's schema. The
// time to decode a schema grows with the square of its depth.
const MaxSchemaDepth = plan.MaxSchemaDepth

// Depth returns how deeply the objects and lists of an untyped value are nested.
func Depth(value any) (depth int) {
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			depth = max(depth, Depth(member))
		}
	case []any:
		for _, item := range v {
			depth = max(depth, Depth(item))
		}
	default:
		return 0
	}
	return depth + 1
}

// IsCRD reports whether obj is a CustomResourceDefinition, of any API version.
func IsCRD(obj *unstructured.Unstructured) bool { return obj.GetKind() == "CustomResourceDefinition" }

// CRD decodes a CustomResourceDefinition that serves at least one version.
func CRD(obj *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := decodeCRD(obj, crd); err != nil {
		return nil, fmt.Errorf("CRD %q: %w", obj.GetName(), err)
	}
	return crd, nil
}

func decodeCRD(obj *unstructured.Unstructured, crd *apiextensionsv1.CustomResourceDefinition) error {
	if want := apiextensionsv1.SchemeGroupVersion.String(); obj.GetAPIVersion() != want {
		return fmt.Errorf("its apiVersion is %q; only %s is read", obj.GetAPIVersion(), want)
	}
	if Depth(obj.Object) > MaxSchemaDepth {
		return fmt.Errorf("it is nested deeper than the limit of %d levels", MaxSchemaDepth)
	}
	if wrong := plan.Decode(obj.Object, crd); wrong != nil {
		return fmt.Errorf("%s: expected %s, found %s", wrong[0].Path, wrong[0].Node.Expected(), wrong[0].Found())
	}
	for i, version := range crd.Spec.Versions {
		// A server refuses this, and a misspelt key must not pass as "allows anything".
		if (version.Schema == nil || version.Schema.OpenAPIV3Schema == nil) && !crd.Spec.PreserveUnknownFields {
			return fmt.Errorf("spec.versions[%d] has no schema.openAPIV3Schema", i)
		}
	}
	if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served }) {
		return errors.New("it serves no version")
	}
	return nil
}
