//go:build e2e

package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
)

const (
	crashLoop = `"ready":false,"restartCount":1,"state":{"waiting":{"reason":"CrashLoopBackOff"}},"lastState":{"terminated":{"exitCode":1}}`
	isReady   = `{"conditions":[{"type":"Ready","status":"True"}]}`
	selector  = `selector: {matchLabels: {app: shop}}, `
	podSpec   = `containers: [{name: main, image: web}]`
)

// stage makes an object with a status, and returns the metadata of something that it controls.
func (r *release) stage(apiVersion, kind, name, metadata, spec, status string) (asOwner string) {
	r.Helper()
	r.write("staged", fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, %s}, spec: {%s}}`, apiVersion, kind, name, metadata, spec))
	uid := r.kubectl("apply --validate=false -f FILES/staged.yaml -o jsonpath={.metadata.uid}")
	if status != "" {
		r.kubectl(`patch -f FILES/staged.yaml --subresource status --type merge -p {"status":` + status + `}`)
	}
	return fmt.Sprintf(`ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]`, apiVersion, kind, name, uid)
}

// stageCustom is stage for a kind in a group of the test's own.
func (r *release) stageCustom(scope, spec, status string) (target, asOwner string) {
	r.Helper()
	group := r.namespace + ".example"
	r.stage("apiextensions.k8s.io/v1", "CustomResourceDefinition", "installs."+group, "", `group: `+group+`, scope: `+scope+`, names: {kind: Install, plural: installs}, versions: [{
		name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`, "")
	r.await("get health installs."+group+" --no-headers", 0)
	return "installs." + group + "/a", r.stage(group+"/v1", "Install", "a", "", spec, status)
}

func (r *release) stagePod(name, metadata, container string) {
	r.Helper()
	r.stage("v1", "Pod", name, metadata, podSpec, "")
	r.setPodStatus(name, container)
}

// nextSecond lets what follows have a later time than what went before: the server's are in seconds.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

// No controller runs here, so the tests make each owner and pod.
func TestWhichPodsCount(t *testing.T) {
	server, admin := startCluster(t, cluster.Options{})
	run := releasesOn(t, server, admin)
	const impatient = " --max-degraded 1ms --timeout 5m"
	workloadSpec := selector + template("web", "Always")

	for _, scope := range []string{"Namespaced", "Cluster"} {
		run("those under a ready object of the scope "+scope, func(r *release) {
			target, owner := r.stageCustom(scope, "", isReady)
			deployment := r.stage("apps/v1", "Deployment", "web", owner, workloadSpec, "")
			r.stagePod("web-1-a", r.stage("apps/v1", "ReplicaSet", "web-1", deployment, workloadSpec, ""), crashLoop)
			r.wait(admin, target+impatient+" --stable-for 1m").Expect(r, 3, "", "pod web-1-a has been degraded", "Cause: Pod/web-1-a")
			if got := r.wait(admin, target+impatient+" --stable-for 1s --ignore deploy/web"); got.Status != 0 || strings.Contains(got.Stderr, "to ignore") {
				r.Errorf("with their Deployment ignored: %+v", got)
			}
		})
	}

	run("those of a cluster-scoped object in any namespace", func(r *release) {
		target, owner := r.stageCustom("Cluster", "", isReady)
		deployment := r.stage("apps/v1", "Deployment", "web", owner, workloadSpec, "")
		r.stagePod("web-1-a", r.stage("apps/v1", "ReplicaSet", "web-1", deployment, workloadSpec, ""), crashLoop)
		elsewhere := command.New(r, admin, strings.Fields("wait -n default --stable-for 1m "+target+impatient)...)
		command.Start(r, elsewhere).Wait().Expect(r, 3, "", "pod web-1-a has been degraded", "Cause: Pod/web-1-a")
	})

	run("not those that a custom object has yet to replace", func(r *release) {
		target, owner := r.stageCustom("Namespaced", "version: 1", `{"phase":"Upgrading"}`)
		r.stagePod("old", owner, crashLoop)
		r.wait(admin, target+impatient).Expect(r, 3, "", "pod old has been degraded")
		nextSecond()
		r.kubectl("patch " + target + ` --type merge -p {"spec":{"version":2}}`)
		wait := r.start(admin, "wait "+target+impatient)
		wait.Await("Upgrading")
		r.stagePod("new", owner, crashLoop)
		wait.Wait().Expect(r, 3, "", "pod new has been degraded")
	})

	run("those of the revision that was rolled back to", func(r *release) {
		deployment := r.stage("apps/v1", "Deployment", "web", "", workloadSpec, `{"observedGeneration":1}`)
		for name, marks := range map[string]string{"back": `"3", ci.example/revision: "4711"`, "undone": `"2", ci.example/revision: "4712"`} {
			metadata := deployment + ", annotations: {deployment.kubernetes.io/revision: " + marks + "}"
			r.stagePod(name, r.stage("apps/v1", "ReplicaSet", name, metadata, workloadSpec, ""), crashLoop)
		}
		r.wait(admin, "deploy/web"+impatient).Expect(r, 3, "", "pod back has been degraded")

		set := r.stage("apps/v1", "DaemonSet", "agent", "", workloadSpec, `{"observedGeneration":1,"desiredNumberScheduled":1,"currentNumberScheduled":1,"updatedNumberScheduled":1}`)
		r.stagePod("agent-a", set+`, labels: {pod-template-generation: "0"}`, crashLoop)
		r.wait(admin, "ds/agent"+impatient).Expect(r, 3, "", "pod agent-a has been degraded")
	})

	run("one that can never start", func(r *release) {
		set := r.stage("apps/v1", "StatefulSet", "db", "", workloadSpec, `{"observedGeneration":1}`)
		r.stagePod("db-0", set, `"ready":false,"restartCount":0,"state":{"waiting":{"reason":"InvalidImageName"}}`)
		r.wait(admin, "sts/db"+impatient).Expect(r, 3, "", "pod db-0 has been failed (InvalidImageName")
	})

	run("not one that has ended though its owner is not selected", func(r *release) {
		const label, ended = "labels: {app: shop, pod-template-hash: h}", `{"phase":"Failed","reason":"Evicted"}`
		const available = `{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}`
		deployment := r.stage("apps/v1", "Deployment", "web", label, workloadSpec, available)
		r.stage("v1", "Pod", "evicted", label+", "+r.stage("apps/v1", "ReplicaSet", "web-h", deployment, workloadSpec, ""), podSpec, ended)
		narrow := r.kubeconfigWith(server, mayWatch("", "pods"), mayWatch("apps", "deployments"))
		r.wait(narrow, "health deploy,pods -l app=shop -q").Expect(r, 0, "", "pod/evicted", "its controller answers for it")

		cronJob := r.stage("batch/v1", "CronJob", "report", label, `schedule: "@daily", jobTemplate: {spec: {`+template("web", "Never")+`}}`, "")
		job := r.stage("batch/v1", "Job", "run", cronJob+", labels: {other: label}", template("web", "Never"), "")
		r.stage("v1", "Pod", "run-a", label+", "+job, podSpec, ended)
		r.wait(admin, "-l app=shop -q").Expect(r, 0, "", "pod/run-a", "it is a run of a CronJob")
	})

	run("the cause is found without the right to ReplicaSets", func(r *release) {
		deployment := r.stage("apps/v1", "Deployment", "web", "", workloadSpec, `{"observedGeneration":1}`)
		r.stagePod("web-h-a", "labels: {pod-template-hash: h}, "+r.stage("apps/v1", "ReplicaSet", "web-h", deployment, workloadSpec, ""), crashLoop)
		narrow := r.kubeconfigWith(server, mayWatch("", "pods"), mayWatch("apps", "deployments"))
		r.wait(narrow, "deploy/web --timeout 0").Expect(r, 1, "", "Cause: Pod/web-h-a", "CrashLoopBackOff")
	})

	run("those of a Deployment that is ignored no longer", func(r *release) {
		deployment := r.stage("apps/v1", "Deployment", "web", "", workloadSpec, `{"observedGeneration":1}`)
		r.stagePod("web-1-a", r.stage("apps/v1", "ReplicaSet", "web-1", deployment+`, annotations: {duckwatch/ignore: "true"}`, workloadSpec, ""), crashLoop)
		r.wait(admin, "deploy/web"+impatient).Expect(r, 3, "", "pod web-1-a has been degraded")
	})

	run("not those of what Helm keeps", func(r *release) {
		set := r.stage("apps/v1", "StatefulSet", "db", "labels: {app: shop}, annotations: {helm.sh/resource-policy: keep}", workloadSpec, "")
		r.stage("v1", "Pod", "db-0", "labels: {app: shop}, "+set, podSpec, "")
		r.wait(admin, "health sts,pods -l app=shop --for delete --timeout 1m").Expect(r, 0, "", "it belongs to statefulset.apps/db")
	})

	stageBudget := func(r *release) {
		r.stage("policy/v1", "PodDisruptionBudget", "web", "", selector+"minAvailable: 1", `{"observedGeneration":1,"expectedPods":1,"desiredHealthy":1}`)
	}
	run("a budget is not timed while its pods start", func(r *release) {
		stageBudget(r)
		set := r.stage("apps/v1", "StatefulSet", "web", "", workloadSpec, `{"observedGeneration":1}`)
		r.wait(admin, "sts/web pdb/web --max-degraded 1s --timeout 5m").Expect(r, 3, "", "InsufficientPods")
		r.stagePod("web-0", set, `"ready":false,"restartCount":0,"state":{"running":{}}`)
		r.wait(admin, "sts/web pdb/web --max-degraded 1ms --timeout 3s").Expect(r, 1, "", "timed out", "InsufficientPods")
	})

	run("a budget does not wait for the pods of Jobs", func(r *release) {
		stageBudget(r)
		r.stage("v1", "Pod", "run-a", "labels: {app: shop}, "+r.stage("batch/v1", "Job", "run", "", template("web", "Never"), ""), podSpec, `{"phase":"Succeeded"}`)
		r.wait(admin, "pdb/web --timeout 0").Expect(r, 0, "poddisruptionbudget.policy/web covers only the pods of Jobs, and is not waited for\n")
		r.stage("v1", "Pod", "web-a", "labels: {app: shop}", podSpec, "")
		r.wait(admin, "pdb/web --timeout 0").Expect(r, 1, "", "InsufficientPods")
	})

	run("a pass says that no pod was updated", func(r *release) {
		r.stage("apps/v1", "StatefulSet", "db", "", "updateStrategy: {type: OnDelete}, "+workloadSpec, `{"observedGeneration":1,"replicas":1,"readyReplicas":1,"availableReplicas":1}`)
		r.wait(admin, "sts/db").Expect(r, 0, "statefulset.apps/db is healthy (PartlyUpdated: 0 of 1 replicas are updated, and its update strategy asks for no more)\n", "")
	})

	run("what loses its label is not said to be gone", func(r *release) {
		for _, name := range []string{"deleted", "moved"} {
			r.kubectl("create configmap " + name)
			r.kubectl("label configmap " + name + " app=shop")
		}
		wait := r.start(r.kubeconfigWith(server, mayWatch("", "configmaps")), "wait health configmaps -l app=shop --for delete")
		wait.Await("configmap/moved")
		r.kubectl("delete configmap deleted")
		r.kubectl("label configmap moved app=other --overwrite")
		wait.Wait().Expect(r, 0, "configmap/deleted is gone\n", "configmap/moved: it left the selection, and still exists")
	})

	run("a deletion by label waits for what has no status", func(r *release) {
		r.kubectl("create configmap kept")
		r.kubectl("label configmap kept app=shop")
		r.wait(admin, "-l app=shop --for delete --timeout 0").Expect(r, 1, "", "configmap/kept: its deletion has not begun")
		if got := r.wait(r.kubeconfigWith(server, mayWatch("", "pods")), "-l app=shop --for delete --timeout 0"); !strings.Contains(got.Stderr, "objects may be left of the kinds that are forbidden: configmaps") {
			r.Errorf("without the right to it: %+v", got)
		}
	})
}
