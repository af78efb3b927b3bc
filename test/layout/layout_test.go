// Package layout checks what imports and links what.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/duckwatch/duckwatch/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestWhatLinksWhat(t *testing.T) {
	const etcd = "go.etcd.io/"
	heavy := []string{etcd, "k8s.io/apiserver/", "github.com/spf13/cobra", "sigs.k8s.io/controller-runtime", "go.opentelemetry.io/", "github.com/prometheus/"}
	for pkg, forbidden := range map[string][]string{
		"duck":             append([]string{"k8s.io/client-go/rest"}, heavy...),
		"apis":             append([]string{"github.com/google/cel-go"}, heavy...),
		"apis/celrules":    heavy,
		"watchproxy":       heavy,
		"kinds":            heavy,
		"informerfactory":  heavy,
		"follow":           heavy,
		"why":              heavy,
		"refs":             heavy,
		"gate":             heavy,
		"refs/knative":     {etcd, "sigs.k8s.io/controller-runtime"},
		"refs/ctrlruntime": {etcd, "knative.dev/pkg/injection"},
		"cmd/duckwatch":    {etcd, "sigs.k8s.io/controller-runtime"},
	} {
		for _, dependency := range goList(t, "-deps", module+pkg) {
			if slices.ContainsFunc(forbidden, func(prefix string) bool { return strings.HasPrefix(dependency, prefix) }) {
				t.Errorf("%s links %s", pkg, dependency)
			}
		}
	}
}

// layers runs from the bottom up. A package belongs to the first that it is under.
var layers = [][]string{
	{"internal"},
	{"duck"},
	{"apis"},
	{"watchproxy"},
	{"kinds"},
	{"informerfactory"},
	{"follow", "why"},
	{"refs"},
	{"gate"},
	{"cmd/duckwatch"},
	{"test", "examples", "cmd/duckpond"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", module+folder+"/") })
	})
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		pkg, imports, _ := strings.Cut(line, " ")
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for imported := range strings.FieldsSeq(imports) {
			if layerOf(imported) > layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}
