package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/internal/manifest"
)

// fileFlags are kubectl's flags for reading objects from files.
type fileFlags struct {
	// paths has those of -k too, which kustomizations then marks.
	paths, kustomizations []string
	manifest.Options
}

func (f *fileFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().FuncP("filename", "f", "A `file`, a folder, or - for stdin, in YAML or JSON; may be repeated", func(path string) error {
		if _, err := os.Stat(path); err == nil {
			f.paths = append(f.paths, path)
		} else {
			f.paths = append(f.paths, strings.Split(path, ",")...)
		}
		return nil
	})
	cmd.Flags().FuncP("kustomize", "k", "A `folder` with a kustomization, built as kubectl does; may be repeated", func(dir string) error {
		f.paths, f.kustomizations = append(f.paths, dir), append(f.kustomizations, dir)
		return nil
	})
	cmd.Flags().BoolVarP(&f.Recursive, "recursive", "R", false, "Read the folders within a folder too")
	_ = cmd.MarkFlagFilename("filename", manifest.Extensions...) // these fail only for an unknown flag
	_ = cmd.MarkFlagDirname("kustomize")
}

// read yields the files of each path in turn.
func (f fileFlags) read(stdin io.Reader) iter.Seq[manifest.File] {
	return func(yield func(manifest.File) bool) {
		for _, path := range f.paths {
			files := manifest.Files([]string{path}, stdin, f.Options)
			if slices.Contains(f.kustomizations, path) {
				files = slices.Values([]manifest.File{kustomize(path)})
			}
			for file := range files {
				if !yield(file) {
					return
				}
			}
		}
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// checkSources requires files or resources, and not both.
func (a *app) checkSources(f fileFlags, resources []string, form string) error {
	switch {
	case len(f.paths) == 0 && len(resources) == 0:
		return usagef("give %s, or -f and a file", form)
	case len(f.paths) > 0 && len(resources) > 0:
		return usagef("give %s or -f, not both; each file needs its own -f, or give their folder", form)
	case slices.Contains(f.paths, manifest.Stdin) && slices.Contains(a.duckFiles, manifest.Stdin):
		return usagef("-f and --ducks cannot both read stdin")
	case slices.Contains(f.paths, manifest.Stdin) && slices.Contains(a.ruleFiles, manifest.Stdin):
		return usagef("-f and --health-rules cannot both read stdin")
	}
	return nil
}

// objectsIn is scan for a command that keeps much of what it reads, prints, and
// ends. The memory limit for reading files stays to that end.
func (a *app) objectsIn(ctx context.Context, f fileFlags) iter.Seq2[string, *unstructured.Unstructured] {
	manifest.CollectEarly()
	return a.scan(ctx, f)
}

// scan yields each object with the name of its file, and reports the files that are bad.
func (a *app) scan(ctx context.Context, f fileFlags) iter.Seq2[string, *unstructured.Unstructured] {
	return func(yield func(string, *unstructured.Unstructured) bool) {
		for file := range interruptible(ctx, f.read(a.In)) {
			for _, err := range causesOf(file.Err) {
				if isFile(file.Name) && kustomizationAt(file.Name) != "" {
					err = fmt.Errorf("%w; for a kustomization, use -k %s", err, kustomizationAt(file.Name))
				}
				a.fail(fmt.Errorf("%s: %w", file.Name, err))
			}
			for _, obj := range file.Objects {
				if ctx.Err() != nil || !yield(file.Name, obj) {
					return
				}
			}
		}
	}
}

// interruptible ends files when ctx does, even while a terminal or a pipe is being read.
func interruptible(ctx context.Context, files iter.Seq[manifest.File]) iter.Seq[manifest.File] {
	return func(yield func(manifest.File) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		read := make(chan manifest.File)
		go func() {
			defer close(read)
			for file := range files {
				select {
				case read <- file:
				case <-ctx.Done():
					return
				}
			}
		}()
		for {
			select {
			case file, ok := <-read:
				if !ok || !yield(file) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func causesOf(err error) []error {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		return joined.Unwrap()
	}
	if err != nil {
		return []error{err}
	}
	return nil
}

// nothingRead returns the error for an input that yielded nothing, unless the cause has been given.
func (a *app) nothingRead(what string) error {
	if a.hasFailed() {
		return nil
	}
	return errors.New("the input holds no " + what)
}
