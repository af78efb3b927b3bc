package apis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// test/e2e/health has the workloads under their real controllers.
func TestBuiltInKinds(t *testing.T) {
	const (
		rolledOut = `observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1`
		podReady  = `phase: Running, conditions: [{type: Ready, status: "True"}]`
		noon      = `"2024-05-01T12:00:00Z"`
	)
	is := func(conditions ...string) string { return "status: {" + conditionsOf(conditions...) + "}" }
	for kind, cases := range map[string]map[string]string{
		"apps/v1 Deployment": {
			`status: {` + rolledOut + `}`:                      "healthy",
			`spec: {replicas: 2}, status: {` + rolledOut + `}`: "progressing Updating",
			`status: {observedGeneration: 1, ` + conditionsOf("Progressing=False/ProgressDeadlineExceeded") + `}`: "progressing Stale",
			`status: {observedGeneration: 2, ` + conditionsOf("ReplicaFailure=True/FailedCreate") + `}`:           "degraded FailedCreate",
			`status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2}`:              "progressing Surplus",
			`status: {replicas: many}`: "unknown Unreadable",
		},
		"apps/v1 StatefulSet": {
			`status: {` + rolledOut + `, currentRevision: a, updateRevision: b}`:                                             "progressing Updating",
			`spec: {minReadySeconds: 5}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1}`: "progressing Unavailable",
		},
		"apps/v1 DaemonSet": {
			`status: {observedGeneration: 2}`: "healthy",
			`spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 1, numberAvailable: 1}`: "healthy PartlyUpdated",
		},
		"apps/v1 ReplicaSet": {`status: {` + rolledOut + `}`: "healthy", `status: {observedGeneration: 2}`: "progressing Unavailable"},
		"batch/v1 Job":       {``: "progressing NotStarted", is("FailureTarget=True/PodFailurePolicy"): "failed PodFailurePolicy"},
		"batch/v1 CronJob": {
			``: "healthy", `spec: {suspend: true}`: "suspended Suspended",
			`status: {lastScheduleTime: ` + noon + `, active: [{name: a}]}`:              "healthy",
			`status: {lastScheduleTime: ` + noon + `, lastSuccessfulTime: ` + noon + `}`: "healthy",
			`status: {lastScheduleTime: ` + noon + `}`:                                   "degraded LastRunFailed",
		},
		"v1 Pod": {
			`status: {` + podReady + `}`:                               "healthy",
			`status: {` + podReady + `, observedGeneration: 1}`:        "progressing Stale",
			`spec: {restartPolicy: Never}, status: {` + podReady + `}`: "progressing Running",
			`status: {phase: Failed, reason: Evicted}`:                 "failed Evicted",
			`status: {phase: Pending, initContainerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]}`: "degraded CreateContainerConfigError",
			`status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: InvalidImageName}}}]}`:               "failed InvalidImageName",
			`status: {phase: Running, containerStatuses: [{lastState: {terminated: {exitCode: 137}}}]}`:                   "degraded Restarted",
			`status: {` + podReady + `, containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 137}}}]}`:    "healthy",
		},
		"v1 PersistentVolumeClaim": {
			`status: {phase: Bound}`: "healthy", `status: {phase: Pending}`: "progressing Pending", `status: {phase: Lost}`: "failed Lost",
			`status: {phase: Bound, ` + conditionsOf("Resizing=True") + `}`: "progressing Resizing", `status: {phase: Odd}`: "unknown UnknownPhase",
		},
		"v1 PersistentVolume": {`status: {phase: Available}`: "healthy Available", `status: {phase: Failed}`: "failed Failed"},
		"v1 Service": {
			``: "healthy", `spec: {type: LoadBalancer}`: "progressing NoAddress",
			`spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`: "healthy",
		},
		"networking.k8s.io/v1 Ingress": {``: "progressing NoAddress", `status: {loadBalancer: {ingress: [{hostname: a}]}}`: "healthy"},
		"autoscaling/v2 HorizontalPodAutoscaler": {
			``: "unknown NoStatus", is("AbleToScale=True", "ScalingActive=True/Valid"): "healthy Valid",
			is("AbleToScale=True", "ScalingActive=False/FailedGetResourceMetric"): "degraded FailedGetResourceMetric",
			is("AbleToScale=True/Got", "ScalingActive=False/ScalingDisabled"):     "healthy Got",
		},
		"policy/v1 PodDisruptionBudget": {``: "progressing Stale", is("DisruptionAllowed=False/SyncFailed"): "degraded SyncFailed"},
		"v1 Namespace":                  {`status: {phase: Active}`: "healthy", `status: {phase: Terminating}`: "terminating Terminating"},
		"v1 Node": {
			is("Ready=True/Up"): "healthy Up", is("Ready=Unknown/Silent"): "degraded Silent", is("Ready=True", "DiskPressure=True"): "degraded DiskPressure",
			`spec: {unschedulable: true}, ` + is("Ready=True"): "suspended Cordoned",
		},
		"apiextensions.k8s.io/v1 CustomResourceDefinition": {
			``: "progressing Installing", is("Established=True"): "healthy", is("Established=True", "NamesAccepted=False/KindConflict"): "failed KindConflict",
		},
		"apiregistration.k8s.io/v1 APIService":             {is("Available=True/Local"): "healthy Local", is("Available=False/MissingEndpoints"): "degraded MissingEndpoints"},
		"certificates.k8s.io/v1 CertificateSigningRequest": {``: "progressing Pending", is("Denied=True"): "failed Denied"},
		"v1 ComponentStatus":                               {conditionsOf("Healthy=False"): "degraded NotHealthy"},
		"v1 ConfigMap":                                     {`data: {status: Failed}`: "healthy"},
		"v1 Secret":                                        {`data: 3`: "healthy"},
		"example.com/v1 Deployment":                        {``: "unknown NoStatus"},
	} {
		apiVersion, name, _ := strings.Cut(kind, " ")
		for members, want := range cases {
			report := apis.HealthDuck.Examine(object(t, fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {generation: 2}, %s}`, apiVersion, name, members)))
			if got := strings.TrimSpace(string(report.Health) + " " + report.Reason); got != want || report.Verdict != duck.Conforms {
				t.Errorf("%s {%s}: got %q (%+v), want %q", kind, members, got, report.Judgement, want)
			}
		}
	}
}

func TestAManifestIsNotHealthy(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"} {
		if report := apis.HealthDuck.Examine(object(t, `{apiVersion: apps/v1, kind: `+kind+`, spec: {replicas: 0}}`)); report.Health != duck.Unknown {
			t.Errorf("%s: %+v", kind, report.Judgement)
		}
	}
}

// conditionsOf writes the member for conditions that are each given as Type=Status/Reason.
func conditionsOf(conditions ...string) string {
	var items []string
	for _, c := range conditions {
		conditionType, rest, _ := strings.Cut(c, "=")
		status, reason, _ := strings.Cut(rest, "/")
		items = append(items, fmt.Sprintf(`{type: %q, status: %q, reason: %q}`, conditionType, status, reason))
	}
	return "conditions: [" + strings.Join(items, ", ") + "]"
}
