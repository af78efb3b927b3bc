package pond

import (
	"flag"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
)

// quietLogs filters klog's default output. The API server logs through klog's
// package functions, so there is no logger to hand it, and klog.SetLogger
// belongs to the program's main.
var quietLogs = sync.OnceFunc(func() {
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	utilruntime.Must(flags.Set("stderrthreshold", "FATAL"))
	// Lines of every severity also go to the output for INFO.
	klog.SetOutput(io.Discard)
	klog.SetOutputBySeverity("INFO", withoutServerLines{})
	klog.LogToStderr(false)
})

// withoutServerLines writes to standard error unless the API server is calling.
type withoutServerLines struct{}

func (withoutServerLines) Write(line []byte) (int, error) {
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "k8s.io/apiserver/") || strings.HasPrefix(frame.Function, "k8s.io/apiextensions-apiserver/pkg/") {
			return len(line), nil
		}
	}
	return os.Stderr.Write(line)
}
