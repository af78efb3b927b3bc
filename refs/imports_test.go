package refs_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestLinksNoFramework(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "k8s.io/client-go/discovery") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, heavy := range []string{"sigs.k8s.io/controller-runtime", "go.opentelemetry.io/", "go.etcd.io/", "k8s.io/apiserver"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("refs links %s", heavy)
		}
	}
}
