package health_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// A testCase is an item in a file of testdata: an object of generation 2, by
// default of a custom kind, whose conditions may be written as Type=Status/Reason.
// Beside the object's members it has these:
//
//	want      a health, alone or followed by a reason or by "by" and a rule
//	says      a part of the message
//	finished  true for a task that has ended
type testCase struct {
	name, want, says string
	finished         bool
	object           *unstructured.Unstructured
}

func cases(t testing.TB) (all []testCase) {
	t.Helper()
	files, _ := filepath.Glob("testdata/*.yaml") // the pattern is sound
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			item, isCase := strings.CutPrefix(line, "- ")
			if !isCase {
				continue
			}
			name := fmt.Sprintf("%s:%d", file, i+1)
			documents, err := manifest.Documents(strings.NewReader(item))
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			content := map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}
			maps.Copy(content, spellOut(documents[0], "").(map[string]any))
			c := testCase{name: name, want: content["want"].(string), finished: content["finished"] == true, object: &unstructured.Unstructured{Object: content}}
			c.says, _ = content["says"].(string)
			c.object.SetGeneration(2)
			all = append(all, c)
		}
	}
	return all
}

func spellOut(value any, name string) any {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = spellOut(member, name)
		}
	case []any:
		for i, item := range v {
			v[i] = spellOut(item, name)
		}
	case string:
		if conditionType, rest, ok := strings.Cut(v, "="); ok && name == "conditions" {
			status, reason, _ := strings.Cut(rest, "/")
			return map[string]any{"type": conditionType, "status": status, "reason": reason}
		}
	}
	return value
}

func TestCases(t *testing.T) {
	all := cases(t)
	if len(all) == 0 {
		t.Fatal("there are no cases")
	}
	for _, c := range all {
		j := apis.HealthDuck.Examine(c.object).Judgement
		answers := []string{string(j.Health), fmt.Sprint(j.Health, " ", j.Reason), fmt.Sprint(j.Health, " by ", j.Rule)}
		if !slices.Contains(answers, c.want) || !strings.Contains(j.Message, c.says) || j.Finished != c.finished || j.Verdict != duck.Conforms {
			t.Errorf("%s: got %s %s by %s, %q, finished %t; want %s, %q, finished %t", c.name, j.Health, j.Reason, j.Rule, j.Message, j.Finished, c.want, c.says, c.finished)
		}
	}
}

// A new kind in k8s.io/api fails this until it has a rule and a case.
func TestEveryBuiltInKindWithAStatusHasAnAnswer(t *testing.T) {
	canBeHealthy := map[schema.GroupKind]bool{}
	for _, c := range cases(t) {
		j := apis.HealthDuck.Examine(c.object).Judgement
		if j.Health == duck.Healthy && (j.Rule == c.object.GetKind() || j.Rule == "nothing-to-report") {
			canBeHealthy[c.object.GroupVersionKind().GroupKind()] = true
		}
	}
	checked := 0
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		_, hasStatus := goType.FieldByName("Status")
		_, err := meta.Accessor(reflect.New(goType).Interface())
		isStored := err == nil && scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List"))
		if !hasStatus || !isStored || gvk.Group == "extensions" { // which no server has served since 1.22
			continue
		}
		if checked++; !canBeHealthy[gvk.GroupKind()] {
			t.Errorf("no case shows %s healthy by a rule for its kind", gvk)
		}
		resource, _ := meta.UnsafeGuessKindToResource(gvk)
		byKind := apis.HealthDuck.Deriver.ReadAs(duck.KindRef{Group: gvk.Group, Kind: gvk.Kind})
		if byResource := apis.HealthDuck.Deriver.ReadAs(duck.KindRef{Group: gvk.Group, Resource: resource.Resource}); !reflect.DeepEqual(byKind, byResource) {
			t.Errorf("%s is read as %T by its kind and as %T by its resource", gvk, byKind, byResource)
		}
	}
	if checked < 30 {
		t.Errorf("only %d kinds were found", checked)
	}
}

func TestAManifestIsNotHealthy(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"} {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": kind, "spec": map[string]any{"replicas": int64(0)}}}
		if report := apis.HealthDuck.Examine(obj); report.Health != duck.Unknown {
			t.Errorf("%s: %+v", kind, report.Judgement)
		}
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

func BenchmarkCases(b *testing.B) {
	all := cases(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		duck.Convert(apis.HealthDuck, all[i%len(all)].object)
	}
}
