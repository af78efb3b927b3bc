package watchproxy

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/apitype"
	"github.com/duckwatch/duckwatch/internal/jsonscan"
	"github.com/duckwatch/duckwatch/internal/plan"
	"github.com/duckwatch/duckwatch/internal/secret"
)

// A converter turns the objects of one response into ducks, stand-ins or stubs.
type converter struct {
	shape             duck.Shape
	full              labels.Selector
	keepManagedFields bool
	// ofSecrets goes by the resource, since list items and metadata-only
	// responses do not give their kind.
	ofSecrets bool
	// isAPIType is true of an apitype.Shape.
	isAPIType bool

	duckPlan, metadataPlan *plan.Node
	decoder                plan.Decoder

	// take, if set, is given the items of a list for as long as they are complete.
	take  func(duck.Object)
	items int // of the list so far
}

func newConverter(s *Source) *converter {
	c := &converter{
		shape:             s.Shape,
		full:              s.Full,
		keepManagedFields: s.KeepManagedFields,
		ofSecrets:         s.Resource.GroupResource() == schema.GroupResource{Resource: "secrets"},
		duckPlan:          plan.Of(reflect.TypeOf(s.Shape.New()).Elem()),
		metadataPlan:      plan.Of(reflect.TypeFor[metav1.PartialObjectMetadata]()),
	}
	if _, c.isAPIType = s.Shape.(apitype.Shape); c.isAPIType {
		c.duckPlan = plan.CaseSensitive(c.duckPlan.Type)
	}
	if !c.keepManagedFields {
		c.duckPlan = c.duckPlan.Without("metadata", "managedFields")
		c.metadataPlan = c.metadataPlan.Without("metadata", "managedFields")
	}
	return c
}

func (c *converter) fromMap(content map[string]any) duck.Object {
	if c.full != nil {
		if meta := c.metadataFromMap(content); c.isOutside(meta) {
			return duck.Stub(c.shape, meta)
		}
	}
	obj := c.shape.New()
	if wrong := c.decoder.FromMap(content, c.duckPlan, obj); wrong != nil {
		return c.standIn(c.metadataFromMap(content), wrong)
	}
	return c.admit(obj)
}

func (c *converter) standIn(from duck.Object, wrong []plan.Mismatch) duck.Object {
	var problems []duck.Problem
	for _, m := range wrong {
		problems = append(problems, duck.Problem{Path: m.Path.String(), Expected: m.Node.Expected(), Found: m.Found()})
	}
	return c.withhold(duck.StandIn(c.shape, from, problems...))
}

// fromStream converts the next value of s. Its errors are the stream's, never
// one object's failure to fit.
func (c *converter) fromStream(s *jsonscan.Scanner) (duck.Object, error) {
	s.Begin()
	if s.Peek() == '{' {
		if obj := c.inOnePass(s); obj != nil {
			return obj, nil
		}
		s.Rewind()
	}
	raw := s.Raw()
	if err := s.Err(); err != nil {
		return nil, err
	}
	content, err := parseMap(raw)
	if err != nil {
		return nil, err
	}
	return c.fromMap(content), nil
}

// inOnePass returns nil for an object that has to go through a map.
func (c *converter) inOnePass(s *jsonscan.Scanner) duck.Object {
	if c.full != nil {
		meta := &metav1.PartialObjectMetadata{}
		if !c.decoder.FromStream(s, c.metadataPlan, meta) {
			return nil
		}
		if c.isOutside(meta) {
			return duck.Stub(c.shape, meta)
		}
		s.Rewind()
	}
	obj := c.shape.New()
	if !c.decoder.FromStream(s, c.duckPlan, obj) {
		return nil
	}
	return c.admit(obj)
}

func (c *converter) metadataFromMap(content map[string]any) *metav1.PartialObjectMetadata {
	meta := &metav1.PartialObjectMetadata{}
	c.decoder.FromMap(content, c.metadataPlan, meta) // keeps what fits
	return meta
}

func (c *converter) isOutside(meta *metav1.PartialObjectMetadata) bool {
	return !c.full.Matches(labels.Set(meta.Labels))
}

func (c *converter) admit(obj duck.Object) duck.Object {
	if problems := c.shape.Admit(c.trim(obj)); len(problems) > 0 {
		obj = duck.StandIn(c.shape, obj, problems...)
	}
	return c.withhold(obj)
}

var untrimmed = duck.ShapeOf(&unstructured.Unstructured{})

// withhold keeps a Secret's data out of the metadata of what does not hold it.
func (c *converter) withhold(obj duck.Object) duck.Object {
	if c.ofSecrets && (duck.IsStandIn(obj) || !c.isAPIType && !secret.ReadsData(obj, c.shape == untrimmed)) {
		secret.Withhold(obj)
	}
	return obj
}

// trim drops the managedFields that a plan could not pass over.
func (c *converter) trim(obj duck.Object) duck.Object {
	if !c.keepManagedFields {
		obj.SetManagedFields(nil)
	}
	return obj
}

var errNotAnObject = fmt.Errorf("%w: expected an object", jsonscan.ErrInvalid)

func parseMap(raw []byte) (map[string]any, error) {
	var content map[string]any
	if utiljson.Unmarshal(raw, &content) != nil || content == nil {
		return nil, errNotAnObject
	}
	return content, nil
}

// addItem keeps an item that has yet to get its kind, and so all that follow it.
func (c *converter) addItem(list *List, item duck.Object) {
	if c.items++; c.take != nil && len(list.Items) == 0 && item.GetObjectKind().GroupVersionKind().Kind != "" {
		c.take(item)
	} else {
		list.Items = append(list.Items, item)
	}
}

// fillKinds gives the items that lack one the kind of their list. Lists of
// built-in kinds leave it out.
func fillKinds(items []duck.Object, gvk schema.GroupVersionKind) {
	for _, item := range items {
		if kind := item.GetObjectKind(); kind.GroupVersionKind().Kind == "" {
			kind.SetGroupVersionKind(gvk)
		}
	}
}

// checkShape refuses a type that would lose every object's identity.
func checkShape(shape duck.Shape) (err error) {
	if shape == nil {
		return errors.New("no duck was given")
	}
	notADuck := fmt.Errorf("%s is not a duck: use a pointer to a struct that embeds metav1.TypeMeta, and metav1.ObjectMeta tagged `json:\"metadata\"`", shape)
	defer func() {
		if recover() != nil { // a nil duck, or one that embeds nil pointers
			err = notADuck
		}
	}()
	duck.Stub(shape, &metav1.PartialObjectMetadata{})
	probe := shape.New()
	wrong := plan.Decode(map[string]any{"apiVersion": "v1", "kind": "Probe", "metadata": map[string]any{"name": "probe"}}, probe)
	// A type with its own UnmarshalJSON may rightly refuse so bare an object.
	if wrong == nil && probe.GetName() == "" {
		return notADuck
	}
	return nil
}
