//go:build e2e

package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
)

// A release is one test's namespace and folder of manifests.
type release struct {
	*testing.T
	kubeconfig, namespace, folder string
}

func (r *release) write(name, manifest string) {
	r.Helper()
	if err := os.WriteFile(filepath.Join(r.folder, name+".yaml"), []byte("---\n"+manifest), 0o600); err != nil {
		r.Fatal(err)
	}
}

func (r *release) expand(line string) []string {
	return append(strings.Fields(strings.ReplaceAll(line, "FILES", r.folder)), "-n", r.namespace)
}

func (r *release) kubectl(line string) string {
	r.Helper()
	cmd := exec.Command(cluster.Kubectl(r), append(r.expand(line), "--kubeconfig", r.kubeconfig, "--cache-dir", r.TempDir())...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("kubectl %s: %v\n%s", line, err, out)
	}
	return string(out)
}

func (r *release) apply() { r.kubectl("apply --validate=false -f FILES") }

func (r *release) start(kubeconfig, line string) *command.Process {
	return command.Start(r, command.New(r, kubeconfig, r.expand(line)...))
}

// await runs a command until it has the status, and each text in its stdout.
func (r *release) await(line string, status int, texts ...string) {
	r.Helper()
	eventually(r.T, r.kubeconfig, strings.Join(r.expand(line), " "), func(got command.Result) bool {
		for _, text := range texts {
			if !strings.Contains(got.Stdout, text) {
				return false
			}
		}
		return got.Status == status
	})
}

func template(image, restartPolicy string) string {
	return fmt.Sprintf(`template: {metadata: {labels: {app: shop}}, spec: {restartPolicy: %s, containers: [{name: main, image: %q}]}}`, restartPolicy, image)
}

func deployment(image, spec string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: shop}}, ` + template(image, "Always") + `, ` + spec + `}}`
}

func job(image, spec string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, labels: {app: shop}}, spec: {` + template(image, "Never") + `, ` + spec + `}}`
}

const (
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}`
	secret    = `{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: hunter2}}`
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCluster also returns an administrator's kubeconfig.
func startCluster(t *testing.T, options cluster.Options) (*cluster.Server, string) {
	server, err := cluster.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	admin := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, server.WriteKubeconfig(admin))
	return server, admin
}

// releasesOn returns the means to run a test in a namespace of its own.
func releasesOn(t *testing.T, server *cluster.Server, admin string) func(string, func(*release)) {
	return func(name string, test func(*release)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&release{t, admin, server.Namespace(t), t.TempDir()})
		})
	}
}

func TestWithRealControllers(t *testing.T) {
	server, admin := startCluster(t, cluster.Options{Controllers: true})
	run := releasesOn(t, server, admin)
	releasesWithControllers(server, admin, run)

	run("a good release passes and a bad one is explained", func(r *release) {
		r.write("config", configMap+"\n---\n"+secret)
		r.write("web", deployment("web:1", "replicas: 4"))
		const others = "configmap/web is healthy\n%ssecret/web is healthy\n"
		r.apply()
		r.start(admin, "wait -f FILES --timeout 5m").Wait().Expect(r, 0, fmt.Sprintf(others, "deployment.apps/web is healthy\n"), "")
		if witness := r.kubectl("rollout status deploy/web --watch=false"); !strings.Contains(witness, "successfully rolled out") {
			r.Errorf("the gate opened, but kubectl says: %s", witness)
		}
		r.await("why deploy web", 0, "healthy: 4 Pod, 1 ReplicaSet", "\nDeployment/web is healthy\n")

		r.write("web", deployment(cluster.ImageMissing+":2", "replicas: 4, progressDeadlineSeconds: 3"))
		r.apply()
		r.start(admin, "wait -f FILES --timeout 5m").Wait().Expect(r, 3, fmt.Sprintf(others, ""), "deployment.apps/web: failed (ProgressDeadlineExceeded")
		cause := []string{"(and 1 more) is degraded: ImagePullBackOff: container main, image missing:2", "healthy: 3 Pod, 1 ReplicaSet"}
		r.await("why deploy/web", 1, cause...)
		dump := r.kubectl("get all,events -o yaml")
		r.kubectl("delete -f FILES --wait=false --cascade=foreground")
		if got := r.start(admin, "wait -f FILES --for delete --timeout 5m").Wait(); got.Status != 0 || r.kubectl("get pods -o name") != "" {
			r.Errorf("wait gave %+v, or pods are left", got)
		}
		r.write("dump", dump)
		r.await("why -f FILES/dump.yaml", 1, cause...)
	})

	run("a Job that is deleted as it completes has completed", func(r *release) {
		r.write("job", job("migrate", "ttlSecondsAfterFinished: 0"))
		r.write("config", configMap)
		wait := r.start(admin, "wait -f FILES --timeout 5m")
		wait.Await("jobs.batch/migrate: it does not exist")
		r.kubectl("apply --validate=false -f FILES/job.yaml")
		wait.Await("since removed")
		r.kubectl("apply --validate=false -f FILES/config.yaml")
		wait.Wait().Expect(r, 0, "configmap/web is healthy\njob.batch/migrate is healthy (since removed)\n", "")
	})

	run("a failed Pod is left to its Job", func(r *release) {
		r.write("job", job(cluster.ImageCrashing, "backoffLimit: 100"))
		r.apply()
		wait := r.start(admin, "wait health -l app=shop --timeout 5m")
		wait.Await("its controller answers for it")
		r.kubectl(`patch job migrate -p {"spec":{"backoffLimit":0}}`)
		wait.Wait().Expect(r, 3, "", "error: job.batch/migrate: failed (BackoffLimitExceeded")
		r.await("why job/migrate", 1, "Warning BackoffLimitExceeded", "is failed: Error: container main exited with status 1")
	})

	run("rights to the named objects are enough", func(r *release) {
		deployments, maps := cluster.Rule(appsv1.SchemeGroupVersion.WithResource("deployments"), "list", "watch"), cluster.Rule(corev1.SchemeGroupVersion.WithResource("configmaps"), "list", "watch")
		deployments.ResourceNames = []string{"web"}
		r.write("web", deployment("web:1", ""))
		for i := range 40 { // enough to try one watch for all
			name := fmt.Sprint("c", i)
			maps.ResourceNames = append(maps.ResourceNames, name)
			r.write(name, strings.Replace(configMap, "web", name, 1))
		}
		account := server.ServiceAccount(r)
		account.Grant(r, r.namespace, deployments, maps)
		r.apply()
		kubeconfig := account.Kubeconfig(r)
		if got := r.start(kubeconfig, "wait -f FILES --timeout 5m").Wait(); got.Status != 0 || strings.Count(got.Stdout, "is healthy\n") != 41 {
			r.Errorf("wait gave %+v", got)
		}
		if got := r.start(kubeconfig, "why deploy/web").Wait(); got.Status != 0 || strings.Count(got.Stdout, "Not read: ") != 1 {
			r.Errorf("why gave %+v, want one line for all that is forbidden", got)
		}
		r.write("secret", secret)
		if got := r.start(kubeconfig, "wait -f FILES --timeout 5m").Wait(); got.Status != 2 || !strings.Contains(got.Stderr, "secrets") {
			r.Errorf("with an object that it may not see, wait gave %+v", got)
		}
	})

	run("no Secret is asked for whole", func(r *release) {
		r.write("config", configMap+"\n---\n"+secret)
		r.apply()
		proxy := faultproxy.New(r, server.Config(), faultproxy.Options{})
		secrets := corev1.SchemeGroupVersion.WithResource("secrets")
		r.start(proxy.Kubeconfig(r), "why cm/web").Wait().Expect(r, 0, "ConfigMap/web  healthy\n\nConfigMap/web is healthy\n")
		if requests := proxy.RequestsFor(faultproxy.Any, secrets); len(requests) > 0 {
			r.Errorf("why sent %v", requests)
		}
		for _, line := range []string{"why secret/web -o json", "wait -f FILES -o json", "get health -f FILES -o json"} {
			proxy.ResetRequests()
			got, requests := r.start(proxy.Kubeconfig(r), line).Wait(), proxy.RequestsFor(faultproxy.Any, secrets)
			if got.Status != 0 || strings.Contains(got.Stdout, "hunter2") || len(requests) == 0 {
				r.Errorf("%s gave %+v, with the requests %v", line, got, requests)
			}
			for _, request := range requests {
				if !strings.Contains(request.Accept, "as=PartialObjectMetadata") {
					r.Errorf("%s sent %v, and accepts %s", line, request, request.Accept)
				}
			}
		}
	})
}
