package apis

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/duckwatch/duckwatch/duck"
)

// A rollout is how far a workload's pods are from what its spec asks.
type rollout struct {
	desired, existing, available int64
	// updated pods have the current template. toUpdate is how many must have it.
	updated, toUpdate int64
}

func (r rollout) diagnose() duck.Diagnosis {
	switch {
	case r.updated < r.toUpdate:
		return finding(duck.Progressing, "Updating", fmt.Sprintf("%d of %d replicas are updated", r.updated, r.toUpdate))
	case r.existing > r.desired:
		return finding(duck.Progressing, "Surplus", fmt.Sprintf("%d replicas exist and %d are wanted", r.existing, r.desired))
	case r.available < r.desired:
		return finding(duck.Progressing, "Unavailable", fmt.Sprintf("%d of %d replicas are available", r.available, r.desired))
	}
	return healthy
}

// UpdateStrategy says which of a workload's pods its controller replaces when the template changes.
type UpdateStrategy struct {
	Type          string `json:"type,omitempty"`
	RollingUpdate struct {
		Partition int32 `json:"partition,omitempty"`
	} `json:"rollingUpdate,omitzero"`
}

const onDelete = "OnDelete"

// toUpdate returns how many of the desired pods a rollout replaces.
func (s UpdateStrategy) toUpdate(desired int64) int64 {
	if s.Type == onDelete {
		return 0
	}
	return desired - int64(s.RollingUpdate.Partition)
}

type deploymentView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int64 `json:"replicas"`
		Paused   bool   `json:"paused"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		Replicas           int64           `json:"replicas"`
		UpdatedReplicas    int64           `json:"updatedReplicas"`
		AvailableReplicas  int64           `json:"availableReplicas"`
		Conditions         plainConditions `json:"conditions"`
	} `json:"status"`
}

func (v *deploymentView) diagnose() duck.Diagnosis {
	s, desired := &v.Status, ptr.Deref(v.Spec.Replicas, 1)
	if v.Spec.Paused {
		return finding(duck.Suspended, "Paused", "spec.paused is true")
	}
	if d, ok := unobserved(v.Generation, s.ObservedGeneration, s); ok {
		return d
	}
	d := rollout{desired: desired, existing: s.Replicas, available: s.AvailableReplicas, updated: s.UpdatedReplicas, toUpdate: desired}.diagnose()
	if c := s.Conditions.with(ConditionFalse, "Progressing"); c != nil && c.Reason == "ProgressDeadlineExceeded" {
		return c.means(duck.Failed)
	}
	if d.Health == duck.Healthy {
		d.Since = s.Conditions.since("Available")
		return s.Conditions.first(d, sign{"Available", ConditionFalse, duck.Progressing})
	}
	return s.Conditions.first(d, sign{"ReplicaFailure", ConditionTrue, duck.Degraded}, sign{"Progressing", ConditionFalse, duck.Degraded})
}

type statefulSetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas        *int64         `json:"replicas"`
		MinReadySeconds int64          `json:"minReadySeconds"`
		UpdateStrategy  UpdateStrategy `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64  `json:"observedGeneration"`
		Replicas           int64  `json:"replicas"`
		ReadyReplicas      int64  `json:"readyReplicas"`
		AvailableReplicas  int64  `json:"availableReplicas"`
		UpdatedReplicas    int64  `json:"updatedReplicas"`
		CurrentRevision    string `json:"currentRevision"`
		UpdateRevision     string `json:"updateRevision"`
	} `json:"status"`
}

func (v *statefulSetView) diagnose() duck.Diagnosis {
	s, desired := &v.Status, ptr.Deref(v.Spec.Replicas, 1)
	if d, ok := unobserved(v.Generation, s.ObservedGeneration, s); ok {
		return d
	}
	r := rollout{desired: desired, existing: s.Replicas, available: s.ReadyReplicas, updated: s.UpdatedReplicas, toUpdate: v.Spec.UpdateStrategy.toUpdate(desired)}
	if v.Spec.MinReadySeconds > 0 {
		r.available = s.AvailableReplicas
	}
	d := r.diagnose()
	if d.Health == duck.Healthy && r.toUpdate == desired && desired > 0 && s.CurrentRevision != s.UpdateRevision {
		return finding(duck.Progressing, "Updating", "revision "+s.UpdateRevision+" is not yet the current one")
	}
	return r.noteHeldBack(d)
}

// noteHeldBack says so if a healthy workload has, as its strategy asks, pods of an older template.
func (r rollout) noteHeldBack(d duck.Diagnosis) duck.Diagnosis {
	if d.Health == duck.Healthy && r.updated < r.desired {
		d.Reason, d.Message = "PartlyUpdated", fmt.Sprintf("%d of %d replicas are updated, and its update strategy asks for no more", r.updated, r.desired)
	}
	return d
}

type daemonSetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		UpdateStrategy struct {
			Type string `json:"type"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Desired            int64 `json:"desiredNumberScheduled"`
		Updated            int64 `json:"updatedNumberScheduled"`
		Available          int64 `json:"numberAvailable"`
	} `json:"status"`
}

func (v *daemonSetView) diagnose() duck.Diagnosis {
	s := &v.Status
	if d, ok := unobserved(v.Generation, s.ObservedGeneration, s); ok {
		return d
	}
	r := rollout{desired: s.Desired, available: s.Available, updated: s.Updated, toUpdate: UpdateStrategy{Type: v.Spec.UpdateStrategy.Type}.toUpdate(s.Desired)}
	return r.noteHeldBack(r.diagnose())
}

// A replicaSetView serves for a ReplicationController too.
type replicaSetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		Replicas           int64           `json:"replicas"`
		AvailableReplicas  int64           `json:"availableReplicas"`
		Conditions         plainConditions `json:"conditions"`
	} `json:"status"`
}

func (v *replicaSetView) diagnose() duck.Diagnosis {
	s := &v.Status
	if d, ok := unobserved(v.Generation, s.ObservedGeneration, s); ok {
		return d
	}
	d := rollout{desired: ptr.Deref(v.Spec.Replicas, 1), existing: s.Replicas, available: s.AvailableReplicas}.diagnose()
	return s.Conditions.first(d, sign{"ReplicaFailure", ConditionTrue, duck.Degraded})
}

type jobView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		StartTime  metav1.Time     `json:"startTime"`
		Active     int64           `json:"active"`
		Succeeded  int64           `json:"succeeded"`
		Failed     int64           `json:"failed"`
		Conditions plainConditions `json:"conditions"`
	} `json:"status"`
}

func (v *jobView) diagnose() duck.Diagnosis {
	s := &v.Status
	d := finding(duck.Progressing, "Running", fmt.Sprintf("of its pods, %d are active, %d have succeeded and %d have failed", s.Active, s.Succeeded, s.Failed))
	d.Since = since(s.StartTime.Time)
	switch {
	case v.Spec.Suspend:
		d = finding(duck.Suspended, "Suspended", "spec.suspend is true")
		d.Since = s.Conditions.since("Suspended")
	case s.Failed > 0:
		d.Health, d.Reason, d.Since = duck.Degraded, "Retrying", metav1.Time{}
	case s.StartTime.IsZero() && s.Active+s.Succeeded == 0:
		d = finding(duck.Progressing, "NotStarted", "it has not started")
	}
	// FailureTarget is final. Failed follows once the last pod has stopped.
	return s.Conditions.first(d, sign{"Failed", ConditionTrue, duck.Failed}, sign{"FailureTarget", ConditionTrue, duck.Failed}, sign{"Complete", ConditionTrue, duck.Healthy})
}

type cronJobView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Active             []struct{}  `json:"active"`
		LastScheduleTime   metav1.Time `json:"lastScheduleTime"`
		LastSuccessfulTime metav1.Time `json:"lastSuccessfulTime"`
	} `json:"status"`
}

// diagnose does not wait for a run, which may be a month away or last for hours.
func (v *cronJobView) diagnose() duck.Diagnosis {
	s := &v.Status
	switch {
	case v.Spec.Suspend:
		return finding(duck.Suspended, "Suspended", "spec.suspend is true")
	case len(s.Active) == 0 && s.LastSuccessfulTime.Before(&s.LastScheduleTime):
		return lastRunFailed(s.LastScheduleTime.Time)
	}
	return healthy
}

func lastRunFailed(scheduled time.Time) duck.Diagnosis {
	d := duck.Diagnosis{Health: duck.Degraded, Reason: "LastRunFailed", Since: since(scheduled)}
	d.Message = "the run of " + d.Since.Format(time.RFC3339) + " did not succeed"
	return d
}
