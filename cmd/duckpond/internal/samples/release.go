package samples

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/test/pond"
)

var (
	app      = kind{group: "apps.pond.example", name: "App", shortName: "ap"}
	revision = kind{group: "apps.pond.example", name: "Revision", shortName: "rev"}
	replica  = kind{group: "apps.pond.example", name: "Replica", shortName: "rep"}
)

const (
	releaseNamespace = "staging"
	oldImage         = "checkout:v1"
	newImage         = "checkout:2v"
	replicas         = 3
)

// A condition is all that an object of the release reports.
type condition struct{ conditionType, status, reason, message string }

var (
	isReady      = condition{"Ready", "True", "", ""}
	provisioning = condition{"Ready", "Unknown", "Provisioning", "its storage is being made"}
	rollingOut   = condition{"Ready", "Unknown", "RollingOut", "revision checkout-2 is not ready"}
	unavailable  = condition{"Ready", "Unknown", "Deploying", "0 of 3 replicas are ready"}
	pulling      = condition{"Ready", "Unknown", "Pulling", "image " + newImage}
	cannotPull   = condition{"Ready", "False", "ImagePullBackOff", "image " + newImage + " was not found"}
	gaveUp       = condition{"Stalled", "True", "ProgressDeadlineExceeded", "revision checkout-2 did not become ready"}
)

// A stage is one beat of the release in examples/release.yaml.
type stage struct{ queue, app, newReplicas condition }

var stages = []stage{
	{provisioning, rollingOut, pulling},
	{provisioning, rollingOut, pulling},
	{isReady, rollingOut, pulling},
	{isReady, rollingOut, cannotPull},
	{isReady, gaveUp, cannotPull},
}

// BeginRelease applies a release, which [Story.Play] then takes to its failure, once.
func (s *Story) BeginRelease(ctx context.Context, server *pond.Server) error {
	if err := install(ctx, server, app, revision, replica); err != nil {
		return err
	}
	s.release = stages
	return s.advanceRelease(ctx)
}

func (s *Story) advanceRelease(ctx context.Context) (err error) {
	if len(s.release) == 0 {
		return nil
	}
	now := s.release[0]
	s.release = s.release[1:]
	// After a failure, put does nothing.
	put := func(k kind, name string, spec fields, owner *unstructured.Unstructured, c condition) (stored *unstructured.Unstructured) {
		if err != nil {
			return nil
		}
		obj := k.object(releaseNamespace, name)
		if obj.Object["spec"] = spec; owner != nil {
			obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		}
		stored, err = s.put(ctx, k, obj, c.report)
		return stored
	}
	put(queue, "payments", fields{"capacity": int64(100)}, nil, now.queue)
	checkout := put(app, "checkout", fields{"image": newImage}, nil, now.app)
	for _, r := range []struct {
		name, image   string
		own, replicas condition
	}{{"checkout-1", oldImage, isReady, isReady}, {"checkout-2", newImage, unavailable, now.newReplicas}} {
		owner := put(revision, r.name, fields{"image": r.image}, checkout, r.own)
		for i := range replicas {
			put(replica, fmt.Sprintf("%s-%c", r.name, 'a'+i), fields{"image": r.image}, owner, r.replicas)
		}
	}
	return err
}

func (c condition) report(generation int64) fields {
	return fields{"observedGeneration": generation, "conditions": []any{fields{
		"type": c.conditionType, "status": c.status, "reason": c.reason, "message": c.message, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}}}
}
