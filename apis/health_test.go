package apis_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/ducktest"
)

const widget = "apiVersion: example.com/v1\nkind: Widget\n"

func TestACheckupHoldsTheMetadataAndTheAnswer(t *testing.T) {
	got, err := json.Marshal(duck.Convert(apis.HealthDuck, object(t, widget+`
metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: B, name: b, uid: u}], annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}
spec: {size: 1}
status: {conditions: [{type: Ready, status: "False", reason: DiskError, message: full, lastTransitionTime: "2024-05-01T14:00:00+02:00"}]}`)))
	const want = `{"kind":"Widget","apiVersion":"example.com/v1","metadata":{"name":"a","ownerReferences":[{"apiVersion":"v1","kind":"B","name":"b","uid":"u"}]},` +
		`"status":{"health":"degraded","reason":"DiskError","message":"full","since":"2024-05-01T12:00:00Z","rule":"summary-condition"}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestHealthByEveryRoute(t *testing.T) {
	ducktest.RunDefinition(t, apis.HealthDuck, []ducktest.Case[*apis.Checkup]{
		{Name: "healthy", YAML: `status: {phase: Ready}`, State: duck.StateReady},
		{Name: "failed", YAML: `status: {phase: Failed}`, State: duck.StateNotReady},
		{Name: "a status that looks like the answer", YAML: `status: {health: healthy, ready: false}`, State: duck.StateNotReady},
		{Name: "paused by an annotation", YAML: `{metadata: {annotations: {example.com/paused: "true"}}, status: {phase: Ready}}`, State: duck.StateNotReady},
		{Name: "being deleted", YAML: `{metadata: {deletionTimestamp: "2024-05-01T12:00:00Z"}, status: {phase: Ready}}`, State: duck.StateNotReady},
		{Name: "a list for a status", YAML: `status: [1]`, Verdict: duck.Conforms, State: duck.StatePending},
		{Name: "a list for a spec", YAML: `spec: [1]`, Verdict: duck.Conforms, State: duck.StatePending},
		{Name: "only metadata can be malformed", YAML: `metadata: {labels: [a]}`, WantPaths: []string{"metadata.labels"}},
	})
}

func TestAKindWithNoStatusIsHealthyOnceItExists(t *testing.T) {
	for _, shape := range []duck.Shape{apis.HealthDuck, duck.ShapeOf(&apis.Checkup{})} {
		health := func(hasStatus bool, members string) duck.Health {
			return duck.Convert(duck.ForKind(shape, hasStatus), object(t, widget+members)).(*apis.Checkup).Status.Health
		}
		if a, b, c := health(true, ""), health(false, ""), health(false, "status: {phase: Failed}"); a != duck.Unknown || b != duck.Healthy || c != duck.Failed {
			t.Errorf("%s: got %s, %s and %s", shape, a, b, c)
		}
	}
	if plain := duck.ShapeOf(&apis.Conditions{}); duck.ForKind(plain, false) != plain || duck.ForKind(apis.ConditionsDuck, false) != apis.ConditionsDuck {
		t.Error("a duck that is not derived has changed, so its caches would not be shared")
	}
}

func TestATypeThatEmbedsACheckupIsRefused(t *testing.T) {
	type wider struct{ apis.Checkup }
	if obj, ok := duck.Convert(duck.ShapeOf(&wider{}), object(t, widget)).(*wider); !ok || !duck.IsStandIn(obj) {
		t.Errorf("got %#v, want a stand-in", obj)
	}
}

func TestAUsersRuleComesFirst(t *testing.T) {
	says := func(obj *unstructured.Unstructured) duck.Diagnosis {
		health, _, _ := unstructured.NestedString(obj.Object, "data", "says")
		return duck.Diagnosis{Health: duck.Health(health), Rule: "mine"}
	}
	var rules apis.HealthRules
	for _, kind := range []string{"Widget.example.com", "Deployment.apps", "Secret"} {
		rules = append(rules, apis.HealthRule{Kind: schema.ParseGroupKind(kind), Diagnose: says})
	}
	health, fromFile := rules.Apply(apis.HealthDuck), rules.Apply(load(t, pausable)[0])
	for _, test := range []struct {
		duck       *duck.Definition
		yaml, want string
	}{
		{health, widget + "data: {says: healthy}\nstatus: {phase: Failed}", "ready healthy mine"},
		{health, "{apiVersion: apps/v1, kind: Deployment, data: {says: failed}}", "not-ready failed mine"},
		{health, "{apiVersion: example.com/v1, kind: Other, status: {phase: Failed}}", "not-ready failed phase"},
		{health, "{apiVersion: v1, kind: Secret, data: {says: failed}}", "ready healthy nothing-to-report"},
		{health, widget + "data: {says: healthy}\nmetadata: {deletionTimestamp: '2024-05-01T12:00:00Z'}", "not-ready terminating deletion"},
		{health, widget, "pending unknown mine"},
		{duck.ForKind(health, false), widget + "data: {says: failed}", "not-ready failed mine"},
		{fromFile, widget + "spec: {paused: true}\ndata: {says: failed}", "not-ready failed mine"},
		{fromFile, widget + "data: {says: healthy}", "pending unknown state"},
		{fromFile, "{kind: Other, spec: {paused: false}, status: {phase: Failed}}", "not-ready failed phase"},
		{fromFile, widget + "spec: {paused: 3}\ndata: {says: healthy}", "malformed unknown"},
	} {
		j := test.duck.Judge(duck.Convert(test.duck, object(t, test.yaml)))
		if got := strings.TrimSpace(string(j.State) + " " + string(j.Health) + " " + j.Rule); got != test.want {
			t.Errorf("%s of %s: got %q, want %q", test.duck, test.yaml, got, test.want)
		}
	}
}

func TestEveryDuckHasAHealth(t *testing.T) {
	for _, test := range []struct {
		duck       *duck.Definition
		yaml, want string
	}{
		{apis.ConditionsDuck, "status: {" + conditionsOf("Failed=True") + "}", "not-ready failed"},
		{apis.ConditionsDuck, "status: {" + conditionsOf("Ready=True", "Degraded=True") + "}", "not-ready degraded"},
		{apis.ConditionsDuck, "{apiVersion: v1, kind: Pod, status: {" + conditionsOf("Ready=False/PodFailed") + "}}", "not-ready failed"},
		{apis.AddressableDuck, `status: {address: {url: "http://a"}}`, "ready healthy"},
		{apis.AddressableDuck, "status: {" + conditionsOf("Ready=True") + "}", "pending unknown"},
		{apis.ScalableDuck, "{spec: {replicas: 2}, status: {readyReplicas: 1, " + conditionsOf("Available=True") + "}}", "not-ready progressing"},
	} {
		if j := test.duck.Examine(object(t, test.yaml)).Judgement; string(j.State)+" "+string(j.Health) != test.want {
			t.Errorf("%s of %s: got %+v, want %s", test.duck, test.yaml, j, test.want)
		}
	}
}

func TestARuleForAGroupYieldsToOneForAKind(t *testing.T) {
	rule := func(group, kind string) apis.HealthRule {
		return apis.HealthRule{Kind: schema.GroupKind{Group: group, Kind: kind}, Diagnose: func(*unstructured.Unstructured) duck.Diagnosis {
			return duck.Diagnosis{Health: duck.Degraded, Rule: group + "/" + kind}
		}}
	}
	health := apis.HealthRules{rule("example.com", ""), rule("example.com", "Widget"), rule("", "")}.Apply(apis.HealthDuck)
	for yaml, want := range map[string]string{
		widget: "example.com/Widget", "{apiVersion: example.com/v2, kind: Other}": "example.com/", "{apiVersion: other.example/v1, kind: Widget}": "no-status",
		"{apiVersion: v1, kind: ConfigMap}": "/", "{apiVersion: v1, kind: Secret}": "nothing-to-report",
	} {
		if got := health.Examine(object(t, yaml)).Rule; got != want {
			t.Errorf("%s: got %q, want %q", yaml, got, want)
		}
	}
	if _, whole := health.Deriver.ReadAs(duck.KindRef{Resource: "secrets"}).(*unstructured.Unstructured); whole {
		t.Error("a rule for the core group has Secrets read whole")
	}
}

// conditionsOf writes the member for conditions that are each given as Type=Status/Reason.
func conditionsOf(conditions ...string) string {
	var items []string
	for _, c := range conditions {
		conditionType, rest, _ := strings.Cut(c, "=")
		status, reason, _ := strings.Cut(rest, "/")
		items = append(items, fmt.Sprintf(`{type: %q, status: %q, reason: %q}`, conditionType, status, reason))
	}
	return "conditions: [" + strings.Join(items, ", ") + "]"
}
