package why

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/internal/plan"
)

var (
	accounts        = schema.GroupKind{Kind: "ServiceAccount"}
	claims          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	configMaps      = schema.GroupKind{Kind: "ConfigMap"}
	events          = schema.GroupKind{Kind: "Event"}
	namespaces      = schema.GroupKind{Kind: "Namespace"}
	nodes           = schema.GroupKind{Kind: "Node"}
	pods            = schema.GroupKind{Kind: "Pod"}
	replicators     = schema.GroupKind{Kind: "ReplicationController"}
	secrets         = schema.GroupKind{Kind: "Secret"}
	services        = schema.GroupKind{Kind: "Service"}
	volumes         = schema.GroupKind{Kind: "PersistentVolume"}
	definitions     = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	mutators        = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}
	validators      = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}
	apiServices     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	daemonSets      = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	deployments     = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSets     = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSets    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	autoscalers     = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	cronJobs        = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	jobs            = schema.GroupKind{Group: "batch", Kind: "Job"}
	endpointSlices  = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	ingresses       = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	ingressClasses  = schema.GroupKind{Group: "networking.k8s.io", Kind: "IngressClass"}
	runtimeClasses  = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	budgets         = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	deviceClaims    = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	deviceTemplates = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}
	priorityClasses = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	storageClasses  = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
)

// builtins reads the references of the built-in kinds, and what others need to know of them.
var builtins = map[schema.GroupKind]func(*object, members){
	pods: (*object).readPod, services: (*object).readService, ingresses: (*object).readIngress, claims: (*object).readClaim,
	autoscalers: (*object).readAutoscaler, budgets: (*object).readBudget, nodes: (*object).readNode, endpointSlices: (*object).readEndpoints,
	deployments: (*object).readWorkload, replicaSets: (*object).readWorkload, replicators: (*object).readWorkload,
	statefulSets: (*object).readWorkload, daemonSets: (*object).readWorkload, jobs: (*object).readWorkload, cronJobs: (*object).readWorkload,
	mutators: (*object).readWebhooks, validators: (*object).readWebhooks,
	volumes: func(o *object, volume members) {
		claim := volume.at("spec", "claimRef")
		o.claim = Ref{Kind: claims.Kind, Namespace: claim.text("namespace"), Name: claim.text("name")}
		o.claimUID = types.UID(claim.text("uid"))
	},
	storageClasses: func(o *object, class members) {
		o.awaitsPod = class.text("volumeBindingMode") == "WaitForFirstConsumer"
	},
}

// parts are the kinds that the workloads' controllers make, which spares listing all the others.
var parts = map[schema.GroupKind][]schema.GroupKind{
	deployments: {replicaSets}, cronJobs: {jobs},
	replicaSets: {pods}, replicators: {pods}, statefulSets: {pods}, daemonSets: {pods}, jobs: {pods},
	pods: nil,
}

// refer adds a link to an object of a built-in kind, if one is named.
func (o *object) refer(field string, kind schema.GroupKind, name string, weight evidence) {
	if name != "" {
		o.links = append(o.links, link{field: field, group: kind.Group, hasGroup: true, kind: kind.Kind, name: name, ifMissing: weight, ifTroubled: weight})
	}
}

// route is refer for something without which requests get nowhere.
func (o *object) route(field string, kind schema.GroupKind, name, port string) {
	if name != "" {
		o.refer(field, kind, name, unlessExplained)
		l := &o.links[len(o.links)-1]
		l.isOnRoute, l.port = true, port
	}
}

type workload struct {
	// podLabels are those that its pods get.
	podLabels labels.Set
	// podRevision is the hash that marks a StatefulSet's current pods.
	podRevision string
}

func (o *object) readWorkload(content members) {
	template, path := content.at("spec", "template"), "spec.template.spec."
	if o.groupKind() == cronJobs {
		template, path = content.at("spec", "jobTemplate", "spec", "template"), "spec.jobTemplate.spec.template.spec."
	}
	o.workload = &workload{template.at("metadata", "labels").labels(), content.at("status").text("updateRevision")}
	// Without one of these, admission lets no pod be made that could show it.
	spec := template.at("spec")
	o.refer(path+"serviceAccountName", accounts, spec.text("serviceAccountName"), unlessExplained)
	o.refer(path+"priorityClassName", priorityClasses, spec.text("priorityClassName"), unlessExplained)
	o.refer(path+"runtimeClassName", runtimeClasses, spec.text("runtimeClassName"), unlessExplained)
}

func (o *object) readIngress(content members) {
	o.isSilent, o.isRoute = true, true
	backend := func(field string, backend members) {
		port := backend.at("service", "port")
		// Some controllers take this name to mean that an annotation has the real backend.
		if port.text("name") != "use-annotation" {
			o.route(field+".service", services, backend.at("service").text("name"), cmp.Or(port.text("name"), port.scalar("number")))
		}
		resource := backend.at("resource")
		o.route(field+".resource", schema.GroupKind{Group: resource.text("apiGroup"), Kind: resource.text("kind")}, resource.text("name"), "")
	}
	spec := content.at("spec")
	o.route("spec.ingressClassName", ingressClasses, spec.text("ingressClassName"), "")
	backend("spec.defaultBackend", spec.at("defaultBackend"))
	for i, rule := range spec.list("rules") {
		for j, path := range rule.at("http").list("paths") {
			backend(fmt.Sprintf("spec.rules[%d].http.paths[%d].backend", i, j), path.at("backend"))
		}
	}
	for i, tls := range spec.list("tls") {
		o.route(fmt.Sprintf("spec.tls[%d].secretName", i), secrets, tls.text("secretName"), "")
	}
}

// readWebhooks takes them for routes: one that leads nowhere refuses every request that it is asked about.
func (o *object) readWebhooks(content members) {
	o.isSilent, o.isRoute = true, true
	for i, hook := range content.list("webhooks") {
		if to := hook.at("clientConfig", "service"); to.text("name") != "" && hook.text("failurePolicy") != "Ignore" {
			o.route(fmt.Sprintf("webhooks[%d].clientConfig.service", i), services, to.text("name"), to.scalar("port"))
			o.links[len(o.links)-1].namespace = to.text("namespace")
		}
	}
}

func (o *object) readClaim(content members) {
	spec := content.at("spec")
	if volume := spec.text("volumeName"); volume != "" {
		o.refer("spec.volumeName", volumes, volume, always) // its class is then only a label
		return
	}
	o.awaitsPod = content.at("metadata", "annotations").text("volume.kubernetes.io/selected-node") == ""
	o.refer("spec.storageClassName", storageClasses, spec.text("storageClassName"), always)
	source := spec.at("dataSource")
	o.refer("spec.dataSource", schema.GroupKind{Group: source.text("apiGroup"), Kind: source.text("kind")}, source.text("name"), always)
}

func (o *object) readAutoscaler(content members) {
	if l, ok := explicitLink("spec.scaleTargetRef", content.at("spec", "scaleTargetRef")); ok {
		l.ifMissing, l.ifTroubled = always, unlessExplained
		o.links = append(o.links, l)
	}
}

func (o *object) readBudget(content members) {
	var selector metav1.LabelSelector
	if m := content.at("spec", "selector"); m != nil && plan.Decode(m, &selector) == nil {
		o.picks, _ = metav1.LabelSelectorAsSelector(&selector) // nil if the server would have refused it
	}
}

func (o *object) readNode(content members) {
	for _, condition := range content.at("status").list("conditions") {
		switch isTrue := condition.text("status") == string(metav1.ConditionTrue); condition.text("type") {
		case "Ready":
			o.isDown = o.isDown || !isTrue
		case "NetworkUnavailable":
			o.isDown = o.isDown || isTrue
		}
	}
}
