package apis

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis/internal/health"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// What each duck but health shows to the rules of package health.

// StatusOf returns the conditions and observedGeneration of any duck in this
// package, or of one that was loaded from a file. It shares obj's conditions.
func StatusOf(obj duck.Object) Status {
	h := healthOf(obj)
	return Status{ObservedGeneration: h.ObservedGeneration.Value, Conditions: h.Conditions.Value}
}

func (s Status) health() Health {
	return Health{ObservedGeneration: Hint[Generation]{Value: s.ObservedGeneration}, Conditions: Hint[[]Condition]{Value: s.Conditions}}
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
		if content, ok := o.Object["status"].(map[string]any); ok && plan.Decode(content, &status) == nil {
			return status.health()
		}
	}
	return Health{}
}

func statementsOf(conditions []Condition) []health.Statement {
	statements := make([]health.Statement, len(conditions))
	for i, c := range conditions {
		statements[i] = health.Statement{Observed: health.Generation(c.ObservedGeneration), Condition: health.Condition{
			Type: c.Type, Status: string(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: metav1.NewTime(c.LastTransitionTime.Time),
		}}
	}
	return statements
}

func partOf(obj duck.Object) health.Part {
	h := healthOf(obj)
	return health.Part{Observed: health.Generation(h.ObservedGeneration.Value), Conditions: statementsOf(h.Conditions.Value), Unreadable: h.Conditions.Unreadable}
}

func byConditions(obj duck.Object) duck.Diagnosis { return health.OfPart(obj, partOf(obj)) }

// byConditionsAlone is for the duck that requires them: that there are some says nothing.
func byConditionsAlone(obj duck.Object) duck.Diagnosis {
	d := byConditions(obj)
	if d.Health == "" {
		d.Health = duck.Unknown
	}
	return d
}

func (p *PodSpecable) diagnose() duck.Diagnosis {
	s := &p.Status
	return byCounts(p, p.Spec.Replicas, p.Spec.MinReadySeconds, p.Spec.UpdateStrategy.Value, map[string]Hint[int32]{
		"replicas": s.Replicas, "readyReplicas": s.ReadyReplicas, "availableReplicas": s.AvailableReplicas, "updatedReplicas": s.UpdatedReplicas,
		"desiredNumberScheduled": s.DesiredNumberScheduled, "numberReady": s.NumberReady,
		"numberUnavailable": s.NumberUnavailable, "updatedNumberScheduled": s.UpdatedNumberScheduled,
	})
}

func (s *Scalable) diagnose() duck.Diagnosis {
	return byCounts(s, hintOf(s.Spec.Replicas), s.Spec.MinReadySeconds, s.Spec.UpdateStrategy.Value, map[string]Hint[int32]{
		"replicas": hintOf(s.Status.Replicas), "readyReplicas": s.Status.ReadyReplicas,
		"availableReplicas": s.Status.AvailableReplicas, "updatedReplicas": s.Status.UpdatedReplicas,
	})
}

func byCounts(obj duck.Object, desired, minReady Hint[int32], strategy UpdateStrategy, counts map[string]Hint[int32]) duck.Diagnosis {
	part := partOf(obj)
	part.Spec, part.Status = map[string]any{"minReadySeconds": int64(minReady.Value)}, map[string]any{}
	if !desired.IsZero() {
		part.Spec["replicas"] = int64(desired.Value)
	}
	if strategy != (UpdateStrategy{}) {
		part.Spec["updateStrategy"] = map[string]any{"type": strategy.Type, "partition": int64(strategy.RollingUpdate.Partition)}
	}
	for name, count := range counts {
		if !count.IsZero() {
			part.Status[name] = int64(count.Value)
		}
	}
	d := health.OfPart(obj, part)
	// The two counts are all that a scale subresource promises. Zero is there before a controller has looked, too.
	if current := counts["replicas"]; d.Health == "" && !desired.IsZero() && desired.Value == current.Value && (current.Value > 0 || part.Observed.Known) {
		return duck.Diagnosis{Health: duck.Healthy, Rule: "replicas"}
	}
	return d
}

func hintOf(n *int32) Hint[int32] {
	if n == nil {
		return Hint[int32]{}
	}
	return Hint[int32]{Value: *n, Present: true}
}

// byStatus is for a duck from a file. An object with no generation is mere data, like a ConfigMap.
func byStatus(obj duck.Object) duck.Diagnosis {
	d := health.OfStatus(obj, obj.(*unstructured.Unstructured).Object["status"])
	if d.Health == "" && obj.GetGeneration() == 0 {
		return health.NothingToReport
	}
	return d
}
