package apis

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/duck"
)

// AddressableDuck defines [Addressable].
var AddressableDuck = builtin(duck.Spec{
	Name: "addressable", Aliases: []string{"addressables"},
	Description: "can be reached at a URL",
	Type:        &Addressable{},
	Required:    []duck.Requirement{{"status.address.url", "status.addresses[].url"}},
	Columns:     []duck.Column{column("URL", func(a *Addressable) string { return a.URL().String() })},
	Discovery:   discovery("duck.knative.dev/addressable"),
})

// ConditionsDuck defines [Conditions].
var ConditionsDuck = builtin(duck.Spec{
	Name: "conditions", Aliases: []string{"condition"},
	Description: "reports its state in status.conditions",
	Type:        &Conditions{},
	Required:    []duck.Requirement{{"status.conditions"}},
	Kept:        []string{"status.conditions[].type"},
	Columns: []duck.Column{
		column("Condition", summaryCell(Condition.String)),
		{Name: "Since", Wide: true, Time: true, Value: column("", summaryCell(transitionCell)).Value},
	},
	// Other built-in kinds have the field too, but never say in it that they are ready.
	Discovery: duck.Discovery{BySchema: true, Kinds: []duck.KindRef{
		{Kind: "Pod"}, {Kind: "Node"}, deployment, job, {Group: "apiregistration.k8s.io", Kind: "APIService"},
	}},
	Diagnose: byConditionsAlone,
})

// PodSpecableDuck defines [PodSpecable].
var PodSpecableDuck = builtin(duck.Spec{
	Name: "podspecable", Aliases: []string{"podspecables"},
	Description: "has a pod template",
	Type:        &PodSpecable{},
	Required:    []duck.Requirement{{"spec.template.spec.containers"}},
	Kept:        []string{"spec.template.spec.containers[].image"},
	Columns: []duck.Column{
		column("Images", containersCell(func(c *corev1.Container) string { return c.Image })),
		wide(column("Containers", containersCell(func(c *corev1.Container) string { return c.Name }))),
		wide(column("Service Account", func(p *PodSpecable) string { return p.Spec.Template.Spec.ServiceAccountName })),
	},
	Discovery: discovery("duck.knative.dev/podspecable",
		deployment, replicaSet, statefulSet, replicationController, job, duck.KindRef{Group: "apps", Kind: "DaemonSet"}),
	Diagnose: func(obj duck.Object) duck.Diagnosis { return obj.(*PodSpecable).diagnose() },
})

// ScalableDuck defines [Scalable].
var ScalableDuck = builtin(duck.Spec{
	Name: "scalable", Aliases: []string{"scalables"},
	Description: "runs a chosen number of replicas",
	Type:        &Scalable{},
	Required:    []duck.Requirement{{"spec.replicas"}},
	Kept:        []string{"status.replicas"},
	Columns: []duck.Column{
		column("Desired", func(s *Scalable) string { return countCell(hintOf(s.Spec.Replicas)) }),
		column("Current", func(s *Scalable) string { return countCell(hintOf(s.Status.Replicas)) }),
		column("Ready", func(s *Scalable) string { return countCell(s.Status.ReadyReplicas) }),
	},
	Discovery: orWithScale(discovery("duck.knative.dev/scalable", deployment, replicaSet, statefulSet, replicationController)),
	Diagnose:  func(obj duck.Object) duck.Diagnosis { return obj.(*Scalable).diagnose() },
})

// SourceDuck defines [Source].
var SourceDuck = builtin(duck.Spec{
	Name: "source", Aliases: []string{"sources"},
	Description: "sends events to a sink",
	Type:        &Source{},
	Required:    []duck.Requirement{{"spec.sink"}, {"status.sinkUri"}},
	Columns: []duck.Column{
		column("Sink", func(s *Source) string { return s.Status.SinkURI.String() }),
		wide(column("Sink Ref", sinkRefCell)),
	},
	Discovery: discovery("duck.knative.dev/source"),
})

// BindingDuck defines [Binding].
var BindingDuck = builtin(duck.Spec{
	Name: "binding", Aliases: []string{"bindings"},
	Description: "injects something into a subject's pods",
	Type:        &Binding{},
	Required:    []duck.Requirement{{"spec.subject.apiVersion"}, {"spec.subject.kind"}, {"spec.subject.name", "spec.subject.selector"}},
	Columns:     []duck.Column{column("Subject", subjectCell)},
	Discovery:   discovery("duck.knative.dev/binding"),
})

// SubscribableDuck defines [Subscribable]. It requires no path to be filled,
// because a channel without subscribers is complete.
var SubscribableDuck = builtin(duck.Spec{
	Name: "subscribable", Aliases: []string{"subscribables"},
	Description: "delivers events to a list of subscribers",
	Type:        &Subscribable{},
	Kept:        []string{"spec.subscribers", "status.subscribers"},
	Columns:     []duck.Column{column("Subscribers", subscribersCell)},
	Discovery:   discovery("messaging.knative.dev/subscribable"),
})

// ProvisionedServiceDuck defines [ProvisionedService].
var ProvisionedServiceDuck = builtin(duck.Spec{
	Name: "provisionedservice", Aliases: []string{"provisionedservices"},
	Description: "names a Secret with the means to connect to it",
	Type:        &ProvisionedService{},
	Required:    []duck.Requirement{{"status.binding.name"}},
	Columns:     []duck.Column{column("Secret", func(p *ProvisionedService) string { return p.Status.Binding.Name })},
	Discovery:   discovery("servicebinding.io/provisioned-service"),
})

var (
	deployment            = duck.KindRef{Group: "apps", Kind: "Deployment"}
	replicaSet            = duck.KindRef{Group: "apps", Kind: "ReplicaSet"}
	statefulSet           = duck.KindRef{Group: "apps", Kind: "StatefulSet"}
	replicationController = duck.KindRef{Kind: "ReplicationController"}
	job                   = duck.KindRef{Group: "batch", Kind: "Job"}
)

func builtin(spec duck.Spec) *duck.Definition {
	spec.Liberties = statusLiberties
	if spec.Diagnose == nil {
		spec.Diagnose = byConditions
	}
	return mustDefine(spec)
}

func mustDefine(spec duck.Spec) *duck.Definition {
	definition, err := duck.Define(spec)
	if err != nil {
		panic(err)
	}
	return definition
}

func discovery(label string, kinds ...duck.KindRef) duck.Discovery {
	return duck.Discovery{Labels: []labels.Selector{labels.SelectorFromSet(labels.Set{label: "true"})}, Kinds: kinds, BySchema: true}
}

func orWithScale(d duck.Discovery) duck.Discovery {
	d.WithScale = true
	return d
}

func column[T duck.Object](name string, value func(T) string) duck.Column {
	return duck.Column{Name: name, Value: func(obj duck.Object) string { return value(obj.(T)) }}
}

func wide(c duck.Column) duck.Column {
	c.Wide = true
	return c
}

func summaryCell(cell func(Condition) string) func(*Conditions) string {
	return func(c *Conditions) string {
		if summary := c.Status.Summary(); summary != nil {
			return cell(*summary)
		}
		return ""
	}
}

func transitionCell(c Condition) string { return timeCell(c.LastTransitionTime.Time) }

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func containersCell(cell func(*corev1.Container) string) func(*PodSpecable) string {
	return func(p *PodSpecable) string {
		containers := p.Spec.Template.Spec.Containers
		cells := make([]string, len(containers))
		for i := range containers {
			cells[i] = cell(&containers[i])
		}
		return strings.Join(cells, ",")
	}
}

func countCell(n Hint[int32]) string {
	if n.IsZero() {
		return ""
	}
	return strconv.Itoa(int(n.Value))
}

func sinkRefCell(s *Source) string {
	if ref := s.Spec.Sink.Ref; ref != nil {
		return ref.Kind + "/" + ref.Name
	}
	return ""
}

func subjectCell(b *Binding) string {
	switch subject := b.Spec.Subject; {
	case subject.Name != "":
		return subject.Kind + "/" + subject.Name
	case subject.Selector != nil:
		return subject.Kind + "(" + cmp.Or(metav1.FormatLabelSelector(subject.Selector), "all") + ")"
	}
	return b.Spec.Subject.Kind
}

func subscribersCell(s *Subscribable) string {
	served := 0
	for _, subscriber := range s.Status.Subscribers {
		if subscriber.Ready == ConditionTrue {
			served++
		}
	}
	return fmt.Sprintf("%d/%d", served, len(s.Spec.Subscribers))
}
