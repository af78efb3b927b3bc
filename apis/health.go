package apis

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis/internal/health"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// A Checkup is the duck that fits any object: its metadata, and its health in
// place of its spec and status. The health is worked out as the object is read,
// so a cache holds nothing else. kubectl's last-applied annotation is left out,
// because it repeats the object.
//
// Informers, watchproxy.Source, [duck.Convert] and HealthDuck.Examine make one
// from any object. Decoding JSON into it only reads back a Checkup's own JSON.
type Checkup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status duck.Diagnosis `json:"status,omitzero"`
}

// HealthDuck defines [Checkup]. [HealthRules.Apply] adds rules to it.
//
// A custom object with no status is unknown, unless its kind is known to have
// none: then it is healthy. Packages follow and refs know that from discovery.
// Other callers say it with [duck.ForKind].
var HealthDuck = mustDefine(duck.Spec{
	Name:        "health",
	Description: "is any object, judged by what its kind reports",
	Type:        &Checkup{},
	Columns: []duck.Column{
		column("Health", func(c *Checkup) string { return string(c.Status.Health) }),
		{Name: "Since", Wide: true, Time: true, Value: func(obj duck.Object) string { return timeCell(obj.(*Checkup).Status.Since.Time) }},
		wide(column("Rule", func(c *Checkup) string { return c.Status.Rule })),
	},
	Discovery: duck.Discovery{WithStatus: true},
	Diagnose:  func(obj duck.Object) duck.Diagnosis { return obj.(*Checkup).Status },
})

// ReadAs implements [duck.Deriver].
func (*Checkup) ReadAs(kind duck.KindRef) duck.Object { return examiner{}.ReadAs(kind) }

// Derive implements [duck.Deriver].
func (*Checkup) Derive(read duck.Object, unread []duck.Problem) duck.Object {
	return examiner{}.Derive(read, unread)
}

// Statusless implements [duck.Deriver].
func (*Checkup) Statusless() duck.Deriver { return examiner{}.Statusless() }

// An examiner makes Checkups by a user's rule, or else the rule for a built-in
// kind, or else the conventions.
type examiner struct {
	rules HealthRules
	// statusless says that the kinds which it reads are known to have no status.
	statusless bool
}

func (e examiner) Statusless() duck.Deriver {
	e.statusless = true
	return e
}

func (e examiner) ReadAs(kind duck.KindRef) duck.Object {
	view, kind := health.View(kind)
	if e.rules.mayCover(kind) {
		return &unstructured.Unstructured{}
	}
	return view
}

func (e examiner) Derive(read duck.Object, unread []duck.Problem) duck.Object {
	c := &Checkup{}
	if whole, ok := read.(*unstructured.Unstructured); ok {
		plan.Decode(map[string]any{"metadata": whole.Object["metadata"]}, c)
	} else {
		c.ObjectMeta = *read.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	}
	c.SetGroupVersionKind(read.GetObjectKind().GroupVersionKind())
	c.Status = e.diagnose(read, unread)
	if _, ok := c.Annotations[corev1.LastAppliedConfigAnnotation]; ok {
		delete(c.Annotations, corev1.LastAppliedConfigAnnotation)
		c.Annotations = maps.Collect(maps.All(c.Annotations)) // a map never gives back room
		if len(c.Annotations) == 0 {
			c.Annotations = nil
		}
	}
	return c
}

func (e examiner) diagnose(read duck.Object, unread []duck.Problem) duck.Diagnosis {
	rule, isDeleted := e.rules.covering(read), read.GetDeletionTimestamp() != nil
	switch {
	case rule != nil && !isDeleted:
		d := rule.Diagnose(read.(*unstructured.Unstructured))
		if d.Health == duck.Healthy || d.Health == duck.Failed {
			d.Finished = d.Finished || health.Of(read, false).Finished
		}
		return d
	case len(unread) > 0 && !isDeleted:
		return duck.Diagnosis{Health: duck.Unknown, Reason: "Unreadable", Message: unread[0].String(), Rule: "unreadable"}
	}
	return health.Of(read, e.statusless)
}
