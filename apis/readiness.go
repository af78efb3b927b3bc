package apis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// StatusOf returns the conditions and observedGeneration of any duck in this
// package, or of one that was loaded from a file. It shares obj's conditions.
func StatusOf(obj duck.Object) Status { return healthOf(obj).status() }

func (h Health) status() Status {
	return Status{ObservedGeneration: h.ObservedGeneration.Value, Conditions: h.Conditions.Value}
}

func (s Status) health() Health {
	return Health{
		ObservedGeneration: Hint[Generation]{Value: s.ObservedGeneration, Present: s.ObservedGeneration.Known},
		Conditions:         Hint[[]Condition]{Value: s.Conditions, Present: s.Conditions != nil},
	}
}

func healthOf(obj duck.Object) Health {
	switch o := obj.(type) {
	case *Conditions:
		return o.Status.health()
	case *Addressable:
		return o.Status.Health
	case *PodSpecable:
		return o.Status.Health
	case *Scalable:
		return o.Status.Health
	case *Source:
		return o.Status.Health
	case *Binding:
		return o.Status
	case *Subscribable:
		return o.Status.Health
	case *ProvisionedService:
		return o.Status.Health
	case *unstructured.Unstructured:
		var status Status
		if content, ok := o.Object["status"].(map[string]any); ok && plan.Decode(content, &status) != nil {
			return Health{Conditions: Hint[[]Condition]{Present: true, Unreadable: true}}
		}
		return status.health()
	}
	return Health{}
}

// standInsForReady are the conditions that sum up a kind that has no Ready
// condition. All of them that an object has must be true.
var standInsForReady = []string{"Available", "Complete", "Completed", "Established", "Healthy", "Programmed", "Accepted"}

// Summary returns the condition that says whether the object is ready, or nil:
// Ready, or else Succeeded, or else one that reports a failure, or else the
// worst of Available, Complete, Established, Programmed and the like.
func (s Status) Summary() *Condition {
	if c := cmp.Or(s.Condition("Ready"), s.Condition("Succeeded")); c != nil {
		return c
	}
	if i := slices.IndexFunc(s.Conditions, Condition.reportsFailure); i >= 0 {
		return &s.Conditions[i]
	}
	var summary *Condition
	for _, conditionType := range standInsForReady {
		if c := s.Condition(conditionType); c != nil && c.Status != ConditionTrue {
			return c
		} else if summary == nil {
			summary = c
		}
	}
	return summary
}

func (c Condition) reportsFailure() bool {
	switch c.Type {
	case "Progressing":
		// It is also false when all is done, so only the reason tells.
		return c.Status == ConditionFalse && (strings.HasSuffix(c.Reason, "DeadlineExceeded") || strings.HasSuffix(c.Reason, "Aborted"))
	case "ResolvedRefs":
		return c.Status == ConditionFalse
	case "Degraded", "Stalled", "InvalidSpec", "ReplicaFailure":
		return c.Status == ConditionTrue
	}
	has := func(word string) bool { return strings.HasPrefix(c.Type, word) || strings.HasSuffix(c.Type, word) }
	return c.Status == ConditionTrue && (has("Failed") || has("Error"))
}

// Lag says how the status is behind the given metadata.generation, or returns ""
// if it is not known to be. If c is not nil and states the generation that it
// was made for, that counts too.
func (s Status) Lag(generation int64, c *Condition) string {
	observed := s.ObservedGeneration
	if c != nil && c.ObservedGeneration.Behind(generation) {
		observed = c.ObservedGeneration
	}
	if !observed.Behind(generation) {
		return ""
	}
	return fmt.Sprintf("observedGeneration is %d and generation is %d", observed.Value, generation)
}

var (
	ready    = duck.Readiness{State: duck.StateReady}
	noStatus = duck.Readiness{State: duck.StatePending, Reason: "NoStatus", Message: "no controller has reported on it"}
)

func notReady(reason, message string) duck.Readiness {
	return duck.Readiness{State: duck.StateNotReady, Reason: reason, Message: message}
}

// reported returns what the object's controller says, if it says anything.
func reported(obj duck.Object) (duck.Readiness, bool) {
	health := healthOf(obj)
	status := health.status()
	summary := status.Summary()
	switch lag := status.Lag(obj.GetGeneration(), summary); {
	case obj.GetDeletionTimestamp() != nil:
		return notReady("Terminating", "it is being deleted"), true
	case health.Conditions.Unreadable:
		return notReady("UnreadableConditions", "its status does not fit the conditions duck"), true
	case podEnded(obj, summary, "PodCompleted"):
		return ready, true
	// Some controllers advance observedGeneration only on success, so a failure comes first.
	case summary != nil && (summary.Status != ConditionTrue || summary.reportsFailure()):
		return notReady(summary.Reason, cmp.Or(summary.Message, summary.String())), true
	case lag != "":
		return notReady("Stale", lag), true
	}
	if c := status.objection(); c != nil && summary != nil {
		return notReady(c.Reason, cmp.Or(c.Message, c.String())), true
	}
	return ready, summary != nil
}

// podEnded reports whether obj is a Pod whose Ready condition gives the reason, as it does once the Pod has stopped for good.
func podEnded(obj duck.Object, summary *Condition, reason string) bool {
	return summary != nil && summary.Reason == reason && obj.GetObjectKind().GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Pod"}
}

// objection returns a condition which says that, although the object works, it is not as its spec asks.
func (s Status) objection() *Condition {
	for _, conditionType := range []string{"Synced", "Healthy"} {
		if c := s.Condition(conditionType); c != nil && c.Status == ConditionFalse {
			return c
		}
	}
	return nil
}

// midRollout has the reasons that Progressing gives, on a Deployment and on the
// kinds modelled on it, while the old pods may still keep Available true.
var midRollout = []string{
	"NewReplicaSetCreated", "FoundNewReplicaSet", "ReplicaSetUpdated", "DeploymentResumed",
	"NewReplicationControllerCreated", "FoundNewReplicationController", "ReplicationControllerUpdated",
}

// unfinished is not ready if Progressing has one of the reasons and no Ready
// condition outranks it. Otherwise it is zero.
func (s Status) unfinished(reasons ...string) duck.Readiness {
	if c := s.Condition("Progressing"); c != nil && slices.Contains(reasons, c.Reason) && s.Condition("Ready") == nil {
		return notReady(c.Reason, cmp.Or(c.Message, "its rollout is unfinished"))
	}
	return duck.Readiness{}
}

// diagnoseConditions gives the health of a duck that sees only the conditions
// of an object. Where those say nothing, the duck's own state stands.
func diagnoseConditions(obj duck.Object) duck.Diagnosis {
	health := healthOf(obj)
	status := health.status()
	r := report{generation: obj.GetGeneration(), observed: status.ObservedGeneration}
	r.setConditions(status.Conditions)
	if health.Conditions.Unreadable {
		r.unreadable = "status.conditions"
	}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		r.status = troubledPhase(u)
	}
	var d duck.Diagnosis
	switch summary := status.Summary(); {
	case obj.GetDeletionTimestamp() != nil:
		return terminating(obj)
	case podEnded(obj, summary, "PodCompleted"):
		return duck.Diagnosis{Health: duck.Healthy, Rule: "Pod"}
	case podEnded(obj, summary, "PodFailed"):
		d, d.Rule = (&statement{Condition: *summary}).means(duck.Failed).Diagnosis, "Pod"
	default:
		d = r.diagnose()
	}
	if d.Rule == ruleNoStatus || d.Rule == ruleNoConvention {
		return duck.Diagnosis{}
	}
	return d
}

// String gives the type and the status, as in Ready=True.
func (c Condition) String() string {
	if c.Status == "" {
		return c.Type + " has no status"
	}
	return c.Type + "=" + string(c.Status)
}

// readyUnlessReported suits the ducks whose required paths are in the status:
// that they are filled shows a controller at work.
func readyUnlessReported(obj duck.Object) duck.Readiness {
	r, _ := reported(obj)
	return r
}

// readyIfReported needs a condition to say so.
func readyIfReported(obj duck.Object) duck.Readiness {
	if r, ok := reported(obj); r.State != duck.StateReady {
		return r
	} else if status := StatusOf(obj); ok {
		// Without counts, nothing shows that a paused rollout had finished.
		return cmp.Or(status.unfinished(midRollout...), status.unfinished("DeploymentPaused"), ready)
	}
	var all []string
	for _, c := range StatusOf(obj).Conditions {
		if c.Type != "" {
			all = append(all, c.String())
		}
	}
	if all == nil {
		return duck.Readiness{State: duck.StatePending, Reason: "NoReadyCondition", Message: "it has no conditions"}
	}
	return duck.Readiness{State: duck.StatePending, Reason: "NoReadyCondition", Message: strings.Join(all, ", ")}
}

// replicas is how a workload counts its pods.
type replicas struct {
	desired, current, ready, updated Hint[int32]
	unavailable                      int32
	strategy                         UpdateStrategy
	// revised says that a StatefulSet's controller keeps count of updated pods.
	revised bool
}

func hintOf(n *int32) Hint[int32] {
	if n == nil {
		return Hint[int32]{}
	}
	return Hint[int32]{Value: *n, Present: true}
}

func (p *PodSpecable) replicas() replicas {
	s := &p.Status
	if s.DesiredNumberScheduled.Present {
		return replicas{
			desired: s.DesiredNumberScheduled, current: s.NumberReady, ready: s.NumberReady,
			updated: s.UpdatedNumberScheduled, unavailable: s.NumberUnavailable.Value, strategy: p.Spec.UpdateStrategy.Value,
		}
	}
	return replicas{
		desired: p.Spec.Replicas, current: s.Replicas, ready: s.ReadyReplicas, updated: s.UpdatedReplicas,
		strategy: p.Spec.UpdateStrategy.Value, revised: s.UpdateRevision.Present,
	}
}

func (s *Scalable) replicas() replicas {
	return replicas{
		desired: hintOf(s.Spec.Replicas), current: hintOf(s.Status.Replicas), ready: s.Status.ReadyReplicas, updated: s.Status.UpdatedReplicas,
		strategy: s.Spec.UpdateStrategy.Value, revised: s.Status.UpdateRevision.Present,
	}
}

func (n replicas) readiness(obj duck.Object) duck.Readiness {
	status := StatusOf(obj)
	r, decided := reported(obj)
	if r.State != duck.StateReady || status.Condition("Ready") != nil {
		return r
	}
	if n.desired.IsZero() {
		return readyIfReported(obj)
	}
	if !decided && !status.ObservedGeneration.Known && n.current.Value == 0 && n.ready.Value == 0 {
		return noStatus
	}
	// The built-in kinds leave out a count of zero. Others may not keep that count at all.
	gvk, serving := obj.GetObjectKind().GroupVersionKind(), n.ready.Value
	if n.ready.IsZero() && gvk.Group != "apps" && gvk.Group != "" {
		if decided {
			return cmp.Or(status.unfinished(midRollout...), r)
		}
		serving = n.current.Value
	}
	switch desired := n.desired.Value; {
	case serving < desired:
		return notReady("Unavailable", fmt.Sprintf("%d of %d replicas are ready", serving, desired))
	case n.current.Value > desired:
		return notReady("Surplus", fmt.Sprintf("%d replicas exist and %d are wanted", n.current.Value, desired))
	case int64(n.updated.Value) < n.toUpdate(gvk):
		return notReady("Updating", fmt.Sprintf("%d of %d replicas are updated", n.updated.Value, n.toUpdate(gvk)))
	case n.unavailable > 0:
		return notReady("Unavailable", fmt.Sprintf("%d of %d replicas are not available", n.unavailable, desired))
	}
	return cmp.Or(status.unfinished(midRollout...), ready)
}

// toUpdate returns how many pods must have the current template. A custom kind may have its own reasons to hold some back.
func (n replicas) toUpdate(gvk schema.GroupVersionKind) int64 {
	if gvk.Group == "apps" && (gvk.Kind == "Deployment" || gvk.Kind == "DaemonSet" || n.revised || n.updated.Present) {
		return n.strategy.toUpdate(int64(n.desired.Value))
	}
	return 0
}
