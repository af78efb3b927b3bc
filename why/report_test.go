package why_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/duckwatch/duckwatch/why"
)

func problemsIn(report *why.Report) (problems []string) {
	for _, p := range report.Problems {
		problems = append(problems, fmt.Sprint(p.Cause.Ref, p.Affected))
	}
	return problems
}

func TestANamespaceHasOneProblemForEachCause(t *testing.T) {
	const settings = "volumes: [{name: v, configMap: {name: settings}}]"
	created := func(clock, document string) string { return with(document, "creationTimestamp: "+at(clock)) }
	for _, tc := range []struct {
		name, dump string
		want       []string
	}{
		{
			"however many objects share it",
			deployment("web", crashing, "") + pod("Pod/web-1-b", strings.Replace(crashing, "waiting: {reason: CrashLoopBackOff}", "terminated: {exitCode: 1}", 1), "", "ReplicaSet/web-1") +
				service("web", "web") + ingress("{name: web, port: {number: 80}}", ""),
			[]string{"Pod/web-1-a [Deployment/web Ingress/shop Service/web]"},
		},
		{
			"the worst first, and then the widest",
			deployment("a", pulling, "") + deployment("b", starting, settings) + deployment("c", starting, settings) + object("Store/z", failed) + deleted(object("App/gone", healthy), "f"),
			[]string{"Store/z [Store/z]", "ConfigMap/settings [Deployment/b Deployment/c]", "Pod/a-1-a [Deployment/a]", "App/gone [App/gone]"},
		},
		{
			"two faults under one owner, and none for a part that echoes it",
			object("App/a", progressing) + object("Route/r", failed, "App/a") + pod("Pod/x", crashing, "", "App/a") + pod("Pod/z", pulling, "", "App/a"),
			[]string{"Pod/x [App/a]", "Pod/z [Pod/z]"},
		},
		{
			"a rollout past its deadline, under an owner that has not noticed",
			object("App/a", healthy) + object(web, replicas("web", 1, 0, `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`), "App/a") +
				object("ReplicaSet/web-1", replicas("web", 1, 0, ""), web) + pod(webPod, crashing, "", "ReplicaSet/web-1"),
			[]string{"Pod/web-1-a [Deployment/web]"},
		},
		{
			"what a route lacks, beside a backend that crashes",
			deployment("web", crashing, "") + service("web", "web") + ingress("{name: web, port: {number: 80}}", "tls: [{secretName: tls}]"),
			[]string{"Pod/web-1-a [Deployment/web Ingress/shop Service/web]", "Secret/tls [Ingress/shop]"},
		},
		{
			"pods of one owner that end in different ways, or lack different things",
			object("StatefulSet/db", replicas("db", 4, 0, "")) + pod("Pod/db-0", crashing, "", "StatefulSet/db") +
				pod("Pod/db-1", strings.Replace(crashing, "exitCode: 1", "exitCode: 137", 1), "", "StatefulSet/db") +
				pod("Pod/db-2", unscheduled("Insufficient memory"), "", "StatefulSet/db") + pod("Pod/db-3", unscheduled("untolerated taint"), "", "StatefulSet/db"),
			[]string{"Pod/db-1 [Pod/db-1]", "Pod/db-2 [Pod/db-2]", "Pod/db-3 [Pod/db-3]", "Pod/db-0 [StatefulSet/db]"},
		},
		{"a CronJob that is refused its Jobs", object("CronJob/c", "") + warn("CronJob/c", "FailedCreate", "exceeded quota"), []string{"CronJob/c [CronJob/c]"}},
		{
			"but not once it has made another",
			object("CronJob/c", "") + warn("CronJob/c", "FailedCreate", "exceeded quota") + created("10:00", object("Job/j", "status: {active: 1}", "CronJob/c")), nil,
		},
		{
			"nor an old object that has just begun to change",
			created("01:00", object("PersistentVolumeClaim/data", `spec: {resources: {requests: {storage: 2Gi}}},
				status: {phase: Bound, capacity: {storage: 1Gi}, conditions: [{type: Resizing, status: "True", lastTransitionTime: `+at("09:59")+`}]}`)) +
				created("01:00", object("StatefulSet/db", replicas("db", 1, 0, ""))) + created("09:59", pod("Pod/db-0", running, "", "StatefulSet/db")),
			nil,
		},
		{"a fault under an owner that has not noticed", object("App/a", healthy) + pod("Pod/x", crashing, "", "App/a"), []string{"Pod/x [Pod/x]"}},
		{
			"a cycle is one",
			object("App/a", "spec: {dependsOn: [b]}, "+failed) + object("App/b", "spec: {dependsOn: [a]}, "+failed),
			[]string{"App/b [App/a App/b]"},
		},
		{
			"and none if its cause is outside",
			object("App/a", "spec: {dependsOn: [b], storeRef: {name: s}}, "+failed) + object("App/b", "spec: {dependsOn: [a]}, "+failed) + object("Store/s", failed),
			[]string{"Store/s [App/a App/b Store/s]"},
		},
		{"a Secret that a finalizer holds", deleted(object("Secret/held", ""), "example.com/hold"), []string{"Secret/held [Secret/held]"}},
		{"what has been on its way for long", created("09:00", pod("Pod/slow", starting, "")), []string{"Pod/slow [Pod/slow]"}},
		{
			"nothing that may be as it should",
			created("09:58", pod("Pod/new", starting, "")) + object("App/paused", suspended) + object("App/mute", unknown) + created("01:00", object("Job/long", "status: {active: 1}")) +
				object("StorageClass/late", "volumeBindingMode: WaitForFirstConsumer") + created("01:00", object("PersistentVolumeClaim/spare", "spec: {storageClassName: late}, status: {phase: Pending}")) +
				deployment("web", running, "") + pod("Pod/web-1-old", evicted, "", "ReplicaSet/web-1") +
				object("Cron/c", healthy) + object("Run/r", failed, "Cron/c") + pod("Pod/r", evicted, "", "Run/r") + object("Store/far/s", failed),
			nil,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			walker, _ := inDump(t, others()+tc.dump)
			report, err := walker.ExplainNamespace(t.Context(), "shop")
			if diff := cmp.Diff(tc.want, problemsIn(report)); diff != "" || err != nil {
				t.Errorf("%v (-want +got):\n%s\n%s", err, diff, report)
			}
		})
	}
}

func TestExplain(t *testing.T) {
	walker, _ := inDump(t, others()+deployment("web", crashing, "")+service("web", "web")+deployment("new", pulling, ""))
	refs := []why.Ref{refTo("Service/web"), refTo(web), refTo("Deployment/new"), refTo("Deployment/gone"), refTo("Deployment/other")}
	report, err := walker.Explain(t.Context(), refs...)
	want := []string{"Pod/web-1-a [Deployment/web Service/web]", "Deployment/gone [Deployment/gone]", "Pod/new-1-a [Deployment/new]"}
	if diff := cmp.Diff(want, problemsIn(report)); diff != "" || err != nil {
		t.Fatalf("%v (-want +got):\n%s", err, diff)
	}
	if crashed, unpulled := report.Problems[0].Cause, report.Problems[2].Cause; crashed.Container != "app" || !crashed.Previous || unpulled.Container != "" {
		t.Errorf("only the crash has a log, of its previous run: %+v, %+v", crashed, unpulled)
	}

	walker, _ = inDump(t, object("Cron/c", healthy)+object("Job/j", "status: {active: 1}", "Cron/c")+pod("Pod/p", pulling, "", "Job/j"))
	report, err = walker.Explain(t.Context(), refTo("Cron/c"), refTo(web))
	if got := fmt.Sprint(problemsIn(report), report.Unread, err); got != "[Pod/p [Job/j]] [Deployment/web] <nil>" {
		t.Errorf("of a healthy object's part, and of one that cannot be read: %s", got)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if report, err := walker.Explain(ended, refs...); report == nil || !errors.Is(err, context.Canceled) {
		t.Errorf("after its context has ended: %v, %v", report, err)
	}
}

func TestAnEventThatCannotBeReadIsReported(t *testing.T) {
	walker, _ := inDump(t, object("App/top", failed)+strings.Replace(warn("App/top", "Bad", "m"), "type:", "count: many, type:", 1))
	tree, err := walker.Walk(t.Context(), top)
	if err != nil || !strings.Contains(tree.String(), "Not read: events: 1 could not be read") || !strings.Contains(tree.String(), "count") {
		t.Errorf("got %v, %v", tree, err)
	}
}

func TestAWalkIsBounded(t *testing.T) {
	t.Run("in its lookups, of which what the object names comes first", func(t *testing.T) {
		var entries []string
		for i := range 3000 {
			entries = append(entries, fmt.Sprintf("{kind: Store, name: s%d}", i))
		}
		walker, _ := inDump(t, object("Store/s2999", failed)+object("App/top", notReady("Waiting", "for s2999", "resources: ["+strings.Join(entries, ",")+"]")))
		tree, err := walker.Walk(t.Context(), top)
		if err != nil || tree.Cause.Name != "s2999" || !strings.Contains(tree.String(), "past the limit of 2000 lookups") {
			t.Errorf("got %v, %v", tree, err)
		}
	})
	t.Run("where all depend on all", func(t *testing.T) {
		var names []string
		for i := range 40 {
			names = append(names, fmt.Sprint("a", i))
		}
		dump := ""
		for _, name := range append(names, "top") {
			dump += object("App/"+name, "spec: {dependsOn: ["+strings.Join(names, ",")+"]}, "+failed)
		}
		walker, _ := inDump(t, dump)
		tree, err := walker.Walk(t.Context(), top)
		if err != nil || strings.Count(tree.String(), "\n") > 3*40*40 {
			t.Errorf("got %v, %v", tree, err)
		}
	})
}
