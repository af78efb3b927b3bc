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

// Files reads each path in turn: a file, a folder or [Stdin]. It enters the
// folders within a folder only if recursive is set. It is for commands: until
// the sequence ends, the whole process is held as by [CollectEarly].
func Files(paths []string, stdin io.Reader, recursive bool) iter.Seq[File] {
	return func(yield func(File) bool) {
		defer CollectEarly()()
		for _, path := range paths {
			names, err := expand(path, recursive)
			if err != nil && !yield(File{Name: path, Err: err}) {
				return
			}
			for _, name := range names {
				if !yield(read(name, stdin)) {
					return
				}
			}
		}
	}
}

func expand(path string, recursive bool) ([]string, error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it reports the error.
	}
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

func read(name string, stdin io.Reader) File {
	if name == Stdin {
		objects, err := Decode(stdin)
		return File{Name: "stdin", Objects: objects, Err: err}
	}
	file := File{Name: name}
	r, err := os.Open(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		file.Err = pathErr.Err // the File has the name
		return file
	}
	defer r.Close()
	file.Objects, file.Err = Decode(r)
	return file
}
