package health

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

type podView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		RestartPolicy  string          `json:"restartPolicy"`
		InitContainers []containerSpec `json:"initContainers"`
		Containers     []containerSpec `json:"containers"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		Phase              string          `json:"phase"`
		Reason             string          `json:"reason"`
		Message            string          `json:"message"`
		Resize             string          `json:"resize"`
		Conditions         conditions      `json:"conditions"`
		InitContainers     []containerView `json:"initContainerStatuses"`
		Containers         []containerView `json:"containerStatuses"`
	} `json:"status"`
}

type containerSpec struct {
	Name          string        `json:"name"`
	RestartPolicy string        `json:"restartPolicy"`
	Resources     resourcesView `json:"resources"`
}

type resourcesView struct {
	Requests corev1.ResourceList `json:"requests"`
	Limits   corev1.ResourceList `json:"limits"`
}

type containerView struct {
	Name      string        `json:"name"`
	Image     string        `json:"image"`
	Ready     bool          `json:"ready"`
	Resources resourcesView `json:"resources"`
	State     struct {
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
	Message    string      `json:"message"`
	FinishedAt metav1.Time `json:"finishedAt"`
}

func (e *exitView) String() string {
	return fmt.Sprintf("exited with status %d (%s)", e.ExitCode, cmp.Or(e.Reason, "Error"))
}

// wasStopped reports whether SIGTERM or SIGKILL ended the container, for another reason than its memory.
func (e *exitView) wasStopped() bool {
	return e != nil && (e.ExitCode == 143 || e.ExitCode == 137) && e.Reason != "OOMKilled"
}

func (v *podView) diagnose() duck.Diagnosis {
	s := &v.Status
	trouble := v.trouble()
	if c := s.Conditions.with(isFalse, "Ready"); c != nil && trouble.Since.IsZero() {
		trouble.Since = since(c.LastTransitionTime.Time)
	}
	switch {
	case s.Phase == "Succeeded":
		return podCompleted
	case s.Phase == "Failed":
		return finished(v.failure(trouble))
	case trouble.Health != "":
		return trouble
	case s.Phase == "Unknown":
		return finding(duck.Unknown, cmp.Or(s.Reason, "Unknown"), cmp.Or(s.Message, "its node has stopped reporting on it"))
	case s.Phase == "" && len(s.Conditions) == 0:
		return unreported
	case s.ObservedGeneration > 0 && s.ObservedGeneration < v.Generation: // older kubelets do not say
		return Stale(v.Generation, s.ObservedGeneration)
	}
	d := podConditions(s.Conditions)
	switch isTask := v.Spec.RestartPolicy == "Never" || v.Spec.RestartPolicy == "OnFailure"; {
	case isTask && (d.Health == duck.Healthy && d != podCompleted || d.Health == duck.Progressing && v.isPartlyDone()):
		return duck.Diagnosis{Health: duck.Progressing, Reason: "Running", Message: "it runs to completion, and has not finished", Since: d.Since}
	case d.Health == "":
		return finding(duck.Progressing, cmp.Or(s.Reason, s.Phase, d.Reason), cmp.Or(s.Message, d.Message))
	case d.Health != duck.Healthy || d == podCompleted:
		return d
	}
	return cmp.Or(v.resize(), d)
}

// isPartlyDone reports whether some containers have ended, which leaves a pod unready, and the others run.
func (v *podView) isPartlyDone() bool {
	var ended, running int
	for _, c := range v.Status.Containers {
		if c.State.Terminated != nil {
			ended++
		} else if c.Ready {
			running++
		}
	}
	return ended > 0 && running > 0 && ended+running == len(v.Status.Containers)
}

var podCompleted = finished(finding(duck.Healthy, "Completed", ""))

func podConditions(all conditions) duck.Diagnosis {
	if c := all.with(isFalse, "Ready"); c != nil && c.Reason == "PodCompleted" {
		return podCompleted
	} else if c != nil && c.Reason == "PodFailed" {
		return finished(c.means(duck.Failed))
	}
	if c := all.with(isFalse, "PodScheduled"); c != nil && c.Reason == "SchedulingGated" {
		return c.means(duck.Progressing)
	}
	if c := all.with(isTrue, "PodResizePending", "PodResizeInProgress"); c != nil {
		d := c.means(duck.Progressing)
		d.Health, d.Reason = cmp.Or(resizeHealths[c.Reason], d.Health), "Resize"+cmp.Or(c.Reason, "InProgress")
		return d
	}
	return all.first(finding("", "Pending", "it is not ready yet"),
		sign{"PodScheduled", isFalse, duck.Degraded}, sign{"Ready", isTrue, duck.Healthy}, sign{"Ready", isFalse, duck.Progressing})
}

// resizeHealths has the words for a resize that is not simply on its way.
var resizeHealths = map[string]duck.Health{"Infeasible": duck.Failed, "Error": duck.Degraded}

// failure prefers what was done to the pod to how its containers then ended.
func (v *podView) failure(trouble duck.Diagnosis) duck.Diagnosis {
	s := &v.Status
	switch disrupted := s.Conditions.with(isTrue, "DisruptionTarget"); {
	case s.Reason == "" && disrupted != nil:
		return disrupted.means(duck.Failed)
	case s.Reason == "" && trouble.Health != "":
		trouble.Health, trouble.Message = duck.Failed, withDetail(trouble.Message, s.Message)
		return trouble
	}
	return finding(duck.Failed, cmp.Or(s.Reason, "Failed"), cmp.Or(s.Message, "its phase is Failed"))
}

// resize finds a change of resources that no condition tells of: before
// Kubernetes 1.33 there were none, and a kubelet may not have seen it yet.
func (v *podView) resize() duck.Diagnosis {
	if word := v.Status.Resize; word != "" {
		return finding(cmp.Or(resizeHealths[word], duck.Progressing), "Resize"+word, "status.resize is "+word)
	}
	if v.Generation == 1 {
		return duck.Diagnosis{}
	}
	running := map[string]resourcesView{}
	for _, c := range slices.Concat(v.Status.InitContainers, v.Status.Containers) {
		if c.State.Terminated == nil {
			running[c.Name] = c.Resources
		}
	}
	for _, c := range slices.Concat(v.Spec.InitContainers, v.Spec.Containers) {
		has := running[c.Name]
		if gap := cmp.Or(resourceGap("request", c.Resources.Requests, has.Requests), resourceGap("limit", c.Resources.Limits, has.Limits)); gap != "" {
			return finding(duck.Progressing, "Resizing", "container "+c.Name+" "+gap)
		}
	}
	return duck.Diagnosis{}
}

func resourceGap(what string, asks, has corev1.ResourceList) string {
	const leastMillis = 10 // a runtime rounds a smaller share of a CPU up
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		asked, isAsked := asks[name]
		given, isGiven := has[name]
		isRounded := name == corev1.ResourceMemory && max(asked.Value()-given.Value(), given.Value()-asked.Value()) <= 1 // 1.2Gi is no whole number of bytes
		if isAsked && isGiven && asked.Cmp(given) != 0 && !isRounded && max(asked.MilliValue(), given.MilliValue()) > leastMillis {
			return fmt.Sprintf("asks for a %s %s of %s and has %s", name, what, &asked, &given)
		}
	}
	return ""
}

// trouble finds the container that best explains the pod. One that the pod is
// there for comes before a sidecar, one that failed before one that was stopped,
// and of those that have ended the first comes first.
func (v *podView) trouble() (best duck.Diagnosis) {
	sidecars := map[string]bool{}
	for _, c := range v.Spec.InitContainers {
		if c.RestartPolicy == "Always" {
			sidecars[c.Name] = true
		}
	}
	// The kubelet stops sidecars once the others have ended, and ignores how they exit.
	ended := v.Status.Phase == "Failed" || (len(v.Status.Containers) > 0 && v.Spec.RestartPolicy != "Always" &&
		!slices.ContainsFunc(v.Status.Containers, func(c containerView) bool { return c.State.Terminated == nil }))
	var bestRank int
	for _, containers := range [][]containerView{v.Status.InitContainers, v.Status.Containers} {
		for i := range containers {
			c := &containers[i]
			d, rank := c.trouble()
			if d.Health == "" || (sidecars[c.Name] && ended) {
				continue
			}
			if !sidecars[c.Name] || d.Health == duck.Failed {
				rank += rankFinal
			}
			if rank > bestRank || (rank == bestRank && !d.Since.IsZero() && d.Since.Before(&best.Since)) {
				best, bestRank = d, rank
			}
		}
	}
	return best
}

// How well a container's trouble explains its pod's, from least to most.
const (
	rankStopped = iota + 1
	rankRestarted
	rankFailing
	rankFinal
)

// trouble says how the container cannot start, or has stopped badly.
func (c *containerView) trouble() (d duck.Diagnosis, rank int) {
	waiting, exit, last := c.State.Waiting, c.State.Terminated, c.LastState.Terminated
	switch {
	case exit != nil && exit.ExitCode != 0:
		d, rank = finding(duck.Degraded, cmp.Or(exit.Reason, "Error"), withDetail("container "+c.Name+" "+exit.String(), exit.Message)), rankFailing
		d.Since = since(exit.FinishedAt.Time)
		if exit.wasStopped() {
			rank = rankStopped
		}
	case waiting != nil && waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
		d, rank = finding(duck.Degraded, waiting.Reason, "container "+c.Name+", image "+c.Image), rankFailing
		if waiting.Reason == "InvalidImageName" {
			d.Health, rank = duck.Failed, rankFinal
		}
		if last != nil {
			d.Message = withDetail(d.Message+", last "+last.String(), last.Message)
		}
		d.Message = withDetail(d.Message, waiting.Message)
	case exit == nil && !c.Ready && last != nil && last.ExitCode != 0: // between two crashes
		d, rank = finding(duck.Degraded, "Restarted", withDetail("container "+c.Name+" is not ready since it "+last.String(), last.Message)), rankRestarted
		d.Since = since(last.FinishedAt.Time)
	}
	return d, rank
}
