package gate

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/internal/builtin"
)

var budgets = schema.GroupKind{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}

// passIdleBudget lets a disruption budget pass that lacks pods and covers only those
// of Jobs, which are there to end. It reports whether o is one.
func (l *look) passIdleBudget(o *object, item *Item) bool {
	if o.kind != budgets || !builtin.LacksReadyPods(o.kind, item.Reason) {
		return false
	}
	ask := func(q question) answer { return l.askNear(o, q) }
	budget := whole(o, &policyv1.PodDisruptionBudget{}, ask)
	if budget == nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return false
	}
	coversAny := false
	for _, p := range ask(question{kind: pods, shape: podShape}).objects {
		if !selector.Matches(labels.Set(p.GetLabels())) {
			continue
		}
		if ref := metav1.GetControllerOfNoCopy(p); ref == nil || kindIn(ref) != jobs {
			return false
		}
		coversAny = true
	}
	if coversAny {
		item.Outcome, item.Detail = Met, "covers only the pods of Jobs, and is not waited for"
	}
	return coversAny
}
