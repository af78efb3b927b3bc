package cluster

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The images that decide what becomes of a container, under any tag. With any
// other image it becomes ready or, in a Pod that does not always restart, exits
// with status 0. Init containers are not looked at.
const (
	ImageMissing       = "missing"       // it stays in ImagePullBackOff
	ImageCrashing      = "crashing"      // it exits with status 1: CrashLoopBackOff, or a failed Pod if that never restarts
	ImageUnready       = "unready"       // it runs for ever and is never ready
	ImageHeld          = "held"          // it stays in ContainerCreating until [Server.Release]
	ImageUnschedulable = "unschedulable" // its Pod is never bound, unless by [Options.Scheduler]
)

// podIP is that of every Pod. Without one, a Pod is no endpoint.
const podIP = "192.0.2.1"

func imageName(c corev1.Container) string {
	name, _, _ := strings.Cut(c.Image, ":")
	return name
}

func isSchedulable(pod *corev1.Pod) bool {
	return len(pod.Spec.SchedulingGates) == 0 &&
		!slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return imageName(c) == ImageUnschedulable })
}

// nextStatus returns the status that a scheduler and a kubelet would give pod.
func nextStatus(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	switch {
	case status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed || len(pod.Spec.SchedulingGates) > 0:
		return status
	case pod.Spec.NodeName == "":
		setCondition(&status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable, "0/1 nodes are available: 1 Insufficient cpu.")
		return status
	}
	status.StartTime, status.ContainerStatuses = &pod.CreationTimestamp, nil
	status.PodIP, status.PodIPs = podIP, []corev1.PodIP{{IP: podIP}}
	var unready []string
	var unstarted, exited, failed int
	for _, container := range pod.Spec.Containers {
		c := containerStatus(pod, container)
		status.ContainerStatuses = append(status.ContainerStatuses, c)
		if !c.Ready {
			unready = append(unready, c.Name)
		}
		if exit := c.State.Terminated; exit != nil {
			exited, failed = exited+1, failed+min(1, int(exit.ExitCode))
		} else if c.State.Waiting != nil && c.RestartCount == 0 {
			unstarted++
		}
	}
	reason, message := "ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)
	switch ended := exited == len(pod.Spec.Containers); {
	case ended && failed > 0:
		status.Phase, reason, message = corev1.PodFailed, "PodFailed", ""
	case ended:
		status.Phase, reason, message = corev1.PodSucceeded, "PodCompleted", ""
	case unstarted > 0:
		status.Phase = corev1.PodPending
	default:
		status.Phase = corev1.PodRunning
	}
	setCondition(&status, corev1.PodScheduled, true, "", "")
	setCondition(&status, corev1.PodInitialized, true, "", "")
	setCondition(&status, corev1.ContainersReady, unready == nil, reason, message)
	setCondition(&status, corev1.PodReady, unready == nil, reason, message)
	return status
}

func containerStatus(pod *corev1.Pod, container corev1.Container) corev1.ContainerStatus {
	c := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	exit := func(code int32, reason string) *corev1.ContainerStateTerminated {
		return &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: pod.CreationTimestamp, FinishedAt: pod.CreationTimestamp}
	}
	switch image := imageName(container); {
	case pod.DeletionTimestamp != nil:
		c.State.Terminated = exit(143, "Error")
	case image == ImageMissing:
		c.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", container.Image)}
	case image == ImageHeld && pod.Annotations[releasedAnnotation] == "":
		c.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case image == ImageCrashing && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		c.State.Terminated = exit(1, "Error")
	case image == ImageCrashing:
		c.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off 10s restarting failed container"}
		c.LastTerminationState.Terminated, c.RestartCount = exit(1, "Error"), 1
	case image == ImageUnready || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		c.State.Running, c.Ready = &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}, image != ImageUnready
	default:
		c.State.Terminated = exit(0, "Completed")
	}
	return c
}

// setCondition keeps the time of a condition whose status stays. A true one has no reason.
func setCondition(status *corev1.PodStatus, conditionType corev1.PodConditionType, holds bool, reason, message string) {
	c := corev1.PodCondition{Type: conditionType, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if !holds {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, reason, message
	}
	i := slices.IndexFunc(status.Conditions, func(old corev1.PodCondition) bool { return old.Type == conditionType })
	if i < 0 {
		status.Conditions = append(status.Conditions, c)
		return
	}
	if old := status.Conditions[i]; old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = c
}
