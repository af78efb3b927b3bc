// Command duckpond runs a throwaway Kubernetes API server with a few sample
// kinds, for trying duckwatch or kubectl without a cluster.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"

	"github.com/duckwatch/duckwatch/cmd/duckpond/internal/app"
)

func main() {
	level := zap.NewAtomicLevel()
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	klog.SetLogger(zapr.NewLogger(zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level))))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := app.Command(level).ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "duckpond:", err)
		os.Exit(2)
	}
}
