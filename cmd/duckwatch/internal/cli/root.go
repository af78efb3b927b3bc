// Package cli is the duckwatch command line. Each command resolves its inputs,
// validates them and then runs, writing data to stdout and the rest to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"

	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/internal/version"
)

// The exit statuses other than 0. The highest one that applies is used.
const (
	exitFinding    = 1 // an object is malformed, a schema fails, wait timed out, or why found fault
	exitIncomplete = 2 // the command could not do all that was asked
	exitFailed     = 3 // wait ended early, because an object has failed
)

// An app is what every command shares: the streams, the global flags and the exit status.
type app struct {
	genericiooptions.IOStreams
	// name is how the user runs the program: duckwatch, or kubectl duck.
	name       string
	connection *genericclioptions.ConfigFlags
	duckFiles  []string
	ruleFiles  []string
	// ignoresWarnings drops the server's, for a command that reads kinds unasked.
	ignoresWarnings bool
	contexts        []string

	// These are set in the copy that each context of --contexts gets.
	cluster       string
	clientConfig  clientcmd.ClientConfig
	wrapTransport transport.WrapperFunc

	*console
}

// A console is the part of an app that all its clusters share.
type console struct {
	mu     sync.Mutex // guards status and progress, and orders writes to ErrOut
	status int
	// progress is the line that ErrOut shows now, if it is a terminal.
	progress string
}

// Main runs the command line in args, which starts with the program's name,
// and returns its exit status. An error that a command returns is printed, and
// gives status 2.
func Main(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	klog.SetLogger(logr.Discard()) // client-go logs what it also returns
	streams.Out, streams.ErrOut = untilInterrupted(ctx, streams.Out), untilInterrupted(ctx, streams.ErrOut)
	a := &app{IOStreams: streams, name: "duckwatch", connection: newConnectionFlags(), console: &console{}}
	program := strings.TrimSuffix(filepath.Base(args[0]), ".exe")
	if program == "kubectl-duck" || program == "kubectl_complete-duck" {
		a.name = "kubectl duck"
	}
	args = args[1:]
	if program == "kubectl_complete-duck" { // how kubectl asks a plugin for completions
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}

	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	cmd, err := root.ExecuteContextC(ctx)
	a.showProgress("")
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE):
	case ctx.Err() != nil:
		a.raise(exitIncomplete)
	case isUsage || cmd == root:
		a.fail(fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath()))
	default:
		a.fail(err)
	}
	return a.status
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "duckwatch",
		Short: "See Kubernetes objects of many kinds through the shapes that they share",
		Long: `A duck is a partial shape that many Kubernetes kinds share, such as "has
status.address.url". These commands read every kind that has the shape as one.

Exit status: 0 if all is well; 1 if an object is malformed, a schema cannot hold
the duck, a wait timed out or the object of why is not healthy; 2 if not all that
was asked could be done; 3 if a wait ended early because an object has failed.`,
		Version:       version.String(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })

	a.connection.AddFlags(root.PersistentFlags())
	a.addCatalogFlags(root)

	a.completeConnectionFlags(root)

	root.AddCommand(a.getCommand(), a.watchCommand(), a.ducksCommand(), a.explainCommand(), a.checkCommand(), a.waitCommand(), a.whyCommand())
	root.AddCommand(a.serveCommand(), a.versionCommand())
	return root
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  usage(cobra.NoArgs),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.Out, "duckwatch version", version.String())
			return err
		},
	}
}

// examples indents the examples of a command, and names the program as the user runs it.
func (a *app) examples(text string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "duckwatch ", a.name+" "), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight("  "+line, " ")
	}
	return strings.Join(lines, "\n")
}

// A usageError is a mistake in the command line, so its message points to the help.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// usage makes the errors of check usage errors.
func usage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// raise sets the exit status, unless it is higher already.
func (a *app) raise(status int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = max(a.status, status)
}

// fail reports something that could not be done, while the command goes on.
func (a *app) fail(err error) {
	a.raise(exitIncomplete)
	a.notef("error: %s", a.about(err.Error()))
}

// hasFailed reports whether fail has been called.
func (a *app) hasFailed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status == exitIncomplete
}

// runnerCommands escapes what the runners of GitHub and Azure obey anywhere in a line of a log.
var runnerCommands = strings.NewReplacer("##[", `##\x5b`, "##vso[", `##vso\x5b`)

// notef writes a line to stderr, above any progress.
func (a *app) notef(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	text := runnerCommands.Replace(printable.Text(fmt.Sprintf(format, args...))) + "\n"
	if a.progress != "" {
		text = eraseLine + text + a.progress
	}
	_, _ = fmt.Fprint(a.ErrOut, text) // there is nowhere left to report a failure
}
