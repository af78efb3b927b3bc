package feed

import (
	"bytes"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// A Record is one version of one object, judged and encoded once for all
// clients. It never changes, and neither may the bytes that it returns.
type Record struct {
	Kind            *kinds.Kind
	Namespace, Name string
	Labels          map[string]string
	Verdict         duck.Verdict
	State           duck.State
	Health          duck.Health
	Reason          string
	// UnhealthySince is when it last ceased to be healthy or suspended, or was
	// suspended, in Unix time. It is zero for one that is healthy.
	UnhealthySince int64

	since      int64 // when it got its Health, in Unix time, or zero
	duck       *duck.Definition
	object     duck.Object
	item, last []byte
	rowOnce    sync.Once
	row        []byte
}

func newRecord(d *duck.Definition, kind *kinds.Kind, obj duck.Object) *Record {
	item, err := encode(watchline.Item(obj))
	if err != nil {
		obj = duck.StandIn(d, obj, duck.Problem{Expected: "values that JSON can hold", Found: "one that it cannot"})
		item, _ = encode(watchline.Item(obj)) // a Status is strings and numbers
	}
	judgement := d.Judge(obj)
	r := &Record{
		Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels(),
		Verdict: judgement.Verdict, State: judgement.State, Health: judgement.Health, Reason: judgement.Reason,
		duck: d, object: obj, item: item, last: item,
	}
	if !judgement.Since.IsZero() {
		r.since = judgement.Since.Unix()
	}
	if duck.IsStandIn(obj) {
		r.last, _ = encode(duck.Metadata(obj)) // it was decoded from JSON
	}
	return r
}

// date completes a new Record from the one that it replaces, if any. Where an
// unhealthy object does not say since when, that is when it was first seen so.
func (r *Record) date(old *Record, now time.Time) {
	if r.Health == duck.Healthy {
		return
	}
	if r.since <= 0 {
		if r.since = now.Unix(); old != nil && old.Health == r.Health {
			r.since = old.since
		}
	}
	r.UnhealthySince = min(r.since, now.Unix()) // a deletion is dated by the end of its grace
	// An object that flaps, as in a crash loop, has been unhealthy throughout.
	if old != nil && old.Health != duck.Healthy && (old.Health == duck.Suspended) == (r.Health == duck.Suspended) {
		r.UnhealthySince = min(r.UnhealthySince, old.UnhealthySince)
	}
}

// encode returns JSON without a newline, and without room to spare.
func encode(value any) ([]byte, error) {
	line, err := watchline.Marshal(value)
	return bytes.Clone(bytes.TrimSuffix(line, []byte("\n"))), err
}

// Item returns the duck as JSON or, for a malformed object, its 422 Status.
func (r *Record) Item() []byte { return r.item }

// Last returns the object of a DELETED event: the duck, or a malformed object's metadata.
func (r *Record) Last() []byte { return r.last }

// A Row is an object as a table shows it.
type Row struct {
	UID       types.UID         `json:"uid"`
	Resource  string            `json:"resource"`
	Kind      string            `json:"kind"`
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name"`
	Created   metav1.Time       `json:"created"`
	Labels    map[string]string `json:"labels,omitempty"`
	duck.Judgement
	// Cells has a value for each of the duck's columns.
	Cells []string `json:"cells"`
	// Causes are the fields that make the object malformed.
	Causes []metav1.StatusCause `json:"causes,omitempty"`
}

// Row returns the [Row] as JSON. It is encoded when the first client asks.
func (r *Record) Row() []byte {
	r.rowOnce.Do(func() {
		row := Row{
			UID: r.object.GetUID(), Resource: r.Kind.String(), Kind: r.Kind.Kind, Namespace: r.Namespace, Name: r.Name,
			Created: r.object.GetCreationTimestamp(), Labels: r.Labels, Judgement: r.duck.Judge(r.object), Cells: r.duck.Cells(r.object),
		}
		if r.since > 0 {
			row.Since = metav1.Unix(r.since, 0)
		}
		if status := duck.Failure(r.object); status != nil {
			row.Causes = status.Details.Causes
		}
		r.row, _ = encode(row) // strings and a time cannot fail
	})
	return r.row
}

// size is what the Record counts for in a backlog.
func (r *Record) size() int64 {
	if r == nil {
		return 0
	}
	return int64(max(len(r.item), len(r.last)))
}
