package why

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/internal/bulletin"
)

// An object is all that is kept of one that was read. Walks share it, and do not change it.
type object struct {
	Ref
	duck.Diagnosis
	uid              types.UID
	labels           labels.Set
	owners           []metav1.OwnerReference
	finalizers       []string
	created, deleted time.Time
	// changed is the latest of its creation and the transitions of its conditions.
	changed time.Time
	// revision is the number that its owner's controller has given it, or 0.
	revision int64

	links []link
	// isSilent is true of an object with no status of its own to go by.
	isSilent bool
	// isRoute is true of one that is there to pass requests on.
	isRoute bool
	// isElsewhere is true of one that deploys to another cluster, where names mean other things.
	isElsewhere bool
	// troubledSection names the item of its status, such as a listener, that its diagnosis is about.
	troubledSection string
	// complaints are the reasons and messages of its conditions that are not true.
	complaints []string

	// These are for some built-in kinds.
	pod      *pod
	service  *service
	workload *workload
	warning  *warning
	// picks selects the pods of a Service or a disruption budget.
	picks labels.Selector
	// endpoints are those of an EndpointSlice.
	endpoints []endpoint
	// claim is the one that a volume is bound to, or reserved for. Its UID may be unknown.
	claim    Ref
	claimUID types.UID
	// isDown is true of a Node that can run no pod.
	isDown bool
	// awaitsPod is true of a StorageClass that binds a claim only for a pod, and of
	// a claim for whose pod no Node has been chosen.
	awaitsPod bool
}

// isCustom is true of the groups whose references are found by shape, as an APIService's is.
func isCustom(group string) bool { return !builtin.HasGroup(group) || group == builtin.AggregatorGroup }

// isReadWhole reports whether a walk needs more of a kind than its health.
func isReadWhole(kind schema.GroupKind) bool { return isCustom(kind.Group) || builtins[kind] != nil }

// digest takes a Warning, an object as d reads it, or a whole one.
func digest(d *duck.Definition, read duck.Object) *object {
	if w, ok := read.(*warning); ok {
		return &object{warning: w}
	}
	whole, isWhole := read.(*unstructured.Unstructured)
	if isWhole {
		read = duck.Convert(d, whole)
	}
	j := d.Judge(read)
	o := &object{
		Ref: refOf(read), Diagnosis: duck.Diagnosis{Health: j.Health, Reason: j.Reason, Message: j.Message, Since: j.Since, Rule: j.Rule, Finished: j.Finished},
		uid: read.GetUID(), labels: read.GetLabels(), owners: read.GetOwnerReferences(), finalizers: read.GetFinalizers(),
		created: read.GetCreationTimestamp().Time, changed: read.GetCreationTimestamp().Time, revision: builtin.Revision(read),
	}
	if deleted := read.GetDeletionTimestamp(); deleted != nil {
		o.deleted = deleted.Time
	}
	if !isWhole || !isReadWhole(o.groupKind()) {
		return o
	}
	content := members(whole.Object)
	for _, condition := range content.at("status").list("conditions") {
		if at, _ := time.Parse(time.RFC3339, condition.text("lastTransitionTime")); at.After(o.changed) { // a strange time is no time
			o.changed = at
		}
		if o.Health != duck.Healthy && condition.text("status") != string(metav1.ConditionTrue) {
			o.complaints = append(o.complaints, bulletin.Joined(condition.text("reason"), condition.text("message")))
		}
	}
	if read := builtins[o.groupKind()]; read != nil {
		read(o, content)
	} else {
		o.readShapes(content)
	}
	return o
}

// members are those of a JSON object. Each accessor takes a value of another type as absent.
type members map[string]any

func (m members) at(path ...string) members {
	for _, name := range path {
		m, _ = m[name].(map[string]any)
	}
	return m
}

func (m members) text(name string) string {
	text, _ := m[name].(string)
	return text
}

// scalar gives a string or an integer, as a port may be either.
func (m members) scalar(name string) string {
	if n, ok := m[name].(int64); ok {
		return strconv.FormatInt(n, 10)
	}
	return m.text(name)
}

func (m members) list(name string) []members {
	items, _ := m[name].([]any)
	list := make([]members, len(items))
	for i, item := range items {
		list[i], _ = item.(map[string]any)
	}
	return list
}

func (m members) labels() labels.Set {
	set := labels.Set{}
	for name := range m {
		set[name] = m.text(name)
	}
	return set
}
