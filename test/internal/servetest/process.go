// Package servetest runs duckwatch serve and talks to it, for this module's own
// tests. Its helpers fail the test instead of returning an error.
package servetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// A Process is the built command, serving on loopback.
type Process struct {
	Client
	PID int
	// URLWithToken is what the service printed, unless access is delegated.
	URLWithToken string
	// Stop sends SIGTERM, and returns how the process exited.
	Stop func() error

	logFile string
}

// Start runs duckwatch serve with args, on a free loopback port unless they
// name one, until the test ends. It returns once the port is open.
func Start(t testing.TB, kubeconfig string, args ...string) *Process {
	t.Helper()
	p := &Process{logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.logFile)
	Must(t, err)
	defer log.Close()
	cmd := exec.Command(fixture.Binary(t, "duckwatch"), append([]string{"serve", "--kubeconfig", kubeconfig, "--listen=127.0.0.1:0"}, args...)...)
	cmd.Stderr, cmd.Env = log, append(os.Environ(), fixture.FailOnRace(t))
	Must(t, cmd.Start())
	p.PID, p.HTTP = cmd.Process.Pid, &http.Client{Transport: &http.Transport{}}
	p.Stop = sync.OnceValue(func() error {
		defer time.AfterFunc(fixture.Timeout, func() { _ = cmd.Process.Kill() }).Stop()
		return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
	})
	t.Cleanup(func() {
		p.HTTP.CloseIdleConnections() // the server waits for those that never carried a request
		if err := p.Stop(); err != nil {
			t.Errorf("duckwatch serve: %v", err)
		}
		if t.Failed() {
			t.Logf("the end of the log:\n%s", tail(p.Log(t), 4000))
		}
	})
	fixture.Eventually(t, func() error {
		for line := range bytes.Lines([]byte(p.Log(t))) {
			var entry struct{ Msg, URL, URLWithToken string }
			if json.Unmarshal(line, &entry) == nil && entry.Msg == "Serving" {
				p.URL, p.URLWithToken = entry.URL, entry.URLWithToken
				return nil
			}
		}
		return fmt.Errorf("not serving yet: %s", p.Log(t))
	})
	return p
}

// Log returns what the process has written to stderr.
func (p *Process) Log(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile(p.logFile)
	Must(t, err)
	return string(data)
}

// PeakMegabytes returns the most memory that the process has had resident. It needs Linux.
func (p *Process) PeakMegabytes(t testing.TB) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	Must(t, err)
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kibibytes float64
	_, err = fmt.Sscan(string(rest), &kibibytes)
	Must(t, err)
	return kibibytes * 1024 / 1e6
}

func tail(text string, n int) string { return text[max(0, len(text)-n):] }

// Must fails the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
