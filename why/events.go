package why

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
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

// readWarnings indexes the recent ones of a namespace, once.
func (k *walk) readWarnings(ctx context.Context, namespace string) {
	kind, _ := k.find(events) // if there is none, list says why
	at := placeOf(kind, namespace, "")
	if k.listed[at] {
		return
	}
	k.listed[at] = true
	var unfit []*metav1.Status
	for _, o := range k.listOrReport(ctx, events, namespace) {
		w := o.warning
		if failure := duck.Failure(w); failure != nil {
			unfit = append(unfit, failure)
		} else if w.Type == corev1.EventTypeWarning && (w.last().Time.IsZero() || k.now.Sub(w.last().Time) <= recent) {
			// Not every recorder gives the subject's apiVersion.
			key := Ref{Kind: w.subject().Kind, Name: w.subject().Name}
			k.warnings[key] = append(k.warnings[key], w)
		}
	}
	if len(unfit) > 0 {
		k.report(kind.String(), excuse{fmt.Errorf("%d could not be read: %s", len(unfit), unfit[0].Message)})
	}
}

// echo matches a Warning that only repeats the state which the status gives.
var echo = regexp.MustCompile(`^(Back-off |Error: \w+$)`)

func (k *walk) warningsOf(ctx context.Context, o *object) []Event {
	k.readWarnings(ctx, cmp.Or(o.Namespace, metav1.NamespaceDefault)) // where those of cluster-scoped objects are
	var all []Event
	for _, w := range k.warnings[Ref{Kind: o.Kind, Name: o.Name}] {
		subject := w.subject()
		e := Event{
			Reason: w.Reason, Message: cmp.Or(w.Message, w.Note),
			Count: cmp.Or(w.Series.Count, w.Count, w.DeprecatedCount, 1), Last: metav1.NewTime(w.last().UTC()),
		}
		// The kubelet gives a Node's name as its UID.
		isOwn := (mayBeSame(subject.UID, o.uid) || subject.UID == types.UID(o.Name)) && (subject.Namespace == o.Namespace || o.Namespace == "")
		if isOwn && (o.pod == nil || !o.pod.isPast(e)) {
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, func(a, b Event) int {
		return cmp.Or(trueFirst(!echo.MatchString(a.Message), !echo.MatchString(b.Message)), b.Last.Compare(a.Last.Time))
	})
	var latest []Event
	for _, e := range all {
		isRepeat := func(other Event) bool { return other.Reason == e.Reason && other.Message == e.Message }
		if i := slices.IndexFunc(latest, isRepeat); i >= 0 {
			latest[i].Count += e.Count
		} else if len(latest) < maxEvents {
			latest = append(latest, e)
		}
	}
	return latest
}
