package apis

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// A rule holds one value to one node of a schema, by the API server's own
// validator. Going node by node yields exact paths, and no value in a message.
type rule struct {
	schema     *apiextensionsv1.JSONSchemaProps
	validator  *validate.SchemaValidator
	required   []string
	properties map[string]*rule
	others     *rule // for list items, or for members that are not properties
}

func compileSchema(content map[string]any) (*apiextensionsv1.JSONSchemaProps, *rule, error) {
	if manifest.Depth(content) > manifest.MaxSchemaDepth {
		return nil, nil, fmt.Errorf("it is nested deeper than the limit of %d levels", manifest.MaxSchemaDepth)
	}
	schema := &apiextensionsv1.JSONSchemaProps{}
	if err := decodeStrictly(content, schema); err != nil {
		return nil, nil, err
	}
	r, err := compileRule(schema, "", false)
	return schema, r, err
}

// decodeStrictly refuses unknown fields, so that a misspelt one is not lost.
func decodeStrictly(value, target any) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(raw, target)
	return errors.Join(append(unknown, err)...)
}

// compileRule also fills in the types that a partial schema leaves implied.
// Outside a collection, a missing required member makes an object pending, so
// only within one is it a problem.
func compileRule(s *apiextensionsv1.JSONSchemaProps, path string, inCollection bool) (*rule, error) {
	if err := completeNode(s); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(strings.TrimPrefix(path, "."), "at the root"), err)
	}
	r := &rule{schema: s, properties: map[string]*rule{}}
	if inCollection {
		r.required = s.Required
	}
	var err error
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name]
		if r.properties[name], err = compileRule(&property, path+".properties."+name, inCollection); err != nil {
			return nil, err
		}
		s.Properties[name] = property
	}
	if s.Items != nil {
		r.others, err = compileRule(s.Items.Schema, path+".items", true)
	} else if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		r.others, err = compileRule(s.AdditionalProperties.Schema, path+".additionalProperties", true)
	}
	if err != nil {
		return nil, err
	}
	r.validator, err = validatorFor(*s)
	return r, err
}

var typePhrases = map[string]string{
	"string": "a string", "integer": "an integer", "number": "a number",
	"boolean": "a boolean", "object": "an object", "array": "a list",
}

func completeNode(s *apiextensionsv1.JSONSchemaProps) error {
	for _, name := range s.Required {
		if _, ok := s.Properties[name]; !ok {
			if s.Properties == nil {
				s.Properties = map[string]apiextensionsv1.JSONSchemaProps{}
			}
			s.Properties[name] = apiextensionsv1.JSONSchemaProps{}
		}
	}
	if s.Type == "" && len(s.Properties) > 0 {
		s.Type = "object"
	} else if s.Type == "" && s.Items != nil {
		s.Type = "array"
	}
	_, patternErr := regexp.Compile(s.Pattern)
	switch {
	case s.Type != "" && typePhrases[s.Type] == "":
		return fmt.Errorf("type %q is none of %s", s.Type, strings.Join(slices.Sorted(maps.Keys(typePhrases)), ", "))
	case len(s.Properties) > 0 && s.Type != "object", s.Items != nil && s.Type != "array":
		return fmt.Errorf("type %s does not go with its properties or items", s.Type)
	case s.Items != nil && s.Items.Schema == nil:
		return errors.New("items must be one schema")
	case len(s.XValidations) > 0:
		return errors.New("x-kubernetes-validations is not supported in a duck")
	}
	return patternErr
}

// validatorFor checks all of s but its members and items.
func validatorFor(s apiextensionsv1.JSONSchemaProps) (*validate.SchemaValidator, error) {
	s.Properties, s.Items, s.AdditionalProperties, s.Required = nil, nil, nil, nil
	raw, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	// The validator panics at a reference, however deep in allOf and the like.
	if strings.Contains(string(raw), `"$ref":`) {
		return nil, errors.New("$ref is not supported; write the schema out")
	}
	var node spec.Schema
	if err := json.Unmarshal(raw, &node); err != nil {
		return nil, err
	}
	if s.XIntOrString {
		node.Type = spec.StringOrArray{"integer", "string"}
	}
	return validate.NewSchemaValidator(&node, nil, "", strfmt.Default), nil
}

// check returns every problem, ordered by path. Null counts as absent.
func (r *rule) check(value any, at plan.Path) (problems []duck.Problem) {
	if r == nil || value == nil {
		return nil
	}
	if errs := r.validator.Validate(value).Errors; len(errs) > 0 {
		problems = append(problems, r.problem(errs[0], value, at))
	}
	switch v := value.(type) {
	case map[string]any:
		if r.schema.Type != "array" {
			problems = append(problems, r.checkMembers(v, at)...)
		}
	case []any:
		for i := 0; i < len(v) && r.schema.Type == "array"; i++ {
			problems = append(problems, r.others.check(v[i], append(at, plan.Step{Index: i}))...)
		}
	}
	return problems
}

func (r *rule) checkMembers(members map[string]any, at plan.Path) (problems []duck.Problem) {
	for _, name := range r.required {
		if members[name] == nil {
			problems = append(problems, duck.Problem{Path: append(at, plan.Member(name)).String(), Expected: r.properties[name].expected(), Found: "nothing"})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member, ok := r.properties[name]
		if !ok {
			member = r.others
		}
		problems = append(problems, member.check(members[name], append(at, plan.Member(name)))...)
	}
	return problems
}

func (r *rule) expected() string {
	if r.schema.XIntOrString {
		return "an integer or a string"
	}
	if phrase, ok := typePhrases[r.schema.Type]; ok {
		return phrase
	}
	return "a value"
}

// problem words the validator's error, whose own text may quote the value.
func (r *rule) problem(err error, value any, at plan.Path) duck.Problem {
	p := duck.Problem{Path: at.String(), Expected: r.expected(), Found: plan.Describe(value)}
	var code int32
	if coded, ok := errors.AsType[openapierrors.Error](err); ok {
		code = coded.Code()
	}
	s := r.schema
	switch {
	case p.Found == "an integer" && (s.Type == "integer" || s.XIntOrString) && (code == openapierrors.InvalidTypeCode || code == 0):
		p.Found += " out of range"
		return p
	case code == openapierrors.InvalidTypeCode && p.Found != p.Expected:
		return p
	case code == openapierrors.InvalidTypeCode:
		p.Expected += " in " + s.Format + " format"
	case code == openapierrors.PatternFailCode:
		p.Expected += " that matches " + s.Pattern
	case code == openapierrors.EnumFailCode:
		choices, _ := json.Marshal(s.Enum) // they came from JSON
		p.Expected = "one of " + string(choices)
	default:
		limits, _ := json.Marshal(apiextensionsv1.JSONSchemaProps{
			Minimum: s.Minimum, Maximum: s.Maximum, ExclusiveMinimum: s.ExclusiveMinimum, ExclusiveMaximum: s.ExclusiveMaximum,
			MultipleOf: s.MultipleOf, MinLength: s.MinLength, MaxLength: s.MaxLength, MinItems: s.MinItems, MaxItems: s.MaxItems,
			UniqueItems: s.UniqueItems, MinProperties: s.MinProperties, MaxProperties: s.MaxProperties,
			AllOf: s.AllOf, AnyOf: s.AnyOf, OneOf: s.OneOf, Not: s.Not,
		})
		p.Expected += " that meets " + string(limits)
	}
	p.Found = "another value"
	return p
}

// requirementsOf returns the paths that s marks as required, outside any
// collection. If there are none, any one of its leaves will do.
func requirementsOf(s *apiextensionsv1.JSONSchemaProps) []duck.Requirement {
	var leaves duck.Requirement
	var walk func(s *apiextensionsv1.JSONSchemaProps, at plan.Path) []duck.Requirement
	walk = func(s *apiextensionsv1.JSONSchemaProps, at plan.Path) (required []duck.Requirement) {
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if len(at) == 0 && (name == "apiVersion" || name == "kind") {
				continue
			}
			property, path := s.Properties[name], append(slices.Clip(at), plan.Member(name))
			if len(property.Properties) == 0 {
				leaves = append(leaves, path.String())
			}
			deeper := walk(&property, path)
			if deeper == nil && slices.Contains(s.Required, name) {
				deeper = []duck.Requirement{{path.String()}}
			}
			required = append(required, deeper...)
		}
		return required
	}
	if required := walk(s, nil); required != nil || leaves == nil {
		return required
	}
	return []duck.Requirement{leaves}
}
