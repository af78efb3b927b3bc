package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const startTimeout = 3 * time.Minute

// Kubectl returns the path of kubectl, and fails the test if there is none.
func Kubectl(t testing.TB) string {
	t.Helper()
	path, err := find("kubectl")
	must(t, err)
	return path
}

func find(name string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("no %s in KUBEBUILDER_ASSETS or on PATH; CONTRIBUTING.md says how to install it: %w", name, err)
	}
	return path, nil
}

// process is a child process that does not outlive this one.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	exitErr error // Set before exited closes.
}

func startProcess(binary string, args []string, logPath string) (*process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // The child writes to its own copy.

	p := &process{cmd: exec.Command(binary, args...), logPath: logPath, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := guard(p.cmd.Process)
	if err != nil {
		return nil, errors.Join(err, p.cmd.Process.Kill(), p.cmd.Wait())
	}
	go func() {
		defer close(p.exited)
		defer dismiss()
		p.exitErr = p.cmd.Wait()
	}()
	return p, nil
}

// guard starts a shell that kills child when its standard input closes, which
// happens however this process ends. Unlike Pdeathsig, it also works on macOS.
func guard(child *os.Process) (dismiss func(), err error) {
	shell := exec.Command("sh", "-c", `read -r line; kill -9 "$0"`, strconv.Itoa(child.Pid))
	if _, err := shell.StdinPipe(); err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = shell.Process.Kill()
		_ = shell.Wait()
	}, nil
}

// await runs ready, and gives up with the end of the log if the process exits.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- ready(ctx) }()

	var err error
	select {
	case err = <-done:
	case <-p.exited:
		cancel()
		<-done
		err = errors.Join(errors.New("it exited before it was ready"), p.exitErr)
	}
	if err == nil {
		return nil
	}
	log, readErr := os.ReadFile(p.logPath)
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return errors.Join(fmt.Errorf("%w\nits log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-15):], "\n")), readErr)
}

// kill ends the process, if there is one, and waits for it.
func (p *process) kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // It fails only if the process has ended.
		<-p.exited
	}
}
