// Command knative-style is a controller on knative.dev/pkg that resolves the
// sink of each Emitter, whatever its kind, into the Emitter's status.
// deploy.yaml has its CRD and RBAC.
package main

import (
	"context"
	"log"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	kapis "knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/signals"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
)

// Emitter is read as a duck too, so it needs no generated code.
type Emitter struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   duckv1.SourceSpec   `json:"spec"`
	Status duckv1.SourceStatus `json:"status"`
}

const sinkProvided kapis.ConditionType = "SinkProvided"

var (
	emitters   = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "emitters"}
	conditions = kapis.NewLivingConditionSet(sinkProvided)
)

type reconciler struct {
	resolver *refs.Resolver
	tracker  *refs.Tracker
	emitters *informerfactory.Lease[*Emitter]
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil {
		return controller.NewPermanentError(err)
	}
	referrer := r.tracker.Begin(name.AsNamespacedName())
	defer referrer.End()

	before, err := r.emitters.Get(ctx, name.Namespace, name.Name)
	switch refs.Reason(err) {
	case "":
	case "NotFound":
		return nil
	default: // a malformed Emitter is enqueued again when it is mended
		return controller.NewPermanentError(err)
	}
	after, err := duck.Copy(before)
	if err != nil {
		return err
	}
	status := &after.Status
	status.ObservedGeneration = after.Generation

	// A failure goes into the status and is not retried: the tracker enqueues
	// the Emitter when the answer changes.
	if sink, err := refs.Address(ctx, referrer, after.Spec.Sink, refs.OnlyOnChange()); err != nil {
		status.SinkURI, status.SinkCACerts, status.SinkAudience = nil, nil, nil
		conditions.Manage(status).MarkFalse(sinkProvided, refs.Reason(err), "%v", err)
	} else {
		status.SinkURI, status.SinkCACerts, status.SinkAudience = sink.URL, sink.CACerts, sink.Audience
		conditions.Manage(status).MarkTrue(sinkProvided)
	}
	written, err := refs.PatchStatus(ctx, r.resolver, before, after)
	if err != nil {
		return err
	}
	// The next reconcile then starts from this version, and meets no Conflict.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return r.emitters.WaitFor(ctx, written)
}

func run(ctx context.Context, config *rest.Config) error {
	logger, err := zap.NewProduction()
	if err != nil {
		return err
	}
	resolver, err := refs.NewResolverForConfig(config, refs.Options{Logger: logger})
	if err != nil {
		return err
	}
	defer resolver.Close()
	lease, err := informerfactory.Acquire[*Emitter](ctx, resolver.Factory(), emitters, informerfactory.Scope{})
	if err != nil {
		return err
	}
	r := &reconciler{resolver: resolver.With(refs.FieldManager("emitter-controller")), emitters: lease}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "emitters", Logger: logger.Sugar()})
	r.tracker = resolver.NewTracker(impl.EnqueueKey)
	_, err = lease.Subscribe(func(event informerfactory.Event[*Emitter]) {
		impl.EnqueueKey(cache.MetaObjectToName(event.Object).AsNamespacedName())
	})
	if err != nil {
		return err
	}
	return impl.Run(ctx)
}

func main() {
	if err := run(signals.NewContext(), injection.ParseAndGetRESTConfigOrDie()); err != nil {
		log.Fatal(err)
	}
}
