package cli

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/duckwatch/duckwatch/internal/manifest"
)

// kustomize builds a kustomization with kubectl's defaults, which run no plugin.
func kustomize(dir string) (file manifest.File) {
	file.Name = dir
	defer func() {
		if p := recover(); p != nil { // as the library does on some wrong patches
			file.Err = fmt.Errorf("kustomize cannot build it: %v", p)
		}
	}()
	var text []byte
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err == nil {
		text, err = built.AsYaml()
	}
	if file.Err = err; err == nil {
		file.Objects, file.Err = manifest.Decode(bytes.NewReader(text))
	}
	return file
}

// kustomizationAt returns the folder of the kustomization that path is or holds, or "".
func kustomizationAt(path string) string {
	names := konfig.RecognizedKustomizationFileNames()
	switch {
	case isFile(path) && slices.Contains(names, filepath.Base(path)):
		return filepath.Dir(path)
	case slices.ContainsFunc(names, func(name string) bool { return isFile(filepath.Join(path, name)) }):
		return path
	}
	return ""
}
