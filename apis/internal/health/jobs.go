package health

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

type jobView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		StartTime  metav1.Time `json:"startTime"`
		Active     int64       `json:"active"`
		Succeeded  int64       `json:"succeeded"`
		Failed     int64       `json:"failed"`
		Conditions conditions  `json:"conditions"`
	} `json:"status"`
}

func (v *jobView) diagnose() duck.Diagnosis {
	s := &v.Status
	if d := jobConditions(s.Conditions); d.Health != "" && d.Health != duck.Suspended {
		return d
	}
	d := finding(duck.Progressing, "Running", fmt.Sprintf("of its pods, %d are active, %d have succeeded and %d have failed", s.Active, s.Succeeded, s.Failed))
	d.Since = since(s.StartTime.Time)
	switch {
	case v.Spec.Suspend:
		d = finding(duck.Suspended, "Suspended", "spec.suspend is true")
		d.Since = s.Conditions.since("Suspended")
	// A pod that is drained from its Node counts as failed, and the Job goes on in another.
	case s.Failed > 0 && s.Active == 0, s.Failed > 1 && s.Succeeded == 0:
		d.Health, d.Reason, d.Since = duck.Degraded, "Retrying", metav1.Time{}
	case s.StartTime.IsZero() && s.Active+s.Succeeded == 0:
		d = finding(duck.Progressing, "NotStarted", "it has not started")
	case s.Active+s.Succeeded == 0:
		d.Reason, d.Message = "NoPods", "it has started, and has no pods"
	case s.Active == 0:
		d.Reason = "NoPods"
	}
	return d
}

func jobConditions(all conditions) duck.Diagnosis {
	// FailureTarget and SuccessCriteriaMet are final. Failed or Complete follows once the last pod has stopped.
	d := all.first(finding("", "NotFinished", "it has not finished"),
		sign{"Failed", isTrue, duck.Failed}, sign{"FailureTarget", isTrue, duck.Failed},
		sign{"Complete", isTrue, duck.Healthy}, sign{"SuccessCriteriaMet", isTrue, duck.Progressing}, sign{"Suspended", isTrue, duck.Suspended})
	d.Finished = d.Health == duck.Healthy || d.Health == duck.Failed
	return d
}

type cronJobView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Active             []struct{}  `json:"active"`
		LastScheduleTime   metav1.Time `json:"lastScheduleTime"`
		LastSuccessfulTime metav1.Time `json:"lastSuccessfulTime"`
	} `json:"status"`
}

// diagnose does not wait for a run, which may be a month away or last for hours.
func (v *cronJobView) diagnose() duck.Diagnosis {
	s := &v.Status
	switch {
	case v.Spec.Suspend:
		return finding(duck.Suspended, "Suspended", "spec.suspend is true")
	case len(s.Active) == 0 && s.LastSuccessfulTime.Before(&s.LastScheduleTime):
		return lastRunFailed(s.LastScheduleTime.Time)
	}
	return healthy
}

func lastRunFailed(scheduled time.Time) duck.Diagnosis {
	d := duck.Diagnosis{Health: duck.Degraded, Reason: "LastRunFailed", Since: since(scheduled)}
	d.Message = "the run of " + d.Since.Format(time.RFC3339) + " did not succeed"
	return d
}
