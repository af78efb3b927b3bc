package refs

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/refs/ctrlruntime"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestAManagerLendsItsLoggerAndClosesTheResolverLast(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config())
	log.SetLogger(logr.Discard())
	logged := make(chan string, 100)
	logger := funcr.New(func(name, line string) {
		if name == "duckwatch" {
			logged <- line
		}
	}, funcr.Options{})
	putSink(t, kind, "", "bad", 7, nil)
	mgr, err := manager.New(server.Config(), manager.Options{Logger: logger, Metrics: metricsserver.Options{BindAddress: "0"}})
	must(t, err)
	resolver, err := ctrlruntime.NewResolver(mgr, refs.Options{SyncTimeout: fixture.Timeout})
	must(t, err)
	source, reasons := ctrlruntime.NewSource(resolver), make(chan error, 10)
	read := func(ctx context.Context) error {
		referrer := source.Begin(me)
		defer referrer.End()
		_, err := refs.Get[addressable](ctx, referrer, refTo(kind, "a"))
		reasons <- err
		return err
	}
	c, err := controller.New("test", mgr, controller.Options{
		SkipNameValidation: new(true),
		Reconciler: reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			if read(ctx) == nil { // go on into the shutdown, and read again
				<-ctx.Done()
				_ = read(ctx)
			}
			return reconcile.Result{}, nil
		}),
	})
	must(t, err)
	must(t, c.Watch(source))
	source.Enqueue(me)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	next := func() error {
		select {
		case err := <-reasons:
			return err
		case <-time.After(fixture.Timeout):
			return errors.New("no reconcile")
		}
	}

	if err := next(); refs.Reason(err) != "NotFound" {
		t.Fatal(err)
	}
	if len(logged) == 0 || !strings.Contains(<-logged, `"object"="default/bad"`) {
		t.Error("the manager's logger did not hear of the malformed object")
	}
	putSink(t, kind, "", "a", "http://a", nil)
	must(t, next())
	stop()
	must(t, next())
	must(t, <-stopped)
	if err := read(t.Context()); !errors.Is(err, informerfactory.ErrStopped) {
		t.Errorf("after the manager stopped: %v", err)
	}
}
