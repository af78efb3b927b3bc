// Package builtin has what several packages need to know of Kubernetes' own kinds.
package builtin

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// AggregatorGroup is that of APIService.
const AggregatorGroup = "apiregistration.k8s.io"

// types is not client-go's own Scheme, since programs add their kinds to that.
var types = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(s))
	return s
})

// HasGroup reports whether a group is part of Kubernetes.
func HasGroup(group string) bool {
	return types().IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == AggregatorGroup
}

// TypeOf returns client-go's type for a kind, or nil.
func TypeOf(kind schema.GroupVersionKind) reflect.Type { return types().AllKnownTypes()[kind] }

// Revision returns the number that a Deployment, or a controller like it, has given to what it made, or 0.
func Revision(obj metav1.Object) (revision int64) {
	// A Deployment copies its other annotations to its ReplicaSets, and one of those may be a build's number.
	if n, err := strconv.ParseInt(obj.GetAnnotations()["deployment.kubernetes.io/revision"], 10, 64); err == nil {
		return n
	}
	for _, marks := range []map[string]string{obj.GetAnnotations(), obj.GetLabels()} {
		for key, value := range marks {
			if key = strings.ToLower(key); strings.HasSuffix(key, "revision") || strings.HasSuffix(key, "generation") {
				if n, err := strconv.ParseInt(value, 10, 32); err == nil { // a hash is no number
					revision = max(revision, n)
				}
			}
		}
	}
	return revision
}

// IsAskedFor reports whether a volume is wanted for a claim. The scheduler marks it so,
// and so does the controller that hands it to a provisioner.
func IsAskedFor(claim metav1.Object) bool {
	marks := claim.GetAnnotations()
	return marks["volume.kubernetes.io/selected-node"]+marks["volume.kubernetes.io/storage-provisioner"]+marks["volume.beta.kubernetes.io/storage-provisioner"] != ""
}

// LacksReadyPods reports whether the reason is that of a disruption budget or an autoscaler
// which is unwell for as long as its pods are, even if they are only starting.
func LacksReadyPods(kind schema.GroupKind, reason string) bool {
	switch kind {
	case schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}:
		return reason == "InsufficientPods"
	case schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}:
		return reason == "FailedGetResourceMetric" || reason == "FailedGetContainerResourceMetric" || reason == "FailedGetPodsMetric"
	}
	return false
}

// DeploymentOf returns the name of a pod's Deployment, or "". It goes by the name of
// the ReplicaSet, and so needs no right to read that.
func DeploymentOf(pod metav1.Object) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return ""
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
		return name
	}
	return ""
}
