package gate

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// What does not count in a wait: by the user's word, as a Helm hook, or because
// its controller answers for it.

const (
	ignoreAnnotation = "duckwatch/ignore"
	hookAnnotation   = "helm.sh/hook"
	policyAnnotation = "helm.sh/resource-policy"

	isIgnored  = "it is ignored, as asked"
	isTestHook = "it is a Helm hook that only tests run"
)

var cronJobs = schema.GroupKind{Group: "batch", Kind: "CronJob"}

// excuse says why an object does not count, or returns "". With no name it is
// about the whole kind. obj is nil if no more than the name is known.
func (g *gate) excuse(kind schema.GroupKind, name string, obj metav1.Object) string {
	return g.excuseIf(name, obj, func(arg *argument) bool {
		return slices.ContainsFunc(arg.kinds, func(k kinds.Kind) bool { return k.GroupKind() == kind })
	})
}

// excuseUnfound is excuse for a kind that the server does not have, and so cannot name.
func (g *gate) excuseUnfound(s *sought, w *want) string {
	plural, singular := meta.UnsafeGuessKindToResource(s.kind)
	names := []string{s.resource, plural.Resource, singular.Resource, plural.GroupResource().String(), singular.GroupResource().String()}
	return g.excuseIf(w.name, w.applied, func(arg *argument) bool {
		return len(arg.kinds) == 0 && slices.Contains(names, strings.ToLower(arg.resource))
	})
}

func (g *gate) excuseIf(name string, obj metav1.Object, meansKind func(*argument) bool) (excuse string) {
	for _, arg := range g.ignored {
		if (arg.name == "" || arg.name == name) && meansKind(arg) {
			arg.isUsed, excuse = true, isIgnored
		}
	}
	hooks := hooksOf(obj)
	switch {
	case excuse != "" || obj == nil:
		return excuse
	case strings.EqualFold(obj.GetAnnotations()[ignoreAnnotation], "true") && !hasCopiedAnnotations(obj):
		return "it is ignored, by its annotation " + ignoreAnnotation
	case len(hooks) > 0 && !slices.ContainsFunc(hooks, func(hook string) bool { return hook != "test" && !strings.HasPrefix(hook, "test-") }):
		return isTestHook
	}
	return ""
}

// hasCopiedAnnotations is true of a Deployment's ReplicaSet, which keeps those that the Deployment has dropped.
func hasCopiedAnnotations(obj metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(obj)
	return ref != nil && kindIn(ref) == deployments
}

// isKept reports whether helm uninstall leaves obj, and nothing else has begun to delete it.
func isKept(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() == nil && strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()[policyAnnotation]), "keep")
}

// hooksOf returns the operations for which Helm makes obj, which may be nil.
func hooksOf(obj metav1.Object) []string {
	if obj == nil {
		return nil
	}
	return strings.Fields(strings.ReplaceAll(strings.ToLower(obj.GetAnnotations()[hookAnnotation]), ",", " "))
}

// leaveToController changes an item to what it means beside its selected
// controllers, and reports whether it still counts.
func (l *look) leaveToController(o *object, item *Item, controllers []*object) (counts bool) {
	skip := func(why string) bool {
		if item.Outcome != Met {
			item.Outcome, item.Detail = Skipped, item.Detail+"; "+why
		}
		return false
	}
	top := controllers[len(controllers)-1]
	if i := slices.IndexFunc(controllers, func(c *object) bool { return c.excuse != "" || l.isDeletion && !c.isGone && isKept(c) }); i >= 0 {
		return skip("it belongs to " + controllers[i].item.label + ", which does not count")
	}
	isOldFailure := item.Outcome == Failed && o.failedBefore(top.specAt)
	switch {
	case l.isDeletion:
	case slices.ContainsFunc(controllers, func(c *object) bool { return c.kind == cronJobs }):
		return skip("it is a run of a CronJob, and none is waited for")
	case item.Finished, item.Health == duck.Terminating, isOldFailure && top.item.Outcome == Met && l.hasSuccessor(o):
		return skip("its controller answers for it")
	case isOldFailure:
		item.Outcome, item.Detail = Waiting, "its failure is older than its controller's spec: "+item.Detail
	}
	return true
}

// hasSuccessor reports whether its controller has a newer object of its kind that meets the goal.
func (l *look) hasSuccessor(o *object) bool {
	controller := metav1.GetControllerOfNoCopy(o).UID
	for _, other := range l.selected {
		ref := metav1.GetControllerOfNoCopy(other)
		isSibling := other.kind == o.kind && ref != nil && ref.UID == controller
		if isSibling && other.item.Outcome == Met && other.GetCreationTimestamp().After(o.GetCreationTimestamp().Time) {
			return true
		}
	}
	return false
}
