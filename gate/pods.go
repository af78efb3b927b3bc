package gate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

var podShape = duck.ShapeOf(&pod{})

// A pod is what the gate reads of one beside its health.
type pod struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Volumes []struct {
			Claim *struct {
				Name string `json:"claimName"`
			} `json:"persistentVolumeClaim"`
		} `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase `json:"phase"`
		InitContainers []container     `json:"initContainerStatuses"`
		Containers     []container     `json:"containerStatuses"`
	} `json:"status"`
}

type container struct {
	Restarts int32 `json:"restartCount"`
}

func (p *pod) restarts() (n int32) {
	for _, c := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		n += c.Restarts
	}
	return n
}

func (p *pod) asksFor(claim metav1.Object) bool {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return false
	}
	for _, volume := range p.Spec.Volumes {
		if volume.Claim != nil && volume.Claim.Name == claim.GetName() {
			return true
		}
	}
	return metav1.IsControlledBy(claim, p) // as an ephemeral volume's is
}
