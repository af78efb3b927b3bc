// Command controller-runtime is a kubebuilder-style controller that resolves
// the sink of each Forwarder, whatever its kind, into the Forwarder's status.
// deploy.yaml has its CRD and RBAC.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kapis "knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/refs/ctrlruntime"
)

type reconciler struct {
	client client.Client
	sinks  *ctrlruntime.Source
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	referrer := r.sinks.Begin(req.NamespacedName)
	defer referrer.End()

	var forwarder Forwarder
	if err := r.client.Get(ctx, req.NamespacedName, &forwarder); apierrors.IsInvalid(err) {
		return ctrl.Result{}, reconcile.TerminalError(err) // malformed; a change will wake it
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	// A failure goes into the status and is not retried: the source enqueues
	// the Forwarder when the answer changes.
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Resolved", ObservedGeneration: forwarder.Generation}
	uri, err := resolve(ctx, referrer, forwarder.Spec.Sink)
	if err != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, refs.Reason(err), err.Error()
	}
	if !meta.SetStatusCondition(&forwarder.Status.Conditions, ready) && forwarder.Status.SinkURI == uri {
		return ctrl.Result{}, nil
	}
	forwarder.Status.SinkURI = uri
	return ctrl.Result{}, r.client.Status().Update(ctx, &forwarder)
}

func resolve(ctx context.Context, referrer *refs.Referrer, sink Sink) (string, error) {
	uri, err := kapis.ParseURL(sink.URI)
	if err != nil {
		return "", fmt.Errorf("%w: the uri does not parse", refs.ErrInvalidReference)
	}
	address, err := refs.Address(ctx, referrer, duckv1.Destination{Ref: sink.Ref, URI: uri})
	if err != nil {
		return "", err
	}
	return address.URL.String(), nil
}

func run(ctx context.Context) error {
	logger, err := zap.NewProduction()
	if err != nil {
		return err
	}
	ctrl.SetLogger(zapr.NewLogger(logger))
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:   newScheme(),
		NewCache: ctrlcache.New,
		Metrics:  metricsserver.Options{BindAddress: "0"}, // no port
	})
	if err != nil {
		return err
	}
	resolver, err := ctrlruntime.NewResolver(mgr, refs.Options{Logger: logger})
	if err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), sinks: ctrlruntime.NewSource(resolver)}
	if err := ctrl.NewControllerManagedBy(mgr).For(&Forwarder{}).WatchesRawSource(r.sinks).Complete(r); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func main() {
	flag.Parse() // --kubeconfig
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
