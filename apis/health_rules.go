package apis

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
)

// A HealthRule decides the health of one kind, in all its versions, in place of
// the rules of this package. Package celrules reads them from files.
type HealthRule struct {
	// Kind is matched whatever its case.
	Kind schema.GroupKind
	// Diagnose is given the whole object, which it must not change, unless that is
	// being deleted. It must be safe for concurrent use.
	Diagnose func(*unstructured.Unstructured) duck.Diagnosis
}

func (r HealthRule) isFor(group, kind string) bool {
	return r.Kind.Group == group && strings.EqualFold(r.Kind.Kind, kind)
}

// HealthRules are a user's own rules. The first for a kind counts. One for
// Secrets never does, because their data is not read.
type HealthRules []HealthRule

// Apply returns a duck like d that goes by the rules. They govern [HealthDuck],
// and the state and health of a duck from a file, which then holds the whole of
// each object that has a rule. Any other duck cannot see whole objects, and is
// returned as it is.
//
// Caches are shared by definition, so call it once for a duck.
func (rules HealthRules) Apply(d *duck.Definition) *duck.Definition {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r HealthRule) bool { return r.isFor("", "Secret") })
	_, isHealth := d.Type.(*Checkup)
	switch {
	case len(rules) > 0 && isHealth:
		e, _ := d.Deriver.(examiner)
		e.rules = append(rules, e.rules...)
		spec := d.Spec
		spec.Deriver = e
		return mustDefine(spec)
	case len(rules) > 0 && d.Schema != nil:
		return mustDefine(rules.govern(d))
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
		return duck.Diagnosis{}
	}
	spec.Readiness = func(obj duck.Object) duck.Readiness {
		switch {
		case rules.covering(obj) == nil && d.Readiness != nil:
			return d.Readiness(obj)
		case rules.covering(obj) == nil && d.Diagnose == nil:
			return ready
		}
		return spec.Diagnose(obj).Readiness()
	}
	return spec
}

// covering returns the rule for an object that was read whole, or nil.
func (rules HealthRules) covering(obj duck.Object) *HealthRule {
	if _, whole := obj.(*unstructured.Unstructured); whole {
		kind := obj.GetObjectKind().GroupVersionKind().GroupKind()
		if i := slices.IndexFunc(rules, func(r HealthRule) bool { return r.isFor(kind.Group, kind.Kind) }); i >= 0 {
			return &rules[i]
		}
	}
	return nil
}

// mayCover errs towards yes for a kind that is known only by its resource.
func (rules HealthRules) mayCover(kind duck.KindRef) bool {
	return slices.ContainsFunc(rules, func(r HealthRule) bool {
		return r.isFor(kind.Group, cmp.Or(kind.Kind, r.Kind.Kind))
	})
}
