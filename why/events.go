package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

// readWarnings reads those of a namespace, once.
func (k *walk) readWarnings(ctx context.Context, namespace string) {
	if k.warnings[namespace] != nil {
		return
	}
	s, err := k.shelf(ctx, events, namespace)
	if err != nil {
		s = &shelf{}
		k.report("events", err)
	}
	k.warnings[namespace] = s
	if unfit := slices.DeleteFunc(slices.Clone(s.unfit), func(w *warning) bool { return !w.isIn(namespace) }); len(unfit) > 0 {
		k.report("events", excuse{fmt.Errorf("%d could not be read: %s", len(unfit), duck.Failure(unfit[0]).Message)})
	}
}

// isIn is lenient, as a file may leave an Event's namespace out.
func (w *warning) isIn(namespace string) bool { return w.Namespace == namespace || w.Namespace == "" }

// warningsAbout returns the recent ones. Those of a cluster-scoped object are in
// the default namespace, or in that of whoever recorded them.
func (k *walk) warningsAbout(ctx context.Context, o *object) (about []*warning) {
	k.readWarnings(ctx, cmp.Or(o.Namespace, metav1.NamespaceDefault))
	places := []string{o.Namespace}
	if o.Namespace == "" {
		places = slices.Sorted(maps.Keys(k.warnings))
	}
	for _, namespace := range places {
		for _, w := range k.warnings[namespace].about[Ref{Kind: o.Kind, Name: o.Name}] {
			subject := w.subject()
			// The kubelet gives a Node's name as its UID.
			isOwn := (mayBeSame(subject.UID, o.uid) || subject.UID == types.UID(o.Name)) && (subject.Namespace == o.Namespace || o.Namespace == "")
			isRecent := w.last().Time.IsZero() || k.now.Sub(w.last().Time) <= recent
			if isOwn && isRecent && w.isIn(namespace) && (w.Namespace != "" || namespace == places[0]) {
				about = append(about, w)
			}
		}
	}
	return about
}

// echo matches a Warning that only repeats the state which the status gives.
var echo = regexp.MustCompile(`^(Back-off |Error: \w+$)`)

func (k *walk) warningsOf(ctx context.Context, o *object) []Event {
	var all []Event
	for _, w := range k.warningsAbout(ctx, o) {
		e := Event{
			Reason: w.Reason, Message: cmp.Or(w.Message, w.Note),
			Count: cmp.Or(w.Series.Count, w.Count, w.DeprecatedCount, 1), Last: metav1.NewTime(w.last().UTC()),
		}
		if o.pod == nil || !o.pod.isPast(e) {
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
