package kinds

import (
	"context"
	"fmt"
	"maps"
	"time"
	"weak"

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

var (
	// A CRD can be a megabyte, so they are read a few at a time and not kept.
	wholePages    = watchproxy.Pager{Size: 50, Timeout: time.Minute}
	metadataPages = watchproxy.Pager{Size: 1000, Timeout: requestTimeout}
)

// Up to fewChanges changed CRDs are read singly, and more by reading all.
const fewChanges = 10

// crdFacts is all that is remembered of a CRD.
type crdFacts struct {
	uid        types.UID
	generation int64
	labels     labels.Set
	versions   map[string]schemaFacts
}

// schemaFacts is all that is remembered of the schema of one version.
type schemaFacts struct {
	status fit
	ducks  map[duckKey]fit
}

func (f schemaFacts) isRead() bool { return f.ducks != nil }

func (f schemaFacts) fitOf(d *duck.Definition) fit { return f.ducks[weak.Make(d)] }

// A fit says whether a schema declares some fields, or else allows any there.
type fit struct{ declared, open bool }

func fitOf(report duck.SchemaReport) fit {
	return fit{declared: report.Declared, open: report.Fit == duck.FitUnknown}
}

func factsOfSchema(s *apiextensionsv1.JSONSchemaProps) schemaFacts {
	_, declared := s.Properties["status"]
	open := s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
	return schemaFacts{status: fit{declared: declared, open: open}, ducks: map[duckKey]fit{}}
}

// readCRDs reads in full only those that have changed since known was made.
func (f *Finder) readCRDs(ctx context.Context, ducks []*duck.Definition, known map[schema.GroupResource]crdFacts, cached func() ([]*metav1.PartialObjectMetadata, bool)) (map[schema.GroupResource]crdFacts, error) {
	current := map[schema.GroupResource]crdFacts{}
	var changed []string
	compare := func(crd *metav1.PartialObjectMetadata) {
		resource := schema.ParseGroupResource(crd.Name)
		if facts, ok := known[resource]; ok && facts.uid == crd.UID && facts.generation >= crd.Generation {
			facts.labels = crd.Labels
			current[resource] = facts
		} else {
			changed = append(changed, fields.OneTermEqualSelector(metav1.ObjectNameField, crd.Name).String())
		}
	}
	var all []*metav1.PartialObjectMetadata
	var isCached bool
	if cached != nil {
		all, isCached = cached()
	}
	for _, crd := range all {
		compare(crd)
	}
	if known != nil && !isCached {
		if err := eachCRD(ctx, f, "", metadataPages, compare); err != nil {
			return nil, err
		}
	}
	if known == nil || len(changed) > fewChanges {
		changed = []string{""}
	}
	for _, selector := range changed {
		err := eachCRD(ctx, f, selector, wholePages, func(crd *apiextensionsv1.CustomResourceDefinition) {
			current[schema.ParseGroupResource(crd.Name)] = factsOf(crd, ducks)
		})
		if err != nil {
			return nil, err
		}
	}
	return current, nil
}

func factsOf(crd *apiextensionsv1.CustomResourceDefinition, ducks []*duck.Definition) crdFacts {
	facts := crdFacts{uid: crd.UID, generation: crd.Generation, labels: maps.Clone(crd.Labels), versions: map[string]schemaFacts{}}
	for _, version := range crd.Spec.Versions {
		s := &apiextensionsv1.JSONSchemaProps{XPreserveUnknownFields: new(true)}
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			s = version.Schema.OpenAPIV3Schema
		}
		facts.versions[version.Name] = factsOfSchema(s)
	}
	for _, d := range ducks {
		for _, report := range d.CheckCRD(crd) {
			facts.versions[report.Version].ducks[weak.Make(d)] = fitOf(report)
		}
	}
	return facts
}

func eachCRD[T duck.Object](ctx context.Context, f *Finder, fieldSelector string, pager watchproxy.Pager, visit func(T)) error {
	var example T
	source := Kind{Resource: CRDs, HasStatus: true}.Source(f.client, duck.ShapeOf(example), "")
	_, err := pager.List(ctx, source, metav1.ListOptions{FieldSelector: fieldSelector}, func(item duck.Object) duck.Object {
		if !duck.IsStandIn(item) {
			visit(item.(T))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list CRDs: %w", err)
	}
	return nil
}
