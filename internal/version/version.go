// Package version tells which release a binary was built from.
package version

import "runtime/debug"

// version is set by release builds:
//
//	-ldflags "-X github.com/duckwatch/duckwatch/internal/version.version=v1.2.3"
var version string

// String returns the version given at link time, or else the one that the go
// command recorded for the module, which is "(devel)" if it knew none.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
