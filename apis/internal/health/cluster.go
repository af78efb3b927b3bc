package health

import (
	"cmp"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// The rules for the built-in kinds that neither run pods nor store data.

func strangePhase(phase string) duck.Diagnosis {
	if phase == "" {
		return unreported
	}
	return finding(duck.Unknown, "UnknownPhase", "status.phase is "+phase)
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

type autoscalerView struct{ conditionsView }

func (v *autoscalerView) diagnose() duck.Diagnosis {
	all := v.Status.Conditions
	if text, ok := v.Annotations["autoscaling.alpha.kubernetes.io/conditions"]; ok && all == nil { // as v1 has them
		if json.Unmarshal([]byte(text), &all) != nil {
			return finding(duck.Unknown, "Unreadable", "its annotation of conditions is not a list of them")
		}
	}
	return autoscalerConditions(all)
}

func autoscalerConditions(all conditions) duck.Diagnosis {
	// An autoscaler rests while its target is scaled to zero.
	if c := all.with(isFalse, "AbleToScale", "ScalingActive"); c != nil && c.Reason != "ScalingDisabled" {
		return c.means(duck.Degraded)
	}
	return all.first(unreported, sign{"ScalingActive", isTrue, duck.Healthy}, sign{"AbleToScale", isTrue, duck.Healthy})
}

// A componentView has its conditions outside a status, so that the conventions would find nothing to report.
type componentView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Conditions conditions `json:"conditions"`
}

func (v *componentView) diagnose() duck.Diagnosis {
	return v.Conditions.first(unreported, sign{"Healthy", isTrue, duck.Healthy}, sign{"Healthy", isFalse, duck.Degraded})
}

type nodeView struct {
	conditionsView

	Spec struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
}

func (v *nodeView) diagnose() duck.Diagnosis {
	d := nodeConditions(v.Status.Conditions)
	if d.Health == duck.Healthy && v.Spec.Unschedulable {
		return finding(duck.Suspended, "Cordoned", "spec.unschedulable is true")
	}
	return d
}

func nodeConditions(all conditions) duck.Diagnosis {
	return all.first(unreported,
		sign{"Ready", isFalse, duck.Degraded}, sign{"Ready", isUnknown, duck.Degraded},
		sign{"NetworkUnavailable", isTrue, duck.Degraded}, sign{"MemoryPressure", isTrue, duck.Degraded},
		sign{"DiskPressure", isTrue, duck.Degraded}, sign{"PIDPressure", isTrue, duck.Degraded},
		sign{"KernelDeadlock", isTrue, duck.Degraded}, sign{"ReadonlyFilesystem", isTrue, duck.Degraded}, // of the node problem detector
		sign{"Ready", isTrue, duck.Healthy})
}

type budgetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		ObservedGeneration int64      `json:"observedGeneration"`
		CurrentHealthy     int64      `json:"currentHealthy"`
		DesiredHealthy     int64      `json:"desiredHealthy"`
		ExpectedPods       int64      `json:"expectedPods"`
		Conditions         conditions `json:"conditions"`
	} `json:"status"`
}

// diagnose passes a budget that is met and allows no disruption, as one may by design.
func (v *budgetView) diagnose() duck.Diagnosis {
	s := &v.Status
	if c := s.Conditions.with(isFalse, "DisruptionAllowed"); c != nil && c.Reason == "SyncFailed" {
		return c.means(duck.Degraded) // which does not advance observedGeneration
	}
	switch {
	case s.ObservedGeneration < v.Generation:
		return Stale(v.Generation, s.ObservedGeneration)
	case s.ObservedGeneration+s.ExpectedPods+s.CurrentHealthy+s.DesiredHealthy == 0:
		return unreported
	case s.ExpectedPods+s.CurrentHealthy == 0:
		return finding(duck.Healthy, "NoPods", "it covers no pods")
	case s.CurrentHealthy < s.DesiredHealthy:
		return finding(duck.Degraded, "InsufficientPods", fmt.Sprintf("%d pods are healthy and %d must be", s.CurrentHealthy, s.DesiredHealthy))
	}
	return healthy
}

type namespaceView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Phase      string     `json:"phase"`
		Conditions conditions `json:"conditions"`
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
		if c.Status == isTrue {
			return ": " + cmp.Or(c.Message, c.Type)
		}
	}
	return ""
}
