package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// ownRule is the Rule of a diagnosis that takes more than the object itself.
const ownRule = "why"

type service struct {
	ports []corev1.ServicePort
	// isAlias is true of a name for another host, on which any port may be open.
	isAlias bool
	// takesUnready is true if it sends to pods that are not ready too.
	takesUnready bool
}

func (o *object) readService(content members) {
	var spec corev1.ServiceSpec
	plan.Decode(content.at("spec"), &spec) // keeps what fits
	o.service = &service{spec.Ports, spec.Type == corev1.ServiceTypeExternalName, spec.PublishNotReadyAddresses}
	if o.isSilent = true; len(spec.Selector) > 0 && !o.service.isAlias {
		o.picks = labels.SelectorFromValidatedSet(spec.Selector)
	}
}

// lacks describes a port, given by name or number, that the Service does not have.
func (s *service) lacks(port string) (complaint string, isLacking bool) {
	var offered []string
	for _, p := range s.ports {
		number := strconv.Itoa(int(p.Port))
		if port == p.Name || port == number {
			return "", false
		}
		if p.Name != "" {
			number += " (" + p.Name + ")"
		}
		offered = append(offered, number)
	}
	return "has only " + few(offered), port != "" && !s.isAlias && len(offered) > 0
}

var selects, servedBy = &link{field: "spec.selector", isShown: true}, &link{field: "endpoints", isShown: true}

// picksPods is true of the links that lead to pods without naming one.
func (l *link) picksPods() bool { return l == selects || l == servedBy }

// followSelector leads from a Service or a budget to its pods.
func (k *walk) followSelector(ctx context.Context, b *branch) {
	all, err := k.list(ctx, pods, b.Namespace)
	if err != nil {
		b.notChecked("its pods", err)
		return
	}
	var picked []*object
	var edges []*edge
	serving := 0
	for _, o := range all {
		if o.pod == nil || o.pod.isFinished || !b.picks.Matches(o.labels) {
			continue
		}
		picked = append(picked, o)
		e := k.descend(ctx, b, o, selects)
		if e != nil {
			e.isOld, edges = !o.deleted.IsZero(), append(edges, e)
		}
		if o.pod.isReady && (e == nil || e.Reason != killReason) || b.service != nil && b.service.takesUnready && o.pod.stage > mounting && o.Health != duck.Degraded {
			serving++
		}
	}
	switch {
	case b.Health == duck.Terminating:
	case b.service == nil:
		b.convict(edges...)
	case len(picked) == 0:
		k.explainNoPods(ctx, b)
	case serving == 0:
		b.degrade("NoReadyPods", fmt.Sprintf("0 of %d pods are steadily ready", len(picked)))
		b.convict(edges...)
	default:
		b.checkTargetPorts(picked)
	}
}

// explainNoPods tells a selector that is wrong from one whose workload has no pods.
func (k *walk) explainNoPods(ctx context.Context, b *branch) {
	var stuck []*edge
	var idle *object
	for _, kind := range []schema.GroupKind{deployments, statefulSets, daemonSets, cronJobs, jobs, replicaSets, replicators} {
		all, err := k.list(ctx, kind, b.Namespace)
		if err != nil && (kind == deployments || kind == statefulSets) {
			b.notChecked("the "+kind.Kind+"s that it may be for", err)
		}
		for _, o := range all {
			switch {
			// A ReplicaSet stands for a custom workload. A Deployment's may be from before its labels changed.
			case o.workload == nil || o.Finished || !b.picks.Matches(o.workload.podLabels) || o.isOwnedByA(deployments) || o.isOwnedByA(cronJobs):
			case o.Health == duck.Healthy || o.Health == duck.Suspended:
				idle = cmp.Or(idle, o)
			default:
				if e := k.descend(ctx, b, o, selects); e != nil {
					stuck = append(stuck, e)
				}
			}
		}
		if len(stuck) > 0 {
			break
		}
	}
	if idle != nil && len(stuck) == 0 {
		b.notes = append(b.notes, fmt.Sprintf("it selects the pods of %s, which runs none at present", idle.Ref))
		return
	}
	b.degrade("NoPods", fmt.Sprintf("its selector %s matches no pod", b.picks))
	b.convict(stuck...)
}

// checkTargetPorts takes only a name for a fault, since a container need not declare what it listens on.
func (b *branch) checkTargetPorts(picked []*object) {
	for i, port := range b.service.ports {
		target := cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
		var declared []string
		isDeclared := false
		for _, o := range picked {
			for _, p := range o.pod.ports {
				isDeclared = isDeclared || target == intstr.FromString(p.Name) || target == intstr.FromInt32(p.ContainerPort)
				if text := describePort(p); !slices.Contains(declared, text) {
					declared = append(declared, text)
				}
			}
		}
		message := fmt.Sprintf("spec.ports[%d].targetPort is %s, and its pods declare %s", i, &target, cmp.Or(few(declared), "no port"))
		if !isDeclared && target.Type == intstr.String {
			b.degrade("NoSuchPort", message)
		} else if !isDeclared && len(declared) > 0 {
			b.notes = append(b.notes, message)
		}
	}
}

func describePort(p corev1.ContainerPort) string {
	if p.Name == "" {
		return strconv.Itoa(int(p.ContainerPort))
	}
	return fmt.Sprintf("%d (%s)", p.ContainerPort, p.Name)
}

// checkRoute degrades an Ingress or a route that leads nowhere, or lacks something
// that it names. Of any other object that is not healthy, it tells of a wrong port.
func (b *branch) checkRoute() {
	var broken []*edge
	for _, e := range b.edges {
		if e.link == nil {
			continue
		}
		isVital := b.isRoute && e.link.isOnRoute && !b.isTroubled()
		if e.service != nil {
			if complaint, isLacking := e.service.lacks(e.link.port); isLacking {
				message := fmt.Sprintf("%s names port %s of %s, which %s", e.link.field, e.link.port, e.Ref, complaint)
				if isVital {
					b.degrade("NoSuchPort", message)
					return
				}
				b.remark(message)
			}
		}
		if isVital && (e.isMissing || e.service != nil && e.Health == duck.Degraded) {
			broken = append(broken, e)
		}
	}
	if len(broken) == 0 {
		return
	}
	if first := broken[0]; first.isMissing {
		b.degrade("BrokenReference", fmt.Sprintf("%s does not exist", first.Ref))
	} else {
		b.degrade("NoBackend", fmt.Sprintf("%s leads nowhere", first.Ref))
	}
	b.convict(broken...)
}
