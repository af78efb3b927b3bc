package why

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
)

const (
	recent    = time.Hour
	maxEvents = 3
)

// A warning is the duck of an Event, in the core group or in events.k8s.io.
type warning struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Type   string `json:"type"`
	Reason string `json:"reason"`

	InvolvedObject corev1.ObjectReference `json:"involvedObject"`
	Message        string                 `json:"message"`
	Count          int64                  `json:"count"`
	LastTimestamp  metav1.Time            `json:"lastTimestamp"`

	Regarding               corev1.ObjectReference `json:"regarding"`
	Note                    string                 `json:"note"`
	DeprecatedCount         int64                  `json:"deprecatedCount"`
	DeprecatedLastTimestamp metav1.Time            `json:"deprecatedLastTimestamp"`

	EventTime metav1.Time `json:"eventTime"`
	Series    struct {
		Count            int64       `json:"count"`
		LastObservedTime metav1.Time `json:"lastObservedTime"`
	} `json:"series"`
}

var warningShape = duck.ShapeOf(&warning{})

func isEvent(kind schema.GroupKind) bool {
	return kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
}

func (w *warning) subject() corev1.ObjectReference { return cmp.Or(w.InvolvedObject, w.Regarding) }

func (w *warning) last() metav1.Time {
	return cmp.Or(w.Series.LastObservedTime, w.LastTimestamp, w.DeprecatedLastTimestamp, w.EventTime, w.CreationTimestamp)
}

// addWarnings keeps those of the events that are Warnings, and were recent at a time.
func (x *index) addWarnings(events []duck.Object, now time.Time) {
	for _, obj := range events {
		if w := obj.(*warning); w.Type == corev1.EventTypeWarning && (w.last().Time.IsZero() || now.Sub(w.last().Time) <= recent) {
			// Not every recorder gives the subject's apiVersion.
			key := Ref{Kind: w.subject().Kind, Namespace: w.subject().Namespace, Name: w.subject().Name}
			x.warnings[key] = append(x.warnings[key], w)
		}
	}
}

func (x *index) warningsOf(obj duck.Object) (events []Event) {
	key := refOf(obj)
	key.Group = ""
	for _, w := range x.warnings[key] {
		// The kubelet gives a Node's name as its UID.
		if uid := w.subject().UID; mayBeSame(uid, obj.GetUID()) || uid == types.UID(obj.GetName()) {
			events = append(events, Event{
				Reason: w.Reason, Message: cmp.Or(w.Message, w.Note),
				Count: cmp.Or(w.Series.Count, w.Count, w.DeprecatedCount, 1), Last: metav1.NewTime(w.last().UTC()),
			})
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return b.Last.Compare(a.Last.Time) })
	var latest []Event
	for _, e := range events {
		isRepeat := func(other Event) bool { return other.Reason == e.Reason && other.Message == e.Message }
		if i := slices.IndexFunc(latest, isRepeat); i >= 0 {
			latest[i].Count += e.Count
		} else if len(latest) < maxEvents {
			latest = append(latest, e)
		}
	}
	return latest
}
