package manifest

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Extensions are those of the files that are read from a folder.
var Extensions = []string{"json", "jsonl", "ndjson", "yaml", "yml"}

// A File is what one file held. It may have both Objects and an Err.
type File struct {
	Name    string
	Objects []*unstructured.Unstructured
	Err     error
}

// Options say how [Files] reads.
type Options struct {
	// Recursive enters the folders within a folder.
	Recursive bool
	// LastKeyWins accepts a key that YAML sets twice within an object, as Helm and kubectl do
	// when they apply it. Twice at the top is still refused, as that is two objects run together.
	LastKeyWins bool
}

// Files reads each path in turn: a file, a folder, a pattern or [Stdin]. It is for
// commands: until the sequence ends, the whole process is held as by [CollectEarly].
func Files(paths []string, stdin io.Reader, o Options) iter.Seq[File] {
	return func(yield func(File) bool) {
		defer CollectEarly()()
		for _, path := range paths {
			names, err := expand(path, o.Recursive)
			if err != nil && !yield(File{Name: path, Err: err}) {
				return
			}
			for _, name := range names {
				if !yield(o.read(name, stdin)) {
					return
				}
			}
		}
	}
}

func expand(path string, recursive bool) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case path == Stdin || err == nil && !info.IsDir():
		return []string{path}, nil
	case err == nil:
		return filesIn(path, recursive)
	case strings.Contains(path, "://"):
		return nil, errors.New("a URL is not read; fetch it, and pipe it to -f -")
	}
	matches, _ := filepath.Glob(path) // a bad pattern is a name
	if len(matches) == 0 || matches[0] == path {
		return []string{path}, nil // opening it reports the error
	}
	var names []string
	var errs []error
	for _, match := range matches {
		found, err := expand(match, recursive)
		names, errs = append(names, found...), append(errs, err)
	}
	return names, errors.Join(errs...)
}

func filesIn(path string, recursive bool) ([]string, error) {
	var names []string
	var errs []error
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			errs = append(errs, err)
		case entry.IsDir() && name != "." && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains(Extensions, strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	if names == nil && errs == nil {
		return nil, errors.New("the folder has no ." + strings.Join(Extensions, ", .") + " files")
	}
	return names, errors.Join(errs...)
}

// softLimit is more than a file within the limits can keep alive, and less than
// the twice as much that Go would let garbage add up to.
const softLimit = 800 << 20

// CollectEarly gives the whole process a soft memory limit of 800 MiB, until lift.
func CollectEarly() (lift func()) {
	before := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(before, softLimit))
	return func() { debug.SetMemoryLimit(before) }
}

func (o Options) read(name string, stdin io.Reader) File {
	if name == Stdin {
		objects, err := o.decode(stdin)
		return File{Name: "stdin", Objects: objects, Err: err}
	}
	file := File{Name: name}
	r, err := os.Open(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		file.Err = pathErr.Err // the File has the name
		return file
	}
	defer r.Close()
	file.Objects, file.Err = o.decode(r)
	return file
}
