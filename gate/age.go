package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// Whether what an object says is about this release, or about the one before.

// lagBehind says how live is older than what a server returned as applied, if it is.
func lagBehind(applied metav1.Object, live duck.Object) string {
	switch {
	case applied == nil || applied.GetUID() == "":
	case applied.GetUID() == live.GetUID() && live.GetGeneration() < applied.GetGeneration():
		return fmt.Sprintf("generation %d was applied, and the server still shows %d", applied.GetGeneration(), live.GetGeneration())
	case applied.GetUID() != live.GetUID() && live.GetCreationTimestamp().Time.Before(applied.GetCreationTimestamp().Time):
		return "the server still shows an older object of that name than the one that was applied"
	}
	return ""
}

// failedBefore reports whether its failure is older than a write of a spec.
func (o *object) failedBefore(specAt time.Time) bool {
	failedAt := o.item.Since.Time
	if failedAt.IsZero() {
		failedAt = lastWrite(o, "status")
	}
	// Times are in seconds. A controller may refuse a spec within one, but no deadline is that short.
	isDeadline := o.item.Reason == deadlineReason
	return !failedAt.IsZero() && (failedAt.Before(specAt) || (failedAt.Equal(specAt) && isDeadline))
}

// lastWrite returns when the managers of a top-level member last changed the object,
// or zero. Scaling is left out: it is an autoscaler's doing, and no release.
func lastWrite(obj metav1.Object, member string) (last time.Time) {
	for _, entry := range obj.GetManagedFields() {
		if manages(entry, member) && (entry.Subresource == "" || entry.Subresource == member) && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

func manages(entry metav1.ManagedFieldsEntry, member string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+member+`"`))
}

func lastApplied(obj metav1.Object) time.Time {
	last := obj.GetCreationTimestamp().Time
	for _, entry := range obj.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

const deadlineReason = "ProgressDeadlineExceeded"

// mender returns a part of the release that was applied after o missed its deadline, or nil.
// It may be the Secret that the pods lacked, and with it the rollout goes on by itself.
func (l *look) mender(o *object) (first *object) {
	failedAt := o.item.Since.Time
	if o.item.Reason != deadlineReason || failedAt.Before(o.GetCreationTimestamp().Time) {
		return nil
	}
	for _, r := range l.resources {
		for _, other := range r.objects {
			isPart := other.isNamed || l.hasSelector() && metav1.GetControllerOfNoCopy(other) == nil
			isNear := other != o && !other.isGone && other.excuse == "" && cmp.Or(other.GetNamespace(), o.GetNamespace()) == o.GetNamespace()
			if isPart && isNear && other.appliedAt.After(failedAt) && (first == nil || other.item.label < first.item.label) {
				first = other
			}
		}
	}
	return first
}

// reaction is how long a controller that tells of no generation is given to take back its good news.
// No more can be asked, since it need not write its status again if all stays well.
const reaction = 5 * time.Second

// doubtOldNews holds for a while an object that meets the goal by a status from before its last change.
func (l *look) doubtOldNews(o *object, item *Item) {
	statusAt := lastWrite(o, "status")
	tellsGeneration := func(entry metav1.ManagedFieldsEntry) bool { return manages(entry, "observedGeneration") }
	if !isCustom(o.kind) || item.Finished || statusAt.IsZero() || !statusAt.Before(o.specAt) || slices.ContainsFunc(o.GetManagedFields(), tellsGeneration) {
		return
	}
	l.doubted = append(l.doubted, item.label)
	// This machine's own clock bounds the wait, in case the cluster's is ahead.
	if l.now.Sub(o.specAt) < reaction && l.now.Sub(o.specSeenAt) < reaction {
		item.Outcome, item.Detail = Waiting, "its status is from before its last change"
	}
}
