//go:build e2e

// Package cli_test runs the built duckwatch against built-in kinds, RBAC and aggregated APIs.
package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// withConditions gives a kind a schema that declares status.conditions.
func withConditions(crd *apiextensionsv1.CustomResourceDefinition) {
	type members = map[string]apiextensionsv1.JSONSchemaProps
	item := &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: members{"type": {Type: "string"}, "status": {Type: "string"}}}
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: members{
		"status": {Type: "object", Properties: members{"conditions": {Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: item}}}},
	}}
}

// eventually runs a command until its result is right.
func eventually(t *testing.T, kubeconfig, line string, right func(command.Result) bool) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if got := command.Run(t, kubeconfig, line); !right(got) {
			return fmt.Errorf("%s: %+v", line, got)
		}
		return nil
	})
}

func TestOnACluster(t *testing.T) {
	server, admin := cluster.New(t), filepath.Join(t.TempDir(), "kubeconfig")
	if err := server.WriteKubeconfig(admin); err != nil {
		t.Fatal(err)
	}
	const template = `template: {metadata: {labels: {a: b}}, spec: {restartPolicy: %s, containers: [{name: c, image: %s}]}}`
	workload := func(image string) string {
		return `{metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, ` + fmt.Sprintf(template, "Always", image) + `}`
	}
	apps := func(resource string) *fixture.Resource {
		return fixture.For(t, server.Config(), appsv1.SchemeGroupVersion.WithResource(resource))
	}
	for _, resource := range []string{"daemonsets", "deployments", "replicasets", "statefulsets"} {
		apps(resource).PutYAML(t, workload(resource)+"}")
	}
	fixture.For(t, server.Config(), batchv1.SchemeGroupVersion.WithResource("jobs")).
		PutYAML(t, `{metadata: {name: once}, spec: {`+fmt.Sprintf(template, "Never", "jobs")+`}}`)
	widgets := fixture.Install(t, server.Config(), fixture.Group("e2e.example"), withConditions)
	widgets.PutYAML(t, `{metadata: {name: w}, status: {conditions: [{type: Ready, status: "True"}]}}`)

	t.Run("the built-in workloads are found", func(t *testing.T) {
		command.Run(t, admin, "get podspecable -o jsonpath={..image}").Expect(t, 0, "daemonsets deployments replicasets statefulsets jobs")
		command.Run(t, admin, "get scalable -o name").Expect(t, 0, "deployment.apps/web\nreplicaset.apps/web\nstatefulset.apps/web\n")
		command.Run(t, admin, "get scalable sts,deploy.v1.apps/web -o name").Expect(t, 0, "statefulset.apps/web\ndeployment.apps/web\n")
	})

	t.Run("a built-in kind is checked by its published schema", func(t *testing.T) {
		command.Run(t, admin, "check podspecable deploy cronjobs -o jsonpath={.items[*].fit}").Expect(t, 1, "conforms would be pruned")
		command.Run(t, admin, "check conditions pods -o jsonpath={.items[*].fit}").Expect(t, 0, "conforms")
	})

	t.Run("no workload is ready before its controller says so", func(t *testing.T) {
		command.Run(t, admin, "wait podspecable --timeout 0").Expect(t, 1, "",
			"daemonset.apps/web: not-ready (Stale", "deployment.apps/web: not-ready (Stale", "job.batch/once: pending", "replicaset.apps/web: not-ready (Stale", "statefulset.apps/web: not-ready (Stale")
		apps("statefulsets").PutYAML(t, workload("statefulsets")+`, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1}}`)
		command.Run(t, admin, "wait podspecable sts/web").Expect(t, 0, "statefulset.apps/web is ready\n")
	})

	t.Run("a user who may only list one kind", func(t *testing.T) {
		account := server.ServiceAccount(t)
		account.Grant(t, "default", cluster.Rule(widgets.GVR(), "list"))
		kubeconfig := account.Kubeconfig(t)
		eventually(t, kubeconfig, "get conditions -n default -o name", func(got command.Result) bool {
			return got.Status == 2 && got.Stdout == "widget.e2e.example/w\n" && strings.Contains(got.Stderr, "list pods: pods is forbidden")
		})
		command.Run(t, kubeconfig, "get conditions widgets -o name").Expect(t, 0, "widget.e2e.example/w\n")
		command.Run(t, kubeconfig, "check conditions widgets -o jsonpath={.items[*].fit}").Expect(t, 0, "conforms")
		command.Run(t, kubeconfig, "watch conditions widgets").Expect(t, 2, "", "grant list and watch")
		command.Run(t, admin, "get conditions widgets --as nobody").Expect(t, 2, "", `User "nobody" cannot list`)
	})

	t.Run("it is a kubectl plugin", func(t *testing.T) {
		cmd, dir := command.New(t, admin, "duck", "get", "conditions", "widgets", "-o", "name"), t.TempDir()
		if err := os.Symlink(cmd.Path, filepath.Join(dir, "kubectl-duck")); err != nil {
			t.Fatal(err)
		}
		cmd.Path, cmd.Args[0], cmd.Env = cluster.Kubectl(t), "kubectl", append(cmd.Env, "PATH="+dir)
		command.Start(t, cmd).Wait().Expect(t, 0, "widget.e2e.example/w\n")
	})

	t.Run("a broken aggregated API harms no other group", func(t *testing.T) {
		// Its Service does not exist, so the server has nothing to dial.
		fixture.For(t, server.Config(), schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}).PutYAML(t,
			`{metadata: {name: v1.broken.example}, spec: {group: broken.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: absent}}}`)
		eventually(t, admin, "get conditions -n default -o name", func(got command.Result) bool {
			return got.Status == 2 && strings.Contains(got.Stdout, "widget.e2e.example/w\n") && strings.Contains(got.Stderr, "cannot look for kinds in broken.example")
		})
		command.Run(t, admin, "wait conditions widgets").Expect(t, 0, "widget.e2e.example/w is ready\n")
	})
}
