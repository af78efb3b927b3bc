package health

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

type claimView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Resources struct {
			Requests corev1.ResourceList `json:"requests"`
		} `json:"resources"`
		Attributes string `json:"volumeAttributesClassName"`
	} `json:"spec"`
	Status struct {
		Phase      string              `json:"phase"`
		Capacity   corev1.ResourceList `json:"capacity"`
		Resizes    map[string]string   `json:"allocatedResourceStatuses"`
		Attributes string              `json:"currentVolumeAttributesClassName"`
		Modify     struct {
			Status string `json:"status"`
		} `json:"modifyVolumeStatus"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

func (v *claimView) diagnose() duck.Diagnosis {
	switch v.Status.Phase {
	case "Bound":
		return v.bound()
	case "Pending":
		return finding(duck.Progressing, "Pending", "it is not bound to a volume")
	case "Lost":
		return finding(duck.Failed, "Lost", "its volume no longer exists")
	}
	return strangePhase(v.Status.Phase)
}

func (v *claimView) bound() duck.Diagnosis {
	s, d, infeasible := &v.Status, healthy, false
	asked := v.Spec.Resources.Requests[corev1.ResourceStorage]
	if size, known := s.Capacity[corev1.ResourceStorage]; known && size.Cmp(asked) < 0 {
		d = finding(duck.Progressing, "Resizing", fmt.Sprintf("it asks for %s and has %s", &asked, &size))
		if s.Conditions.with(isTrue, "FileSystemResizePending") != nil {
			d.Reason, d.Message = "FileSystemResizePending", d.Message+", until a pod mounts it"
		}
		infeasible = phraseOf(s.Resizes["storage"]).endsIn("infeasible", "failed")
	} else if v.Spec.Attributes != "" && v.Spec.Attributes != s.Attributes {
		d = finding(duck.Progressing, "ModifyingVolume", "it does not have the attributes class "+v.Spec.Attributes+" yet")
		infeasible = s.Modify.Status == "Infeasible"
	}
	trouble := duck.Degraded
	if infeasible {
		d.Health, d.Reason, trouble = duck.Failed, "Infeasible", duck.Failed
	}
	if c := s.Conditions.with(isTrue, "ControllerResizeError", "NodeResizeError", "ModifyVolumeError"); c != nil {
		return c.means(trouble)
	}
	if d.Health != duck.Healthy {
		return d
	}
	return s.Conditions.first(d, sign{"Resizing", isTrue, duck.Progressing}, sign{"ModifyingVolume", isTrue, duck.Progressing})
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

type attachmentView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Attached    bool        `json:"attached"`
		AttachError volumeError `json:"attachError"`
		DetachError volumeError `json:"detachError"`
	} `json:"status"`
}

// A volumeError has a time too, which is that of the latest attempt and not of the first.
type volumeError struct {
	Message string `json:"message"`
}

func (v *attachmentView) diagnose() duck.Diagnosis {
	switch s := v.Status; {
	case s.DetachError.Message != "":
		return finding(duck.Degraded, "DetachError", s.DetachError.Message)
	case s.AttachError.Message != "":
		return finding(duck.Degraded, "AttachError", s.AttachError.Message)
	case s.Attached:
		return healthy
	}
	return finding(duck.Progressing, "Attaching", "the volume is not attached yet")
}

// A csiNodeView has a status from Kubernetes 1.37, which lists only what is wrong.
type csiNodeView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Drivers []struct {
			Name     string `json:"name"`
			Troubles []struct {
				Status  string `json:"status"`
				Message string `json:"message"`
			} `json:"healthConditions"`
		} `json:"storageHealth"`
	} `json:"status"`
}

func (v *csiNodeView) diagnose() duck.Diagnosis {
	for _, driver := range v.Status.Drivers {
		if len(driver.Troubles) > 0 {
			return finding(duck.Degraded, driver.Troubles[0].Status, withDetail("driver "+driver.Name, driver.Troubles[0].Message))
		}
	}
	return healthy
}
