package manifest

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheMemoryLimitEndsWithTheReading(t *testing.T) {
	held := make([]byte, softLimit/4) // as the objects of a large file would be
	runtime.GC()
	before, during := debug.SetMemoryLimit(-1), int64(0)
	for range Files([]string{Stdin}, strings.NewReader("kind: A"), Options{}) {
		during = debug.SetMemoryLimit(-1)
	}
	if after := debug.SetMemoryLimit(-1); during != min(before, softLimit) || after != before {
		t.Errorf("the limit went from %d by %d to %d, want it lowered to %d and restored", before, during, after, softLimit)
	}
	runtime.KeepAlive(held)
}
