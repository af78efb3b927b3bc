package apis_test

import (
	"math/rand"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

func TestConventions(t *testing.T) {
	c := conditionsOf
	parent := func(controller, accepted, generation string) string {
		return `{controllerName: ` + controller + `, conditions: [{type: Accepted, status: "` + accepted + `", observedGeneration: ` + generation + `}]}`
	}
	const early, late = `"2024-05-01T11:00:00Z"`, `"2024-05-01T12:00:00Z"`
	for _, test := range []struct{ spec, status, want string }{
		{"", "", "unknown by no-status"},
		{"", "colour: blue", "unknown by no-convention"},
		{"", c("Error=False"), "unknown by no-convention"},
		{"", "conditions: 3, phase: Ready", "unknown by unreadable"},

		{"suspend: true", c("Ready=True"), "suspended by paused"},
		{"updateStrategy: {rollingUpdate: {paused: true}}", "phase: Ready", "suspended by paused"},
		{"", c("Ready=True", "ReconciliationPaused=True"), "suspended by paused"},
		{"", c("Ready=True", "Synced=False/ReconcilePaused"), "suspended by paused"},
		{"paused: false", c("Ready=True", "Paused=False/NotPaused"), "healthy by summary-condition"},

		{"", "observedGeneration: 1, " + c("Ready=True"), "progressing by stale"},
		{"", "observedGeneration: 1, " + c("Stalled=True"), "progressing by stale"},
		{"", `observedGeneration: 1, conditions: [{type: Stalled, status: "True", observedGeneration: 2}]`, "failed by final-condition"},
		{"", `conditions: [{type: Ready, status: "True", observedGeneration: 2}, {type: Error, status: "True", observedGeneration: 1}]`, "healthy by summary-condition"},

		{"", c("Succeeded=False/Timeout"), "failed by final-condition"},
		{"", c("Succeeded=False/Pending"), "progressing by summary-condition"},
		{"", c("Available=True", "Progressing=False/ProgressDeadlineExceeded"), "failed by final-condition"},
		{"", c("Ready=True", "Failed=True"), "degraded by negative-condition"},

		{"", c("Ready=False/Creating"), "progressing by summary-condition"},
		{"", c("Ready=False/SecretNotFound"), "degraded by summary-condition"},
		{"", c("Ready=Unknown"), "progressing by summary-condition"},
		{"", c("Ready=Perhaps"), "unknown by summary-condition"},
		{"", c("Available=Degraded"), "degraded by summary-condition"},
		{"", c("Ready=True", "Synced=False"), "degraded by summary-condition"},
		{"", c("Ready=True", "Healthy=False"), "degraded by summary-condition"},
		{"", c("Ready=True", "Active=False/NoTraffic", "Warning=True"), "healthy by summary-condition"},
		{"replicas: 0", "observedGeneration: 2, availableReplicas: 0, " + c("Available=False"), "healthy by replicas"},
		{"", c("ready=True", "error=True", "ready=True"), "healthy by summary-condition"},
		{"", c("ready=True", "ready=True", "error=True"), "degraded by negative-condition"},

		{"", c("Available=True", "Degraded=True"), "degraded by negative-condition"},
		{"", c("Available=True", "NoErrors=True"), "healthy by summary-condition"},
		{"", c("NotReady=True/Creating"), "progressing by negative-condition"},

		{"", c("Available=True", "Progressing=True/ReplicationControllerUpdated"), "progressing by work-in-progress"},
		{"", c("Available=True", "Progressing=True/NewReplicaSetAvailable"), "healthy by summary-condition"},
		{"", c("Ready=True", "Issuing=True"), "progressing by work-in-progress"},
		{"", c("Ready=True", "ScalingDown=True"), "progressing by work-in-progress"},
		{"", `conditions: [{type: Starting, status: "True", lastTransitionTime: ` + early + `}, {type: Ready, status: "True", lastTransitionTime: ` + late + `}]`, "healthy by summary-condition"},

		{"", c("PodsReady=True", "Upgrading=False"), "healthy by other-conditions"},
		{"", c("PodsReady=True", "SchemaApplied=False"), "progressing by other-conditions"},
		{"", c("Deployed=True", "WorkersReady=False"), "progressing by other-conditions"},
		{"", "phase: Running, " + c("CopyCompleted=False/Waiting"), "progressing by other-conditions"},
		{"", c("Launched=False/InsufficientCapacity"), "degraded by other-conditions"},
		{"", c("Running=True/Successful"), "healthy by other-conditions"},
		{"", c("Running=True/Running", "Initialized=True"), "unknown by no-convention"},

		{"", "phase: Running", "healthy by phase"},
		{"", "phase: Running, startedAt: " + early, "progressing by phase"},
		{"", "state: NOT_READY", "progressing by phase"},
		{"", "phase: Failed", "failed by phase"},
		{"", "phase: UpdateFailed", "degraded by phase"},
		{"", "phase: Failed, " + c("Ready=True"), "degraded by phase"},
		{"", "phase: Ready, health: yellow", "degraded by phase"},
		{"", "phase: Sideways", "unknown by phase"},
		{"", "phase: Sideways, " + c("Ready=True"), "healthy by summary-condition"},
		{"", "state: 1", "unknown by no-convention"},

		{"", "readyToUse: true, error: {message: no room}", "degraded by error-field"},
		{"", "ready: true", "healthy by boolean"},
		{"", "ready: false, phase: Running", "progressing by boolean"},
		{"", "ready: 2/3", "progressing by boolean"},
		{"", "ready: 3/3", "healthy by boolean"},
		{"", "state: Completed, pass: false", "degraded by boolean"},

		{"replicas: 2", "readyReplicas: 2", "healthy by replicas"},
		{"replicas: 2", "readyReplicas: 1, " + c("Ready=True"), "progressing by replicas"},
		{"replicas: 2", "readyReplicas: 2, updatedReplicas: 1", "progressing by replicas"},
		{"replicas: 2, updateStrategy: {partition: 1}", "readyReplicas: 2, updatedReplicas: 1", "suspended by replicas"},
		{"replicas: 2", "replicas: 2", "unknown by no-convention"},
		{"replicas: 0", "readyReplicas: 0", "unknown by no-convention"},

		{"", "lastScheduleTime: " + late, "healthy by schedule"},
		{"", "lastScheduleTime: " + late + ", lastSuccessfulTime: " + early, "degraded by schedule"},

		{"", "parents: [" + parent("a", "True", "2") + "]", "healthy by part-conditions"},
		{"", "parents: [" + parent("a", "True", "2") + "," + parent("a", "False", "2") + "]", "degraded by part-conditions"},
		{"", "parents: [" + parent("a", "True", "2") + "," + parent("b", "True", "1") + "]", "progressing by part-conditions"},
		{"", "parents: [" + parent("a", "True", "2") + "," + parent("a", "False", "1") + "]", "healthy by part-conditions"},
		{"", "parents: []", "unknown by no-convention"},

		{"", "applicationState: {state: COMPLETED}", "healthy by part-phases"},
		{"", "workerStatus: {tasks: [{state: FAILED}]}, " + c("Ready=True"), "degraded by part-phases"},
		{"", "phase: Ready, storage: {health: HEALTH_WARN}", "degraded by part-phases"},
		{"", "storage: {health: HEALTH_OK}", "unknown by no-convention"},
	} {
		report := apis.HealthDuck.Examine(object(t, `{apiVersion: example.com/v1, kind: A, metadata: {generation: 2}, spec: {`+test.spec+`}, status: {`+test.status+`}}`))
		if got := string(report.Health) + " by " + report.Rule; got != test.want {
			t.Errorf("spec {%s}, status {%s}: got %s (%s), want %s", test.spec, test.status, got, report.Message, test.want)
		}
	}
}

// A strange status is never malformed, and the state and the health never contradict each other.
func TestAnyStatusIsJudged(t *testing.T) {
	names := []string{"conditions", "conditions", "type", "status", "status", "reason", "phase", "replicas", "readyReplicas", "observedGeneration", "parents", "ready", "error"}
	scalars := []any{nil, true, int64(-1), int64(2), 1e300, "", "Ready", "True", "False", "Failed", "Succeeded", "1/0", "É\x00"}
	kinds := [][2]string{{"example.com/v1", "A"}, {"v1", "Pod"}, {"apps/v1", "Deployment"}, {"batch/v1", "Job"}}
	random := rand.New(rand.NewSource(1))
	var value func(depth int) any
	value = func(depth int) any {
		switch n := random.Intn(4); {
		case depth == 0 || n == 0:
			return scalars[random.Intn(len(scalars))]
		case n == 1:
			return []any{value(depth - 1), value(depth - 1)}
		}
		members := map[string]any{}
		for range 4 {
			members[names[random.Intn(len(names))]] = value(random.Intn(depth))
		}
		return members
	}
	ducks, seen := append(apis.Builtin(), load(t, pausable)...), map[duck.Health]bool{}
	for range 2000 {
		kind := kinds[random.Intn(len(kinds))]
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": kind[0], "kind": kind[1], "spec": value(2), "status": value(4)}}
		for _, d := range ducks {
			j := d.Examine(obj).Judgement
			if j.Health == "" || (j.Health == duck.Healthy && j.State != duck.StateReady) || (d == apis.HealthDuck && j.Verdict != duck.Conforms) {
				t.Fatalf("%s: %+v of %v", d, j, obj)
			}
			seen[j.Health] = true
		}
	}
	if len(seen) < 5 {
		t.Errorf("the objects reached only %v", seen)
	}
}

// What is quoted for each part is bounded, or one object would cost the square of its size.
func TestLongTextsAreNotRepeatedForEachPart(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	for _, part := range []map[string]any{{"state": "Failed"}, {"conditions": []any{}}} {
		status := map[string]any{"message": long, "status" + long: slices.Repeat([]any{part}, 100), "jobStatus": map[string]any{long: part}}
		report := apis.HealthDuck.Examine(&unstructured.Unstructured{Object: map[string]any{"status": status}})
		if !strings.HasPrefix(report.Rule, "part-") || len(report.Message) > 5000 {
			t.Errorf("the rule %s gave %d bytes", report.Rule, len(report.Message))
		}
	}
}
