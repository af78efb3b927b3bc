package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// namedIn returns the metadata of the objects in files, less what -l leaves out, and
// reports each file and object that is bad. It returns none only with an error or such a report.
func (a *app) namedIn(ctx context.Context, files fileFlags, resources []string, f selectionFlags) ([]*metav1.PartialObjectMetadata, error) {
	if err := a.checkSources(files, resources, "resources"); err != nil {
		return nil, err
	}
	if f.allNamespaces || f.fields != "" {
		return nil, usagef("-f names its objects, so it goes with neither -A nor --field-selector")
	}
	for _, path := range files.paths {
		if dir := kustomizationAt(path); dir != "" && !slices.Contains(files.kustomizations, path) {
			return nil, usagef("%s is a kustomization, whose files are not what it applies: use -k %s", path, dir)
		}
	}
	selector, _, err := f.parse()
	if err != nil {
		return nil, err
	}
	files.LastKeyWins = true
	var named []*metav1.PartialObjectMetadata
	for file, obj := range a.scan(ctx, files) {
		// Helm has the server name such a hook, so nothing leads to it.
		switch meta, err := metadataOf(obj); {
		case !selector.Matches(labels.Set(textsOf(obj, "labels"))), meta.Name == "" && metav1.HasAnnotation(meta.ObjectMeta, "helm.sh/hook"):
		case err != nil && kustomizationAt(file) != "":
			a.fail(fmt.Errorf("%s is a kustomization: use -k %s", file, kustomizationAt(file)))
		case err != nil:
			a.fail(fmt.Errorf("%s: %s: %w", file, strings.TrimSpace(obj.GetKind()+" "+meta.Name), err))
		default:
			named = append(named, meta)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(named) == 0 && !selector.Empty():
		return nil, a.nothingRead("object whose labels match " + selector.String())
	case len(named) == 0:
		return nil, a.nothingRead("object")
	}
	return named, nil
}

// textsOf keeps the labels or annotations beside one that is no string, where GetLabels gives none.
func textsOf(obj *unstructured.Unstructured, member string) map[string]string {
	texts := map[string]string{}
	found, _, _ := unstructured.NestedMap(obj.Object, "metadata", member) // nil unless it is an object
	for key, value := range found {
		texts[key] = fmt.Sprint(value)
	}
	return texts
}

// metadataOf gives what it could read, even with an error.
func metadataOf(obj *unstructured.Unstructured) (*metav1.PartialObjectMetadata, error) {
	meta := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), Annotations: textsOf(obj, "annotations"),
		UID: obj.GetUID(), Generation: obj.GetGeneration(),
	}}
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation) // which repeats the object
	for _, field := range []string{"name", "namespace"} {
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", field) // nil unless metadata is an object
		text, isString := value.(string)
		if value != nil && !isString {
			return meta, fmt.Errorf("its %s is not a string; put it in quotes", field)
		}
		if reasons := content.IsPathSegmentName(text); len(reasons) > 0 {
			return meta, fmt.Errorf("its %s %s", field, reasons[0])
		}
	}
	version, err := schema.ParseGroupVersion(obj.GetAPIVersion())
	switch {
	case err != nil, version.Version == "":
		return meta, errors.New("it needs an apiVersion, such as v1 or apps/v1")
	case meta.Name == "" && obj.GetGenerateName() != "":
		return meta, errors.New("it has only a generateName; give the output of kubectl create -o yaml instead")
	case meta.Name == "":
		return meta, errors.New("it has no name")
	}
	meta.SetGroupVersionKind(version.WithKind(obj.GetKind()))
	return meta, nil
}
