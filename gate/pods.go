package gate

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

var (
	pods         = schema.GroupKind{Kind: "Pod"}
	replicaSets  = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}
	deployments  = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}
	statefulSets = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}

	// workloads are the built-in kinds whose pods belong to a release.
	workloads = []schema.GroupKind{
		pods, replicaSets, deployments, statefulSets,
		{Group: appsv1.GroupName, Kind: "DaemonSet"}, {Group: "batch", Kind: "Job"}, {Kind: "ReplicationController"},
	}

	podShape, ownerShape = duck.ShapeOf(&pod{}), duck.ShapeOf(&owner{})
)

// A pod is what the gate reads of one beside its health.
type pod struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Volumes []struct {
			Claim *struct {
				Name string `json:"claimName"`
			} `json:"persistentVolumeClaim"`
		} `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase `json:"phase"`
		InitContainers []container     `json:"initContainerStatuses"`
		Containers     []container     `json:"containerStatuses"`
	} `json:"status"`
}

type container struct {
	Restarts int32 `json:"restartCount"`
}

func (p *pod) restarts() (n int32) {
	for _, c := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		n += c.Restarts
	}
	return n
}

func (p *pod) asksFor(claim metav1.Object) bool {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return false
	}
	for _, volume := range p.Spec.Volumes {
		if volume.Claim != nil && volume.Claim.Name == claim.GetName() {
			return true
		}
	}
	return metav1.IsControlledBy(claim, p) // as an ephemeral volume's is
}

// An owner is an object between a pod and what is waited for.
type owner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		UpdateRevision string `json:"updateRevision"`
	} `json:"status"`
}

func isCustom(kind schema.GroupKind) bool { return !scheme.Scheme.IsGroupRegistered(kind.Group) }

// mayRunPods is true of any custom kind that has a controller to report on it.
func mayRunPods(o *object) bool {
	return o.GetNamespace() != "" && !o.item.Finished &&
		(slices.Contains(workloads, o.kind) || (isCustom(o.kind) && o.item.Rule != "nothing-to-report"))
}

// A lineage leads from the pods of one namespace up to the objects that are waited for there.
type lineage struct {
	*look
	namespace string
	roots     map[types.UID]counted
	// needed are the kinds that the roots are known to keep their pods under.
	needed    map[schema.GroupKind]bool
	hasCustom bool

	owners map[schema.GroupKind]map[types.UID]*owner
	// newest has the highest revision among each controller's ReplicaSets.
	newest map[types.UID]int
}

func (l *look) lineages() map[string]*lineage {
	all := map[string]*lineage{}
	for _, c := range l.counted {
		if !c.isRoot || !mayRunPods(c.object) {
			continue
		}
		x := all[c.GetNamespace()]
		if x == nil {
			x = &lineage{
				look: l, namespace: c.GetNamespace(), roots: map[types.UID]counted{}, needed: map[schema.GroupKind]bool{pods: true},
				owners: map[schema.GroupKind]map[types.UID]*owner{}, newest: map[types.UID]int{},
			}
			all[c.GetNamespace()] = x
		}
		x.roots[c.GetUID()] = c
		x.hasCustom = x.hasCustom || isCustom(c.kind)
		x.needed[replicaSets] = x.needed[replicaSets] || c.kind == deployments
		x.needed[statefulSets] = x.needed[statefulSets] || c.kind == statefulSets
	}
	return all
}

// read returns the objects of a kind. If it is not known to be needed, it may be forbidden.
func (x *lineage) read(kind schema.GroupKind, shape duck.Shape) []duck.Object {
	a := x.nearby.ask(x.ctx, question{kind: kind, shape: shape, namespace: x.namespace})
	if !a.isKnown() && (x.needed[kind] || a.Phase == informerfactory.Syncing) {
		x.addUnread(Item{Resource: a.resource, Kind: kind.Kind, Namespace: x.namespace, label: a.resource}, a.Sync, false)
	}
	return a.objects
}

// ownersOf returns the objects of a kind, if they may lead to a root.
func (x *lineage) ownersOf(kind schema.GroupKind) map[types.UID]*owner {
	if hasKey(x.owners, kind) || (!x.needed[kind] && !x.hasCustom) {
		return x.owners[kind]
	}
	shape := ownerShape
	if kind != statefulSets {
		shape = duck.ShapeOf(&metav1.PartialObjectMetadata{})
	}
	x.owners[kind] = map[types.UID]*owner{}
	for _, obj := range x.read(kind, shape) {
		o, ok := obj.(*owner)
		if !ok {
			o = &owner{ObjectMeta: obj.(*metav1.PartialObjectMetadata).ObjectMeta}
		}
		x.owners[kind][o.UID] = o
		if ref := metav1.GetControllerOfNoCopy(o); ref != nil && kind == replicaSets {
			x.newest[ref.UID] = max(x.newest[ref.UID], revisionOf(o))
		}
	}
	return x.owners[kind]
}

// revisionOf reads the number that a Deployment, or a controller like it, gives a ReplicaSet.
func revisionOf(set metav1.Object) (revision int) {
	for key, value := range set.GetAnnotations() {
		if n, err := strconv.Atoi(value); err == nil && strings.HasSuffix(key, "/revision") {
			revision = max(revision, n)
		}
	}
	return revision
}

// rootOf returns the object whose current revision p is a pod of.
func (x *lineage) rootOf(p *pod) (root counted, ok bool) {
	child, childKind := metav1.Object(p), pods
	isUnderCustom := false // whose revisions only their age tells apart
	for range maxOwners {
		if root, ok = x.roots[child.GetUID()]; ok {
			// Until its controller has seen the spec, the pods are the last one's.
			return root, root.item.Reason != "Stale" && (!isUnderCustom || !p.CreationTimestamp.Time.Before(root.specAt))
		}
		isUnderCustom = isUnderCustom || isCustom(childKind)
		ref := metav1.GetControllerOfNoCopy(child)
		if ref == nil {
			break
		}
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		var parent metav1.Object
		if root, isRoot := x.roots[ref.UID]; isRoot && kind != statefulSets {
			parent = root
		} else if o := x.ownersOf(kind)[ref.UID]; o != nil {
			parent = o
		}
		if parent == nil || kind == cronJobs || !x.isCurrent(child, childKind, parent) {
			break
		}
		child, childKind = parent, kind
	}
	return counted{}, false
}

// isCurrent reports whether child has the template that its controller has now.
func (x *lineage) isCurrent(child metav1.Object, kind schema.GroupKind, parent metav1.Object) bool {
	if kind == replicaSets {
		return revisionOf(child) == x.newest[parent.GetUID()]
	}
	if set, ok := parent.(*owner); ok && kind == pods && set.Status.UpdateRevision != "" {
		return child.GetLabels()[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	}
	generation, isDaemon := child.GetLabels()["pod-template-generation"]
	return !isDaemon || generation == parent.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
}
