package duck

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// A Fit says whether a schema can hold a duck, or one path of it.
type Fit string

// The fits, from best to worst.
const (
	FitConforms Fit = "conforms"
	FitUnknown  Fit = "cannot tell"     // the schema allows any value there
	FitPruned   Fit = "would be pruned" // the server drops what is written there
	FitClashes  Fit = "clashes"         // the schema allows a type that the duck cannot read
)

func compareFits(a, b Fit) int {
	order := []Fit{FitConforms, FitUnknown, FitPruned, FitClashes}
	return slices.Index(order, a) - slices.Index(order, b)
}

// Fails reports whether the fit is FitPruned or FitClashes.
func (f Fit) Fails() bool { return f == FitPruned || f == FitClashes }

// A Finding is the Fit of one path.
type Finding struct {
	Path string `json:"path"`
	Fit  Fit    `json:"fit"`
	// Required is set if the duck depends on the path. Of a Requirement with
	// several paths, that is the one that fits best, or the first if all fail.
	Required bool `json:"required,omitempty"`
	// Expected is what the duck reads, and Found what the schema has.
	Expected string `json:"expected"`
	Found    string `json:"found"`
}

// A SchemaReport says whether one schema can hold a duck.
type SchemaReport struct {
	// Version is the CRD's version, from [Definition.CheckCRD].
	Version string `json:"version,omitempty"`
	// Fit is FitClashes if any path clashes, and otherwise the worst Fit of a
	// required path. It is FitUnknown for a duck that declares no path.
	Fit Fit `json:"fit"`
	// Declared says that the schema spells out what the duck requires, which is
	// the sign of a kind that means to implement it.
	Declared bool `json:"declared"`
	// Findings is ordered by path. A branch that does not conform is one
	// Finding, or else one for each required path in it.
	Findings []Finding `json:"findings"`
}

// CheckCRD checks each served version of crd.
func (d *Definition) CheckCRD(crd *apiextensionsv1.CustomResourceDefinition) []SchemaReport {
	var reports []SchemaReport
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		var schema *apiextensionsv1.JSONSchemaProps
		if version.Schema != nil {
			schema = version.Schema.OpenAPIV3Schema
		}
		if schema != nil && crd.Spec.PreserveUnknownFields {
			schema = preservingEverywhere(schema)
		}
		report := d.CheckSchema(schema)
		report.Version = version.Name
		reports = append(reports, report)
	}
	return reports
}

// CheckSchema says, path by path, whether objects of a structural schema can
// hold the duck. It compares types, and not formats, patterns or enums. A nil
// schema allows anything.
func (d *Definition) CheckSchema(schema *apiextensionsv1.JSONSchemaProps) SchemaReport {
	if d.Deriver != nil {
		return SchemaReport{Fit: FitConforms, Findings: []Finding{}} // its paths are not the object's
	}
	if schema == nil {
		schema = &apiextensionsv1.JSONSchemaProps{XPreserveUnknownFields: new(true)}
	}
	findings := map[string]Finding{}
	root := spot{want: d.want(), schema: schema, embedded: true}
	root.survey(nil, findings)

	report := SchemaReport{Fit: FitConforms, Declared: len(d.required)+len(d.kept) > 0}
	depend := func(paths []path) Fit {
		var options []Finding
		for _, p := range paths {
			options = append(options, root.find(p))
		}
		best := slices.MinFunc(options, func(a, b Finding) int { return compareFits(a.Fit, b.Fit) })
		if best.Fit.Fails() {
			best = options[0]
		}
		best.Required = true
		maps.DeleteFunc(findings, func(at string, f Finding) bool { return !f.Required && isAbove(at, best.Path) })
		findings[best.Path] = best
		report.Fit = slices.MaxFunc([]Fit{report.Fit, best.Fit}, compareFits)
		return best.Fit
	}
	for _, paths := range d.required {
		if depend(paths) != FitConforms {
			report.Declared = false
		}
	}
	for _, p := range d.kept {
		if fit := depend([]path{p}); fit.Fails() || (fit == FitUnknown && len(d.required) == 0) {
			report.Declared = false
		}
	}

	report.Findings = slices.AppendSeq([]Finding{}, maps.Values(findings))
	slices.SortFunc(report.Findings, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	if len(findings) == 0 {
		report.Fit = FitUnknown
	} else if slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Fit == FitClashes }) {
		report.Fit = FitClashes
	}
	return report
}

func isAbove(outer, inner string) bool {
	return strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
}

// A spot is one path, as the duck and the schema see it.
type spot struct {
	want want
	// schema is nil where nothing is declared, and then preserved says whether
	// the server keeps what is written.
	schema    *apiextensionsv1.JSONSchemaProps
	preserved bool
	// hollow marks what additionalProperties: true keeps: any value, but no
	// member of an object in it.
	hollow bool
	// embedded marks a whole object, whose type and metadata are always kept.
	embedded bool
}

func (at spot) step(name string) spot {
	next := spot{want: at.want.step(name), preserved: at.preserved, hollow: at.hollow && name == eachItem}
	if s := at.schema; s != nil {
		open := at.preserved || (s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields)
		next.schema = declared(s, name)
		if next.schema == nil {
			// The server puts additionalProperties before x-kubernetes-preserve-unknown-fields.
			next.hollow = s.AdditionalProperties != nil && s.AdditionalProperties.Allows && name != eachItem
			next.preserved = open && !next.hollow
		} else {
			// A list hands preservation on to its items; an object's declared members start afresh.
			next.preserved, next.embedded = open && name == eachItem, next.schema.XEmbeddedResource
		}
	}
	return next
}

func (at spot) isImplicit(name string) bool {
	return at.embedded && (name == "apiVersion" || name == "kind" || name == "metadata")
}

func (at spot) judge(p path) Finding {
	f := Finding{Path: p.String(), Fit: FitConforms, Expected: at.want.expected()}
	var types []string
	if at.schema != nil {
		types = typesOf(at.schema)
	}
	switch {
	case at.hollow && readsOnlyObjects(at.want):
		f.Fit, f.Found = FitPruned, "additionalProperties: true, which keeps no members"
	case at.hollow:
		f.Fit, f.Found = FitUnknown, "any value"
	case at.schema == nil && !at.preserved:
		f.Fit, f.Found = FitPruned, "no such field"
	case types == nil:
		f.Fit, f.Found = FitUnknown, "preserved unknown fields"
	default:
		f.Found = describeTypes(types)
		if slices.ContainsFunc(types, func(t string) bool { return !at.want.accepts(t) }) {
			f.Fit = FitClashes
		}
	}
	return f
}

// find judges one path, which cannot fit below a clash.
func (at spot) find(p path) Finding {
	for i, name := range p {
		if f := at.judge(p[:i]); f.Fit == FitClashes && i > 0 {
			return f
		}
		if at.isImplicit(name) {
			expected := follow(at.want, p[i:]).expected()
			return Finding{Path: p.String(), Fit: FitConforms, Expected: expected, Found: expected}
		}
		at = at.step(name)
	}
	return at.judge(p)
}

// survey records each leaf below p, and each branch that does not conform.
func (at spot) survey(p path, findings map[string]Finding) {
	for _, name := range at.want.steps() {
		next, below := at.step(name), p.child(name)
		if at.isImplicit(name) || readsAnything(next.want) {
			continue
		}
		f := next.judge(below)
		if mayHideWorse := next.hollow && !f.Fit.Fails(); (f.Fit != FitConforms && !mayHideWorse) || len(next.want.steps()) == 0 {
			findings[f.Path] = f
			continue
		}
		next.survey(below, findings)
	}
}

// readsAnything reports whether w is a leaf that no schema can be wrong for.
func readsAnything(w want) bool {
	return w.accepts("array") && w.accepts("boolean") && w.accepts("object") && len(w.steps()) == 0
}

func readsOnlyObjects(w want) bool {
	return w.accepts("object") && !slices.ContainsFunc([]string{"array", "boolean", "integer", "string"}, w.accepts)
}

// preservingEverywhere returns the schema as it acts in a CRD that has pruning turned off.
func preservingEverywhere(s *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	out := *s
	out.XPreserveUnknownFields = new(true)
	out.Properties = make(map[string]apiextensionsv1.JSONSchemaProps, len(s.Properties))
	for name, property := range s.Properties {
		out.Properties[name] = *preservingEverywhere(&property)
	}
	if more := s.AdditionalProperties; more != nil && more.Schema != nil {
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: preservingEverywhere(more.Schema)}
	} else {
		out.AdditionalProperties = nil
	}
	if items := declared(s, eachItem); items != nil {
		out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: preservingEverywhere(items)}
	}
	return &out
}
