package gate

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/builtin"
)

// maxOwners bounds a chain of controllers, which may be a cycle.
const maxOwners = 32

// An owner controls something, and need not be waited for itself.
type owner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	// Status is read of StatefulSets and DaemonSets.
	Status struct {
		ObservedGeneration int64  `json:"observedGeneration"`
		UpdateRevision     string `json:"updateRevision"`
		Scheduled          int32  `json:"currentNumberScheduled"`
		Updated            int32  `json:"updatedNumberScheduled"`
	} `json:"status"`
}

var ownerShape, metadataShape = duck.ShapeOf(&owner{}), duck.ShapeOf(&metav1.PartialObjectMetadata{})

// owners are the objects of one kind in a namespace.
type owners struct {
	answer
	byUID map[types.UID]*owner
	// newest has the highest revision among each controller's ReplicaSets.
	newest map[types.UID]int64
}

func (l *look) ownersIn(namespace string, kind schema.GroupKind) *owners {
	q := question{kind: kind, shape: metadataShape, namespace: namespace}
	if kind == statefulSets || kind == daemonSets {
		q.shape = ownerShape
	}
	if all := l.owners[q]; all != nil {
		return all
	}
	all := &owners{l.nearby.ask(l.ctx, q), map[types.UID]*owner{}, map[types.UID]int64{}}
	for _, obj := range all.objects {
		o, ok := obj.(*owner)
		if !ok {
			o = &owner{ObjectMeta: obj.(*metav1.PartialObjectMetadata).ObjectMeta}
		}
		all.byUID[o.UID] = o
		if ref := metav1.GetControllerOfNoCopy(o); ref != nil && kind == replicaSets {
			all.newest[ref.UID] = max(all.newest[ref.UID], builtin.Revision(o))
		}
	}
	l.owners[q] = all
	return all
}

func kindIn(ref *metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// controllersOf returns the selected objects that control one that was not named, the nearest
// first. For one that blocks it looks past those that are not selected, and isKnown is false until they are read.
func (l *look) controllersOf(o *object) (chain []*object, isKnown bool) {
	at := metav1.Object(o)
	for range maxOwners {
		ref := metav1.GetControllerOfNoCopy(at)
		if ref == nil || o.isNamed {
			break
		}
		if next := l.selectedController(at, ref); next != nil {
			chain, at = append(chain, next), next
			continue
		}
		if o.item.Outcome == Met || len(l.resources) == 1 {
			break
		}
		between := l.ownersIn(o.GetNamespace(), kindIn(ref))
		if between.byUID[ref.UID] == nil {
			return chain, between.Phase != informerfactory.Syncing
		}
		at = between.byUID[ref.UID]
	}
	return chain, true
}

// selectedController returns nil if there is none. A pod's Deployment stands in for its ReplicaSet.
func (l *look) selectedController(child metav1.Object, ref *metav1.OwnerReference) *object {
	if r := l.resources[appsv1.Resource("deployments")]; r != nil && l.selected[ref.UID] == nil {
		if deployment := r.objects[place{Namespace: child.GetNamespace(), Name: builtin.DeploymentOf(child)}]; deployment != nil {
			return l.selected[deployment.GetUID()]
		}
	}
	return l.selected[ref.UID]
}
