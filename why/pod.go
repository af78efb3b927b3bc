package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// A stage is how far a pod has come. Each needs other things, so it says which can be at fault.
type stage int

const (
	scheduling  stage = iota
	mounting          // its volumes, and its sandbox
	pulling           // an image
	configuring       // a container's environment
	started
)

const (
	// steadyAfter is how long a container must run for the kubelet to forget its crashes.
	steadyAfter = 10 * time.Minute
	// killReason marks a pod that is ready between kills, and the workloads above it.
	killReason = "KeepsRestarting"
)

type pod struct {
	stage               stage
	isReady, isFinished bool
	ports               []corev1.ContainerPort
	node                string
	// deployment is the name of the one that it belongs to, if any.
	deployment string
	// suspect is the container that is at fault, if any is.
	suspect container
}

type container struct {
	name     string
	restarts int32
	// exit is how it last ended, in this run or the one before.
	exit       *corev1.ContainerStateTerminated
	hasRun     bool
	isPrevious bool
	// isMute says that it waits, and gives no message.
	isMute bool
	// hints are the parts of its spec that bear on how it fails.
	hints []string
}

func (o *object) readPod(content members) {
	var p corev1.Pod
	plan.Decode(content, &p) // keeps what fits
	o.pod = &pod{stage: stageOf(&p), isFinished: p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed, suspect: suspectIn(&p, o.Message)}
	o.pod.deployment, o.pod.node = builtin.DeploymentOf(&p), p.Spec.NodeName
	o.pod.isReady = o.deleted.IsZero() && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	need := func(isOptional *bool) evidence {
		if isOptional != nil && *isOptional {
			return never
		}
		return always
	}
	o.refer("spec.nodeName", nodes, p.Spec.NodeName, always)
	for i, v := range p.Spec.Volumes {
		field := fmt.Sprintf("spec.volumes[%d]", i)
		switch {
		case v.ConfigMap != nil:
			o.refer(field+".configMap", configMaps, v.ConfigMap.Name, need(v.ConfigMap.Optional))
		case v.Secret != nil:
			o.refer(field+".secret", secrets, v.Secret.SecretName, need(v.Secret.Optional))
		case v.PersistentVolumeClaim != nil:
			o.refer(field+".persistentVolumeClaim", claims, v.PersistentVolumeClaim.ClaimName, always)
		case v.Ephemeral != nil:
			o.refer(field+".ephemeral", claims, p.Name+"-"+v.Name, always)
			o.links[len(o.links)-1].ifMissing = never // it is made for the pod
		case v.CSI != nil && v.CSI.NodePublishSecretRef != nil:
			o.refer(field+".csi.nodePublishSecretRef", secrets, v.CSI.NodePublishSecretRef.Name, always)
		case v.Projected != nil:
			for j, source := range v.Projected.Sources {
				if field := fmt.Sprintf("%s.projected.sources[%d]", field, j); source.ConfigMap != nil && source.ConfigMap.Name != "kube-root-ca.crt" {
					o.refer(field+".configMap", configMaps, source.ConfigMap.Name, need(source.ConfigMap.Optional))
				} else if source.Secret != nil {
					o.refer(field+".secret", secrets, source.Secret.Name, need(source.Secret.Optional))
				}
			}
		}
	}
	for i, claim := range p.Spec.ResourceClaims {
		if field := fmt.Sprintf("spec.resourceClaims[%d]", i); claim.ResourceClaimName != nil {
			o.refer(field, deviceClaims, *claim.ResourceClaimName, always)
		} else if claim.ResourceClaimTemplateName != nil {
			o.refer(field, deviceTemplates, *claim.ResourceClaimTemplateName, always)
		}
	}
	// Every namespace is given this account, and the ConfigMap of the root CA.
	if p.Spec.ServiceAccountName != "default" {
		o.refer("spec.serviceAccountName", accounts, p.Spec.ServiceAccountName, always)
	}
	for i, secret := range p.Spec.ImagePullSecrets {
		o.refer(fmt.Sprintf("spec.imagePullSecrets[%d]", i), secrets, secret.Name, always)
	}
	for i, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		field := fmt.Sprintf("spec.initContainers[%d]", i)
		if i >= len(p.Spec.InitContainers) {
			field = fmt.Sprintf("spec.containers[%d]", i-len(p.Spec.InitContainers))
		}
		o.pod.ports = append(o.pod.ports, c.Ports...)
		for j, from := range c.EnvFrom {
			if field := fmt.Sprintf("%s.envFrom[%d]", field, j); from.ConfigMapRef != nil {
				o.refer(field, configMaps, from.ConfigMapRef.Name, need(from.ConfigMapRef.Optional))
			} else if from.SecretRef != nil {
				o.refer(field, secrets, from.SecretRef.Name, need(from.SecretRef.Optional))
			}
		}
		for j, env := range c.Env {
			if from := env.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				o.refer(fmt.Sprintf("%s.env[%d]", field, j), configMaps, from.ConfigMapKeyRef.Name, need(from.ConfigMapKeyRef.Optional))
			} else if from != nil && from.SecretKeyRef != nil {
				o.refer(fmt.Sprintf("%s.env[%d]", field, j), secrets, from.SecretKeyRef.Name, need(from.SecretKeyRef.Optional))
			}
		}
	}
}

func stageOf(p *corev1.Pod) stage {
	reached := mounting
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		switch waiting := c.State.Waiting; {
		case waiting != nil && strings.Contains(waiting.Reason, "ImagePull"):
			return pulling
		case waiting != nil && waiting.Reason == "CreateContainerConfigError":
			return configuring
		case waiting == nil, waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			reached = started
		}
	}
	switch {
	case p.Status.Phase != corev1.PodPending && p.Status.Phase != "":
		return started
	case reached == mounting && p.Spec.NodeName == "":
		return scheduling
	}
	return reached
}

// suspectIn takes the container that the diagnosis names, or else one that is not
// ready, or else the one that was last restarted.
func suspectIn(p *corev1.Pod, diagnosis string) (c container) {
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	if len(statuses) == 0 {
		return c
	}
	suspicion := func(s corev1.ContainerStatus) int64 {
		const named, unready = 1 << 62, 1 << 61
		switch last := s.LastTerminationState.Terminated; {
		case strings.Contains(diagnosis, "container "+s.Name+" "), strings.Contains(diagnosis, "container "+s.Name+","):
			return named
		case !s.Ready && s.State.Running != nil:
			return unready
		case last != nil && s.State.Terminated == nil:
			return max(last.FinishedAt.Unix(), 1)
		}
		return 0
	}
	s := slices.MaxFunc(statuses, func(a, b corev1.ContainerStatus) int { return cmp.Compare(suspicion(a), suspicion(b)) })
	if suspicion(s) == 0 {
		return c
	}
	specs := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	c = container{name: s.Name, restarts: s.RestartCount, exit: cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated)}
	c.isMute = s.State.Waiting != nil && s.State.Waiting.Message == ""
	c.hasRun, c.isPrevious = c.exit != nil || s.State.Running != nil, c.exit != nil && s.State.Terminated == nil
	if i := slices.IndexFunc(specs, func(spec corev1.Container) bool { return spec.Name == s.Name }); i >= 0 {
		c.hints = c.hintsIn(&specs[i], s)
		if i < len(p.Spec.InitContainers) && p.Status.Phase == corev1.PodPending && s.State.Running != nil && !s.Ready {
			c.hints = slices.Insert(c.hints, 0, "it waits for its init container "+s.Name)
		}
	}
	return c
}

func (c container) hintsIn(spec *corev1.Container, status corev1.ContainerStatus) (hints []string) {
	const killed, terminated = 137, 143
	probe := func(name string, p *corev1.Probe) {
		switch {
		case p == nil:
		case p.HTTPGet != nil:
			hints = append(hints, fmt.Sprintf("its %s probe gets %s on port %s", name, cmp.Or(p.HTTPGet.Path, "/"), &p.HTTPGet.Port))
		case p.TCPSocket != nil:
			hints = append(hints, fmt.Sprintf("its %s probe connects to port %s", name, &p.TCPSocket.Port))
		default:
			hints = append(hints, fmt.Sprintf("it has a %s probe", name))
		}
	}
	switch limit := spec.Resources.Limits.Memory(); {
	case c.exit != nil && c.exit.Reason == "OOMKilled":
		if !limit.IsZero() {
			hints = append(hints, "its memory limit is "+limit.String())
		}
	case c.exit != nil && (c.exit.ExitCode == killed || c.exit.ExitCode == terminated):
		probe("startup", spec.StartupProbe)
		probe("liveness", spec.LivenessProbe)
	case c.exit != nil || status.Ready || status.State.Running == nil:
	case spec.StartupProbe != nil && status.Started != nil && !*status.Started:
		probe("startup", spec.StartupProbe)
	default:
		probe("readiness", spec.ReadinessProbe)
	}
	return hints
}

// keepsRestarting is the diagnosis of a pod that is ready between two recent kills. The
// earlier is known by the start of the run that the later one ended.
func (p *pod) keepsRestarting(now time.Time, warnings func() []Event) (d duck.Diagnosis, ok bool) {
	c := p.suspect
	if p.isFinished || !c.isPrevious || c.restarts < 2 {
		return d, false
	}
	var lasted time.Duration
	if !c.exit.StartedAt.IsZero() {
		lasted = c.exit.FinishedAt.Sub(c.exit.StartedAt.Time)
	}
	if lasted > recent || now.Sub(c.exit.FinishedAt.Time) > max(steadyAfter, 2*lasted) {
		return d, false
	}
	// A container that a probe stops may well exit with 0.
	if c.exit.ExitCode == 0 && !slices.ContainsFunc(warnings(), func(e Event) bool { return strings.HasPrefix(e.Message, "Liveness") }) {
		return d, false
	}
	message := fmt.Sprintf("container %s has restarted %d times, and last exited with status %d (%s)", c.name, c.restarts, c.exit.ExitCode, cmp.Or(c.exit.Reason, "Error"))
	return duck.Diagnosis{
		Health: duck.Degraded, Reason: killReason, Message: bulletin.Joined(message, strings.TrimSpace(c.exit.Message)),
		Since: metav1.NewTime(c.exit.FinishedAt.UTC()), Rule: ownRule,
	}, true
}

// isPast reports whether a Warning is about a stage that the pod has got through.
func (p *pod) isPast(e Event) bool {
	switch e.Reason {
	case "FailedScheduling":
		return p.stage > scheduling
	case "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox":
		return p.stage > mounting
	case "FailedToRetrieveImagePullSecret":
		return p.stage != pulling
	}
	return false
}

var (
	volumeWords = wordSet("volume volumes claim claims persistentvolumeclaim persistentvolumeclaims resourceclaim pvc storage")
	// noImageWords are in the answers that no credentials would change.
	noImageWords = wordSet("found unknown host timeout refused certificate platform toomanyrequests")
)

// isHeldBy reports whether a reference is what keeps a pod at its stage.
func (p *pod) isHeldBy(b *branch, e *edge) bool {
	said, field := b.statement(), e.link.field
	isUnexplained := len(b.events) == 0 || said.names(e.Ref)
	switch kind := e.groupKind(); {
	case kind == nodes && p.isFinished:
		return b.Reason == "Evicted" && e.Health == duck.Degraded
	case kind == nodes && e.isMissing:
		return !b.isTroubled() && !slices.ContainsFunc(b.events, func(w Event) bool { return w.Reason != "NodeNotReady" })
	case kind == nodes:
		return e.isDown && !b.isTroubled()
	case p.isFinished, b.Health == duck.Terminating:
		return false
	case strings.HasPrefix(field, "spec.imagePullSecrets"):
		return p.stage == pulling && (said.has(accessWords) || !said.has(noImageWords))
	case p.stage == scheduling:
		return (kind == claims || kind.Group == deviceClaims.Group) && !e.cause.isIdle && (!b.isTroubled() || said.has(volumeWords) || said.isVague)
	case strings.HasPrefix(field, "spec.volumes"):
		return p.stage == mounting && (e.Health != duck.Terminating || isUnexplained)
	case kind == accounts:
		return p.stage == mounting && isUnexplained
	}
	return p.stage == configuring && (said.names(e.Ref) || p.suspect.isMute) || p.stage == mounting && isUnexplained
}
