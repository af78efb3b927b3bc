package gate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
)

var (
	claims  = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	classes = schema.GroupKind{Group: storagev1.GroupName, Kind: "StorageClass"}
	events  = schema.GroupKind{Kind: "Event"}
)

// annotationDelay is how long a claim is given to be marked as asked for, where nothing else can be read.
const annotationDelay = 5 * time.Second

// passUnaskedClaim lets a claim pass that will not be bound, or grow, before a pod
// asks for it, while none does. It reports whether o is one.
func (l *look) passUnaskedClaim(o *object, item *Item) bool {
	if o.kind != claims || item.Health != duck.Progressing {
		return false
	}
	isGrowing := item.Reason == string(corev1.PersistentVolumeClaimFileSystemResizePending)
	isUnbound := item.Reason == string(corev1.ClaimPending) && !builtin.IsAskedFor(o)
	if !isGrowing && !isUnbound {
		return false
	}
	// Being forbidden is an answer here. Any other trouble may hide a pod, and may pass.
	isInDoubt := false
	ask := func(q question) answer {
		a := l.askNear(o, q)
		isInDoubt = isInDoubt || (!a.isKnown() && !apierrors.IsForbidden(a.Err))
		return a
	}
	if slices.ContainsFunc(ask(question{kind: pods, shape: podShape}).objects, func(p duck.Object) bool { return p.(*pod).asksFor(o) }) {
		return false
	}
	detail := "waits for a pod to finish its resize, and none has asked for it"
	if isUnbound {
		detail = l.lateBinding(whole(o, &corev1.PersistentVolumeClaim{}, ask), ask)
	}
	if detail == "" || isInDoubt {
		return false
	}
	item.Outcome, item.Detail = Met, detail
	return true
}

func classOf(claim *corev1.PersistentVolumeClaim) string {
	return cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], *cmp.Or(claim.Spec.StorageClassName, new("")))
}

// lateBinding says what shows that a claim waits for a consumer, or returns "". It
// goes by the class, or else by the claim's latest Event, or else by the claim alone.
func (l *look) lateBinding(claim *corev1.PersistentVolumeClaim, ask func(question) answer) string {
	const waits = "waits for its first consumer, and no pod has asked for it"
	if claim == nil || claim.Spec.VolumeName != "" || classOf(claim) == "" {
		return ""
	}
	class := ask(question{kind: classes, shape: duck.ShapeOf(&storagev1.StorageClass{}), field: metav1.ObjectNameField, value: classOf(claim)})
	if !apierrors.IsForbidden(class.Err) {
		for _, obj := range class.objects {
			if mode := obj.(*storagev1.StorageClass).VolumeBindingMode; mode != nil && *mode == storagev1.VolumeBindingWaitForFirstConsumer {
				return waits
			}
		}
		return ""
	}
	var latest *corev1.Event
	for _, obj := range ask(question{kind: events, shape: duck.ShapeOf(&corev1.Event{}), field: "involvedObject.kind", value: claims.Kind}).objects {
		e := obj.(*corev1.Event)
		isOwn := e.InvolvedObject.Name == claim.Name && cmp.Or(e.InvolvedObject.UID, claim.UID) == claim.UID
		if isOwn && (latest == nil || e.LastTimestamp.After(latest.LastTimestamp.Time)) {
			latest = e
		}
	}
	switch {
	case latest != nil && latest.Reason == "WaitForFirstConsumer":
		return waits
	case latest == nil && l.now.Sub(claim.CreationTimestamp.Time) >= annotationDelay:
		return "is taken to wait for its first consumer: no volume has been asked for, and its class may not be read"
	}
	return ""
}
