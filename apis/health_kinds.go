package apis

import (
	"cmp"
	"reflect"
	"slices"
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
	kind string
	view func() duck.Object
}

// builtinKinds has each kind under its Kind and under its Resource. The few
// built-in kinds that it lacks, such as ServiceCIDR, go by the conventions.
var builtinKinds = indexKinds(map[string]func() duck.Object{
	"Deployment.apps":                     newView[deploymentView],
	"StatefulSet.apps":                    newView[statefulSetView],
	"DaemonSet.apps":                      newView[daemonSetView],
	"ReplicaSet.apps":                     newView[replicaSetView],
	"ReplicationController":               newView[replicaSetView],
	"Job.batch":                           newView[jobView],
	"CronJob.batch":                       newView[cronJobView],
	"Pod":                                 newView[podView],
	"PersistentVolumeClaim":               newView[claimView],
	"PersistentVolume":                    newView[volumeView],
	"Service":                             newView[serviceView],
	"Namespace":                           newView[namespaceView],
	"ComponentStatus":                     newView[componentView],
	"Node":                                newView[nodeView],
	"Ingress.networking.k8s.io":           newView[ingressView],
	"HorizontalPodAutoscaler.autoscaling": newView[autoscalerView],
	"PodDisruptionBudget.policy":          newView[budgetView],
	"CustomResourceDefinition.apiextensions.k8s.io": newView[crdView],
	"APIService.apiregistration.k8s.io":             newView[apiServiceView],
	"CertificateSigningRequest.certificates.k8s.io": newView[signingRequestView],
}, map[string]string{
	// These have no status, or one that only keeps accounts.
	"":                             "ConfigMap Endpoints Event LimitRange PodTemplate ResourceQuota Secret ServiceAccount",
	"admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
	"apps":                         "ControllerRevision",
	"certificates.k8s.io":          "ClusterTrustBundle",
	"coordination.k8s.io":          "Lease LeaseCandidate",
	"discovery.k8s.io":             "EndpointSlice",
	"events.k8s.io":                "Event",
	"flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
	"networking.k8s.io":            "IPAddress IngressClass NetworkPolicy",
	"node.k8s.io":                  "RuntimeClass",
	"rbac.authorization.k8s.io":    "ClusterRole ClusterRoleBinding Role RoleBinding",
	"resource.k8s.io":              "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
	"scheduling.k8s.io":            "PriorityClass",
	"storage.k8s.io":               "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttributesClass",
})

func newView[V any, P interface {
	*V
	duck.Object
}]() duck.Object {
	return P(new(V))
}

func indexKinds(views map[string]func() duck.Object, silentByGroup map[string]string) map[duck.KindRef]builtinKind {
	for group, kinds := range silentByGroup {
		for kind := range strings.FieldsSeq(kinds) {
			views[kind+"."+group] = newView[metav1.PartialObjectMetadata]
		}
	}
	index := map[duck.KindRef]builtinKind{}
	for name, view := range views {
		gk := schema.ParseGroupKind(name)
		plural, _ := meta.UnsafeGuessKindToResource(gk.WithVersion("")) // right for each of these
		index[duck.KindRef{Group: gk.Group, Kind: gk.Kind}] = builtinKind{gk.Kind, view}
		index[duck.KindRef{Group: gk.Group, Resource: plural.Resource}] = builtinKind{gk.Kind, view}
	}
	return index
}

// A plainCondition is a [Condition] as the API server itself holds it.
type plainCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

type plainConditions []plainCondition

// with returns the first condition that has the status and one of the types, or nil.
func (conditions plainConditions) with(status ConditionStatus, types ...string) *plainCondition {
	for i, c := range conditions {
		if c.Status == string(status) && slices.Contains(types, c.Type) {
			return &conditions[i]
		}
	}
	return nil
}

// since returns when the condition of a type became true, if it is.
func (conditions plainConditions) since(conditionType string) metav1.Time {
	if c := conditions.with(ConditionTrue, conditionType); c != nil {
		return since(c.LastTransitionTime.Time)
	}
	return metav1.Time{}
}

func (c *plainCondition) means(health duck.Health) duck.Diagnosis {
	d := duck.Diagnosis{Health: health, Reason: c.Reason, Since: since(c.LastTransitionTime.Time)}
	if health != duck.Healthy {
		d.Reason, d.Message = cmp.Or(c.Reason, c.Type), cmp.Or(c.Message, c.Type+"="+c.Status)
		if c.Reason == "" && c.Status != string(ConditionTrue) {
			d.Reason = "Not" + c.Type
		}
	}
	return d
}

// A sign is a condition that decides a built-in kind's health.
type sign struct {
	conditionType string
	status        ConditionStatus
	health        duck.Health
}

// first goes by the first of the signs that is there, or else gives the fallback.
func (conditions plainConditions) first(fallback duck.Diagnosis, signs ...sign) duck.Diagnosis {
	for _, s := range signs {
		if c := conditions.with(s.status, s.conditionType); c != nil {
			return c.means(s.health)
		}
	}
	return fallback
}

var (
	healthy    = duck.Diagnosis{Health: duck.Healthy}
	unreported = finding(duck.Unknown, noStatus.Reason, noStatus.Message)
)

// unobserved says that a built-in controller has not seen the current spec, if so.
// An object that has never been on a server has neither a generation nor a status.
func unobserved(generation, observed int64, status any) (duck.Diagnosis, bool) {
	switch {
	case observed < generation:
		return stale(generation, observed), true
	case generation == 0 && reflect.ValueOf(status).Elem().IsZero():
		return unreported, true
	}
	return duck.Diagnosis{}, false
}

func stale(generation, observed int64) duck.Diagnosis {
	return finding(duck.Progressing, "Stale", Status{ObservedGeneration: Generation{Value: observed, Known: true}}.Lag(generation, nil))
}
