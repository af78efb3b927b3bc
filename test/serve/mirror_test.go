package serve

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestMirrorLosesNothingToARestart(t *testing.T) {
	r := newRig(t)
	binary := filepath.Join(t.TempDir(), "mirror")
	if out, err := exec.Command("go", "build", "-o", binary, "../../examples/mirror").CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, out)
	}
	widgets, gadgets := r.install(t), r.install(t, fixture.Names("Gadget", "gadgets"))
	for _, name := range []string{"kept", "gone"} {
		put(t, widgets, `name: `+name+`, namespace: one`, ready)
		put(t, gadgets, `name: `+name+`, namespace: one`, ready)
	}
	put(t, gadgets, `name: other, namespace: two`, ready)
	one, two := r.start(t, "--namespaces=one"), r.start(t, "--namespaces=two")
	mirror := command.Start(t, exec.Command(binary, one.URL+"/ducks/addressable", two.URL+"/ducks/addressable"))
	mirror.Await("\ncomplete, with 5 objects")

	must(t, one.Stop())
	widgets.Delete(t, "one", "gone")
	gadgets.Delete(t, "one", "gone")
	refusal := r.proxy.Add(faultproxy.Rule{Resource: gadgets.GVR(), Namespace: "one", Fault: faultproxy.Status(403)})
	r.start(t, "--namespaces=one", "--listen", strings.TrimPrefix(one.URL, "http://"))
	mirror.Await("drop Widget \"one/gone\"\nincomplete, with 4 objects")
	refusal.Remove()
	mirror.Await("drop Gadget \"one/gone\"\ncomplete, with 3 objects")

	lines := strings.Split(mirror.Interrupt().Stdout, "\n")
	if drops := slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "drop") }); len(drops) != 2 {
		t.Errorf("got %q, want only the two that were deleted", drops)
	}
}
