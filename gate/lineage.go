package gate

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/builtin"
)

var (
	pods         = schema.GroupKind{Kind: "Pod"}
	replicaSets  = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}
	deployments  = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}
	statefulSets = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	daemonSets   = schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"}
	jobs         = schema.GroupKind{Group: "batch", Kind: "Job"}

	// workloads are the built-in kinds whose pods belong to a release.
	workloads = []schema.GroupKind{pods, replicaSets, deployments, statefulSets, daemonSets, jobs, {Kind: "ReplicationController"}}
)

func isCustom(kind schema.GroupKind) bool { return !builtin.HasGroup(kind.Group) }

// mayRunPods is true of any custom kind that has a controller to report on it.
func mayRunPods(o *object) bool {
	return !o.item.Finished && (slices.Contains(workloads, o.kind) || (isCustom(o.kind) && o.item.Rule != "nothing-to-report"))
}

// A lineage leads from the pods of one namespace up to the objects that are waited for.
type lineage struct {
	*look
	namespace string
	roots     map[types.UID]counted
	// needed are the kinds that the roots are known to keep their pods under.
	needed    map[schema.GroupKind]bool
	hasCustom bool
	// told are the kinds whose state has been added to the look.
	told map[schema.GroupKind]bool
}

// lineages has one for each namespace in which there may be pods. Those of a
// cluster-scoped object may be anywhere, and the rights may reach only to the release's namespaces.
func (l *look) lineages() map[string]*lineage {
	all, roots := map[string]*lineage{}, map[types.UID]counted{}
	in := func(namespace string) *lineage {
		if all[namespace] == nil {
			all[namespace] = &lineage{look: l, namespace: namespace, roots: roots, needed: map[schema.GroupKind]bool{}, told: map[schema.GroupKind]bool{}}
		}
		return all[namespace]
	}
	isClusterWide := false
	for _, c := range l.counted {
		if !mayRunPods(c.object) {
			continue
		}
		if c.isRoot {
			roots[c.GetUID()] = c
		}
		if c.GetNamespace() == "" {
			isClusterWide = true
			continue
		}
		x := in(c.GetNamespace())
		x.hasCustom, x.needed[pods] = x.hasCustom || isCustom(c.kind), true
		x.needed[replicaSets] = x.needed[replicaSets] || c.kind == deployments
		x.needed[statefulSets] = x.needed[statefulSets] || c.kind == statefulSets
	}
	if isClusterWide {
		in(metav1.NamespaceAll).hasCustom, in(l.DefaultNamespace).hasCustom = true, true
		for _, c := range l.counted {
			if c.GetNamespace() != "" {
				in(c.GetNamespace()).hasCustom = true
			}
		}
	}
	return all
}

// await holds up the wait for a kind that cannot be read. If it is not known to be needed, it may be forbidden.
func (x *lineage) await(kind schema.GroupKind, a answer) {
	if !a.isKnown() && !x.told[kind] && (x.needed[kind] || a.Phase == informerfactory.Syncing) {
		x.told[kind] = true
		x.addUnread(Item{Resource: a.resource, Kind: kind.Kind, Namespace: x.namespace, label: a.resource}, a.Sync, false)
	}
}

func (x *lineage) podsAs(shape duck.Shape) []duck.Object {
	a := x.nearby.ask(x.ctx, question{kind: pods, shape: shape, namespace: x.namespace})
	x.await(pods, a)
	return a.objects
}

// ownersOf returns the objects of a kind, if they may lead to a root or tell of its revisions.
func (x *lineage) ownersOf(kind schema.GroupKind, hasRoot bool) *owners {
	if !x.needed[kind] && !x.hasCustom && !hasRoot {
		return &owners{}
	}
	all := x.ownersIn(x.namespace, kind)
	x.await(kind, all.answer)
	return all
}

// rootOf returns the object whose current revision p is a pod of, unless something on the way is excused.
func (x *lineage) rootOf(p *pod) (root counted, ok bool) {
	child, childKind := metav1.Object(p), pods
	isUnderCustom := false // whose revisions only their age tells apart
	for steps := range maxOwners {
		if root, ok = x.roots[child.GetUID()]; ok {
			isByAge := isUnderCustom || steps == 1 && isCustom(root.kind) && root.item.Outcome != Met
			// Until its controller has seen the spec, the pods are the last one's.
			return root, root.item.Reason != "Stale" && (!isByAge || !p.CreationTimestamp.Time.Before(root.specAt))
		}
		ref := metav1.GetControllerOfNoCopy(child)
		if ref == nil || x.excuse(childKind, child.GetName(), child) != "" {
			break
		}
		parent, kind := x.parent(ref), kindIn(ref)
		if parent == nil || kind == cronJobs || !x.isCurrent(child, childKind, parent) {
			break
		}
		isUnderCustom = isUnderCustom || isCustom(childKind)
		child, childKind = parent, kind
	}
	return counted{}, false
}

// parent returns what ref leads to, or nil. A root is read again only for the status of its rollout.
func (x *lineage) parent(ref *metav1.OwnerReference) metav1.Object {
	kind := kindIn(ref)
	root, isRoot := x.roots[ref.UID]
	if isRoot && kind != statefulSets && kind != daemonSets {
		return root
	}
	if o := x.ownersOf(kind, isRoot).byUID[ref.UID]; o != nil {
		return o
	}
	if isRoot && kind == daemonSets { // whose metadata tells nearly as much
		return root
	}
	return nil
}

// isCurrent reports whether child has the template that its controller has now.
func (x *lineage) isCurrent(child metav1.Object, kind schema.GroupKind, parent metav1.Object) bool {
	if kind == replicaSets {
		return builtin.Revision(child) == x.ownersOf(replicaSets, true).newest[parent.GetUID()]
	}
	if set, ok := parent.(*owner); ok && kind == pods {
		switch s := set.Status; {
		case s.UpdateRevision != "":
			return child.GetLabels()[appsv1.StatefulSetRevisionLabel] == s.UpdateRevision
		// A pod that a DaemonSet is rolled back to keeps its generation.
		case s.Updated > 0 && s.Updated == s.Scheduled && s.ObservedGeneration == set.Generation:
			return true
		}
	}
	generation, isDaemon := child.GetLabels()["pod-template-generation"]
	return !isDaemon || generation == parent.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
}
