//go:build e2e

package refs

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

const examples = "../../../examples"

// admin runs kubectl with full access.
type admin struct {
	*testing.T
	dir string
}

func newAdmin(t *testing.T) admin {
	a := admin{T: t, dir: t.TempDir()}
	must(t, server.WriteKubeconfig(filepath.Join(a.dir, "admin")))
	return a
}

func (a admin) kubectl(args ...string) string {
	a.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig", filepath.Join(a.dir, "admin"), "--cache-dir", a.dir}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		a.Fatalf("kubectl %s: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// runExample runs a controller as its own ServiceAccount until the test ends,
// and checks that it then stops cleanly.
func (a admin) runExample(example, account string) {
	binary, kubeconfig := filepath.Join(a.dir, "controller"), filepath.Join(a.dir, account)
	if out, err := exec.Command("go", "build", "-o", binary, examples+"/"+example).CombinedOutput(); err != nil {
		a.Fatalf("build: %v\n%s", err, out)
	}
	config := server.Config()
	config.BearerToken = a.kubectl("create", "token", account)
	must(a.T, serving.WriteKubeconfig(kubeconfig, "cluster", config))

	var logs bytes.Buffer
	cmd := exec.CommandContext(a.Context(), binary, "--kubeconfig", kubeconfig)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &logs, &logs, fixture.Timeout
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	must(a.T, cmd.Start())
	a.Cleanup(func() {
		_ = cmd.Wait() // it reports the context's end
		if !cmd.ProcessState.Success() || a.Failed() {
			a.Errorf("%s: %s\n%s", example, cmd.ProcessState, &logs)
		}
	})
}

func TestExampleControllers(t *testing.T) {
	for example, kind := range map[string]string{"knative-style": "emitter", "controller-runtime": "forwarder"} {
		t.Run(example, func(t *testing.T) {
			a := newAdmin(t)
			a.kubectl("apply", "-f", examples+"/gateway-crd.yaml", "-f", examples+"/"+example+"/deploy.yaml")
			resource := func(plural string) *fixture.Resource {
				gvr := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: plural}
				must(t, serving.WaitServed(t.Context(), server.Config(), gvr, true))
				return fixture.For(t, server.Config(), gvr)
			}
			gateways, own := resource("gateways"), resource(kind+"s")
			a.kubectl("apply", "-f", examples+"/"+example+"/sample.yaml")
			t.Cleanup(func() { own.Delete(t, "", "sample") })
			put(t, gateways, "", "sibling", "status: {address: 1}")
			put(t, own, "", "bad-uri", "spec: {sink: {uri: '%zz'}}")
			a.runExample(example, kind+"-controller")

			shows := func(parts ...string) {
				t.Helper()
				awaitText(t, func() any { return own.Get(t, "", "sample").Object["status"] }, parts...)
			}
			pointAt := func(apiVersion, kind, rest string) {
				put(t, own, "", "sample", fmt.Sprintf("spec: {sink: {ref: {apiVersion: %s, kind: %s, %s}}}", apiVersion, kind, rest))
			}
			shows("sinkUri:http://front.example.com/events", "status:True")
			put(t, gateways, "", "front", "status: {address: {url: [1]}}")
			shows("reason:Malformed", "status:False", `Gateway.example.com "front"`, "status.address.url: expected")
			if row := a.kubectl("get", kind, "sample", "--no-headers"); strings.Join(strings.Fields(row), " ") != "sample False Malformed" {
				t.Errorf("kubectl shows %q, want no sink and the reason", row)
			}
			put(t, gateways, "", "front", "status: {}")
			shows("reason:NoAddress")
			gateways.Delete(t, "", "front")
			shows("reason:NotFound", `"front" not found`)

			pointAt("v1", "Service", "name: "+kind)
			shows("reason:NotFound", "services")
			put(t, fixture.For(t, server.Config(), services), "", kind, "spec: {ports: [{port: 80}]}")
			shows("sinkUri:http://"+kind+".default.svc.", "status:True")
			pointAt("v1", "Service", "name: x, namespace: kube-system")
			shows("reason:CrossNamespace")

			// A kind that is installed, and then granted, while the controller runs.
			later := fixture.NewKind(t, server.Config(), fixture.Names("Mouse", "mice"))
			pointAt(later.GVK().GroupVersion().String(), "Mouse", "name: m")
			shows("reason:KindNotServed")
			later.Install(t)
			put(t, &later.Resource, "", "m", "status: {address: {url: 'http://mouse'}}")
			shows("reason:Forbidden", "grant list and watch")
			role := kind + "-" + later.GVR().Group
			a.kubectl("create", "clusterrole", role, "--verb=list,watch", "--resource=mice."+later.GVR().Group)
			a.kubectl("create", "clusterrolebinding", role, "--clusterrole="+role, "--serviceaccount=default:"+kind+"-controller")
			shows("sinkUri:http://mouse", "status:True")
		})
	}
}
