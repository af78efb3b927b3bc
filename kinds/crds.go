package kinds

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// CRDs is the resource of CustomResourceDefinitions.
var CRDs = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

const (
	// A CRD can be a megabyte, so they are read a few at a time and not kept.
	crdPageSize = 50
	// Up to this many changed CRDs are read singly, and more by reading all.
	fewChanges = 10
)

// crdFacts is all that is remembered of a CRD.
type crdFacts struct {
	uid        types.UID
	generation int64
	labels     labels.Set
	fits       map[string]fits // by version
}

type fits map[*duck.Definition]fit

type fit struct{ declared, open bool }

func fitOf(report duck.SchemaReport) fit {
	return fit{declared: report.Declared, open: report.Fit == duck.FitUnknown}
}

// refreshCRDs replaces f.crds, which earlier surveys share. If it fails, what
// was known stays known.
func (f *Finder) refreshCRDs(ctx context.Context) error {
	current := map[schema.GroupResource]crdFacts{}
	var changed []string
	if f.crds != nil {
		err := eachCRD(ctx, f, "", func(crd *metav1.PartialObjectMetadata) {
			resource := schema.ParseGroupResource(crd.Name)
			if facts, ok := f.crds[resource]; ok && facts.uid == crd.UID && facts.generation == crd.Generation {
				facts.labels = crd.Labels
				current[resource] = facts
			} else {
				changed = append(changed, fields.OneTermEqualSelector(metav1.ObjectNameField, crd.Name).String())
			}
		})
		if err != nil {
			return err
		}
	}
	if f.crds == nil || len(changed) > fewChanges {
		changed = []string{""}
	}
	for _, selector := range changed {
		err := eachCRD(ctx, f, selector, func(crd *apiextensionsv1.CustomResourceDefinition) {
			current[schema.ParseGroupResource(crd.Name)] = f.factsOf(crd)
		})
		if err != nil {
			return err
		}
	}
	f.crds = current
	return nil
}

func (f *Finder) factsOf(crd *apiextensionsv1.CustomResourceDefinition) crdFacts {
	facts := crdFacts{uid: crd.UID, generation: crd.Generation, labels: maps.Clone(crd.Labels), fits: map[string]fits{}}
	for _, version := range crd.Spec.Versions {
		facts.fits[version.Name] = fits{}
	}
	for _, d := range f.ducks {
		for _, report := range d.CheckCRD(crd) {
			facts.fits[report.Version][d] = fitOf(report)
		}
	}
	return facts
}

func eachCRD[T duck.Object](ctx context.Context, f *Finder, fieldSelector string, visit func(T)) error {
	var example T
	source := watchproxy.Source{Client: f.client, Resource: CRDs, Shape: duck.ShapeOf(example)}
	opts := metav1.ListOptions{FieldSelector: fieldSelector, Limit: crdPageSize}
	for {
		page, err := source.List(ctx, opts)
		if err != nil {
			return fmt.Errorf("list CRDs: %w", err)
		}
		for _, item := range slices.DeleteFunc(page.Items, func(obj duck.Object) bool { return duck.IsStandIn(obj) }) {
			visit(item.(T))
		}
		if opts.Continue = page.Continue; opts.Continue == "" {
			return nil
		}
	}
}
