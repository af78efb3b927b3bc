package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func controlledBy(owner *unstructured.Unstructured) string {
	return ", " + strings.Replace(ownedBy(owner), "}]", ", controller: true}]", 1)
}

// stalled is a failure that began at a time. more has further members of its condition.
func stalled(since time.Time, more string) string {
	return fmt.Sprintf(`status: {conditions: [{type: Stalled, status: "True", reason: Stuck, lastTransitionTime: %q, %s}]}`, since.UTC().Format(time.RFC3339), more)
}

func TestTheGateJudgesOneRelease(t *testing.T) {
	server, _ := newPond(t)
	lastWeek := time.Now().Add(-7 * 24 * time.Hour)

	t.Run("objects that are all in another namespace are refused", func(t *testing.T) {
		r := newRelease(t, server, "elsewhere")
		r.Install(t)
		r.put("a", healthy)
		r.put("b, namespace: shop", healthy)
		twin := r.file("a, namespace: default", "smoke, annotations: {helm.sh/hook: test}")
		r.expect(r.run("wait -n shop -f "+twin), 2, "", "no object is in namespace shop", "in default")
		r.expect(r.run("wait -n shop -f "+r.file("a, namespace: default", "b")), 0, "task/a in default is healthy\ntask/b in shop is healthy\n")
		r.expect(r.run("wait -f "+r.file("b, namespace: shop")), 0, "task/b in shop is healthy\n")
		if got := r.run("get health -f " + r.file("b, namespace: shop")); !strings.HasPrefix(got.Stdout, "NAMESPACE") {
			t.Errorf("get hides the namespace: %+v", got)
		}
	})

	t.Run("a part that is deleted has not met the goal", func(t *testing.T) {
		r := newRelease(t, server, "deleted")
		r.Install(t)
		r.put("a", healthy)
		wait := r.start("wait TASKS/a TASKS/b", "task/a is healthy")
		r.Delete(t, "", "a")
		wait.Await("a: it has been deleted")
		r.put("b", healthy)
		wait.Await("b is healthy")
		r.put("a", failed)
		r.expect(wait.Wait(), 3, "task/b is healthy\n", "task/a: failed")
	})

	t.Run("a version that is withdrawn is no deletion", func(t *testing.T) {
		r := newRelease(t, server, "withdrawn")
		r.Install(t, fixture.AlsoServing("v2"))
		r.put("a", healthy)
		other := fixture.For(t, server.Config(), r.GVR().GroupResource().WithVersion("v2"))
		line := "wait --for delete -f " + r.file("a")
		wait := r.start(line, "task/a: its deletion has not begun")
		r.SetServed(t, false)
		r.expect(r.run(line+" --timeout 0"), 1, "", "task/a: its deletion has not begun")

		// Only a wait that has gone on, in the other version, can tell of the finalizer.
		other.PutYAML(t, `{metadata: {name: a, finalizers: [test.example/hold]}}`)
		must(t, other.Client("").Delete(t.Context(), "a", metav1.DeleteOptions{}))
		wait.Await("has the finalizers test.example/hold")
		_, err := other.Client("").Patch(t.Context(), "a", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
		must(t, err)
		r.expect(wait.Wait(), 0, "task/a is gone\n")
	})

	t.Run("nor is a CRD that serves no version", func(t *testing.T) {
		r := newRelease(t, server, "unserved")
		r.Install(t)
		r.put("a", healthy)
		line := "wait --for delete -f " + r.file("a")
		wait := r.start(line, "task/a: its deletion has not begun")
		r.SetServed(t, false)
		wait.Await("its objects may still be stored")
		r.expect(r.run(line+" --timeout 0"), 1, "", "task/a: no version of its kind is served")
		r.SetServed(t, true)
		r.Uninstall(t)
		r.expect(wait.Wait(), 0, "task/a is gone\n")
	})

	t.Run("a test hook never counts, and another is named", func(t *testing.T) {
		r := newRelease(t, server, "hooks")
		r.Install(t)
		const test, migrate = `smoke, annotations: {helm.sh/hook: test}`, `migrate, annotations: {helm.sh/hook: "pre-upgrade, test"}`
		r.put("a", healthy)
		r.put("probe"+controlledBy(r.put(test, failed)), failed)
		r.expect(r.run("wait -f "+r.file("a", test, migrate)), 0, "task/a is healthy\n", "TASKS/smoke: it is a Helm hook that only tests run", "TASKS/migrate: it is a Helm hook, and does not exist")
		r.expect(r.run("wait health TASKS -l LABEL"), 0, "task/a is healthy\n", "task/smoke: it is a Helm hook", "it belongs to task/smoke")
		r.expect(r.run("wait --timeout 0 -f "+r.file(test)), 1, "", "none is selected")
		r.expect(r.run("wait TASKS/smoke"), 3, "", "task/smoke: failed")

		const kept = `a, annotations: {helm.sh/resource-policy: keep}`
		r.put(kept, healthy)
		r.expect(r.run("wait --for delete -f "+r.file(kept, test)), 0, "", "task/a: it exists, and Helm keeps it")
		r.put(migrate, failed)
		r.expect(r.run("wait -f "+r.file(migrate)), 3, "", "task/migrate: failed (Stuck", "it is a Helm hook (pre-upgrade, test)")
	})

	t.Run("a failure that is older than the spec is not this release's", func(t *testing.T) {
		r := newRelease(t, server, "retry")
		r.Install(t)
		r.put("a", "spec: {try: 1}, "+stalled(lastWeek, ""))
		r.expect(r.run("wait TASKS/a"), 3, "", "task/a: failed") // it has had no other spec
		r.put("a", "spec: {try: 2}, "+stalled(lastWeek, "observedGeneration: 2"))
		r.expect(r.run("wait TASKS/a"), 3, "", "task/a: failed") // its controller has said so again
		r.put("a", "spec: {try: 3}, "+stalled(lastWeek, ""))
		wait := r.start("wait TASKS/a", "task/a: its failure is older than its spec")
		r.put("a", "spec: {try: 3}, "+stalled(time.Now(), ""))
		r.expect(wait.Wait(), 3, "", "error: task/a: failed")
	})

	t.Run("a controller answers for what it has finished with", func(t *testing.T) {
		r := newRelease(t, server, "history")
		r.Install(t)
		child := controlledBy(r.put("boss", healthy))
		r.put("run"+child, aborted)
		r.expect(r.run("wait health TASKS -l LABEL"), 0, "task/boss is healthy\n", "task/run: failed (Aborted", "its controller answers for it")
		r.expect(r.run("wait TASKS/boss TASKS/run"), 3, "task/boss is healthy\n", "error: task/run: failed")

		// A part that is still in use counts, whatever its controller says.
		first := r.put("v1"+child, stalled(lastWeek, ""))
		r.expect(r.run("wait health TASKS -l LABEL"), 3, "task/boss is healthy\n", "error: task/v1: failed")
		r.put("boss", "spec: {version: 2}, "+healthy)
		wait := r.start("wait health TASKS -l LABEL", "task/v1: its failure is older than its controller's spec")
		time.Sleep(time.Until(first.GetCreationTimestamp().Add(time.Second))) // ages are in seconds
		r.put("v2"+child, healthy)
		r.expect(wait.Wait(), 0, "task/boss is healthy\ntask/v2 is healthy\n", "note: task/v1: failed")
	})
}

func TestTheGateIsControlled(t *testing.T) {
	server, _ := newPond(t)

	t.Run("ignore", func(t *testing.T) {
		r := newRelease(t, server, "ignore")
		r.Install(t)
		const annotated = `c, annotations: {duckwatch/ignore: "true"}`
		r.put("a", healthy)
		r.put("part"+controlledBy(r.put("b", failed)), failed)
		r.put(annotated, failed)
		file := r.file("a", "b", "c")
		r.expect(r.run("wait --ignore TASKS/b -f "+file), 0, "task/a is healthy\n", "note: TASKS/b: it is ignored", "note: task/c: it is ignored, by its annotation")
		r.expect(r.run("wait health TASKS -l LABEL --ignore TASKS/b"), 0, "task/a is healthy\n", "note: task/b: it is ignored", "it belongs to task/b")
		r.expect(r.run("wait --ignore TASKS -f "+file), 0, "", "TASKS/a: it is ignored")
		r.expect(r.run("wait --for delete --quiet -n elsewhere --ignore TASKS/b -f "+file), 0, "", "never saw an object in namespace elsewhere")
		r.expect(r.run("wait --ignore TASKS/bb -f "+file), 3, "task/a is healthy\n", "there was no TASKS/bb to ignore")

		absent := filepath.Join(t.TempDir(), "absent.yaml")
		must(t, os.WriteFile(absent, []byte(`{apiVersion: absent.example/v1, kind: Monitor, metadata: {name: m}}`), 0o600))
		r.expect(r.run("wait --ignore monitors -f "+absent+" -f "+r.file("a")), 0, "task/a is healthy\n", "monitor.absent.example/m: it is ignored")
	})

	t.Run("max-degraded", func(t *testing.T) {
		r := newRelease(t, server, "degraded")
		r.Install(t)
		r.put("a", degraded)
		r.put("b", progressing)
		r.expect(r.run("wait TASKS/a --timeout 0 --max-degraded 1h"), 1, "", "task/a: degraded")
		r.expect(r.run("wait TASKS/a --timeout 5m --max-degraded 1s"), 3, "", "task/a: for 1s it has been degraded (Limping")
		wait := r.start("wait TASKS/b --max-degraded 1ms", "task/b: progressing")
		r.put("b", healthy)
		r.expect(wait.Wait(), 0, "task/b is healthy\n")
	})

	t.Run("stable-for", func(t *testing.T) {
		r := newRelease(t, server, "stable")
		r.Install(t)
		r.put("a", healthy)
		const period = 5 * time.Second
		wait := r.start("wait TASKS/a --stable-for "+period.String(), "all to stay as they are for 5s")
		lapsed := time.Now()
		r.put("a", progressing)
		r.put("a", healthy)
		if r.expect(wait.Wait(), 0, "task/a is healthy\n"); time.Since(lapsed) < period {
			t.Errorf("it passed %v after a lapse", time.Since(lapsed))
		}
		r.expect(r.run("wait TASKS/a --stable-for 1m --timeout 1m"), 2, "", "needs a longer --timeout")
	})

	t.Run("a connection that has died is no stability", func(t *testing.T) {
		r := newRelease(t, server, "silent")
		r.Install(t)
		r.put("a", healthy)
		wait := r.start("wait TASKS/a --stable-for 5s", "all to stay as they are")
		rule := r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Fault: faultproxy.Hang()})
		r.proxy.SilenceStreams()
		r.put("a", failed)
		wait.Await("the server has not answered")
		if rule.Hits() == 0 {
			t.Error("no request hung")
		}
		r.proxy.Refuse()
		rule.Remove()
		must(t, r.proxy.Resume())
		r.expect(wait.Wait(), 3, "", "task/a: failed")
	})

	t.Run("a kustomization", func(t *testing.T) {
		r := newRelease(t, server, "kustomize")
		r.Install(t)
		r.put("prod-a, namespace: shop", healthy)
		folder := filepath.Dir(r.file("a"))
		must(t, os.WriteFile(filepath.Join(folder, "kustomization.yaml"), []byte("{namespace: shop, namePrefix: prod-, resources: [release.yaml]}"), 0o600))
		r.expect(r.run("wait -k "+folder), 0, "task/prod-a in shop is healthy\n")
		r.expect(r.run("get health -o name -k "+folder), 0, "task/prod-a\n")
		r.expect(r.run("wait -f "+folder), 2, "", "use -k "+folder)
		r.expect(r.run("wait -R -f "+filepath.Dir(folder)), 2, "", "use -k "+folder)
		r.expect(r.run("wait -k "+t.TempDir()), 2, "", "kustomization.yaml")
	})

	t.Run("the causes, once each, in every form of output", func(t *testing.T) {
		r := newRelease(t, server, "causes")
		r.Install(t)
		r.put("fine", healthy)
		r.put("a", `spec: {dependsOn: [{name: store}]}, `+progressing)
		r.put("b", `spec: {dependsOn: [{name: store}]}, `+progressing)
		r.put("store", `status: {conditions: [{type: Stalled, status: "True", reason: DiskFull, message: "a\n::error::b\n# c\u001b"}]}`)
		line := "wait --timeout 0 --quiet -f " + r.file("a", "b", "fine")

		summary := filepath.Join(t.TempDir(), "summary.md")
		must(t, os.WriteFile(summary, []byte("An earlier line\n"), 0o600))
		cmd := command.New(t, r.kubeconfig, strings.Fields(line)...)
		cmd.Env = append(cmd.Env, "GITHUB_STEP_SUMMARY="+summary)
		got := command.Start(t, cmd).Wait()
		r.expect(got, 1, "", "Cause: Task/store", "DiskFull", "Task/a", "Task/b")
		if strings.Count(got.Stderr, "Cause:") != 1 || strings.Contains(got.Stderr, "fine") || strings.Contains(got.Stderr, "\n::") {
			t.Errorf("want one cause, as text, and nothing healthy:\n%s", got.Stderr)
		}
		written, err := os.ReadFile(summary)
		must(t, err)
		want := "An earlier line\n### duckwatch wait: timeout, with 1 of 3 done\n\n    " + strings.ReplaceAll(strings.TrimSpace(got.Stderr), "\n", "\n    ") + "\n\n"
		if string(written) != want {
			t.Errorf("the step summary is\n%s\nwant\n%s", written, want)
		}
		r.expect(r.run(line+" -o jsonpath={.items[*].name}:{.causes[*].cause.reason}:{.causes[*].affected[*].name}"), 1, "a b:DiskFull:a b")
	})
}
