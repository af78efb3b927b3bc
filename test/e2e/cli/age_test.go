//go:build e2e

package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
)

// No controller runs here, so the tests write each status.
func TestWhichReleaseAStatusIsAbout(t *testing.T) {
	server, admin := startCluster(t, cluster.Options{})
	run := releasesOn(t, server, admin)
	const available = `{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,"conditions":[]}`
	workloadSpec := selector + template("web", "Always")

	run("a missed deadline may be mended by another object", func(r *release) {
		r.kubectl("create secret generic login")
		r.stage("apps/v1", "Deployment", "web", "", workloadSpec, "")
		r.stage("apps/v1", "Deployment", "web", "", workloadSpec, `{"observedGeneration":1,"conditions":[{"type":"Progressing","status":"False",`+
			`"reason":"ProgressDeadlineExceeded","lastTransitionTime":"`+time.Now().UTC().Format(time.RFC3339)+`"}]}`)
		const line = "wait deploy/web secret/login --timeout 5m -q"
		r.start(admin, line).Wait().Expect(r, 3, "", "ProgressDeadlineExceeded")
		nextSecond()
		r.kubectl(`patch secret login -p {"stringData":{"password":"p"}}`)
		r.start(admin, line+" --ignore secrets").Wait().Expect(r, 3, "", "ProgressDeadlineExceeded")
		wait := r.start(admin, line)
		wait.Await("its failure is older than the last change of secret/login")
		r.stage("apps/v1", "Deployment", "web", "", workloadSpec, available)
		wait.Wait().Expect(r, 0, "", "")
	})

	run("a controller that tells of no generation has time to react", func(r *release) {
		target, _ := r.stageCustom("Namespaced", "version: 1", isReady)
		r.stage("apps/v1", "Deployment", "web", "", workloadSpec, "")
		wait := r.start(admin, "wait deploy/web "+target+" --timeout 5m")
		wait.Await("/a is healthy")
		nextSecond()
		changed := time.Now()
		r.kubectl("patch " + target + ` --type merge -p {"spec":{"version":2}}`)
		wait.Await("its status is from before its last change")
		r.stage("apps/v1", "Deployment", "web", "", workloadSpec, available)
		got := wait.Wait()
		if waited := time.Since(changed); got.Status != 0 || waited < 4*time.Second || !strings.Contains(got.Stderr, "note: a status from before the last change") {
			r.Errorf("%v after the change: %+v", waited, got)
		}
	})

	run("a file that was saved elsewhere gives only names", func(r *release) {
		r.kubectl("create configmap settings")
		r.write("saved", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, uid: other, creationTimestamp: "2999-01-01T00:00:00Z"}}`)
		r.write("chart", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  labels: {tier: a, tier: b}\n")
		for _, files := range []string{"FILES/saved.yaml", "FILES/chart.yaml -l tier=b", "FILES/chart.yaml,FILES/saved.yaml", "FILES/s*.yaml"} {
			r.wait(admin, "--timeout 0 -f "+files).Expect(r, 0, "configmap/settings is healthy\n", "")
		}
		r.write("chart", "kind: Secret\nkind: ConfigMap\n")
		r.wait(admin, "-f FILES/chart.yaml").Expect(r, 2, "", "separate two objects with ---")
		r.wait(admin, "-f https://files.example/a.yaml").Expect(r, 2, "", "a URL is not read")
	})
}
