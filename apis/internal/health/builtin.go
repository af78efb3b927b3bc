package health

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
)

// A builtinView is what the rule for a built-in kind reads of an object. Each of
// its fields must be one that the API type has, or it cannot be read as protobuf.
type builtinView interface {
	duck.Object
	diagnose() duck.Diagnosis
}

type builtinKind struct {
	kind     string
	view     func() duck.Object
	isSilent bool
	// These are as much of the view's rule as serves a duck that sees less.
	byCounts     func(workload) duck.Diagnosis
	byConditions func(conditions) duck.Diagnosis
}

// builtinKinds has each kind under its Kind and under its Resource.
var builtinKinds = indexKinds(map[string]builtinKind{
	"Deployment.apps":       {view: newView[deploymentView], byCounts: deployment},
	"StatefulSet.apps":      {view: newView[statefulSetView], byCounts: podSet},
	"DaemonSet.apps":        {view: newView[daemonSetView], byCounts: podSet},
	"ReplicaSet.apps":       {view: newView[replicaSetView], byCounts: replicaSet},
	"ReplicationController": {view: newView[replicaSetView], byCounts: replicaSet},
	"Job.batch":             {view: newView[jobView], byConditions: jobConditions},
	"CronJob.batch":         {view: newView[cronJobView]},
	"Pod":                   {view: newView[podView], byConditions: podConditions},

	"PersistentVolumeClaim":           {view: newView[claimView]},
	"PersistentVolume":                {view: newView[volumeView]},
	"VolumeAttachment.storage.k8s.io": {view: newView[attachmentView]},
	"CSINode.storage.k8s.io":          {view: newView[csiNodeView], isSilent: true},

	"Service":                             {view: newView[serviceView]},
	"Ingress.networking.k8s.io":           {view: newView[ingressView]},
	"Namespace":                           {view: newView[namespaceView]},
	"ComponentStatus":                     {view: newView[componentView]},
	"Node":                                {view: newView[nodeView], byConditions: nodeConditions},
	"HorizontalPodAutoscaler.autoscaling": {view: newView[autoscalerView], byConditions: autoscalerConditions},
	"PodDisruptionBudget.policy":          {view: newView[budgetView]},
}, map[string]string{
	// These have no status, or one that only keeps accounts.
	"":                             "ConfigMap Endpoints Event LimitRange PodTemplate ResourceQuota Secret ServiceAccount",
	"admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
	"apps":                         "ControllerRevision",
	"certificates.k8s.io":          "ClusterTrustBundle",
	"coordination.k8s.io":          "Lease LeaseCandidate",
	"discovery.k8s.io":             "EndpointSlice",
	"events.k8s.io":                "Event",
	"flowcontrol.apiserver.k8s.io": "PriorityLevelConfiguration",
	"networking.k8s.io":            "IPAddress IngressClass NetworkPolicy",
	"node.k8s.io":                  "RuntimeClass",
	"rbac.authorization.k8s.io":    "ClusterRole ClusterRoleBinding Role RoleBinding",
	"resource.k8s.io":              "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
	"scheduling.k8s.io":            "PriorityClass Workload",
	"storage.k8s.io":               "CSIDriver CSIStorageCapacity StorageClass VolumeAttributesClass",
})

// A signRule goes by the first of its signs that an object has.
type signRule struct {
	otherwise duck.Diagnosis
	signs     []sign
}

// signRules are for the kinds whose conditions say all.
var signRules = map[string]signRule{
	"APIService.apiregistration.k8s.io": {unreported, []sign{
		{"Available", isTrue, duck.Healthy}, {"Available", isFalse, duck.Degraded}, {"Available", isUnknown, duck.Progressing},
	}},
	"CertificateSigningRequest.certificates.k8s.io": {finding(duck.Progressing, "Pending", "it is neither approved nor denied"), []sign{
		{"Denied", isTrue, duck.Failed}, {"Failed", isTrue, duck.Failed}, {"Approved", isTrue, duck.Healthy},
	}},
	"CustomResourceDefinition.apiextensions.k8s.io": {finding(duck.Progressing, "Installing", "it is not established yet"), []sign{
		{"NamesAccepted", isFalse, duck.Failed}, {"NonStructuralSchema", isTrue, duck.Degraded},
		{"Established", isTrue, duck.Healthy}, {"Established", isFalse, duck.Progressing},
	}},
	"CompositePodGroup.scheduling.k8s.io":     podGroupSigns,
	"PodGroup.scheduling.k8s.io":              podGroupSigns,
	"Eviction.lifecycle.k8s.io":               evictionSigns,
	"EvictionRequest.lifecycle.k8s.io":        evictionSigns,
	"DeviceTaintRule.resource.k8s.io":         {healthy, []sign{{"EvictionInProgress", isTrue, duck.Progressing}}},
	"FlowSchema.flowcontrol.apiserver.k8s.io": {healthy, []sign{{"Dangling", isTrue, duck.Degraded}}},
	"PodCertificateRequest.certificates.k8s.io": {finding(duck.Progressing, "Pending", "it is neither issued nor denied"), []sign{
		{"Denied", isTrue, duck.Failed}, {"Failed", isTrue, duck.Failed}, {"Issued", isTrue, duck.Healthy},
	}},
	"ResourcePoolStatusRequest.resource.k8s.io": {finding(duck.Progressing, "Pending", "it is not answered yet"), []sign{
		{"Failed", isTrue, duck.Failed}, {"Complete", isTrue, duck.Healthy},
	}},
	// The API server makes the first one with no status, and only a controller manager gives it one.
	"ServiceCIDR.networking.k8s.io":            {healthy, []sign{{"Ready", isFalse, duck.Degraded}, {"Ready", isTrue, duck.Healthy}}},
	"StorageVersion.internal.apiserver.k8s.io": {healthy, []sign{{"AllEncodingVersionsEqual", isFalse, duck.Progressing}}},
	"StorageVersionMigration.storagemigration.k8s.io": {finding(duck.Progressing, "Pending", "it has not started"), []sign{
		{"Failed", isTrue, duck.Failed}, {"Succeeded", isTrue, duck.Healthy}, {"Running", isTrue, duck.Progressing},
	}},
}

var (
	podGroupSigns = signRule{finding(duck.Progressing, "Pending", "it is not scheduled yet"), []sign{
		{"DisruptionTarget", isTrue, duck.Degraded},
		{"PodGroupScheduled", isFalse, duck.Degraded}, {"PodGroupScheduled", isTrue, duck.Healthy},
		{"PodGroupInitiallyScheduled", isFalse, duck.Degraded}, {"PodGroupInitiallyScheduled", isTrue, duck.Healthy},
		{"CompositePodGroupInitiallyScheduled", isFalse, duck.Degraded}, {"CompositePodGroupInitiallyScheduled", isTrue, duck.Healthy},
	}}
	evictionSigns = signRule{finding(duck.Progressing, "Pending", "its target is not evicted yet"), []sign{
		{"Failed", isTrue, duck.Failed}, {"TargetEvicted", isTrue, duck.Healthy},
	}}
)

type conditionsView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type signView struct{ conditionsView }

func (v *signView) diagnose() duck.Diagnosis {
	return signRules[v.GroupVersionKind().GroupKind().String()].diagnose(v.Status.Conditions)
}

func (r signRule) diagnose(c conditions) duck.Diagnosis { return c.first(r.otherwise, r.signs...) }

func newView[V any, P interface {
	*V
	duck.Object
}]() duck.Object {
	return P(new(V))
}

func indexKinds(kinds map[string]builtinKind, silentByGroup map[string]string) map[duck.KindRef]builtinKind {
	for name, rule := range signRules {
		kinds[name] = builtinKind{view: newView[signView], byConditions: rule.diagnose}
	}
	for group, silent := range silentByGroup {
		for kind := range strings.FieldsSeq(silent) {
			kinds[kind+"."+group] = builtinKind{view: newView[metav1.PartialObjectMetadata], isSilent: true}
		}
	}
	index := map[duck.KindRef]builtinKind{}
	for name, builtin := range kinds {
		gk := schema.ParseGroupKind(name)
		plural, _ := meta.UnsafeGuessKindToResource(gk.WithVersion("")) // right for each of these
		builtin.kind = gk.Kind
		index[duck.KindRef{Group: gk.Group, Kind: gk.Kind}] = builtin
		index[duck.KindRef{Group: gk.Group, Resource: plural.Resource}] = builtin
	}
	return index
}
