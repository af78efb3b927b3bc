package duck

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/internal/plan"
	"github.com/duckwatch/duckwatch/internal/secret"
)

// A Spec describes a duck to [Define]. It needs a Name, and a Type or a Schema.
//
// Its paths are member names joined by dots, with [] for the items of a list:
// status.addresses[].url.
type Spec struct {
	Name        string
	Aliases     []string
	Description string

	// Type is a pointer to the duck's struct. It may be a nil pointer.
	Type Object
	// Schema is the partial schema of a duck that has no Go type, whose objects
	// are *unstructured.Unstructured. It is what [Definition.CheckSchema] looks
	// for. Objects are held to it by Validate.
	Schema *apiextensionsv1.JSONSchemaProps
	// Validate, if set, serves as [Shape.Admit].
	Validate func(Object) []Problem
	// Deriver works out each duck, which must be of Type. The default is Type
	// itself if that is a Deriver, and otherwise ducks are simply decoded.
	Deriver Deriver

	// Required must all be filled, or the object is pending.
	Required []Requirement
	// Kept are the paths that a schema must not prune, although an object may
	// leave them empty.
	Kept []string

	Columns   []Column
	Discovery Discovery

	// Diagnose gives an object's health, from which its state follows. It returns
	// no Health if nothing in the object says. The object is then healthy if some
	// requirement is in the status, where a controller has filled it, and otherwise
	// unknown. Without Diagnose, every object that conforms is healthy.
	Diagnose func(Object) Diagnosis
	// Liberties lists what the duck read leniently in an object's content.
	Liberties func(content map[string]any) []Liberty
}

// A Requirement is met when any one of its paths is filled: present, and not an
// empty string, list or object. In a Go type, a number or boolean that may be
// zero has to be a pointer.
type Requirement []string

// String joins the paths with "or".
func (r Requirement) String() string { return strings.Join(r, " or ") }

// A Column is one cell in an object's table row.
type Column struct {
	Name string
	// Wide marks a column that is shown only on request.
	Wide bool
	// Time marks a value that is an RFC 3339 time, to be shown as an age.
	Time bool
	// Value gives the cell, or "". The text is the cluster's, so escape it.
	Value func(Object) string
}

// Discovery says how to find the kinds that implement a duck. Any one way is enough.
type Discovery struct {
	// Labels select CustomResourceDefinitions.
	Labels []labels.Selector
	// Kinds are named outright.
	Kinds []KindRef
	// BySchema takes in each custom kind whose schema declares the duck's
	// required paths (see [SchemaReport.Declared]).
	BySchema bool
	// WithStatus takes in every listable kind that has a status.
	WithStatus bool
	// WithScale takes in every listable kind that has a scale subresource. It is
	// for a duck that requires spec.replicas, which is then read from there.
	WithScale bool
}

// A KindRef names a kind by its Kind or by its plural Resource. Without a
// Version it means the one that the server prefers.
type KindRef struct {
	Group, Version, Kind, Resource string
}

// String gives the name and the group, as in Deployment.apps.
func (r KindRef) String() string {
	if r.Kind == "" {
		return schema.GroupResource{Group: r.Group, Resource: r.Resource}.String()
	}
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}.String()
}

// A Definition is a [Shape] that can also judge objects and check schemas. It
// is safe for concurrent use. Do not change its Spec.
type Definition struct {
	Spec

	shape    Shape
	plan     *plan.Node
	required [][]path
	kept     []path
	// statusless is what ForKind gives for a kind with no status, if it is derived.
	statusless *Definition
}

var _ Shape = (*Definition)(nil)

// Define checks spec, and that each of its paths exists in its Type or Schema.
func Define(spec Spec) (*Definition, error) {
	d := &Definition{Spec: spec}
	if err := d.compile(); err != nil {
		return nil, fmt.Errorf("define duck %q: %w", spec.Name, err)
	}
	if d.Deriver == nil {
		d.Deriver = deriverOf(d.shape)
	}
	if d.Deriver != nil {
		twin := *d
		twin.Deriver = d.Deriver.Statusless()
		d.statusless = &twin
	}
	return d, nil
}

func (d *Definition) compile() error {
	switch {
	case d.Name == "":
		return errors.New("it needs a name")
	case (d.Type == nil) == (d.Schema == nil):
		return errors.New("it needs either a Type or a Schema")
	case slices.ContainsFunc(d.Columns, func(c Column) bool { return c.Value == nil }):
		return errors.New("each column needs a Value")
	case d.Type == nil:
		d.shape = ShapeOf(&unstructured.Unstructured{})
	default:
		d.shape = ShapeOf(d.Type)
	}
	if d.shape.New() == nil {
		return errors.New("its Type must be a pointer to a struct")
	}
	d.plan = plan.Of(reflect.TypeOf(d.shape.New()).Elem())

	for _, r := range d.Required {
		if len(r) == 0 {
			return errors.New("a requirement has no path")
		}
		paths, err := d.parsePaths(r)
		if err != nil {
			return err
		}
		d.required = append(d.required, paths)
	}
	var err error
	d.kept, err = d.parsePaths(d.Kept)
	return err
}

func (d *Definition) parsePaths(texts []string) ([]path, error) {
	var paths []path
	for _, text := range texts {
		p, ok := parsePath(text)
		if !ok || follow(d.want(), p) == nil {
			return nil, fmt.Errorf("it has no path %q", text)
		}
		paths = append(paths, p)
	}
	return paths, nil
}

// String returns the duck's name.
func (d *Definition) String() string { return d.Name }

// New implements [Shape].
func (d *Definition) New() Object { return d.shape.New() }

// Admit implements [Shape].
func (d *Definition) Admit(obj Object) []Problem {
	if d.Validate == nil {
		return nil
	}
	return d.Validate(obj)
}

// Cells returns one value for each of Columns, to print. A stand-in's are empty. They
// show no value of a Secret's annotations unless the duck reads its data.
func (d *Definition) Cells(obj Object) []string {
	cells := make([]string, len(d.Columns))
	if !IsStandIn(obj) {
		obj = secret.ToPrint(obj)
		for i, column := range d.Columns {
			cells[i] = column.Value(obj)
		}
	}
	return cells
}
