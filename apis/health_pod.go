package apis

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

type podView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		RestartPolicy string `json:"restartPolicy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		Phase              string          `json:"phase"`
		Reason             string          `json:"reason"`
		Message            string          `json:"message"`
		Conditions         plainConditions `json:"conditions"`
		InitContainers     []containerView `json:"initContainerStatuses"`
		Containers         []containerView `json:"containerStatuses"`
	} `json:"status"`
}

type containerView struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	Ready bool   `json:"ready"`
	State struct {
		Waiting *struct {
			Reason  string `json:"reason"`
			Message string `json:"message"`
		} `json:"waiting"`
		Terminated *exitView `json:"terminated"`
	} `json:"state"`
	LastState struct {
		Terminated *exitView `json:"terminated"`
	} `json:"lastState"`
}

type exitView struct {
	ExitCode   int64       `json:"exitCode"`
	Reason     string      `json:"reason"`
	FinishedAt metav1.Time `json:"finishedAt"`
}

func (e *exitView) String() string {
	return fmt.Sprintf("exited with status %d (%s)", e.ExitCode, cmp.Or(e.Reason, "Error"))
}

func (v *podView) diagnose() duck.Diagnosis {
	s := &v.Status
	trouble, troubled := v.trouble()
	if c := s.Conditions.with(ConditionFalse, "Ready"); c != nil && trouble.Since.IsZero() {
		trouble.Since = since(c.LastTransitionTime.Time)
	}
	switch {
	case s.Phase == "Succeeded":
		return finding(duck.Healthy, "Completed", "")
	case s.Phase == "Failed" && troubled && s.Reason == "":
		trouble.Health = duck.Failed
		return trouble
	case s.Phase == "Failed":
		return finding(duck.Failed, cmp.Or(s.Reason, "Failed"), cmp.Or(s.Message, "its phase is Failed"))
	case troubled:
		return trouble
	case s.Phase == "Unknown":
		return finding(duck.Unknown, cmp.Or(s.Reason, "Unknown"), cmp.Or(s.Message, "its node has stopped reporting on it"))
	case s.Phase == "" && len(s.Conditions) == 0:
		return unreported
	case s.ObservedGeneration > 0 && s.ObservedGeneration < v.Generation: // older kubelets do not say
		return stale(v.Generation, s.ObservedGeneration)
	}
	if c := s.Conditions.with(ConditionFalse, "PodScheduled"); c != nil {
		if c.Reason == "SchedulingGated" {
			return c.means(duck.Progressing)
		}
		return c.means(duck.Degraded)
	}
	if s.Conditions.with(ConditionTrue, "Ready") != nil && (v.Spec.RestartPolicy == "Never" || v.Spec.RestartPolicy == "OnFailure") {
		return duck.Diagnosis{Health: duck.Progressing, Reason: "Running", Message: "it runs to completion, and has not finished", Since: s.Conditions.since("Ready")}
	}
	starting := finding(duck.Progressing, cmp.Or(s.Reason, s.Phase), cmp.Or(s.Message, "it is not ready yet"))
	return s.Conditions.first(starting, sign{"Ready", ConditionTrue, duck.Healthy}, sign{"Ready", ConditionFalse, duck.Progressing})
}

// trouble finds the first container that cannot start, or has stopped badly.
func (v *podView) trouble() (duck.Diagnosis, bool) {
	for _, containers := range [][]containerView{v.Status.InitContainers, v.Status.Containers} {
		for i := range containers {
			if d := containers[i].trouble(); d.Health != "" {
				return d, true
			}
		}
	}
	return duck.Diagnosis{}, false
}

func (c *containerView) trouble() (d duck.Diagnosis) {
	waiting, exit, last := c.State.Waiting, c.State.Terminated, c.LastState.Terminated
	switch {
	case exit != nil && exit.ExitCode != 0:
		d = finding(duck.Degraded, cmp.Or(exit.Reason, "Error"), "container "+c.Name+" "+exit.String())
		d.Since = since(exit.FinishedAt.Time)
	case waiting != nil && waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
		d = finding(duck.Degraded, waiting.Reason, "container "+c.Name+", image "+c.Image)
		if waiting.Reason == "InvalidImageName" {
			d.Health = duck.Failed
		}
		if last != nil {
			d.Message += ", last " + last.String()
		}
		if waiting.Message != "" {
			d.Message += ": " + waiting.Message
		}
	case exit == nil && !c.Ready && last != nil && last.ExitCode != 0: // between two crashes
		d = finding(duck.Degraded, "Restarted", "container "+c.Name+" is not ready since it "+last.String())
		d.Since = since(last.FinishedAt.Time)
	}
	return d
}
