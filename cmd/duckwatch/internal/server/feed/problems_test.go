package feed

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/kinds"
)

var workloads = targetOf(schema.GroupKind{Group: "apps", Kind: "Workload"})

func TestOneProblemForEachFault(t *testing.T) {
	// An object is "owner/name health", and each comes a second after the last.
	// One that has "ended" has failed and finished, and one whose name starts with pod is a Pod.
	// A problem is "subject health cause since".
	for name, test := range map[string]struct{ objects, want string }{
		"three levels":                 {"app progressing, app/set progressing, set/a degraded, set/b degraded", "app degraded a 0"},
		"past a healthy owner":         {"app degraded, app/set healthy, set/a degraded", "app degraded a 0"},
		"two faults":                   {"app healthy, app/a degraded, app/b progressing", "a degraded a 1, b progressing b 2"},
		"the topmost that failed":      {"cron degraded, cron/job failed, job/a failed", "job failed a 1"},
		"an owner that moved on":       {"app degraded, app/set healthy, set/a failed", "a failed a 2, app degraded app 0"},
		"a failure beside a fault":     {"app degraded, app/a failed, app/b degraded", "a failed a 1, app degraded b 0"},
		"a failure above its cause":    {"app degraded, app/set failed, set/a degraded", "set failed a 1"},
		"parts that fail alike":        {"app degraded, app/a failed, app/b failed", "a failed a 1"},
		"each run that failed":         {"cron degraded, cron/a ended, cron/b ended", "a failed a 1, b failed b 2"},
		"a pod that cannot start":      {"app progressing, app/pod failed", "pod failed pod 1"},
		"an evicted pod, and no other": {"app degraded, app/pod ended, app/pod2 ended", "app degraded app 0, pod failed pod 1"},
		"beside one that is not ready": {"app progressing, app/pod ended, app/pod2 progressing", "app progressing pod2 0, pod failed pod 1"},
		"a running job":                {"job running, job/a running", ""},
		"a job whose pod is stuck":     {"job running, job/a running, job/a degraded", "job degraded a 2"},
		"suspended":                    {"app suspended, app/a suspended", ""},
		"trouble under a pause":        {"app suspended, app/a degraded", "app degraded a 1"},
		"an owner that is hidden":      {"hidden degraded, hidden/a degraded", "a degraded a 1"},
		"an owner that is not here":    {"gone/a degraded", "a degraded a 0"},
		"a ring":                       {"b/a degraded, a/b degraded", "a degraded a 0, b degraded b 1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, start := newFeed(apis.HealthDuck, Options{}), time.Now().Unix()
				f.onCoverage(follow.Coverage{Kinds: []follow.KindSync{{Target: workloads}}})
				for object := range strings.SplitSeq(test.objects, ", ") {
					c, target := checkup(object), workloads
					if strings.HasPrefix(c.Name, "pod") {
						target = targetOf(pods)
					}
					publishTo(f, target, watch.Modified, c)
					time.Sleep(time.Second)
				}
				var got []string
				for _, p := range f.Problems(func(r *Record) bool { return r.Name != "hidden" }) {
					got = append(got, fmt.Sprint(p.Subject.Name, " ", p.Health, " ", p.Cause.Name, " ", p.Since-start))
				}
				slices.Sort(got)
				if diff := cmp.Diff(test.want, strings.Join(got, ", ")); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}

func targetOf(kind schema.GroupKind) follow.Target {
	return follow.Target{Kind: kinds.Kind{Kind: kind.Kind, Namespaced: true, Resource: schema.GroupVersionResource{Group: kind.Group, Resource: kind.Kind}}}
}

func TestAPodThatIsReadyBetweenCrashesKeepsItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFeed(apis.HealthDuck, Options{}), time.Now().Unix()
		crashAfter := func(run time.Duration) int64 {
			publishTo(f, targetOf(pods), watch.Modified, checkup("a healthy"))
			time.Sleep(run)
			publishTo(f, targetOf(pods), watch.Modified, checkup("a progressing"))
			publishTo(f, targetOf(pods), watch.Modified, checkup("a degraded"))
			return (f.Problems(func(*Record) bool { return true })[0].Since - start) / 60
		}
		got := []int64{crashAfter(time.Minute), crashAfter(9 * time.Minute), crashAfter(9 * time.Minute), crashAfter(11 * time.Minute)}
		if want := []int64{1, 1, 1, 30}; !slices.Equal(got, want) {
			t.Errorf("it is unhealthy since the minutes %v, want %v", got, want)
		}
	})
}

func TestWhatGoesWithPodsIsNoFurtherProblem(t *testing.T) {
	budgets, autoscalers := schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}, schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	synctest.Test(t, func(t *testing.T) {
		f := newFeed(apis.HealthDuck, Options{})
		put := func(kind schema.GroupKind, namespace string, health duck.Health, reason string, annotations map[string]string) {
			meta := metav1.ObjectMeta{Namespace: namespace, Name: "a", Annotations: annotations}
			publishTo(f, targetOf(kind), watch.Modified, &apis.Checkup{ObjectMeta: meta, Status: duck.Diagnosis{Health: health, Reason: reason, Finished: health == duck.Failed}})
		}
		crash := func(namespace string) { put(pods, namespace, duck.Degraded, "CrashLoopBackOff", nil) }
		crash("earlier")
		put(claims, "unasked", duck.Progressing, "Pending", nil)
		put(claims, "together", duck.Progressing, "Pending", nil)
		time.Sleep(time.Hour)
		crash("together")
		put(pods, "ended", duck.Failed, "Evicted", nil)
		time.Sleep(time.Minute)
		for _, namespace := range []string{"earlier", "together", "later", "ended", "calm"} {
			put(budgets, namespace, duck.Degraded, "InsufficientPods", nil)
			put(autoscalers, namespace, duck.Degraded, "FailedGetResourceMetric", nil)
			put(claims, namespace, duck.Progressing, "Pending", map[string]string{"volume.kubernetes.io/storage-provisioner": "disks.example"})
		}
		time.Sleep(time.Hour)
		crash("later")

		got := map[string][]string{}
		for _, p := range f.Problems(func(*Record) bool { return true }) {
			got[p.Subject.Namespace] = append(got[p.Subject.Namespace], p.Subject.Kind.Kind)
			slices.Sort(got[p.Subject.Namespace])
		}
		all := []string{autoscalers.Kind, claims.Kind, pods.Kind, budgets.Kind}
		want := map[string][]string{"earlier": all, "later": all, "ended": all, "together": {pods.Kind}, "calm": {autoscalers.Kind, claims.Kind, budgets.Kind}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func checkup(text string) *apis.Checkup {
	name, health, _ := strings.Cut(text, " ")
	c := &apis.Checkup{Status: duck.Diagnosis{Health: duck.Health(health)}}
	switch health {
	case "running":
		c.Status = duck.Diagnosis{Health: duck.Progressing, Reason: "Running"}
	case "ended":
		c.Status = duck.Diagnosis{Health: duck.Failed, Finished: true}
	}
	if owner, own, ok := strings.Cut(name, "/"); ok {
		name, c.OwnerReferences = own, []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: workloads.Kind.Kind, Name: owner, UID: types.UID(owner)}}
	}
	c.Namespace, c.Name, c.UID = "ns", name, types.UID(name)
	return c
}
