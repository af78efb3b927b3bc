// Package command runs the built duckwatch binary as a user would.
package command

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// New returns duckwatch with an environment that names no cluster but that of
// kubeconfig, which may be empty.
func New(t testing.TB, kubeconfig string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(fixture.Binary(t, "duckwatch"), args...)
	home := t.TempDir()
	if kubeconfig == "" {
		kubeconfig = filepath.Join(home, "absent")
	}
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, fixture.FailOnRace(t)}
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs duckwatch to its end. line holds its arguments, split at spaces.
func Run(t testing.TB, kubeconfig, line string) Result {
	t.Helper()
	return Start(t, New(t, kubeconfig, strings.Fields(line)...)).Wait()
}

// Expect fails the test unless the status is right, stdout is exactly the given
// text, and stderr has each of inStderr or, with none, is empty.
func (r Result) Expect(t testing.TB, status int, stdout string, inStderr ...string) {
	t.Helper()
	ok := r.Status == status && r.Stdout == stdout && (len(inStderr) > 0 || r.Stderr == "")
	for _, part := range inStderr {
		ok = ok && strings.Contains(r.Stderr, part)
	}
	if !ok {
		t.Errorf("got status %d, stdout:\n%sstderr:\n%swant status %d, stdout:\n%sand in stderr: %q", r.Status, r.Stdout, r.Stderr, status, stdout, inStderr)
	}
}

// A Process is a running command, which is killed when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Start starts cmd, and collects those of its outputs that are not set.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the status is in ProcessState
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has usually ended
		<-p.exited
	})
	return p
}

// Await waits until stdout or stderr holds text.
func (p *Process) Await(text string) {
	p.t.Helper()
	fixture.Eventually(p.t, func() error {
		if all := p.stdout.String() + p.stderr.String(); !strings.Contains(all, text) {
			return fmt.Errorf("no %q in the output:\n%s", text, all)
		}
		return nil
	})
}

// Interrupt presses Ctrl-C, and waits.
func (p *Process) Interrupt() Result {
	p.t.Helper()
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatalf("interrupt: %v\n%s", err, p.stderr.String())
	}
	return p.Wait()
}

// Wait waits for the command to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(fixture.Timeout):
		p.t.Fatalf("%v is still running:\n%s%s", p.cmd.Args[1:], p.stdout.String(), p.stderr.String())
	}
	return Result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
