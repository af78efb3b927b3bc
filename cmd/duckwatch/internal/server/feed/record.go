package feed

import (
	"time"

	"github.com/duckwatch/duckwatch/duck"
)

// A Record is one version of one object, judged and encoded once for all
// clients, and dated by those before it. It never changes.
type Record struct {
	*packed
	// UnhealthySince is when it last ceased to be healthy, or began or ceased to be
	// so by intent, in Unix time. It is zero for one that is healthy.
	UnhealthySince int64

	since int64 // when it got its Health, in Unix time, or zero
	// crashed is, of a pod, its last spell of being degraded.
	crashed *spell
}

type spell struct{ since, until int64 }

// relapse is how many seconds a container must run for the kubelet to forget its crashes.
const relapse = 10 * 60

// date completes a new Record from the one that it replaces, if any. Where an
// unhealthy object does not say since when, that is when it was first seen so.
func (r *Record) date(old *Record, now time.Time) {
	if old != nil {
		if r.crashed = old.crashed; old.Health == duck.Degraded && old.Kind.GroupKind() == pods {
			r.crashed = &spell{old.UnhealthySince, now.Unix()}
		}
	}
	if r.since = r.said; r.Health == duck.Healthy {
		return
	}
	if r.since == 0 {
		if r.since = now.Unix(); old != nil && old.Health == r.Health && old.IsIntended == r.IsIntended {
			r.since = old.since
		}
	}
	r.UnhealthySince = min(r.since, now.Unix()) // a deletion is dated by the end of its grace
	// An object that flaps, as in a crash loop, has been unhealthy throughout.
	if old != nil && old.Health != duck.Healthy && old.IsIntended == r.IsIntended {
		r.UnhealthySince = min(r.UnhealthySince, old.UnhealthySince)
	}
	// So has a pod that is ready between its crashes.
	if r.Health == duck.Degraded && r.crashed != nil && now.Unix()-r.crashed.until < relapse {
		r.UnhealthySince = min(r.UnhealthySince, r.crashed.since)
	}
}

// Item returns the duck as JSON or, for a malformed object, its 422 Status.
func (r *Record) Item() Text { return r.text(0, r.rowAt) }

// Last returns the object of a DELETED event: the duck, or a malformed object's metadata.
func (r *Record) Last() Text {
	if r.end > r.lastAt {
		return r.text(r.lastAt, r.end)
	}
	return r.Item()
}

// Row returns the [Row] as JSON.
func (r *Record) Row() Text {
	row := r.text(r.rowAt, r.lastAt)
	if row.tail = "}"; r.since != r.said {
		row.tail = `,"since":"` + time.Unix(r.since, 0).UTC().Format(time.RFC3339) + `"}`
	}
	return row
}

// size is what the Record counts for in a backlog.
func (r *Record) size() int64 {
	if r == nil {
		return 0
	}
	return int64(max(r.Item().Len(), r.Last().Len()))
}
