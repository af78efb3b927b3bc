//go:build linux

package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// BenchmarkWait measures the whole command on a healthy release in one file: its
// CPU time, and its peak of resident memory.
func BenchmarkWait(b *testing.B) {
	for _, size := range []struct{ kinds, namespaces, each int }{{300, 1, 30}, {5, 2000, 1}} {
		objects := size.kinds * size.namespaces * size.each
		b.Run(fmt.Sprintf("objects=%d/kinds=%d/namespaces=%d", objects, size.kinds, size.namespaces), func(b *testing.B) {
			server, kubeconfig, resources := pondOf(b, size.kinds)
			var release strings.Builder
			for _, resource := range resources {
				kind := fixture.For(b, server.Config(), resource)
				kind.PutMany(b, size.namespaces*size.each, func(i int) map[string]any {
					obj := manifestOf(kind.GVK(), i, i/size.each)
					fmt.Fprintf(&release, "---\n{%s}\n", obj)
					return fixture.YAML(b, "{"+obj+", "+healthy+"}")
				})
			}
			file := filepath.Join(b.TempDir(), "release.yaml")
			must(b, os.WriteFile(file, []byte(release.String()), 0o600))

			var seconds, megabytes float64
			for b.Loop() {
				cmd := command.New(b, kubeconfig, "wait", "-f", file, "--timeout", "5m")
				out := &meter{cmd: cmd}
				cmd.Stdout = out
				if got := command.Start(b, cmd).Wait(); got.Status != 0 || out.lines != objects || out.peakKiB == 0 {
					b.Fatalf("status %d, %d lines and a peak of %d KiB:\n%s", got.Status, out.lines, out.peakKiB, got.Stderr)
				}
				seconds += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
				megabytes = max(megabytes, float64(out.peakKiB)*1024/1e6)
			}
			b.ReportMetric(seconds/float64(b.N), "cpu-s/op")
			b.ReportMetric(megabytes, "peak-MB")
		})
	}
}

func manifestOf(kind schema.GroupVersionKind, name, namespace int) string {
	return fmt.Sprintf(`apiVersion: %s, kind: %s, metadata: {name: o%d, namespace: n%d, labels: {app.kubernetes.io/instance: shop}}, spec: {field0: a, field1: b, field2: c}`,
		kind.GroupVersion(), kind.Kind, name, namespace)
}

// A meter reads the command's peak while that is held up printing its result. The
// usage of a process that has ended would include its parent's peak, and so the server's.
type meter struct {
	cmd            *exec.Cmd
	lines, peakKiB int
}

func (m *meter) Write(data []byte) (int, error) {
	m.lines += strings.Count(string(data), "\n")
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.cmd.Process.Pid)) // it may have ended
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		_, _ = fmt.Sscan(rest, &m.peakKiB) // the caller checks that there is one
	}
	return len(data), nil
}
