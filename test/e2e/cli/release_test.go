//go:build e2e

package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/gate"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
)

// mayWatch allows list and watch on resources of a group.
func mayWatch(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"list", "watch"}}
}

func (r *release) kubeconfigWith(server *cluster.Server, rules ...rbacv1.PolicyRule) string {
	account := server.ServiceAccount(r)
	account.Grant(r, r.namespace, rules...)
	return account.Kubeconfig(r)
}

func (r *release) wait(kubeconfig, flags string) command.Result {
	return r.start(kubeconfig, "wait "+flags).Wait()
}

// workload is one of any kind in the group apps, which keeps a pod until its successor is ready.
func workload(kind, image string) string {
	strategy := map[bool]string{false: "updateStrategy: {type: OnDelete}"}[kind == "Deployment"]
	return strings.Replace(deployment(image, strategy), "Deployment", kind, 1)
}

// setPodStatus patches the status of a pod that no kubelet reports on.
func (r *release) setPodStatus(name, container string) {
	r.Helper()
	ready := map[bool]string{true: "True", false: "False"}[strings.Contains(container, `"ready":true`)]
	r.kubectl(`patch pod ` + name + ` --subresource status --type merge -p {"status":{"phase":"Running","conditions":[{"type":"Ready","status":"` + ready +
		`"}],"containerStatuses":[{"name":"main","image":"web","imageID":"",` + container + `}]}}`)
}

func releasesWithControllers(server *cluster.Server, admin string, run func(string, func(*release))) {
	run("a CronJob's runs are not waited for", func(r *release) {
		cronJob := `{apiVersion: batch/v1, kind: CronJob, metadata: {name: report, labels: {app: shop}}, spec: {schedule: "0 3 29 2 *", suspend: %t, jobTemplate: {spec: {backoffLimit: 0, %s}}}}`
		for i, image := range []string{cluster.ImageCrashing, cluster.ImageHeld} {
			r.write("report", fmt.Sprintf(cronJob, false, template(image, "Never")))
			r.apply()
			r.kubectl(fmt.Sprintf("create job run%d --from cronjob/report", i))
		}
		r.wait(admin, "job/run0 --timeout 5m").Expect(r, 3, "", "job.batch/run0: failed")
		r.write("report", fmt.Sprintf(cronJob, true, template("report:2", "Never")))
		r.apply()
		const exists = "cronjob.batch/report exists, and no run is waited for: it is suspended (Suspended: spec.suspend is true)\n"
		r.wait(admin, "-f FILES").Expect(r, 0, exists, "")
		r.wait(admin, "-l app=shop --timeout 5m").Expect(r, 0, exists, "job.batch/run0: failed", "job.batch/run1: progressing", "it is a run of a CronJob")
	})

	run("a rollback does not meet the deadline of the attempt before", func(r *release) {
		const spec = "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}, progressDeadlineSeconds: "
		r.write("web", deployment("web:1", spec+"600"))
		r.apply()
		const healthy = "deployment.apps/web is healthy\n"
		r.wait(admin, "-f FILES --timeout 5m").Expect(r, 0, healthy, "")
		r.write("web", deployment(cluster.ImageMissing, spec+"2"))
		r.apply()
		r.wait(admin, "-f FILES --timeout 5m").Expect(r, 3, "", "ProgressDeadlineExceeded", "Cause: Pod/web-", "ImagePullBackOff")
		// A change that brings no progress leaves the old condition beside the new observedGeneration.
		r.write("web", deployment(cluster.ImageMissing, spec+"600"))
		r.apply()
		wait := r.start(admin, "wait -f FILES --timeout 5m")
		wait.Await("its failure is older than its spec")
		r.write("web", deployment("web:1", spec+"600"))
		r.apply()
		wait.Wait().Expect(r, 0, healthy, "")
	})

	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		run("a crash loop ends the wait for a "+kind, func(r *release) {
			r.write("web", workload(kind, cluster.ImageCrashing))
			r.apply()
			r.wait(admin, "-f FILES --timeout 5m --max-degraded 1s").Expect(r, 3, "", "/web: for 1s pod web-", "Cause: Pod/web-", "CrashLoopBackOff")
			r.wait(admin, "-f FILES --timeout 0").Expect(r, 1, "", "timed out", "Cause: Pod/web-", "CrashLoopBackOff")

			// The pod that crashes stays, and is now of an old revision.
			r.write("web", workload(kind, cluster.ImageHeld))
			r.apply()
			r.wait(admin, "-f FILES --timeout 4s --max-degraded 1s").Expect(r, 1, "", "timed out")
			if pods := r.kubectl("get pods"); !strings.Contains(pods, "CrashLoopBackOff") {
				r.Errorf("no pod was left to crash:\n%s", pods)
			}
		})
	}

	run("with a namespaced Role", func(r *release) {
		r.write("web", strings.Replace(deployment("web:1", ""), "name: web", "name: web, labels: {app: shop}", 1))
		r.apply()
		ordinary := r.kubeconfigWith(server, mayWatch("", "pods", "services"), mayWatch("apps", "deployments", "replicasets"))
		r.wait(ordinary, "-f FILES --timeout 5m --stable-for 1s -q").Expect(r, 0, "", "")
		got := r.wait(ordinary, "-l app=shop --timeout 0 -q")
		const named = "health deployments.apps,pods,replicasets.apps"
		if got.Expect(r, 2, "", "grant list and watch on ", "jobs.batch", named); strings.Count(got.Stderr, "\n") != 1 {
			r.Errorf("want one line:\n%s", got.Stderr)
		}
		r.wait(ordinary, named+" -l app=shop -q").Expect(r, 0, "", "")

		least := r.kubeconfigWith(server, mayWatch("apps", "deployments"))
		r.wait(least, "-f FILES --stable-for 1s -q").Expect(r, 2, "", "pods", "grant list and watch")
		r.write("web", deployment(cluster.ImageMissing, "progressDeadlineSeconds: 1"))
		r.apply()
		r.wait(least, "-f FILES --timeout 5m").Expect(r, 3, "", "Cause: Deployment/web", "a deeper cause may be hidden")
	})

	run("the package takes typed objects and a default config", func(r *release) {
		account := server.ServiceAccount(r)
		account.Grant(r, r.namespace, mayWatch("apps", "deployments"))
		config := account.Config()
		config.QPS, config.Burst = 0, 0
		r.write("web", deployment("web:1", ""))
		r.apply()
		applied, err := server.Client().AppsV1().Deployments(r.namespace).Get(r.Context(), "web", metav1.GetOptions{})
		must(r, err)
		if result, err := gate.Wait(r.Context(), config, []*appsv1.Deployment{applied}, gate.Options{}); err != nil || result.Items[0].Health != "healthy" {
			r.Errorf("got %v, %v", result, err)
		}
	})
}

// No controller runs here, so the tests say what becomes of a claim or a pod.
func TestClaimsRestartsAndLogs(t *testing.T) {
	server, admin := startCluster(t, cluster.Options{})
	run := releasesOn(t, server, admin)
	const (
		claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
		pod   = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: web}], volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}}`
		waits = "persistentvolumeclaim/data waits for its first consumer, and no pod has asked for it\n"
	)
	withClass := func(r *release, mode string) {
		r.write("claim", fmt.Sprintf(claim, r.namespace))
		if mode != "" {
			r.write("class", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: `+r.namespace+`}, provisioner: a.example/b, volumeBindingMode: `+mode+`}`)
		}
		r.apply()
	}
	blocks := func(r *release, kubeconfig string) {
		r.Helper()
		r.wait(kubeconfig, "pvc/data --timeout 0").Expect(r, 1, "", "data: progressing (Pending")
	}

	run("a claim passes only while it waits for a pod", func(r *release) {
		withClass(r, "WaitForFirstConsumer")
		r.wait(admin, "pvc/data --timeout 0").Expect(r, 0, waits)
		r.write("pod", pod)
		r.apply()
		blocks(r, admin)
	})
	for _, mode := range []string{"Immediate", ""} {
		run("a claim of another class blocks", func(r *release) {
			withClass(r, mode)
			blocks(r, admin)
		})
	}
	run("a claim goes by what can be read", func(r *release) {
		withClass(r, "WaitForFirstConsumer")
		named := mayWatch("", "persistentvolumeclaims")
		named.ResourceNames = []string{"data"}
		least, withEvents := r.kubeconfigWith(server, named), r.kubeconfigWith(server, named, mayWatch("", "events"))
		if got := r.wait(least, "pvc/data --timeout 5m"); got.Status != 0 || !strings.Contains(got.Stdout, "is taken to wait") {
			r.Errorf("with the least rights: %+v", got)
		}
		for i, reason := range []string{"FailedBinding", "WaitForFirstConsumer"} {
			_, err := server.Client().CoreV1().Events(r.namespace).Create(r.Context(), &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "data"}, Reason: reason, LastTimestamp: metav1.NewTime(time.Now().Add(time.Duration(i) * time.Second)),
				InvolvedObject: corev1.ObjectReference{Kind: "PersistentVolumeClaim", Namespace: r.namespace, Name: "data"},
			}, metav1.CreateOptions{})
			if must(r, err); i == 0 {
				blocks(r, withEvents)
			}
		}
		r.wait(withEvents, "pvc/data --timeout 0").Expect(r, 0, waits)
		r.kubectl("annotate pvc/data volume.kubernetes.io/selected-node=a")
		blocks(r, least)
	})

	run("a claim that has grown passes while no pod is there to finish that", func(r *release) {
		withClass(r, "")
		r.kubectl(`patch pvc data --subresource status --type merge -p {"status":{"phase":"Bound","capacity":{"storage":"1Mi"},"conditions":[{"type":"FileSystemResizePending","status":"True"}]}}`)
		r.wait(admin, "pvc/data --timeout 0").Expect(r, 0, "persistentvolumeclaim/data waits for a pod to finish its resize, and none has asked for it\n")
		r.write("pod", pod)
		r.apply()
		r.wait(admin, "pvc/data --timeout 0").Expect(r, 1, "", "FileSystemResizePending")
	})

	run("a restart is no stability", func(r *release) {
		r.write("pod", pod)
		r.apply()
		r.setPodStatus("web", `"ready":true,"restartCount":3,"state":{"running":{}}`)
		r.wait(admin, "-f FILES --stable-for 1s").Expect(r, 0, "pod/web is healthy\n", "")
		wait := r.start(admin, "wait -f FILES --stable-for 5s --timeout 5m")
		wait.Await("all to stay as they are")
		restarted := time.Now()
		r.setPodStatus("web", `"ready":true,"restartCount":4,"state":{"running":{}}`)
		if wait.Wait().Expect(r, 0, "pod/web is healthy\n", "pod web has restarted within the last 5s"); time.Since(restarted) < 5*time.Second {
			r.Errorf("it passed %v after a restart", time.Since(restarted))
		}
	})

	run("logs come only on request and as text", func(r *release) {
		r.write("pod", strings.Replace(pod, "persistentVolumeClaim: {claimName: data}", "emptyDir: {}", 1))
		r.apply()
		r.setPodStatus("web", `"ready":false,"restartCount":1,"state":{"waiting":{"reason":"CrashLoopBackOff"}},"lastState":{"terminated":{"exitCode":1}}`)
		flags := "-f FILES --timeout 0 --server " + withKubelet(r, server.Config(), "password=hunter2\r\n::error::##[error]\x1b[2J\xff\n")
		if got := r.wait("", flags); got.Status != 1 || strings.Contains(got.Stderr, "hunter2") {
			r.Errorf("without --logs: %+v", got)
		}
		r.wait("", flags+" --logs").Expect(r, 1, "", "  | main true 20\n  | password=hunter2\n  | ::error::##\\x5berror]\\x1b[2J\uFFFD\n")
		r.wait("", flags+" --logs -o jsonpath={.causes[0].logs[1]}").Expect(r, 1, "password=hunter2", "")
		r.wait(r.kubeconfigWith(server, mayWatch("", "pods")), "-f FILES --timeout 0 --logs").Expect(r, 1, "", "CrashLoopBackOff", "pods/log")
	})
}

// withKubelet returns the URL of a server that is the given one, but has a log for any pod.
func withKubelet(t testing.TB, config *rest.Config, log string) string {
	upstream, err := url.Parse(config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); strings.HasSuffix(r.URL.Path, "/log") {
			fmt.Fprint(w, query.Get("container"), " ", query.Get("previous"), " ", query.Get("tailLines"), "\n", log)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}
