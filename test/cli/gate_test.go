package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

// The statuses of a custom object.
const (
	healthy     = `status: {conditions: [{type: Ready, status: "True"}]}`
	progressing = `status: {conditions: [{type: Reconciling, status: "True", reason: Working}]}`
	failed      = `status: {conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True", reason: Stuck}]}`
	degraded    = `status: {conditions: [{type: Degraded, status: "True", reason: Limping}]}`
	succeeded   = `status: {conditions: [{type: Succeeded, status: "True"}]}`
	aborted     = `status: {conditions: [{type: Succeeded, status: "False", reason: Aborted}]}`
	suspended   = `spec: {suspend: true}, status: {conditions: [{type: Ready, status: Unknown}]}`
)

// A release is one test's own kind, Task, in its own group and behind its own proxy.
type release struct {
	*fixture.Kind
	t          *testing.T
	server     *pond.Server
	proxy      *faultproxy.Proxy
	kubeconfig string
	group      string
}

func newRelease(t *testing.T, server *pond.Server, group string) *release {
	t.Parallel()
	r := &release{t: t, server: server, group: group + ".example", proxy: faultproxy.New(t, server.Config(), faultproxy.Options{})}
	r.Kind = fixture.NewKind(t, server.Config(), fixture.Group(r.group), fixture.Names("Task", "tasks"), fixture.StatusSubresource())
	r.kubeconfig = r.proxy.Kubeconfig(t)
	return r
}

// put takes further metadata after the name.
func (r *release) put(name, content string) *unstructured.Unstructured {
	r.t.Helper()
	return r.PutYAML(r.t, fmt.Sprintf(`{metadata: {name: %s, labels: {release: %s}}, %s}`, name, r.group, content))
}

// file writes a manifest with a Task for each text, which starts with its name.
func (r *release) file(metadata ...string) string {
	text := ""
	for _, m := range metadata {
		text += fmt.Sprintf("---\n# Source: chart/templates/task.yaml\n{apiVersion: %s/v1, kind: Task, metadata: {name: %s}}\n", r.group, m)
	}
	path := filepath.Join(r.t.TempDir(), "release.yaml")
	must(r.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// expand puts the release's own names into a text.
func (r *release) expand(text string) string {
	return strings.NewReplacer("task/", "task."+r.group+"/", "TASKS", "tasks."+r.group, "LABEL", "release="+r.group).Replace(text)
}

func (r *release) run(line string) command.Result {
	return command.Run(r.t, r.kubeconfig, r.expand(line))
}

// start returns once the wait has told of progress with the text.
func (r *release) start(line, text string) *command.Process {
	r.t.Helper()
	p := start(r.t, r.kubeconfig, r.expand(line)+" --timeout 5m")
	p.Await(r.expand(text))
	return p
}

func (r *release) expect(got command.Result, status int, stdout string, inStderr ...string) {
	r.t.Helper()
	for i, text := range inStderr {
		inStderr[i] = r.expand(text)
	}
	got.Expect(r.t, status, r.expand(stdout), append(inStderr, "")...)
}

func (r *release) patch(name, patch string) {
	r.t.Helper()
	_, err := r.Client("").Patch(r.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(r.t, err)
}

func TestTheGate(t *testing.T) {
	server, _ := newPond(t)

	t.Run("it waits for the kind, the object and its health", func(t *testing.T) {
		r := newRelease(t, server, "late")
		byFile := r.start("wait -f "+r.file("a", "b, namespace: other"), "task/a in default: the server does not serve its kind")
		byName := r.start("wait TASKS/a", "doesn't have a resource type")
		r.Install(t)
		byFile.Await("b in other: it does not exist")
		r.put("a", healthy)
		r.PutYAML(t, `{metadata: {name: b, namespace: other}}`)
		byFile.Await("b in other: unknown")
		r.PutYAML(t, `{metadata: {name: b, namespace: other}, `+healthy+`}`)
		r.expect(byFile.Wait(), 0, "task/a in default is healthy\ntask/b in other is healthy\n")
		r.expect(byName.Wait(), 0, "task/a is healthy\n")
	})

	t.Run("a failure ends it, however brief", func(t *testing.T) {
		r := newRelease(t, server, "failure")
		r.Install(t)
		r.put("a", progressing)
		r.put("b", progressing)
		wait := r.start("wait -o json -f "+r.file("a", "b"), "task/b: progressing")
		r.put("b", failed)
		r.Delete(t, "", "b")
		got := wait.Wait()
		var result struct {
			Result string
			Items  []struct{ Name, Outcome, Health, Reason string }
		}
		must(t, json.Unmarshal([]byte(got.Stdout), &result))
		if want := "{failed [{a waiting progressing Working} {b failed failed Stuck}]}"; got.Status != 3 || fmt.Sprint(result) != want {
			t.Errorf("got %+v, want status 3 and %s", got, want)
		}

		r.put("a", failed)
		r.expect(r.run("wait TASKS/a --timeout 5m"), 3, "", "task/a: failed (Stuck", "duckwatch why TASKS/a -n default")
		r.expect(r.run("wait TASKS/a --timeout 0 --fail-fast=false"), 1, "", "task/a: failed (Stuck")
		r.expect(r.run("wait TASKS/a --for condition=Stalled"), 0, "task/a has Stalled=True\n")
		r.expect(r.run("wait conditions TASKS/a --timeout 0"), 1, "", "task/a: not-ready")
		r.expect(r.run("wait conditions TASKS/a --timeout 5m --fail-fast"), 3, "", "task/a: failed")
	})

	t.Run("a suspended object blocks unless it is allowed", func(t *testing.T) {
		r := newRelease(t, server, "paused")
		r.Install(t)
		r.put("a", suspended)
		r.expect(r.run("wait TASKS/a --timeout 0"), 1, "", "task/a: suspended", "--allow-suspended")
		r.expect(r.run("wait TASKS/a --allow-suspended"), 0, "task/a is suspended\n")
	})

	t.Run("a task that had finished counts once it is removed, and what just left is named", func(t *testing.T) {
		r := newRelease(t, server, "removal")
		r.Install(t)
		for _, name := range []string{"brief", "held", "last", "lost", "relabelled"} {
			r.put(name, progressing)
		}
		byLabel := r.start("wait health TASKS -l LABEL", "task/relabelled: progressing")
		byFile := r.start("wait -f "+r.file("brief", "held", "lost"), "task/lost: progressing")
		r.put("brief", succeeded)
		r.Delete(t, "", "brief")
		r.put("held", succeeded)
		r.patch("held", `{"metadata": {"finalizers": ["test.example/hold"]}}`)
		defer r.patch("held", `{"metadata": {"finalizers": null}}`)
		must(t, r.Client("").Delete(t.Context(), "held", metav1.DeleteOptions{}))
		r.Delete(t, "", "lost")
		r.patch("relabelled", `{"metadata": {"labels": null}}`)
		r.put("last", healthy)

		const removed = "task/brief is healthy (since removed)\ntask/held is healthy (since removed)\n"
		r.expect(byLabel.Wait(), 0, removed+"task/last is healthy\n", "note: task/lost: it left the selection without", "note: task/relabelled: it left")
		byFile.Await("lost: it was removed without meeting the goal")
		r.put("lost", healthy)
		r.expect(byFile.Wait(), 0, removed+"task/lost is healthy\n")
		r.expect(r.run("wait TASKS/held --timeout 0"), 1, "", "task/held: terminating")
	})

	t.Run("deletion", func(t *testing.T) {
		r := newRelease(t, server, "deletion")
		file := r.file("a", "b")
		const neverSeen = " is absent, but the wait never saw it in namespace default\n"
		r.expect(r.run("wait --for delete -f "+file), 0, "task/a"+neverSeen+"task/b"+neverSeen)
		r.expect(r.run("wait --for delete TASKS/a"), 2, "", "doesn't have a resource type")
		r.Install(t)
		r.put("a", failed)
		r.put("b", healthy)
		r.expect(r.run("wait --for delete TASKS/a -n elsewhere"), 0, "TASKS/a is absent, but the wait never saw it in namespace elsewhere\n")
		r.expect(r.run("wait health TASKS --for delete -l LABEL -n elsewhere"), 0, "", "note: the wait never saw an object in namespace elsewhere")
		miscased := filepath.Join(t.TempDir(), "miscased.yaml")
		must(t, os.WriteFile(miscased, []byte("{apiVersion: "+r.group+"/v1, kind: task, metadata: {name: a}}"), 0o600))
		r.expect(r.run("wait --for delete --timeout 0 -f "+miscased), 1, "", "task/a: its deletion has not begun")
		byFile, byLabel := r.start("wait --for delete -f "+file, "task/b: its deletion has not begun"), r.start("wait health TASKS --for delete -l LABEL", "task/b")
		r.Delete(t, "", "a")
		r.put("a", healthy) // another object
		r.Delete(t, "", "b")
		r.expect(byFile.Wait(), 0, "task/a is gone\ntask/b is gone\n")
		byLabel.Await("b is gone")
		r.Delete(t, "", "a")
		r.expect(byLabel.Wait(), 0, "task/a is gone\ntask/b is gone\n")

		refusal := r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
		if r.expect(r.run("wait --for delete -f "+file), 2, "", "grant list and watch"); refusal.Hits() == 0 {
			t.Error("nothing was refused")
		}
	})

	t.Run("only a kind that has no status is healthy without one", func(t *testing.T) {
		r := newRelease(t, server, "status")
		withSchema := func(members map[string]apiextensionsv1.JSONSchemaProps) fixture.Option {
			return func(crd *apiextensionsv1.CustomResourceDefinition) {
				crd.Spec.Versions[0].Subresources = nil
				crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: members}
			}
		}
		r.Install(t, withSchema(nil))
		r.PutYAML(t, `{metadata: {name: a}}`)
		r.expect(r.run("wait -f "+r.file("a")), 0, "task/a is healthy\n")
		r.expect(r.run("get health -o jsonpath={.status.health} -f "+r.file("a")), 0, "healthy")
		r.Uninstall(t)
		r.Install(t, withSchema(map[string]apiextensionsv1.JSONSchemaProps{"status": {Type: "object"}}))
		r.PutYAML(t, `{metadata: {name: a}}`)
		r.expect(r.run("wait --timeout 0 -f "+r.file("a")), 1, "", "task/a: unknown")
	})

	t.Run("a stale kind is no evidence", func(t *testing.T) {
		r := newRelease(t, server, "stale")
		r.Install(t)
		others := fixture.Install(t, server.Config(), fixture.Group(r.group), fixture.Names("Other", "others"), fixture.StatusSubresource())
		r.put("a", healthy)
		wait := r.start("wait TASKS/a others."+r.group+"/b", "task/a is healthy")
		outage := r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Fault: faultproxy.Status(http.StatusServiceUnavailable)})
		r.proxy.CutConnections()
		wait.Await("may be out of date")
		r.put("a", failed)
		others.PutYAML(t, `{metadata: {name: b}, `+healthy+`}`)
		wait.Await("/b is healthy")
		outage.Remove()
		r.expect(wait.Wait(), 3, "other."+r.group+"/b is healthy\n", "task/a: failed")
	})

	t.Run("a dead conversion webhook is named", func(t *testing.T) {
		r := newRelease(t, server, "webhook")
		r.Install(t)
		r.put("a", healthy)
		r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Verbs: faultproxy.AnyWatch, Fault: faultproxy.Answer(apierrors.NewTooManyRequests("storage is (re)initializing", 30))})
		r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Verbs: faultproxy.List, Fault: faultproxy.Answer(apierrors.NewInternalError(errors.New("conversion webhook failed")))})
		r.start("wait -f "+r.file("a"), "conversion webhook failed")
		start(t, r.kubeconfig, r.expand("watch health TASKS")).Await("conversion webhook failed")
	})
}

func TestAGapInDiscoveryHoldsTheGate(t *testing.T) {
	server, _ := newPond(t)
	r := newRelease(t, server, "gap")
	r.Install(t)
	r.put("a", progressing)
	wait := r.start("wait -n default -l LABEL", "task/a: progressing")
	outage := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	hidden := fixture.Install(t, server.Config(), fixture.Group("hidden.example"), fixture.Names("Hidden", "hiddens"), fixture.StatusSubresource())
	hidden.PutYAML(t, `{metadata: {name: h, labels: {release: gap.example}}, `+failed+`}`)
	wait.Await("warning: discover")
	r.put("a", healthy)
	wait.Await("a is healthy")
	outage.Remove()
	r.expect(wait.Wait(), 3, "task/a is healthy\n", "hidden.example/h: failed")
}

func TestTheGateLooksForNewKindsBeforeItOpens(t *testing.T) {
	server, _ := newPond(t)
	r := newRelease(t, server, "new")
	r.Install(t)
	r.put("a", progressing)
	r.proxy.Add(faultproxy.Rule{Resource: kinds.CRDs, Verbs: faultproxy.AnyWatch, Fault: faultproxy.Status(http.StatusForbidden)})
	wait := r.start("wait -n default -l LABEL", "task/a: progressing")
	late := fixture.Install(t, server.Config(), fixture.Group("late.example"), fixture.Names("Late", "lates"), fixture.StatusSubresource())
	late.PutYAML(t, `{metadata: {name: l, labels: {release: new.example}}, `+failed+`}`)
	r.put("a", healthy)
	if got := wait.Wait(); got.Status != 3 || !strings.Contains(got.Stderr, "late.example/l: failed") {
		t.Errorf("got %+v, want status 3 for the new kind's object", got)
	}
}
