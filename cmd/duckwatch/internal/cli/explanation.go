package cli

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/internal/plan"
	"github.com/duckwatch/duckwatch/internal/printable"
)

const (
	// maxQuoted bounds a quoted value, in characters.
	maxQuoted = 120
	// maxShownDepth bounds the view, whose indentation grows with the square of its depth.
	maxShownDepth = 100
)

// An explanation is what explain says of one object.
type explanation struct {
	File       string `json:"file,omitempty"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Duck       string `json:"duck"`
	duck.Judgement
	Problems  []quotedProblem    `json:"problems,omitempty"`
	Missing   []duck.Requirement `json:"missing,omitempty"`
	Liberties []duck.Liberty     `json:"liberties,omitempty"`
	// View is what the duck sees, apart from the type and the metadata.
	View map[string]any `json:"view,omitempty"`

	subject  string
	withheld string // why there is no View
	derived  bool   // the duck is the judgement itself, and has no more to show
}

type quotedProblem struct {
	duck.Problem
	// Value is the start of the value's JSON.
	Value string `json:"value,omitempty"`
}

// newExplanation may change obj.
func newExplanation(d *duck.Definition, obj *unstructured.Unstructured, file string) explanation {
	report := d.Examine(obj)
	e := explanation{
		File: file, APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Duck: d.Name, Judgement: report.Judgement, Missing: report.Missing, Liberties: report.Liberties, derived: d.Deriver != nil,
		subject: cmp.Or(obj.GroupVersionKind().GroupKind().String(), obj.GetKind()) + " " + cmp.Or(obj.GetName(), obj.GetGenerateName(), "(no name)"),
	}
	// The group is not looked at, so that a file with a mistyped apiVersion leaks nothing.
	isSecret := strings.EqualFold(e.Kind, "Secret")
	values := map[string]any{}
	for _, p := range report.Problems {
		values[p.Path] = nil
	}
	view := viewOf(report.Duck)
	if !isSecret && len(values) > 0 {
		takeValues(view, nil, maps.Clone(values)) // what did not fit was left half decoded
		takeValues(obj.Object, nil, values)
	}
	for _, p := range report.Problems {
		e.Problems = append(e.Problems, quotedProblem{p, quote(values[p.Path])})
	}

	switch {
	case e.derived:
	case isSecret:
		e.withheld = "not shown for a Secret"
	case manifest.Depth(view) > maxShownDepth:
		e.withheld = "too deeply nested to show"
	case len(view) == 0:
		e.withheld = "nothing but metadata"
	default:
		e.View = view
	}
	return e
}

// isPending goes by the verdict, since a manifest has no state yet. A derived duck requires no path, and so has only its state.
func (e explanation) isPending() bool {
	return e.Verdict == duck.Pending || (e.derived && e.State == duck.StatePending)
}

// takeValues moves into values whatever is at a path that is one of its keys.
// It reports whether value itself was taken.
func takeValues(value any, at plan.Path, values map[string]any) bool {
	if _, ok := values[at.String()]; ok {
		values[at.String()] = value
		return true
	}
	if len(at) > maxShownDepth {
		return false
	}
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(name string, member any) bool { return takeValues(member, append(at, plan.Member(name)), values) })
	case []any:
		for i, item := range v {
			if takeValues(item, append(at, plan.Step{Index: i}), values) {
				v[i] = nil
			}
		}
	}
	return false
}

func quote(value any) string {
	line, err := watchline.Marshal(value)
	if value == nil || err != nil {
		return ""
	}
	return shorten(strings.TrimSpace(string(line)), maxQuoted)
}

func viewOf(obj duck.Object) map[string]any {
	var view map[string]any
	if line, err := watchline.Marshal(obj); err != nil || utiljson.Unmarshal(line, &view) != nil {
		return nil
	}
	maps.DeleteFunc(view, func(name string, value any) bool {
		members, isObject := value.(map[string]any)
		return name == "apiVersion" || name == "kind" || name == "metadata" || (isObject && len(members) == 0)
	})
	return view
}

func (e explanation) text(p palette) string {
	subject := e.subject
	if e.Namespace != "" {
		subject += " in namespace " + e.Namespace
	}
	if e.File != "" {
		subject = e.File + ": " + subject
	}
	lines := []string{printable.Line(subject), "  Verdict: " + p.paint(string(e.Verdict)) + ", as " + e.Duck}
	if e.Verdict != duck.Malformed {
		j := e.Judgement
		j.Reason, j.Message = printable.Line(j.Reason), printable.Line(j.Message)
		lines = append(lines, "  State:   "+stateText(j, p), "  Health:  "+healthText(e.Judgement, p))
	}
	section := func(title string, items []string) {
		if len(items) > 0 {
			lines = append(lines, "  "+title+":")
			lines = append(lines, mapped(items, func(item string) string { return "    " + printable.Line(item) })...)
		}
	}
	section("Problems", mapped(e.Problems, func(p quotedProblem) string { return strings.TrimSuffix(p.String()+": "+p.Value, ": ") }))
	section("Not filled", mapped(e.Missing, duck.Requirement.String))
	section("Read leniently", mapped(e.Liberties, func(l duck.Liberty) string { return l.Path + ": " + l.Note }))
	if !e.derived {
		section("The duck sees", e.viewLines())
	}
	return strings.Join(lines, "\n")
}

// healthText gives the health, since when, and the rule that decided.
func healthText(j duck.Judgement, p palette) string {
	text := p.paint(string(j.Health))
	if !j.Since.IsZero() {
		text += " since " + j.Since.UTC().Format(time.RFC3339)
	}
	return text + ", by the rule " + printable.Line(j.Rule)
}

func (e explanation) viewLines() []string {
	if e.View == nil {
		return []string{"(" + e.withheld + ")"}
	}
	text, err := watchline.Marshal(e.View)
	if err == nil {
		text, err = yaml.JSONToYAML(text)
	}
	if err != nil {
		return []string{"(" + err.Error() + ")"}
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}
