package apis_test

import (
	"maps"
	"math/rand"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// everyDuck has the built-in ducks and two from files: one whose requirement is in the spec, and one in the status.
func everyDuck(t *testing.T) apis.Catalog {
	inStatus := withSchema(`{properties: {status: {required: [url], properties: {url: {type: string}}}}}`)
	return append(apis.Builtin(), load(t, pausable)[0], load(t, inStatus)[0])
}

// checkState holds a judgement to the one rule for states.
func checkState(t *testing.T, d *duck.Definition, j duck.Judgement, obj *unstructured.Unstructured) {
	t.Helper()
	want := duck.StateNotReady
	switch {
	case j.Verdict == duck.Malformed:
		want = duck.StateMalformed
	case j.Verdict == duck.Pending, j.Health == duck.Unknown:
		want = duck.StatePending
	case j.Health == duck.Healthy:
		want = duck.StateReady
	}
	if j.State != want || j.Health == "" || (j.Health == duck.Healthy) != (j.State == duck.StateReady) {
		t.Fatalf("%s: %+v of %v", d, j, obj)
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.Intn(len(from))] }

// Each object has the shape of every duck, and says how it is doing only in what they all read.
func TestDucksThatSeeTheSameFactsAgree(t *testing.T) {
	shaped := object(t, `{spec: {paused: false, sink: {uri: "http://a"}, subject: {apiVersion: v1, kind: A, name: a}, template: {spec: {containers: [{name: a}]}}},
		status: {url: a, address: {url: "http://a"}, sinkUri: "http://a", binding: {name: a}}}`)
	random, ducks, seen := rand.New(rand.NewSource(1)), everyDuck(t), map[duck.Health]int{}
	for range 2000 {
		obj := shaped.DeepCopy()
		kind := pick(random, [2]string{"example.com/v1", "A"}, [2]string{"example.com/v1", "A"}, [2]string{"v1", "Pod"}, [2]string{"v1", "Node"},
			[2]string{"batch/v1", "Job"}, [2]string{"apiregistration.k8s.io/v1", "APIService"}, [2]string{"apps/v1", "Deployment"}, [2]string{"apps/v1", "StatefulSet"})
		obj.SetAPIVersion(kind[0])
		obj.SetKind(kind[1])
		obj.SetGeneration(2)
		if random.Intn(20) == 0 {
			obj.Object["metadata"].(map[string]any)["deletionTimestamp"] = "2024-05-01T12:00:00Z"
		}
		spec, status := obj.Object["spec"].(map[string]any), obj.Object["status"].(map[string]any)
		var conditions []any
		for _, i := range random.Perm(len(conditionTypes))[:1+random.Intn(3)] {
			conditions = append(conditions, map[string]any{
				"type": conditionTypes[i], "status": pick(random, "True", "True", "False", "Unknown"),
				"reason": pick(random, "", "", "Creating", "SyncFailed", "ProgressDeadlineExceeded", "PodCompleted", "ReplicaSetUpdated"),
			})
		}
		status["conditions"] = conditions
		if kind[1] == "A" || kind[0] == "apps/v1" {
			status["observedGeneration"] = pick[int64](random, 1, 2, 2, 2)
		}
		compared := ducks
		if kind[0] == "apps/v1" || (kind[1] == "A" && random.Intn(2) == 0) {
			count := func() int64 { return pick[int64](random, 1, 2, 2, 2, 3) }
			ready := count()
			spec["replicas"] = int64(2)
			maps.Copy(status, map[string]any{"replicas": count(), "updatedReplicas": count(), "readyReplicas": ready, "availableReplicas": ready})
			compared = apis.Catalog{apis.PodSpecableDuck, apis.ScalableDuck}
		}
		want := apis.HealthDuck.Examine(obj).Judgement
		for _, d := range compared {
			j := d.Examine(obj).Judgement
			checkState(t, d, j, obj)
			// Where conditions say nothing, a duck goes by its requirement, and health by the other members of a built-in kind.
			isSilent := j.Rule == "state" || (j.Health == duck.Unknown && (kind[1] == "Pod" || kind[1] == "Job"))
			if j.Verdict != duck.Conforms || isSilent {
				continue
			}
			// Only spec.suspend shows that a Job has been resumed.
			if seen[j.Health]++; (j.Health != want.Health || j.State != want.State) && (kind[1] != "Job" || j.Health != duck.Suspended) {
				t.Fatalf("%s says %+v, but health says %+v of %v", d, j, want, obj)
			}
		}
	}
	if len(seen) != 7 {
		t.Errorf("the objects reached only %v", seen)
	}
}

var conditionTypes = []string{
	"Ready", "Succeeded", "Available", "Complete", "Progressing", "Synced", "Stalled", "Failed", "Degraded",
	"Suspended", "Issuing", "PodsReady", "PodScheduled", "DiskPressure", "ReplicaFailure", "Other",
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
	ducks, seen := everyDuck(t), map[duck.Health]bool{}
	for range 2000 {
		kind := kinds[random.Intn(len(kinds))]
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": kind[0], "kind": kind[1], "spec": value(2), "status": value(4)}}
		for _, d := range ducks {
			j := d.Examine(obj).Judgement
			checkState(t, d, j, obj)
			if d == apis.HealthDuck && j.Verdict != duck.Conforms {
				t.Fatalf("%s: %+v of %v", d, j, obj)
			}
			seen[j.Health] = true
		}
	}
	if len(seen) < 5 {
		t.Errorf("the objects reached only %v", seen)
	}
}
