package apis

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
)

// A HealthRule decides the health of one kind, in all its versions, in place of
// the rules of this package. Package celrules reads them from files.
type HealthRule struct {
	// Kind is matched whatever its case. With only a Group, the rule covers each
	// kind of that group that has no rule of its own.
	Kind schema.GroupKind
	// Diagnose is given the whole object, which it must not change, unless that is
	// being deleted. It must be safe for concurrent use.
	Diagnose func(*unstructured.Unstructured) duck.Diagnosis
}

// HealthRules are a user's own rules. The first for a kind counts. None
// covers Secrets, because their data is not read.
type HealthRules []HealthRule

// Apply returns a duck like d that goes by the rules. They govern [HealthDuck],
// and the state and health of a duck from a file, which then holds the whole of
// each object that has a rule. Any other duck cannot see whole objects, and is
// returned as it is.
//
// Caches are shared by definition, so call it once for a duck.
func (rules HealthRules) Apply(d *duck.Definition) *duck.Definition {
	_, isHealth := d.Type.(*Checkup)
	switch {
	case len(rules) > 0 && isHealth:
		e, _ := d.Deriver.(examiner)
		e.rules = slices.Concat(rules, e.rules)
		spec := d.Spec
		spec.Deriver = e
		return mustDefine(spec)
	case len(rules) > 0 && d.Schema != nil:
		return mustDefine(slices.Clone(rules).govern(d))
	}
	return d
}

func (rules HealthRules) govern(d *duck.Definition) duck.Spec {
	spec := d.Spec
	spec.Validate = func(obj duck.Object) []duck.Problem {
		if rules.covering(obj) != nil {
			obj = obj.(*unstructured.Unstructured).DeepCopy() // d may trim it
		}
		return d.Admit(obj)
	}
	spec.Diagnose = func(obj duck.Object) duck.Diagnosis {
		switch {
		case rules.covering(obj) != nil:
			return examiner{rules: rules}.diagnose(obj, nil)
		case d.Diagnose != nil:
			return d.Diagnose(obj)
		}
		return duck.Diagnosis{Health: duck.Healthy, Rule: "state"}
	}
	return spec
}

// covering returns the rule for an object that was read whole, or nil.
func (rules HealthRules) covering(obj duck.Object) *HealthRule {
	if _, whole := obj.(*unstructured.Unstructured); !whole {
		return nil
	}
	return rules.forKind(obj.GetObjectKind().GroupVersionKind().GroupKind())
}

func (rules HealthRules) forKind(kind schema.GroupKind) *HealthRule {
	if kind == (schema.GroupKind{Kind: "Secret"}) {
		return nil
	}
	for _, name := range []string{kind.Kind, ""} {
		if i := slices.IndexFunc(rules, func(r HealthRule) bool { return r.Kind.Group == kind.Group && strings.EqualFold(r.Kind.Kind, name) }); i >= 0 {
			return &rules[i]
		}
	}
	return nil
}

// mayCover errs towards yes for a kind that is known only by its resource.
func (rules HealthRules) mayCover(kind duck.KindRef) bool {
	if kind.Kind == "" {
		return slices.ContainsFunc(rules, func(r HealthRule) bool { return r.Kind.Group == kind.Group })
	}
	return rules.forKind(schema.GroupKind{Group: kind.Group, Kind: kind.Kind}) != nil
}
