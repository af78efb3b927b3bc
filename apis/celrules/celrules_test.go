package celrules_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/apis/celrules"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

const forDatabases = "apiVersion: example.com/v1, kind: Database"

func judge(t *testing.T, rules, members string) duck.Judgement {
	t.Helper()
	var set celrules.Set
	if err := set.Load("rules.yaml", strings.NewReader(rules)); err != nil {
		t.Fatal(err)
	}
	objects, err := manifest.Decode(strings.NewReader("apiVersion: example.com/v2\nkind: Database\nmetadata: {name: a, generation: 2}\n" + members))
	if err != nil {
		t.Fatal(err)
	}
	return set.Rules().Apply(apis.HealthDuck).Examine(objects[0]).Judgement
}

func TestTheFirstTrueExpressionDecides(t *testing.T) {
	const rules = `[{` + forDatabases + `, inProgress: status.busy, failed: status.broken, current: status.up}]`
	for status, want := range map[string]string{
		`{busy: true, broken: true, up: true}`:                                     "progressing InProgress inProgress",
		`{busy: false, broken: true, up: true}`:                                    "failed Failed failed",
		`{busy: false, broken: false, up: true, phase: Failed}`:                    "healthy  current",
		`{busy: false, broken: false, up: false}`:                                  "progressing NotCurrent current",
		`{busy: false, broken: true, observedGeneration: 1}`:                       "progressing Stale observedGeneration",
		`{busy: false, broken: false, up: true, observedGeneration: 3}`:            "progressing Stale observedGeneration",
		`{busy: false, broken: false, up: true, observedGeneration: "8575574967"}`: "healthy  current",
		`{busy: false, broken: false, up: true, observedGeneration: 1.5}`:          "healthy  current",
		`{busy: false, broken: false, up: true, observedGeneration: 2}`:            "healthy  current",
		`{busy: false, up: true}`:                                                  "progressing MissingField failed",
		`{busy: false, broken: false, up: "true"}`:                                 "unknown RuleError current",
	} {
		j := judge(t, rules, "status: "+status)
		if got := fmt.Sprint(j.Health, " ", j.Reason, " ", strings.TrimPrefix(j.Rule, "rules.yaml:Database.example.com:")); got != want {
			t.Errorf("%s: got %q (%s), want %q", status, got, j.Message, want)
		}
	}
}

func TestARuleCanGiveDegradedAndAMessage(t *testing.T) {
	for _, test := range []struct{ message, status, want string }{
		{`"'it lags by ' + string(status.lag)"`, `{lag: 9}`, "degraded: it lags by 9"},
		{`"'it lags by ' + string(status.lag)"`, `{lag: 0}`, "healthy: "},
		{`"its replica lags, or is gone."`, `{lag: 1}`, "progressing: its replica lags, or is gone."},
		{`副本落后`, `{lag: 1}`, "progressing: 副本落后"},
		{`status.why`, `{lag: 9}`, "degraded: degraded is true: status.lag > 5"},
		{`pods in error`, `{lag: 9}`, "degraded: pods in error"},
		{`lag > 60s (see its status.)`, `{lag: 9}`, "degraded: lag > 60s (see its status.)"},
		{`status.lag`, `{lag: 9}`, "degraded: degraded is true: status.lag > 5; message cannot be evaluated: its result is of type int, and not string"},
	} {
		j := judge(t, `{`+forDatabases+`, degraded: status.lag > 5, current: status.lag == 0, message: `+test.message+`}`, "status: "+test.status)
		if got := string(j.Health) + ": " + j.Message; got != test.want {
			t.Errorf("%s of %s: got %q, want %q", test.message, test.status, got, test.want)
		}
	}
}

func TestExpressions(t *testing.T) {
	const status = `status: {count: 2, name: Ab, none: null, list: [], conditions: [{type: Ready, status: "False", message: no disk}]}`
	for _, test := range []struct{ name, current, members, want string }{
		{"optional fields", `status.?other.orValue([]).size() == 0 && !status[?'other'].hasValue()`, status, "healthy"},
		{"numbers of two types", `status.count > 1.5 && status.count == 2.0`, status, "healthy"},
		{"extensions", `status.name.lowerAscii() == 'ab' && sets.contains([1, 2], [status.count]) && base64.encode(b'a') == 'YQ=='`, status, "healthy"},
		{"times are in UTC", `timestamp('2024-05-01T23:00:00-02:00').getHours() == 1`, status, "healthy"},
		{"macros", `has(metadata.name) && status.conditions.filter(c, c.type in ['Ready']).all(c, c.status != 'True') ? true : false`, status, "healthy"},
		{"the object's own words", `status.count == 3`, status, "progressing: current is false: status.count == 3; it says Ready=False: no disk"},
		{"no status", `status.count == 2`, "", "progressing: current reads a field that is missing: no such attribute(s): status"},
		{"no field, within a macro", `status.conditions.all(c, c.reason == 'A')`, status, "progressing: current reads a field that is missing: no such key: reason"},
		{"no item", `status.list[0].ready`, status, "progressing: current reads a field that is missing: index out of bounds"},
		{"a null", `status.none.ready`, status, "progressing: current reads a field that is missing: no such key: ready"},
		{"a wrong type", `status.name > 1`, status, "unknown: current cannot be evaluated: no such overload"},
		{"types", `type(status.count) == int && type(timestamp(0)) == google.protobuf.Timestamp`, status, "healthy"},
		{"indexes and sums", `status[status.conditions[0].type == 'Ready' ? 'count' : 'name'] == 2 && {status.name: 1}[status.name] == 1 && ([1] + [2] + [3])[2] == 3`, status, "healthy"},
		{"optionals in a chain", `status.?other.or(status.?name).optMap(n, n + '!').value() == 'Ab!' && [?status.?other] == []`, status, "healthy"},
		{"a member of the kind's own", `report.passed && specs == 1`, "report: {passed: true}\nspecs: 1", "healthy"},
		{"one that looks like a mistake", `.ready && .stats.up`, "ready: true\nstats: {up: true}", "healthy"},
		{"a long list", `status.list.map(n, n + 1).filter(n, n > 0).size() == 1000`, "status: {list: [" + strings.Repeat("1,", 1000) + "]}", "healthy"},
	} {
		t.Run(test.name, func(t *testing.T) {
			j := judge(t, fmt.Sprintf(`[{%s, current: %q}]`, forDatabases, test.current), test.members)
			if got := string(j.Health) + ": " + j.Message; !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestTheFormsOfAFile(t *testing.T) {
	const (
		rule          = `{` + forDatabases + `, current: true, failed: null}`
		kustomization = `{kind: Kustomization, metadata: {name: a}, spec: {healthCheckExprs: [` + rule + `]}}`
	)
	for name, text := range map[string]string{
		"one rule":                   rule,
		"the member alone":           "healthCheckExprs: [" + rule + "]",
		"among objects":              "{kind: Namespace, metadata: {name: a}}\n---\n" + kustomization,
		"twice, in a List":           "{kind: List, metadata: {}, items: [" + kustomization + "," + kustomization + "]}",
		"as Windows saves":           "\ufeff- apiVersion: example.com/v1\r\n  kind: Database\r\n  current: |\r\n    1 ==\r\n    1\r\n",
		"for the group":              "{apiVersion: example.com/v1, current: true}",
		"for the group and the kind": "[{apiVersion: example.com/v1, current: false}, " + rule + "]",
		"in lower case":              "{apiVersion: example.com/v1, kind: database, current: true}",
		"after another kind":         "[{apiVersion: v1, kind: Pod, current: false}, " + rule + "]",
	} {
		if j := judge(t, text, ""); j.Health != duck.Healthy {
			t.Errorf("%s: %+v", name, j)
		}
	}
}

func TestABadRuleIsNamed(t *testing.T) {
	const first = "rule 1, for Database.example.com: "
	for text, want := range map[string]string{
		``: "it holds no health rule",
		`{kind: Kustomization, metadata: {name: a}, spec: {}}`: "it holds no health rule",
		`a: [`:                 "yaml: ",
		`[ready]`:              "rule 1: it is a string",
		`[{apiVersion: a/v1}]`: "rule 1, for *.a: it has no current",
		`[{` + forDatabases + `, current: stauts.up}]`:                                    first + "current: line 1, column 1: there is no variable stauts",
		`[{` + forDatabases + `, current: self.status.up}]`:                               first + "current: line 1, column 1: there is no variable self",
		`[{` + forDatabases + `, current: status.phase == Ready}]`:                        first + "current: line 1, column 17: there is no variable Ready",
		`[{` + forDatabases + `, current: "status.all(it, true) && it"}]`:                 first + "current: line 1, column 25: there is no variable it",
		`[{apiVersion: v1, kind: ConfigMap, current: data.a == report.a}]`:                "rule 1, for ConfigMap: current: line 1, column 11: there is no variable report",
		`[{` + forDatabases + `, current: true, message: "'a' +"}]`:                       first + "message: line 1",
		`[{kind: A, current: a}]`:                                                         `rule 1, for A: its apiVersion is ""`,
		`[{apiVersion: a.example, kind: A}]`:                                              `rule 1, for A: its apiVersion is "a.example"`,
		`[{apiVersion: A.example/v1, kind: A}]`:                                           `rule 1, for A.A.example: its apiVersion is`,
		`[{apiVersion: v1, kind: Pod.}]`:                                                  `rule 1, for Pod.: no kind can be called "Pod."`,
		`[{apiVersion: v1, kind: Secret, current: a}]`:                                    "rule 1, for Secret: a Secret can have no rule",
		`[{` + forDatabases + `, failed: a}]`:                                             first + "it has no current",
		`[{` + forDatabases + `, current: a, inprogress: a}]`:                             first + `"inprogress" is none of`,
		`[{` + forDatabases + `, current: true, failed: [a]}]`:                            first + "failed is a",
		`[{` + forDatabases + `, current: true, failed: "a &&\n b = 1"}]`:                 first + "failed: line 2, column 4: ",
		`[{` + forDatabases + `, current: "a.exits(b, b)"}]`:                              first + "current: line 1, column 8: there is no function exits",
		`[{` + forDatabases + `, current: true}, {` + forDatabases + `, current: false}]`: "rule 2, for Database.example.com: it differs from rule 1 of rules.yaml",
	} {
		var set celrules.Set
		if err := set.Load("rules.yaml", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), "rules.yaml: "+want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
		if rules := set.Rules(); rules != nil {
			t.Errorf("%s: %d rules were kept", text, len(rules))
		}
	}
}

func Example() {
	var set celrules.Set
	if err := set.Load("rules.yaml", strings.NewReader(`
- apiVersion: example.com/v1
  kind: Database
  failed: status.code >= 500
  current: status.code == 200`)); err != nil {
		panic(err)
	}
	health := set.Rules().Apply(apis.HealthDuck) // a duck like any other, for informers too

	report := health.Examine(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Database", "status": map[string]any{"code": int64(503)},
	}})
	fmt.Println(report.Health, "by", report.Rule)
	// Output: failed by rules.yaml:Database.example.com:failed
}
