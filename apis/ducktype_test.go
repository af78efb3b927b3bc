package apis_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/ducktest"
)

func duckType(version string) string {
	return `{kind: ClusterDuckType, metadata: {name: pausables.example.com}, spec: {names: {singular: pausable, plural: pausables}, versions: [{name: v1, ` + version + `}]}}`
}

func withSchema(schema string) string { return duckType(`schema: {openAPIV3Schema: ` + schema + `}`) }

var pausable = duckType(`
  additionalPrinterColumns:
    [{name: Phase, type: string, jsonPath: .status.phase}, {name: Paused, type: boolean, jsonPath: .spec.paused},
     {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}],
  schema: {openAPIV3Schema: {properties: {spec: {required: [paused], properties: {
    paused: {type: boolean},
    mode: {type: string, enum: [soft, hard]},
    until: {type: string, format: date-time},
    limit: {x-kubernetes-int-or-string: true},
    windows: {items: {required: [day], properties: {day: {type: integer, maximum: 7}}}},
    notes: {type: object, additionalProperties: {type: string, pattern: "^[a-z]+$"}}}}}}}`)

func load(t testing.TB, yaml string) []*duck.Definition {
	t.Helper()
	ducks, err := apis.Load(strings.NewReader(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return ducks
}

func TestADuckFromAFile(t *testing.T) {
	ducktest.RunDefinition(t, load(t, pausable)[0], []ducktest.Case[*unstructured.Unstructured]{
		{
			Name: "it keeps only what it reads", Verdict: duck.Conforms,
			YAML: `{data: x, spec: {paused: false, other: 1, windows: [{day: 1, other: 2}]}, status: {phase: Up, other: 3}}`,
			Want: object(t, `{spec: {paused: false, windows: [{day: 1}]}, status: {phase: Up}}`),
		},
		{Name: "a required path is missing", YAML: `spec: {mode: soft}`, Verdict: duck.Pending},
		{Name: "null is absent", YAML: `spec: {paused: null, mode: null}`, Verdict: duck.Pending},
		{Name: "an empty status is not ready", YAML: `{metadata: {generation: 1}, spec: {paused: true}, status: {}}`, State: duck.StatePending},
		{Name: "nor is a status that says nothing", YAML: `{metadata: {generation: 1}, spec: {paused: true}, status: {replicas: 0}}`, State: duck.StatePending},
		{Name: "mere data is ready", YAML: `spec: {paused: true}`, State: duck.StateReady},
		{Name: "conditions decide", YAML: `{spec: {paused: true}, status: {conditions: [{type: Ready, status: false}]}}`, State: duck.StateNotReady},
		{Name: "a phase that is not well", YAML: `{spec: {paused: true}, status: {state: Failed}}`, State: duck.StateNotReady},
		{Name: "a list for an object", YAML: `spec: [1]`, WantPaths: []string{"spec"}},
	})
}

func TestAFileDucksProblemsHoldNoValue(t *testing.T) {
	report := load(t, pausable)[0].Examine(object(t, `{metadata: {labels: {a: 1}}, spec: {paused: hunter2, mode: hunter2, until: hunter2, limit: true,
		windows: [{day: 8}, {}], notes: {a.b: hunter2}}}`))
	var got []string
	for _, p := range report.Problems {
		got = append(got, p.String())
	}
	want := []string{
		`metadata.labels.a: expected a string, found an integer`,
		`spec.limit: expected an integer or a string, found a boolean`,
		`spec.mode: expected one of ["soft","hard"], found another value`,
		`spec.notes["a.b"]: expected a string that matches ^[a-z]+$, found another value`,
		`spec.paused: expected a boolean, found a string`,
		`spec.until: expected a string in date-time format, found another value`,
		`spec.windows[0].day: expected an integer that meets {"maximum":7}, found another value`,
		`spec.windows[1].day: expected an integer, found nothing`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("problems (-want +got):\n%s", diff)
	}
}

func TestAnIntegerOutOfRangeIsCalledSo(t *testing.T) {
	d := load(t, withSchema(`{properties: {a: {type: integer}, b: {x-kubernetes-int-or-string: true}, c: {type: integer, format: int32}}}`))[0]
	problems := d.Examine(object(t, `{a: 1.0e+30, b: 1.0e+30, c: 3000000000}`)).Problems
	if len(problems) != 3 || slices.ContainsFunc(problems, func(p duck.Problem) bool { return p.Found != "an integer out of range" }) {
		t.Errorf("got %v", problems)
	}
}

func TestPrinterColumns(t *testing.T) {
	d := load(t, pausable)[0]
	for yaml, want := range map[string][]string{
		`{spec: {paused: true}, status: {phase: Up, conditions: [{type: A}, {type: Ready, status: "True"}]}}`: {"Up", "true", "True"},
		`status: {phase: {a: 1}, conditions: [null, 3]}`:                                                      {`{"a":1}`, "", ""},
		`status: 3`: {"", "", ""},
	} {
		if diff := cmp.Diff(want, d.Cells(duck.Convert(d, object(t, yaml)))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", yaml, diff)
		}
	}
}

func TestWithNothingRequiredAnyOneFieldWillDo(t *testing.T) {
	d := load(t, withSchema(`{properties: {status: {properties: {url: {type: string}, a.b: {type: string}}}}}`))[0]
	ducktest.RunDefinition(t, d, []ducktest.Case[duck.Object]{
		{Name: "none", YAML: `status: {other: x}`, Verdict: duck.Pending},
		{Name: "one", YAML: `{metadata: {generation: 1}, status: {url: x}}`, State: duck.StateReady},
		{Name: "one with a dot in its name", YAML: `status: {a.b: x}`, Verdict: duck.Conforms},
	})
}

func TestVersionsAndNames(t *testing.T) {
	ducks := load(t, `{kind: ClusterDuckType, metadata: {name: sources.example.com},
		spec: {names: {name: Source, plural: senders}, versions: [{name: v1beta1}, {name: v1, refs: [{apiVersion: apps/v1, resource: deployments}]}]}}`)
	catalog := apis.Builtin().With(ducks...)
	for name, want := range map[string]*duck.Definition{
		"source": ducks[1], "Senders": ducks[1], "source.v1": ducks[1], "sources.example.com": ducks[1],
		"source.v1beta1": ducks[0], "conditions": apis.ConditionsDuck,
	} {
		if got, err := catalog.Lookup(name); got != want {
			t.Errorf("Lookup(%q) = %v, %v; want %v", name, got, err, want)
		}
	}
	if diff := cmp.Diff([]duck.KindRef{{Group: "apps", Version: "v1", Resource: "deployments"}}, ducks[1].Discovery.Kinds); diff != "" {
		t.Errorf("kinds (-want +got):\n%s", diff)
	}
}

func TestABadDuckTypeNamesTheCause(t *testing.T) {
	for want, yaml := range map[string]string{
		"holds no ClusterDuckType":            "# nothing",
		`Pod "a" is not a ClusterDuckType`:    `{kind: Pod, metadata: {name: a}}`,
		"spec.names.singular":                 `{kind: ClusterDuckType, spec: {versions: [{name: v1}]}}`,
		"spec.versions: it needs at least":    `{kind: ClusterDuckType, spec: {names: {singular: a}}}`,
		"spec.versions: expected a list":      `{kind: ClusterDuckType, spec: {versions: v1}}`,
		"spec.selectors[0].labelSelector":     `{kind: ClusterDuckType, spec: {names: {singular: a}, selectors: [{labelSelector: "a b"}], versions: [{name: v1}]}}`,
		`unknown field "versions[0].shema"`:   duckType(`shema: {}`),
		"refs[0]: it needs a kind":            duckType(`refs: [{group: apps}]`),
		`jsonPath ".a["`:                      duckType(`additionalPrinterColumns: [{name: A, jsonPath: ".a["}]`),
		"must start with a field":             duckType(`additionalPrinterColumns: [{name: A}]`),
		`properties.spec: type "text"`:        withSchema(`{properties: {spec: {type: text}}}`),
		`unknown field "propertes"`:           withSchema(`{propertes: {}}`),
		"missing closing )":                   withSchema(`{properties: {a: {pattern: "("}}}`),
		"$ref is not supported":               withSchema(`{properties: {a: {allOf: [{$ref: "#/b"}]}}}`),
		"x-kubernetes-validations is not":     withSchema(`{x-kubernetes-validations: [{rule: "true"}]}`),
		"deeper than the limit of 200 levels": withSchema(strings.Repeat("{items: ", 300) + "{}" + strings.Repeat("}", 300)),
	} {
		if _, err := apis.Load(strings.NewReader(yaml)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q in it", err, want)
		}
	}
}
