//go:build e2e

package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
)

// A pipeline runs the manual's own commands, in a folder that has the chart.
type pipeline struct {
	*testing.T
	kubeconfig, folder string
	// blocks are the manual's code blocks.
	blocks []string
}

func newPipeline(t *testing.T, kubeconfig string) *pipeline {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Fatalf("CONTRIBUTING.md says how to install helm: %v", err)
	}
	p := &pipeline{T: t, kubeconfig: kubeconfig, folder: t.TempDir()}
	must(t, os.CopyFS(filepath.Join(p.folder, "chart"), os.DirFS("testdata/chart")))
	manual, err := os.ReadFile("../../../docs/gate.md")
	must(t, err)
	for _, match := range regexp.MustCompile("(?s)```(?:sh|yaml)\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		p.blocks = append(p.blocks, match[1])
	}
	return p
}

// block returns the first that has text in it.
func (p *pipeline) block(text string) string {
	p.Helper()
	for _, block := range p.blocks {
		if strings.Contains(block, text) {
			return block
		}
	}
	p.Fatalf("the manual has no block with %q", text)
	return ""
}

// step returns the script of a step in the manual's workflow.
func (p *pipeline) step(name string) string {
	p.Helper()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	must(p, yaml.Unmarshal([]byte(p.block("jobs:")), &workflow))
	for _, step := range workflow.Jobs["deploy"].Steps {
		if step.Name == name {
			return step.Run
		}
	}
	p.Fatalf("the manual's workflow has no step %q", name)
	return ""
}

func (p *pipeline) write(name, text string) {
	p.Helper()
	path := filepath.Join(p.folder, name)
	must(p, os.MkdirAll(filepath.Dir(path), 0o700))
	must(p, os.WriteFile(path, []byte(text), 0o600))
}

// run checks a script's status, and that it printed each text.
func (p *pipeline) run(script string, status int, texts ...string) {
	p.Helper()
	duckwatch := command.New(p, p.kubeconfig)
	cmd := exec.Command("bash", "-eo", "pipefail", "-c", script)
	path := strings.Join([]string{filepath.Dir(duckwatch.Path), filepath.Dir(cluster.Kubectl(p)), os.Getenv("PATH")}, string(os.PathListSeparator))
	cmd.Dir, cmd.Env = p.folder, append(duckwatch.Env, "PATH="+path, "GITHUB_STEP_SUMMARY=summary.md")
	got := command.Start(p, cmd).Wait()
	isRight := got.Status == status
	for _, text := range texts {
		isRight = isRight && strings.Contains(got.Stdout+got.Stderr, text)
	}
	if !isRight {
		p.Fatalf("%s\ngave status %d:\n%s%s\nwant status %d and %q", script, got.Status, got.Stdout, got.Stderr, status, texts)
	}
}

func TestTheManualsRecipes(t *testing.T) {
	_, admin := startCluster(t, cluster.Options{Controllers: true, Scheduler: true})
	p := newPipeline(t, admin)
	const (
		healthy = "deployment.apps/web is healthy"
		image   = "kubectl get pods -n shop -l app=web -o jsonpath='{.items[*].spec.containers[*].image}'"
		byLabel = "duckwatch wait -n shop -l app.kubernetes.io/instance=shop --timeout 5m"
	)
	setValues := func(web, migrate, deadline string) {
		p.write("chart/values.yaml", "{smoke: "+cluster.ImageCrashing+", web: '"+web+"', migrate: "+migrate+", deadline: "+deadline+"}")
	}

	t.Log("install")
	setValues("web:1", "migrate", "600")
	p.run(p.block("helm upgrade --install"), 0, healthy, "cronjob.batch/report is healthy", "persistentvolumeclaim/reports waits for its first consumer")
	p.run("helm template shop ./chart | duckwatch wait -f - -n shop", 2, "no object is in namespace shop")

	t.Log("an upgrade after a test has failed")
	p.run("helm test shop -n shop", 1, "smoke")
	setValues("web:2", "migrate", "600")
	p.run(p.step("Upgrade"), 0)
	p.run(p.step("Gate")+"\nkubectl rollout status deploy/web -n shop --watch=false", 0, healthy, "successfully rolled out")
	p.run(byLabel, 0, healthy, "pod/smoke: it is a Helm hook that only tests run")

	t.Log("a broken upgrade, and its rollback")
	setValues(cluster.ImageMissing+":3", "migrate", "3")
	p.run(p.step("Upgrade"), 0)
	p.run(p.step("Gate"), 3, "ProgressDeadlineExceeded", "Cause: Pod/web-", "ImagePullBackOff")
	p.run(p.step("Roll back")+"\n"+image, 0, "web:2 web:2")
	p.run("cat summary.md", 0, "### duckwatch wait: failed", "ImagePullBackOff")

	t.Log("an upgrade whose hook fails, and its rollback")
	setValues("web:4", cluster.ImageCrashing, "600")
	p.run(p.step("Upgrade"), 1, "migrate")
	p.run(p.step("Roll back"), 0)
	p.run("helm template shop ./chart -n shop | duckwatch wait -f - -n shop", 3, "job.batch/migrate: failed", "it is a Helm hook (pre-install, pre-upgrade)")

	t.Log("uninstall")
	p.run(p.block("helm uninstall")+"\nkubectl get -n shop deploy,cronjob,service", 0, "persistentvolumeclaim/reports: it exists, and Helm keeps it", "No resources found")

	t.Log("the other recipes")
	p.write("app/web.yaml", deployment("web:1", ""))
	p.run(p.block("kubectl apply -f app/"), 0, healthy)
	p.write("app/kustomization.yaml", "resources: [web.yaml]")
	p.write("overlays/prod/kustomization.yaml", "{resources: [../../app], namespace: shop, namePrefix: prod-}")
	p.run(p.block("kubectl apply -k"), 0, "deployment.apps/prod-web in shop is healthy")
}
