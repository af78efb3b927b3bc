package apis

import (
	"cmp"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// The rules for the built-in kinds that run no pods.

type claimView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Phase      string          `json:"phase"`
		Conditions plainConditions `json:"conditions"`
	} `json:"status"`
}

func (v *claimView) diagnose() duck.Diagnosis {
	switch v.Status.Phase {
	case "Bound":
		// FileSystemResizePending is left out: it lasts until a pod next mounts the volume.
		return v.Status.Conditions.first(healthy,
			sign{"ControllerResizeError", ConditionTrue, duck.Degraded}, sign{"NodeResizeError", ConditionTrue, duck.Degraded},
			sign{"ModifyVolumeError", ConditionTrue, duck.Degraded},
			sign{"Resizing", ConditionTrue, duck.Progressing}, sign{"ModifyingVolume", ConditionTrue, duck.Progressing})
	case "Pending":
		return finding(duck.Progressing, "Pending", "it is not bound to a volume")
	case "Lost":
		return finding(duck.Failed, "Lost", "its volume no longer exists")
	}
	return strangePhase(v.Status.Phase)
}

func strangePhase(phase string) duck.Diagnosis {
	if phase == "" {
		return unreported
	}
	return finding(duck.Unknown, "UnknownPhase", "status.phase is "+phase)
}

type volumeView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Phase   string `json:"phase"`
		Message string `json:"message"`
	} `json:"status"`
}

func (v *volumeView) diagnose() duck.Diagnosis {
	switch s := v.Status; s.Phase {
	case "Available", "Bound", "Released":
		return finding(duck.Healthy, s.Phase, "")
	case "Pending":
		return finding(duck.Progressing, s.Phase, s.Message)
	case "Failed":
		return finding(duck.Failed, s.Phase, s.Message)
	}
	return strangePhase(v.Status.Phase)
}

type balancerStatus struct {
	LoadBalancer struct {
		Ingress []struct{} `json:"ingress"`
	} `json:"loadBalancer"`
}

func (s balancerStatus) diagnose() duck.Diagnosis {
	if len(s.LoadBalancer.Ingress) == 0 {
		return finding(duck.Progressing, "NoAddress", "no load balancer has given it an address")
	}
	return healthy
}

type serviceView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Type string `json:"type"`
	} `json:"spec"`
	Status balancerStatus `json:"status"`
}

func (v *serviceView) diagnose() duck.Diagnosis {
	if v.Spec.Type != "LoadBalancer" {
		return healthy
	}
	return v.Status.diagnose()
}

type ingressView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status balancerStatus `json:"status"`
}

func (v *ingressView) diagnose() duck.Diagnosis { return v.Status.diagnose() }

// conditionsView is for the kinds whose conditions say all.
type conditionsView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions plainConditions `json:"conditions"`
	} `json:"status"`
}

type autoscalerView struct{ conditionsView }

func (v *autoscalerView) diagnose() duck.Diagnosis {
	conditions := v.Status.Conditions
	if text, ok := v.Annotations["autoscaling.alpha.kubernetes.io/conditions"]; ok && conditions == nil { // as v1 has them
		if json.Unmarshal([]byte(text), &conditions) != nil {
			return finding(duck.Unknown, "Unreadable", "its annotation of conditions is not a list of them")
		}
	}
	// An autoscaler rests while its target is scaled to zero.
	if c := conditions.with(ConditionFalse, "AbleToScale", "ScalingActive"); c != nil && c.Reason != "ScalingDisabled" {
		return c.means(duck.Degraded)
	}
	return conditions.first(unreported, sign{"ScalingActive", ConditionTrue, duck.Healthy}, sign{"AbleToScale", ConditionTrue, duck.Healthy})
}

type crdView struct{ conditionsView }

func (v *crdView) diagnose() duck.Diagnosis {
	return v.Status.Conditions.first(finding(duck.Progressing, "Installing", "it is not established yet"),
		sign{"NamesAccepted", ConditionFalse, duck.Failed}, sign{"NonStructuralSchema", ConditionTrue, duck.Degraded},
		sign{"Established", ConditionTrue, duck.Healthy}, sign{"Established", ConditionFalse, duck.Progressing})
}

type apiServiceView struct{ conditionsView }

func (v *apiServiceView) diagnose() duck.Diagnosis {
	return v.Status.Conditions.first(unreported,
		sign{"Available", ConditionTrue, duck.Healthy}, sign{"Available", ConditionFalse, duck.Degraded}, sign{"Available", ConditionUnknown, duck.Progressing})
}

type signingRequestView struct{ conditionsView }

func (v *signingRequestView) diagnose() duck.Diagnosis {
	return v.Status.Conditions.first(finding(duck.Progressing, "Pending", "it is neither approved nor denied"),
		sign{"Denied", ConditionTrue, duck.Failed}, sign{"Failed", ConditionTrue, duck.Failed}, sign{"Approved", ConditionTrue, duck.Healthy})
}

// A componentView has its conditions outside a status, so that the conventions would find nothing to report.
type componentView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Conditions plainConditions `json:"conditions"`
}

func (v *componentView) diagnose() duck.Diagnosis {
	return v.Conditions.first(unreported, sign{"Healthy", ConditionTrue, duck.Healthy}, sign{"Healthy", ConditionFalse, duck.Degraded})
}

type nodeView struct {
	conditionsView

	Spec struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
}

func (v *nodeView) diagnose() duck.Diagnosis {
	d := v.Status.Conditions.first(unreported,
		sign{"Ready", ConditionFalse, duck.Degraded}, sign{"Ready", ConditionUnknown, duck.Degraded},
		sign{"NetworkUnavailable", ConditionTrue, duck.Degraded}, sign{"MemoryPressure", ConditionTrue, duck.Degraded},
		sign{"DiskPressure", ConditionTrue, duck.Degraded}, sign{"PIDPressure", ConditionTrue, duck.Degraded},
		sign{"Ready", ConditionTrue, duck.Healthy})
	if d.Health == duck.Healthy && v.Spec.Unschedulable {
		return finding(duck.Suspended, "Cordoned", "spec.unschedulable is true")
	}
	return d
}

type budgetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		CurrentHealthy     int64           `json:"currentHealthy"`
		DesiredHealthy     int64           `json:"desiredHealthy"`
		Conditions         plainConditions `json:"conditions"`
	} `json:"status"`
}

// diagnose passes a budget that is met and allows no disruption, as one may by design.
func (v *budgetView) diagnose() duck.Diagnosis {
	s := &v.Status
	if c := s.Conditions.with(ConditionFalse, "DisruptionAllowed"); c != nil && c.Reason == "SyncFailed" {
		return c.means(duck.Degraded) // which does not advance observedGeneration
	}
	if d, ok := unobserved(v.Generation, s.ObservedGeneration, s); ok {
		return d
	}
	if s.CurrentHealthy < s.DesiredHealthy {
		return finding(duck.Degraded, "InsufficientPods", fmt.Sprintf("%d pods are healthy and %d must be", s.CurrentHealthy, s.DesiredHealthy))
	}
	return healthy
}

type namespaceView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Phase      string          `json:"phase"`
		Conditions plainConditions `json:"conditions"`
	} `json:"status"`
}

func (v *namespaceView) diagnose() duck.Diagnosis {
	switch v.Status.Phase {
	case "Active":
		return healthy
	case "Terminating":
		return finding(duck.Terminating, "Terminating", "it is being deleted"+v.obstacle())
	}
	return strangePhase(v.Status.Phase)
}

// obstacle continues a message with what holds up the deletion. Each of a namespace's conditions is such a thing.
func (v *namespaceView) obstacle() string {
	for _, c := range v.Status.Conditions {
		if c.Status == string(ConditionTrue) {
			return ": " + cmp.Or(c.Message, c.Type)
		}
	}
	return ""
}
