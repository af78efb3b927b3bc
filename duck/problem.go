package duck

import (
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// A Problem is one place where an object does not fit a duck. It describes the
// value there and never holds it, so it is safe to log.
type Problem struct {
	// Path is the field, such as status.conditions[0].status. It is empty for
	// the object as a whole.
	Path string `json:"path"`
	// Expected and Found are phrases such as "a string" and "a boolean".
	Expected string `json:"expected"`
	Found    string `json:"found"`
}

// String gives the problem as "path: expected this, found that".
func (p Problem) String() string {
	if p.Path == "" {
		return p.detail()
	}
	return p.Path + ": " + p.detail()
}

func (p Problem) detail() string {
	return "expected " + p.Expected + ", found " + p.Found
}

func problemsOf(mismatches []plan.Mismatch) []Problem {
	var problems []Problem
	for _, m := range mismatches {
		problems = append(problems, Problem{Path: m.Path.String(), Expected: m.Node.Expected(), Found: m.Found()})
	}
	return problems
}

// maxCauses bounds a Status: one long list can hold a problem in every item.
const maxCauses = 16

// A misfit is why an object is malformed, apart from which object it is.
type misfit struct {
	Duck     string    `json:"duck"`
	Problems []Problem `json:"problems"`
	Omitted  int       `json:"omitted,omitempty"`
}

func newMisfit(duck string, problems []Problem) misfit {
	kept := min(len(problems), maxCauses)
	return misfit{Duck: duck, Problems: problems[:kept], Omitted: len(problems) - kept}
}

func (m misfit) status(obj Object) *metav1.Status {
	gk := obj.GetObjectKind().GroupVersionKind().GroupKind()
	details := &metav1.StatusDetails{Group: gk.Group, Kind: gk.Kind, Name: obj.GetName(), UID: obj.GetUID()}
	var reasons []string
	for _, p := range m.Problems {
		reasons = append(reasons, p.String())
		details.Causes = append(details.Causes, metav1.StatusCause{
			Type: metav1.CauseTypeFieldValueInvalid, Field: p.Path, Message: p.detail(),
		})
	}
	if m.Omitted > 0 {
		reasons = append(reasons, fmt.Sprintf("and %d more", m.Omitted))
	}
	subject := "object"
	if gk.Kind != "" {
		subject = gk.String()
	}
	if name := obj.GetName(); name != "" {
		subject += fmt.Sprintf(" %q", name)
	}
	if namespace := obj.GetNamespace(); namespace != "" {
		subject += fmt.Sprintf(" in namespace %q", namespace)
	}
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure,
		Code:     http.StatusUnprocessableEntity,
		Reason:   metav1.StatusReasonInvalid,
		Message:  fmt.Sprintf("%s does not fit %s: %s", subject, m.Duck, strings.Join(reasons, "; ")),
		Details:  details,
	}
}
