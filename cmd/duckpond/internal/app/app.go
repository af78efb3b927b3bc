// Package app is the duckpond command.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/duckwatch/duckwatch/cmd/duckpond/internal/samples"
	"github.com/duckwatch/duckwatch/internal/version"
	"github.com/duckwatch/duckwatch/test/pond"
)

const about = `duckpond runs a real Kubernetes API server for custom resources on loopback,
with a few sample kinds whose objects change every second or two.

When it is ready it writes a kubeconfig and prints that file's path on standard
output. It deletes the file, and all data, when it stops.`

type options struct {
	kubeconfig string
	samples    bool
	release    bool
	duration   time.Duration
	verbose    bool

	logLevel zap.AtomicLevel
}

// Command returns the command. It sets logLevel, the level of klog's logger.
func Command(logLevel zap.AtomicLevel) *cobra.Command {
	o := options{logLevel: logLevel}
	cmd := &cobra.Command{
		Use:           "duckpond",
		Long:          about,
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.SetVersionTemplate("duckpond {{.Version}}\n")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see duckpond --help", err) })
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "write the kubeconfig to this `path`, which must not exist (default: a new temporary file)")
	flags.BoolVar(&o.samples, "samples", true, "install the sample kinds and keep changing their objects")
	flags.BoolVar(&o.release, "release", false, "also act out a release in the namespace staging, which fails after five seconds")
	flags.DurationVar(&o.duration, "duration", 0, "stop this long after becoming ready, such as 30s (default: run until interrupted)")
	flags.BoolVar(&o.verbose, "verbose", false, "show the API server's log")
	return cmd
}

func (o options) validate() error {
	if o.duration < 0 {
		return fmt.Errorf("--duration %v is negative", o.duration)
	}
	if o.release && !o.samples {
		return errors.New("--release needs the samples")
	}
	if o.kubeconfig == "" {
		return nil
	}
	if _, err := os.Lstat(o.kubeconfig); err == nil {
		return fmt.Errorf("--kubeconfig %s exists, and duckpond never overwrites a file; name a new one", o.kubeconfig)
	}
	if _, err := os.Stat(filepath.Dir(o.kubeconfig)); err != nil {
		return fmt.Errorf("--kubeconfig %s: %w", o.kubeconfig, err)
	}
	return nil
}

func (o options) run(ctx context.Context, stdout, stderr io.Writer) (err error) {
	if err := o.validate(); err != nil {
		return err
	}
	if !o.verbose {
		// The server logs errors whenever a client hangs up. Real ones reach the client.
		o.logLevel.SetLevel(zap.FatalLevel)
	}
	if o.kubeconfig == "" {
		dir, err := os.MkdirTemp("", "duckpond-")
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(dir) }()
		o.kubeconfig = filepath.Join(dir, "kubeconfig")
	}

	server, err := pond.Start(ctx, pond.Options{Verbose: o.verbose})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	return o.serve(ctx, server, stdout, stderr)
}

func (o options) serve(ctx context.Context, server *pond.Server, stdout, stderr io.Writer) (err error) {
	var story *samples.Story
	if o.samples {
		if story, err = samples.Install(ctx, server); err == nil && o.release {
			err = story.BeginRelease(ctx, server)
		}
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}

	if err := server.WriteKubeconfig(o.kubeconfig); err != nil {
		return err
	}
	defer func() {
		if removeErr := os.Remove(o.kubeconfig); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}()
	fmt.Fprintf(stderr, "duckpond is serving at %s until %s. Set KUBECONFIG to:\n", server.Config().Host, o.end())
	if _, err := fmt.Fprintln(stdout, o.kubeconfig); err != nil {
		return err
	}

	if o.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.duration)
		defer cancel()
	}
	if story != nil {
		story.Play(ctx, func(err error) { fmt.Fprintln(stderr, "duckpond:", err) })
	}
	<-ctx.Done()
	return nil
}

func (o options) end() string {
	if o.duration > 0 {
		return time.Now().Add(o.duration).Format(time.TimeOnly)
	}
	return "Ctrl-C"
}

// unlessEnded drops the error of a step that an interrupt cut short.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
