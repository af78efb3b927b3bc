package health

import (
	"fmt"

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
	case r.existing > r.desired && r.toUpdate == r.desired && r.desired > 0 && r.updated < r.existing:
		return finding(duck.Progressing, "Updating", fmt.Sprintf("%d of %d replicas are updated, and have not yet replaced %d older", r.updated, r.desired, r.existing-r.updated))
	case r.existing > r.desired:
		return finding(duck.Progressing, "Surplus", fmt.Sprintf("%d replicas exist and %d are wanted", r.existing, r.desired))
	case r.available < r.desired:
		return finding(duck.Progressing, "Unavailable", fmt.Sprintf("%d of %d replicas are available", r.available, r.desired))
	}
	return healthy
}

// noteHeldBack says so if a healthy workload has, as its strategy asks, pods of an older template.
func (r rollout) noteHeldBack(d duck.Diagnosis) duck.Diagnosis {
	if d.Health == duck.Healthy && r.updated < r.desired {
		d.Reason, d.Message = "PartlyUpdated", fmt.Sprintf("%d of %d replicas are updated, and its update strategy asks for no more", r.updated, r.desired)
	}
	return d
}

const onDelete = "OnDelete"

// toUpdate returns how many of the desired pods an update strategy replaces.
func toUpdate(desired int64, strategy string, partition int64) int64 {
	if strategy == onDelete {
		return 0
	}
	return desired - partition
}

// A workload is what the built-in controllers of pods all report.
type workload struct {
	rollout
	generation, observed int64
	conditions           conditions
}

// workload is for a duck that sees the counts. Ready pods are available, unless they must first stay so.
func (r *report) workload() workload {
	w := workload{generation: r.generation, observed: r.observed.Value, conditions: r.plainConditions()}
	w.available, _ = r.status.number(availableNames...)
	var isDaemon bool
	if w.desired, isDaemon = r.status.number("desiredNumberScheduled"); !isDaemon {
		w.desired, _ = r.spec.number("replicas")
	}
	if delay, _ := r.spec.number("minReadySeconds"); delay > 0 && !isDaemon {
		w.available, _ = r.status.number("availableReplicas")
	}
	w.existing, _ = r.status.number("replicas")
	w.updated, _ = r.status.number(updatedNames...)
	if unavailable, _ := r.status.number(unavailableNames...); unavailable > 0 {
		w.available = min(w.available, w.desired-unavailable)
	}
	strategy, partition := r.updateStrategy()
	w.toUpdate = toUpdate(w.desired, strategy, partition)
	return w
}

// unobserved says that the controller has not seen the current spec, if so.
// An object that has never been on a server has neither a generation nor a status.
func (w workload) unobserved() (duck.Diagnosis, bool) {
	if w.observed < w.generation {
		return Stale(w.generation, w.observed), true
	}
	return unreported, w.observed+w.existing+w.available+w.updated == 0 && len(w.conditions) == 0
}

type deploymentView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int64 `json:"replicas"`
		Paused   bool   `json:"paused"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64      `json:"observedGeneration"`
		Replicas           int64      `json:"replicas"`
		UpdatedReplicas    int64      `json:"updatedReplicas"`
		AvailableReplicas  int64      `json:"availableReplicas"`
		Conditions         conditions `json:"conditions"`
	} `json:"status"`
}

func (v *deploymentView) diagnose() duck.Diagnosis {
	s, desired := &v.Status, ptr.Deref(v.Spec.Replicas, 1)
	if v.Spec.Paused {
		return deploymentPaused
	}
	r := rollout{desired: desired, existing: s.Replicas, available: s.AvailableReplicas, updated: s.UpdatedReplicas, toUpdate: desired}
	return deployment(workload{r, v.Generation, s.ObservedGeneration, s.Conditions})
}

var deploymentPaused = finding(duck.Suspended, "Paused", "spec.paused is true")

func deployment(w workload) duck.Diagnosis {
	if c := w.conditions.with(isFalse, "Progressing"); c != nil && c.Reason == "ReplicaSetCreateError" {
		return c.means(duck.Degraded) // which does not advance observedGeneration
	}
	if d, ok := w.unobserved(); ok {
		return d
	}
	if c := w.conditions.with(isUnknown, "Progressing"); c != nil && c.Reason == "DeploymentPaused" {
		return deploymentPaused
	}
	if c := w.conditions.with(isFalse, "Progressing"); c != nil && c.Reason == "ProgressDeadlineExceeded" {
		return c.means(duck.Failed)
	}
	d := w.diagnose()
	if d.Health != duck.Healthy {
		return w.conditions.first(d, sign{"ReplicaFailure", isTrue, duck.Degraded}, sign{"Progressing", isFalse, duck.Degraded})
	}
	if c := w.conditions.with(isTrue, "Progressing"); c != nil && c.Reason == "ReplicaSetUpdated" {
		return c.means(duck.Progressing) // its pods are ready, but not yet for minReadySeconds
	}
	d.Since = w.conditions.since("Available")
	return w.conditions.first(d, sign{"Available", isFalse, duck.Progressing})
}

type statefulSetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas        *int64 `json:"replicas"`
		MinReadySeconds int64  `json:"minReadySeconds"`
		UpdateStrategy  struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				Partition int64 `json:"partition"`
			} `json:"rollingUpdate"`
		} `json:"updateStrategy"`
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
	s, desired, strategy := &v.Status, ptr.Deref(v.Spec.Replicas, 1), v.Spec.UpdateStrategy
	r := rollout{desired: desired, existing: s.Replicas, available: s.ReadyReplicas, updated: s.UpdatedReplicas, toUpdate: toUpdate(desired, strategy.Type, strategy.RollingUpdate.Partition)}
	if v.Spec.MinReadySeconds > 0 {
		r.available = s.AvailableReplicas
	}
	d := podSet(workload{r, v.Generation, s.ObservedGeneration, nil})
	if d.Health == duck.Healthy && r.toUpdate == desired && desired > 0 && s.CurrentRevision != s.UpdateRevision {
		return finding(duck.Progressing, "Updating", "revision "+s.UpdateRevision+" is not yet the current one")
	}
	return d
}

// podSet is the rule for a StatefulSet or a DaemonSet.
func podSet(w workload) duck.Diagnosis {
	if d, ok := w.unobserved(); ok {
		return d
	}
	return w.noteHeldBack(w.diagnose())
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
	r := rollout{desired: s.Desired, available: s.Available, updated: s.Updated, toUpdate: toUpdate(s.Desired, v.Spec.UpdateStrategy.Type, 0)}
	d := podSet(workload{r, v.Generation, s.ObservedGeneration, nil})
	if d.Health == duck.Healthy && s.Desired == 0 {
		d.Reason, d.Message = "NoNodes", "no Node is to run a pod of it"
	}
	return d
}

// A replicaSetView serves for a ReplicationController too.
type replicaSetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64      `json:"observedGeneration"`
		Replicas           int64      `json:"replicas"`
		AvailableReplicas  int64      `json:"availableReplicas"`
		Conditions         conditions `json:"conditions"`
	} `json:"status"`
}

func (v *replicaSetView) diagnose() duck.Diagnosis {
	s := &v.Status
	r := rollout{desired: ptr.Deref(v.Spec.Replicas, 1), existing: s.Replicas, available: s.AvailableReplicas}
	return replicaSet(workload{r, v.Generation, s.ObservedGeneration, s.Conditions})
}

func replicaSet(w workload) duck.Diagnosis {
	if d, ok := w.unobserved(); ok {
		return d
	}
	w.toUpdate = 0 // it never replaces a pod
	return w.conditions.first(w.diagnose(), sign{"ReplicaFailure", isTrue, duck.Degraded})
}
