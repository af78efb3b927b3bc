package duck

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// A want is what a duck reads at one place, whether a Go type or a schema says so.
type want interface {
	// accepts reports whether values of an OpenAPI type can be read.
	accepts(jsonType string) bool
	expected() string
	// steps lists the members, or else eachItem for a list.
	steps() []string
	// step returns nil if there is nothing of that name.
	step(name string) want
}

func (d *Definition) want() want {
	if d.Schema != nil {
		return schemaWant{d.Schema}
	}
	return newTypeWant(d.plan)
}

func follow(w want, p path) want {
	for _, name := range p {
		if w = w.step(name); w == nil {
			return nil
		}
	}
	return w
}

type typeWant struct{ *plan.Node }

func newTypeWant(n *plan.Node) typeWant {
	for n.Kind == plan.Pointer {
		n = n.Elem
	}
	return typeWant{n}
}

// samples has values of each OpenAPI type. Trying them is the only way to
// learn what a type's own UnmarshalJSON takes.
var samples = map[string][]string{
	"string":  {`""`, `"1"`, `"1s"`, `"True"`, `"2000-01-01T00:00:00Z"`, `"2000-01-01T00:00:00.000000Z"`},
	"integer": {`1`},
	"number":  {`1.5`},
	"boolean": {`true`},
	"object":  {`{}`},
	"array":   {`[]`},
}

func (w typeWant) accepts(jsonType string) bool {
	return slices.ContainsFunc(samples[jsonType], w.reads)
}

func (w typeWant) reads(sample string) (ok bool) {
	defer func() { _ = recover() }() // a decoder that panics has not read it
	return json.Unmarshal([]byte(sample), reflect.New(w.Type).Interface()) == nil
}

func (w typeWant) expected() string { return w.Expected() }

func (w typeWant) steps() []string {
	if w.Kind == plan.Slice {
		return []string{eachItem}
	}
	var names []string
	for _, f := range w.Fields {
		names = append(names, f.Name)
	}
	return names
}

func (w typeWant) step(name string) want {
	if (w.Kind == plan.Slice && name == eachItem) || (w.Kind == plan.Map && name != eachItem) {
		return newTypeWant(w.Elem)
	}
	if f := w.Field(name); f != nil && f.Name == name {
		return newTypeWant(f.Node)
	}
	return nil
}

type schemaWant struct {
	*apiextensionsv1.JSONSchemaProps
}

func (w schemaWant) accepts(jsonType string) bool {
	types := typesOf(w.JSONSchemaProps)
	return types == nil || slices.Contains(types, jsonType) || (jsonType == "integer" && slices.Contains(types, "number"))
}

func (w schemaWant) expected() string { return describeTypes(typesOf(w.JSONSchemaProps)) }

func (w schemaWant) steps() []string {
	if w.Items != nil && w.Items.Schema != nil {
		return []string{eachItem}
	}
	return slices.Sorted(maps.Keys(w.Properties))
}

func (w schemaWant) step(name string) want {
	if child := declared(w.JSONSchemaProps, name); child != nil {
		return schemaWant{child}
	}
	return nil
}

// declared returns the schema that s gives for a step, or nil.
func declared(s *apiextensionsv1.JSONSchemaProps, step string) *apiextensionsv1.JSONSchemaProps {
	if step == eachItem {
		if s.Items == nil {
			return nil
		}
		return s.Items.Schema
	}
	if property, ok := s.Properties[step]; ok {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Schema
	}
	return nil
}

// typesOf lists the types that s allows, or nothing if it does not say.
func typesOf(s *apiextensionsv1.JSONSchemaProps) []string {
	switch {
	case s.XIntOrString || s.Format == "int-or-string":
		return []string{"integer", "string"}
	case s.Type != "":
		return []string{s.Type}
	case len(s.Properties) > 0:
		return []string{"object"}
	}
	return nil
}

var typePhrases = map[string]string{
	"string": "a string", "integer": "an integer", "number": "a number",
	"boolean": "a boolean", "object": "an object", "array": "a list",
}

func describeTypes(types []string) string {
	if len(types) == 0 {
		return "any value"
	}
	phrase, ok := typePhrases[types[0]]
	if !ok {
		phrase = "an unknown type"
	}
	if len(types) > 1 {
		phrase += " or " + describeTypes(types[1:])
	}
	return phrase
}
