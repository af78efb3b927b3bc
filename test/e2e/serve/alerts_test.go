//go:build e2e

package serve

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

const rulesFolder = "../../../deploy/prometheus"

func TestAlertRules(t *testing.T) {
	if out, err := exec.Command("promtool", "test", "rules", filepath.Join(rulesFolder, "rules_test.yaml")).CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, out)
	}
}

const prometheusConfig = `
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: duckwatch
    scheme: https
    tls_config: {ca_file: %q}
    authorization: {credentials: %q}
    static_configs: [{targets: [%q]}]
`

func startPrometheus(t *testing.T, service servetest.Client, certificate string) servetest.Client {
	t.Helper()
	dir := t.TempDir()
	rules, err := filepath.Abs(filepath.Join(rulesFolder, "rules.yaml"))
	must(t, err)
	config := fmt.Appendf(nil, prometheusConfig, rules, certificate, service.Token, strings.TrimPrefix(service.URL, "https://"))
	must(t, os.WriteFile(filepath.Join(dir, "config"), config, 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command("prometheus", "--config.file", filepath.Join(dir, "config"), "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address=127.0.0.1:0")
	cmd.Stderr = log
	command.Start(t, cmd)

	prometheus := servetest.Client{HTTP: &http.Client{Transport: &http.Transport{}}}
	fixture.Eventually(t, func() error {
		text, err := os.ReadFile(log.Name())
		must(t, err)
		match := regexp.MustCompile(`"Listening on" address=(127\.0\.0\.1:\d+)\s`).FindSubmatch(text)
		if match == nil {
			return fmt.Errorf("prometheus is not listening yet:\n%s", text)
		}
		prometheus.URL = "http://" + string(match[1])
		return nil
	})
	return prometheus
}

func TestPrometheusNamesTheObject(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), fixture.StatusSubresource())
	own, other := api.Namespace(t), api.Namespace(t)
	const failed = `{metadata: {namespace: %s, name: %s}, status: {conditions: [{type: Stalled, status: "True", reason: GaveUp}]}}`
	owner := widgets.PutYAML(t, fmt.Sprintf(failed, own, "mine"))
	widgets.PutYAML(t, fmt.Sprintf(failed, own, fmt.Sprintf(`part, ownerReferences: [{apiVersion: %s, kind: Widget, name: mine, uid: %q}]`, owner.GetAPIVersion(), owner.GetUID())))
	widgets.PutYAML(t, fmt.Sprintf(failed, other, "theirs"))
	widgets.PutYAML(t, `{metadata: {namespace: `+own+`, name: slow}, status: {conditions: [{type: Ready, status: "False", reason: SyncError, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}`)
	account := api.ServiceAccount(t)
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list", "watch"))
	account.Grant(t, "", getMetrics)

	dir, client := newCertificate(t)
	scraper := servetest.Start(t, adminKubeconfig(t), "health", "--object-metrics", "--max-clients=1", "--delegate-access",
		"--tls-cert-file", filepath.Join(dir, "tls.crt"), "--tls-private-key-file", filepath.Join(dir, "tls.key")).As(account.Token)
	scraper.HTTP = client
	scraper.Await(t, 200, "/readyz")
	scraper.Watch(t, "/ducks/health?watch=true")
	scraper.Want(t, 429, "/ducks")

	prometheus := startPrometheus(t, scraper, filepath.Join(dir, "tls.crt"))
	prometheus.Await(t, 200, "/api/v1/alerts",
		`Widget `+own+`/mine has failed: GaveUp"},"state":"firing"`, `, and is degraded: SyncError"},"state":"firing"`, "Prometheus may not list every kind")
	wantNoMention(t, "the alerts", prometheus.Want(t, 200, "/api/v1/alerts").Body, `"name":"part"`)
	wantNoMention(t, "the metrics", scraper.Want(t, 200, "/metrics").Body, other, "theirs")

	widgets.Delete(t, own, "mine")
	fixture.Eventually(t, func() error {
		if alerts := prometheus.Want(t, 200, "/api/v1/alerts").Body; strings.Contains(alerts, "mine") {
			return fmt.Errorf("the alert is still there: %s", alerts)
		}
		return nil
	})
}

func TestEachFaultOfAWorkloadHasOneSeries(t *testing.T) {
	server, err := cluster.Start(t.Context(), cluster.Options{Controllers: true})
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	deployments := fixture.For(t, server.Config(), appsv1.SchemeGroupVersion.WithResource("deployments"))
	jobs := fixture.For(t, server.Config(), batchv1.SchemeGroupVersion.WithResource("jobs"))
	deployments.PutYAML(t, `{metadata: {name: web}, spec: {replicas: 3, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: `+cluster.ImageMissing+`}]}}}}`)
	const job = `{metadata: {name: %s}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: %s}]}}}}`
	jobs.PutYAML(t, fmt.Sprintf(job, "migrate", cluster.ImageCrashing))
	jobs.PutYAML(t, fmt.Sprintf(job, "stuck", cluster.ImageMissing))
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, server.WriteKubeconfig(kubeconfig))
	service := servetest.Start(t, kubeconfig, "health", "--object-metrics", "-n", "default")

	series := regexp.MustCompile(`duckwatch_problem_since_seconds\{cause="(\w*).*,health="(\w+)",kind="(\w+)",name="(.+?)",.*reason="(\w*)"`)
	want := []string{"Pod degraded Deployment web ImagePullBackOff", "Pod degraded Job stuck ImagePullBackOff", "Pod failed Job migrate BackoffLimitExceeded"}
	fixture.Eventually(t, func() error {
		var got []string
		for _, match := range series.FindAllStringSubmatch(service.Want(t, 200, "/metrics").Body, -1) {
			got = append(got, strings.Join(match[1:], " "))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("got the problems %q, want %q", got, want)
		}
		return nil
	})
	b := newBrowser(t)
	b.open(t, service.URL, "")
	b.await(t, names, "migrate", "web", "stuck")
	b.screenshot(t, "workloads")
}

func TestRunningJobIsNoProblem(t *testing.T) {
	const spec = `{restartPolicy: Never, containers: [{name: a, image: a}]}`
	namespace := api.Namespace(t)
	job := fixture.For(t, api.Config(), batchv1.SchemeGroupVersion.WithResource("jobs")).PutYAML(t,
		`{metadata: {namespace: `+namespace+`, name: job}, spec: {template: {spec: `+spec+`}}, status: {active: 1, ready: 1, startTime: "2020-01-01T00:00:00Z"}}`)
	pods := fixture.For(t, api.Config(), corev1.SchemeGroupVersion.WithResource("pods"))
	defer pods.Delete(t, namespace, "pod") // another test lists them all
	pods.PutYAML(t, fmt.Sprintf(`{
		metadata: {namespace: %s, name: pod, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: job, uid: %q}]},
		spec: %s, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, namespace, job.GetUID(), spec))
	service := servetest.Start(t, adminKubeconfig(t), "health", "--object-metrics", "-n", namespace)
	service.Await(t, 200, "/metrics", `health="progressing",kind="Job",name="job"`, `health="progressing",kind="Pod",name="pod"`)
	wantNoMention(t, "the metrics", service.Want(t, 200, "/metrics").Body, "duckwatch_problem_since_seconds")
}
