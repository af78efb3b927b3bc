package apis_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kapis "knative.dev/pkg/apis"
	kduckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/test/ducktest"
)

func object(t testing.TB, yaml string) *unstructured.Unstructured {
	t.Helper()
	documents, err := manifest.Documents(strings.NewReader(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: documents[0].(map[string]any)}
}

func TestConditionsReadsWhatControllersWrite(t *testing.T) {
	with := func(generation apis.Generation, conditions ...apis.Condition) *apis.Conditions {
		return &apis.Conditions{Status: apis.Status{ObservedGeneration: generation, Conditions: conditions}}
	}
	var unknown apis.Generation
	seven := apis.Generation{Value: 7, Known: true}
	noon := apis.Time{Time: time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)}
	// Run, and not RunDefinition: the type has to work as a plain duck.
	ducktest.Run(t, []ducktest.Case[*apis.Conditions]{
		{
			Name: "the standard form",
			YAML: `
				status:
				  observedGeneration: 7
				  conditions:
				  - {type: Ready, status: "False", reason: Why, message: Because, observedGeneration: 7, lastTransitionTime: "2024-05-01T12:00:00Z"}`,
			Want: with(seven, apis.Condition{Type: "Ready", Status: "False", Reason: "Why", Message: "Because", ObservedGeneration: seven, LastTransitionTime: noon}),
		},
		{Name: "a numeric string", YAML: `status: {observedGeneration: "7"}`, Want: with(seven)},
		{Name: "a hash", YAML: `status: {observedGeneration: 58b9c}`, Want: with(unknown)},
		{Name: "generation zero is known", YAML: `status: {observedGeneration: 0}`, Want: with(apis.Generation{Known: true})},
		{Name: "a boolean", YAML: `status: {conditions: [{status: true}, {status: false}]}`, Want: with(unknown, apis.Condition{Status: "True"}, apis.Condition{Status: "False"})},
		{Name: "lower case", YAML: `status: {conditions: [{status: "true"}, {status: Odd}]}`, Want: with(unknown, apis.Condition{Status: "True"}, apis.Condition{Status: "Odd"})},
		{Name: "an offset without a colon", YAML: `status: {conditions: [{lastTransitionTime: "2024-05-01T14:00:00+0200"}]}`, Want: with(unknown, apis.Condition{LastTransitionTime: noon})},
		{Name: "no time", YAML: `status: {conditions: [{lastTransitionTime: null}, {lastTransitionTime: ""}]}`, Want: with(unknown, apis.Condition{}, apis.Condition{})},
		{Name: "a null list", YAML: `status: {conditions: null, observedGeneration: null}`, Want: with(unknown)},
		{Name: "no status", YAML: `status: {conditions: [{type: Progressing}]}`, Want: with(unknown, apis.Condition{Type: "Progressing"})},
		{Name: "a map for a list", YAML: `status: {conditions: {Ready: "True"}}`, WantPaths: []string{"status.conditions"}},
		{Name: "a time in no zone", YAML: `status: {conditions: [{lastTransitionTime: "2024-05-01T12:00:00"}]}`, WantPaths: []string{"status.conditions[0].lastTransitionTime"}},
		{Name: "a time that could not be written", YAML: `status: {conditions: [{lastTransitionTime: "9999-12-31T23:00:00-05:00"}]}`, WantPaths: []string{"status.conditions[0].lastTransitionTime"}},
		{
			Name:      "every problem at once",
			YAML:      `status: {observedGeneration: 1.5, conditions: [{status: 1}, Ready]}`,
			WantPaths: []string{"status.observedGeneration", "status.conditions[0].status", "status.conditions[1]"},
		},
	})
}

func TestConditionsAreWrittenInTheStandardForm(t *testing.T) {
	report := apis.ConditionsDuck.Examine(object(t, `status: {observedGeneration: "2", conditions: [{type: A, status: true, lastTransitionTime: "2024-05-01T12:00:00+0000"}]}`))
	got, err := json.Marshal(report.Duck.(*apis.Conditions).Status)
	if want := `{"observedGeneration":2,"conditions":[{"type":"A","status":"True","lastTransitionTime":"2024-05-01T12:00:00Z"}]}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestEachLibertyIsNoted(t *testing.T) {
	for yaml, want := range map[string][]string{
		`{observedGeneration: 1, conditions: [{type: A, status: "True", lastTransitionTime: "2024-05-01T12:00:00Z"}]}`: nil,
		`{observedGeneration: "1", conditions: null}`:                                                                  {"status.observedGeneration", "status.conditions"},
		`{conditions: [{type: A, status: true, observedGeneration: "1", lastTransitionTime: "2024-05-01T12:00:00+0000"}]}`: {
			"status.conditions[0].status", "status.conditions[0].observedGeneration", "status.conditions[0].lastTransitionTime",
		},
		`{conditions: [{type: A}, {type: A, status: "false"}, {status: Odd}, null]}`: {
			"status.conditions[0].status", "status.conditions[1].type", "status.conditions[1].status",
			"status.conditions[2].type", "status.conditions[2].status", "status.conditions[3]",
		},
	} {
		var got []string
		for _, l := range apis.ConditionsDuck.Examine(object(t, "status: "+yaml)).Liberties {
			got = append(got, l.Path)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", yaml, diff)
		}
	}
}

func TestAddressable(t *testing.T) {
	at := &apis.Addressable{Status: apis.AddressableStatus{AddressStatus: kduckv1.AddressStatus{Address: &kduckv1.Addressable{URL: kapis.HTTP("a")}}}}
	ducktest.RunDefinition(t, apis.AddressableDuck, []ducktest.Case[*apis.Addressable]{
		{Name: "a URL", YAML: `status: {address: {url: "http://a"}}`, Want: at, State: duck.StateReady},
		{Name: "a URL in the list", YAML: `status: {addresses: [{name: x}, {url: "http://a"}]}`, Verdict: duck.Conforms},
		{Name: "a gateway's addresses", YAML: `status: {addresses: [{type: IPAddress, value: 10.0.0.1}]}`, Verdict: duck.Pending},
		{Name: "an empty URL", YAML: `status: {address: {url: ""}}`, Verdict: duck.Pending},
		{Name: "a URL but not ready", YAML: `status: {address: {url: "http://a"}, conditions: [{type: Ready, status: "False"}]}`, Verdict: duck.Conforms, State: duck.StateNotReady},
		{Name: "odd conditions do not make it malformed", YAML: `status: {address: {url: "http://a"}, conditions: 3}`, Verdict: duck.Conforms, State: duck.StatePending},
		{Name: "a bad URL", YAML: `status: {address: {url: "http://a:port"}}`, WantPaths: []string{"status.address.url"}},
		{Name: "a string for the address", YAML: `status: {address: a}`, WantPaths: []string{"status.address"}},
	})
}

func TestTheOtherDucks(t *testing.T) {
	const isReady = `conditions: [{type: Ready, status: "True"}]`
	for _, test := range []struct {
		duck             *duck.Definition
		ready            string
		cells            []string
		pending, bad, at string
	}{
		{
			apis.PodSpecableDuck, `{spec: {template: {spec: {serviceAccountName: sa, containers: [{name: a, image: i}, {name: b, image: j}]}}}, status: {` + isReady + `}}`,
			[]string{"i,j", "a,b", "sa"}, `spec: {template: {}}`, `spec: {template: {spec: {containers: {}}}}`, "spec.template.spec.containers",
		},
		{
			apis.ScalableDuck, `{spec: {replicas: 0}, status: {replicas: 0, observedGeneration: 1}}`,
			[]string{"0", "0", ""}, `status: {replicas: 1}`, `spec: {replicas: "2"}`, "spec.replicas",
		},
		{
			apis.SourceDuck, `{spec: {sink: {ref: {kind: Broker, name: b}}}, status: {sinkUri: "http://b"}}`,
			[]string{"http://b", "Broker/b"}, `spec: {sink: {uri: "http://b"}}`, `spec: {sink: b}`, "spec.sink",
		},
		{
			apis.BindingDuck, `{spec: {subject: {apiVersion: apps/v1, kind: Deployment, selector: {matchLabels: {a: b}}}}, status: {` + isReady + `}}`,
			[]string{"Deployment(a=b)"}, `spec: {subject: {apiVersion: apps/v1, kind: Deployment}}`, `spec: {subject: {name: [a]}}`, "spec.subject.name",
		},
		{
			apis.SubscribableDuck, `{spec: {subscribers: [{uid: a}, {uid: b}]}, status: {subscribers: [{uid: a, ready: "True"}], ` + isReady + `}}`,
			[]string{"1/2"}, `spec: {}`, `spec: {subscribers: [{replyUri: ":"}]}`, "spec.subscribers[0].replyUri",
		},
		{
			apis.ProvisionedServiceDuck, `status: {binding: {name: creds}}`,
			[]string{"creds"}, `status: {binding: {}}`, `status: {binding: creds}`, "status.binding",
		},
	} {
		t.Run(test.duck.Name, func(t *testing.T) {
			ducktest.RunDefinition(t, test.duck, []ducktest.Case[duck.Object]{
				{Name: "ready", YAML: test.ready, Verdict: duck.Conforms, State: duck.StateReady},
				{Name: "pending", YAML: test.pending, State: duck.StatePending},
				{Name: "malformed", YAML: test.bad, WantPaths: []string{test.at}},
			})
			if diff := cmp.Diff(test.cells, test.duck.Cells(duck.Convert(test.duck, object(t, test.ready)))); diff != "" {
				t.Errorf("cells (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadiness(t *testing.T) {
	const (
		second     = "metadata: {generation: 2}\n"
		deployment = second + "apiVersion: apps/v1\nkind: Deployment\nspec: {replicas: 2}\n"
		custom     = second + "apiVersion: example.com/v1\nkind: Pool\nspec: {replicas: 2}\n"
		template   = second + "spec: {template: {spec: {containers: [{name: a}]}}}\n"
		daemonSet  = template + "apiVersion: apps/v1\nkind: DaemonSet\n"
		delayed    = second + "apiVersion: apps/v1\nkind: StatefulSet\nspec: {replicas: 2, minReadySeconds: 30, template: {spec: {containers: [{name: a}]}}}\n" +
			"status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2"
		available = `{type: Available, status: "True"}, `
	)
	statefulSet := func(strategy string) string {
		return second + "apiVersion: apps/v1\nkind: StatefulSet\nspec: {replicas: 2, updateStrategy: {" + strategy + "}}\n" +
			"status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1, updateRevision: b}"
	}
	conditions := func(list string) string { return second + "status: {conditions: [" + list + "]}" }
	for _, test := range []struct {
		name       string
		duck       *duck.Definition
		yaml, want string
	}{
		{"no status", apis.ConditionsDuck, second, "pending NotFilled"},
		{"Ready", apis.ConditionsDuck, conditions(`{type: Ready, status: "True"}`), "ready"},
		{"trouble beside Ready", apis.ConditionsDuck, conditions(`{type: Degraded, status: "True"}, {type: Ready, status: "True"}`), "not-ready Degraded"},
		{"Unknown", apis.ConditionsDuck, conditions(`{type: Ready, status: Unknown, reason: Starting}`), "not-ready Starting"},
		{"Ready with no status", apis.ConditionsDuck, conditions(`{type: Ready}`), "pending NotReady"},
		{"the last of a type", apis.ConditionsDuck, conditions(`{type: Ready, status: "True"}, {type: Ready, status: "False"}`), "not-ready NotReady"},
		{"stale at the top", apis.ConditionsDuck, second + `status: {observedGeneration: "1", conditions: [{type: Ready, status: "True"}]}`, "not-ready Stale"},
		{"stale in the condition", apis.ConditionsDuck, conditions(`{type: Ready, status: "True", observedGeneration: 1}`), "not-ready Stale"},
		{"terminating", apis.ConditionsDuck, `{metadata: {deletionTimestamp: "2024-05-01T12:00:00Z"}, status: {conditions: [{type: Ready, status: "True"}]}}`, "not-ready Terminating"},
		{"complete", apis.ConditionsDuck, conditions(`{type: Complete, status: "True"}`), "ready"},
		{"failed", apis.ConditionsDuck, conditions(`{type: Failed, status: "True", reason: BackoffLimitExceeded}`), "not-ready BackoffLimitExceeded"},
		{"programmed but not accepted", apis.ConditionsDuck, conditions(`{type: Programmed, status: "True"}, {type: Accepted, status: "False", reason: Invalid}`), "not-ready Invalid"},
		{"available but aborted", apis.ConditionsDuck, conditions(`{type: Available, status: "True"}, {type: Progressing, status: "False", reason: RolloutAborted}`), "not-ready RolloutAborted"},
		{"available and at rest", apis.ConditionsDuck, conditions(`{type: Available, status: "True"}, {type: Progressing, status: "False", reason: AsExpected}`), "ready"},
		{"nothing sums it up", apis.ConditionsDuck, conditions(`{type: Launched, status: "True"}`), "pending NoReadyCondition"},
		{"a failure explains a missing address", apis.AddressableDuck, conditions(`{type: Ready, status: "False", reason: NoRoute}`), "pending NoRoute"},

		{"a new deployment", apis.ScalableDuck, deployment + "status: {}", "not-ready Stale"},
		{"no replica is ready", apis.ScalableDuck, deployment + "status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2}", "not-ready Unavailable"},
		{"old replicas remain", apis.ScalableDuck, deployment + "status: {observedGeneration: 2, replicas: 3, readyReplicas: 2, updatedReplicas: 2}", "not-ready Updating"},
		{"mid-rollout", apis.ScalableDuck, deployment + "status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1}", "not-ready Updating"},
		{"rolled out", apis.ScalableDuck, deployment + "status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2}", "ready"},
		{"a kind with one count", apis.ScalableDuck, custom + "status: {replicas: 2}", "ready"},
		{"a kind with one count, short", apis.ScalableDuck, custom + "status: {replicas: 1}", "not-ready Unavailable"},
		{"a daemon set, short", apis.PodSpecableDuck, template + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 2}", "not-ready Unavailable"},
		{"a new daemon set", apis.PodSpecableDuck, daemonSet + "status: {desiredNumberScheduled: 0, numberReady: 0}", "not-ready Stale"},
		{"a rollout behind Available", apis.ConditionsDuck, conditions(available + `{type: Progressing, status: "True", reason: ReplicaSetUpdated}`), "not-ready ReplicaSetUpdated"},
		{"a rollout that is done", apis.ConditionsDuck, conditions(available + `{type: Progressing, status: "True", reason: NewReplicaSetAvailable}`), "ready"},
		{"a rollout that is paused", apis.ConditionsDuck, conditions(available + `{type: Progressing, status: Unknown, reason: DeploymentPaused}`), "not-ready DeploymentPaused"},
		{"ready but not synced", apis.ConditionsDuck, conditions(`{type: Ready, status: "True"}, {type: Synced, status: "False", reason: ReconcileError}`), "not-ready ReconcileError"},
		{"a pod that succeeded", apis.ConditionsDuck, "apiVersion: v1\nkind: Pod\n" + conditions(`{type: Ready, status: "False", reason: PodCompleted}`), "ready"},
		{"the same words from another kind", apis.ConditionsDuck, conditions(`{type: Ready, status: "False", reason: PodCompleted}`), "not-ready PodCompleted"},
		{"a daemon set, not updated", apis.PodSpecableDuck, daemonSet + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 3}", "not-ready Updating"},
		{"a daemon set, updated", apis.PodSpecableDuck, daemonSet + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 3, updatedNumberScheduled: 3}", "ready"},
		{"a stateful set, not updated", apis.ScalableDuck, statefulSet(""), "not-ready Updating"},
		{"a stateful set at its partition", apis.ScalableDuck, statefulSet("rollingUpdate: {partition: 1}"), "ready PartlyUpdated"},
		{"a stateful set that is updated on deletion", apis.ScalableDuck, statefulSet("type: OnDelete"), "ready PartlyUpdated"},
		{"pods that have yet to stay ready", apis.ScalableDuck, delayed + "}", "not-ready Unavailable"},
		{"by any duck", apis.PodSpecableDuck, delayed + ", availableReplicas: 1}", "not-ready Unavailable"},
		{"and once they have", apis.PodSpecableDuck, delayed + ", availableReplicas: 2}", "ready"},
		{"a running job", apis.PodSpecableDuck, template + "status: {active: 1}", "pending NoReadyCondition"},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := test.duck.Examine(object(t, test.yaml))
			if got := strings.TrimSpace(string(report.State) + " " + report.Reason); got != test.want {
				t.Errorf("got %q (%s), want %q", got, report.Message, test.want)
			}
		})
	}
}

func BenchmarkJudgeAndCells(b *testing.B) {
	obj := object(b, `{metadata: {name: a, generation: 1, annotations: {a: b}}, spec: {paused: true}, status: {observedGeneration: 1, phase: Up,
		address: {url: "http://a"}, conditions: [{type: A, status: "True"}, {type: Ready, status: "True"}]}}`)
	for _, d := range []*duck.Definition{apis.ConditionsDuck, apis.AddressableDuck, apis.HealthDuck, load(b, pausable)[0]} {
		b.Run(d.Name, func(b *testing.B) {
			cached := duck.Convert(d, obj)
			b.ReportAllocs()
			for b.Loop() {
				d.Judge(cached)
				d.Cells(cached)
			}
		})
	}
}
