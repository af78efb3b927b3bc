package gate

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

func TestHowLongAPodHasBeenDegraded(t *testing.T) {
	type sight struct {
		second     int
		isDegraded bool
		restarts   int32
	}
	for name, tc := range map[string]struct {
		sights []sight
		want   time.Duration
	}{
		"from when it was first seen so":             {[]sight{{0, false, 5}, {10, true, 5}, {40, true, 5}}, 30 * time.Second},
		"across the healthy spells of a crash loop":  {[]sight{{0, true, 1}, {10, false, 2}, {15, true, 2}, {35, false, 3}, {40, true, 3}}, 40 * time.Second},
		"anew after a recovery without a restart":    {[]sight{{0, true, 0}, {10, false, 0}, {15, true, 0}, {20, true, 0}}, 5 * time.Second},
		"anew after a spell as long as the limit":    {[]sight{{0, true, 1}, {10, false, 2}, {70, true, 2}, {75, true, 2}}, 5 * time.Second},
		"not at all while it is healthy, even again": {[]sight{{0, true, 1}, {50, false, 2}}, 0},
	} {
		var clock podClock
		var got time.Duration
		began := time.Now()
		for _, s := range tc.sights {
			clock.restarts = s.restarts
			got = clock.degradedFor(began.Add(time.Duration(s.second)*time.Second), s.isDegraded, time.Minute)
		}
		if got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestWhichFailureIsOlderThanTheSpec(t *testing.T) {
	at := func(second int64) *metav1.Time { return new(metav1.Unix(1e9+second, 0)) }
	write := func(second int64, member, subresource string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Time: at(second), Subresource: subresource, FieldsV1: metav1.NewFieldsV1(`{"f:` + member + `":{}}`)}
	}
	type writes = []metav1.ManagedFieldsEntry
	for name, tc := range map[string]struct {
		reason string
		since  metav1.Time
		writes writes
		want   bool
	}{
		"one from before it":                  {"Stuck", *at(4), writes{write(5, "spec", "")}, true},
		"not a refusal within its second":     {"Stuck", *at(5), writes{write(5, "spec", "")}, false},
		"a deadline within its second":        {"ProgressDeadlineExceeded", *at(5), writes{write(5, "spec", "")}, true},
		"none by scaling, or by a label":      {"Stuck", *at(4), writes{write(1, "spec", ""), write(5, "spec", "scale"), write(6, "metadata", "")}, false},
		"an undated one in an older status":   {"Stuck", metav1.Time{}, writes{write(5, "spec", ""), write(4, "status", "status")}, true},
		"no undated one in a newer status":    {"Stuck", metav1.Time{}, writes{write(5, "spec", ""), write(6, "status", "status")}, false},
		"none where nothing tells of a write": {"Stuck", *at(4), nil, false},
	} {
		o := &object{
			Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: tc.writes}},
			item:   Item{Judgement: &duck.Judgement{Readiness: duck.Readiness{Reason: tc.reason}, Since: tc.since}},
		}
		if got := o.failedBefore(lastWrite(o, "spec")); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
