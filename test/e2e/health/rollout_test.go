//go:build e2e

package health_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

var (
	deployments  = appsv1.SchemeGroupVersion.WithResource("deployments")
	statefulSets = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	daemonSets   = appsv1.SchemeGroupVersion.WithResource("daemonsets")
	jobs         = batchv1.SchemeGroupVersion.WithResource("jobs")
	pods         = corev1.SchemeGroupVersion.WithResource("pods")
	budgets      = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")
)

func TestADeploymentRollsOutFailsAndRecovers(t *testing.T) {
	s := newStage(t)
	s.witness(deployments, apis.PodSpecableDuck, apis.ScalableDuck, apis.ConditionsDuck)
	s.apply(workload("Deployment", "app:1", "replicas: 3"))
	s.await(deployments, "web", "healthy")
	s.apply(workload("Deployment", cluster.ImageMissing, "replicas: 3"))
	s.await(deployments, "web", "progressing Updating: 1 of 3 replicas are updated")
	s.apply(workload("Deployment", cluster.ImageMissing, "replicas: 3, progressDeadlineSeconds: 1"))
	s.await(deployments, "web", "failed ProgressDeadlineExceeded")
	s.apply(workload("Deployment", "app:2", "replicas: 3"))
	s.await(deployments, "web", "healthy")
}

func TestAStuckRolloutOfOnePodIsNoSurplus(t *testing.T) {
	s := newStage(t)
	s.apply(workload("Deployment", "app:1", ""))
	s.await(deployments, "web", "healthy")
	s.apply(workload("Deployment", cluster.ImageMissing, ""))
	s.await(deployments, "web", "progressing Updating: 1 of 1 replicas are updated, and have not yet replaced 1 older")
}

// Conditions alone do not show a change of scale, or the first moment of a rollback.
func TestADeploymentIsScaledPausedAndRolledBack(t *testing.T) {
	s := newStage(t)
	s.witness(deployments, apis.PodSpecableDuck, apis.ScalableDuck)
	for _, step := range []struct{ image, spec, want string }{
		{"app:1", "replicas: 1", "healthy"},
		{"app:1", "replicas: 4", "healthy"},
		{"app:2", "replicas: 4, paused: true", "suspended Paused"},
		{"app:2", "replicas: 4, paused: false", "healthy"},
		{"app:1", "replicas: 2", "healthy"},
		{"app:1", "replicas: 0", "healthy"},
	} {
		s.apply(workload("Deployment", step.image, step.spec))
		s.await(deployments, "web", step.want)
	}
}

func TestAReadyPodIsNotYetAvailable(t *testing.T) {
	s := newStage(t)
	s.witness(deployments, apis.PodSpecableDuck, apis.ScalableDuck, apis.ConditionsDuck)
	s.apply(workload("Deployment", "app:1", "replicas: 2, minReadySeconds: 2, strategy: {type: Recreate}"))
	s.await(deployments, "web", "healthy")
}

func TestAStatefulSetRollsOutAsFarAsItsPartition(t *testing.T) {
	s := newStage(t)
	s.witness(statefulSets, apis.PodSpecableDuck, apis.ScalableDuck)
	partition := func(n int) string {
		return fmt.Sprintf("replicas: 3, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: %d}}", n)
	}
	s.apply(workload("StatefulSet", "app:1", partition(0)))
	s.await(statefulSets, "web", "healthy :")
	s.apply(workload("StatefulSet", "app:2", partition(2)))
	s.await(statefulSets, "web", "healthy PartlyUpdated: 1 of 3")
	s.apply(workload("StatefulSet", "app:2", partition(0)))
	s.await(statefulSets, "web", "healthy :")
	s.apply(workload("StatefulSet", cluster.ImageCrashing, partition(0)))
	s.await(pods, "web-2", "degraded CrashLoopBackOff")
	s.await(statefulSets, "web", "progressing Updating: 1 of 3")
}

// kubectl refuses to judge this strategy, so it is no witness here.
func TestOnDeleteAsksForNoUpdate(t *testing.T) {
	s := newStage(t)
	s.apply(workload("StatefulSet", "app:1", "replicas: 2, updateStrategy: {type: OnDelete}"))
	s.await(statefulSets, "web", "healthy :")
	s.apply(workload("StatefulSet", "app:2", "replicas: 2, updateStrategy: {type: OnDelete}"))
	s.await(statefulSets, "web", "healthy PartlyUpdated: 0 of 2")
}

func TestADaemonSetWaitsForItsNewPod(t *testing.T) {
	s := newStage(t)
	s.witness(daemonSets, apis.PodSpecableDuck)
	const surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}" // the old pod stays ready
	s.apply(workload("DaemonSet", "app:1", surge))
	s.await(daemonSets, "web", "healthy")
	// The controller counts a node's oldest pod, and goes by name if two are of one second.
	second := time.Now().Unix()
	fixture.Eventually(t, func() error {
		if time.Now().Unix() == second {
			return errors.New("a new pod would be as old as the first")
		}
		return nil
	})
	s.apply(workload("DaemonSet", cluster.ImageHeld, surge))
	s.await(daemonSets, "web", "progressing Updating: 0 of 1")
	fixture.Eventually(t, func() error {
		held, err := server.Client().CoreV1().Pods(s.namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Pending"})
		if err != nil || len(held.Items) != 1 {
			return fmt.Errorf("want one pending pod: %v, %w", held, err)
		}
		server.Release(t, s.namespace, held.Items[0].Name)
		return nil
	})
	s.await(daemonSets, "web", "healthy")
}

func TestJobs(t *testing.T) {
	s := newStage(t)
	for name, job := range map[string]struct{ image, spec, want string }{
		"done":     {"app", "", "healthy"},
		"running":  {cluster.ImageUnready, "", "progressing Running"},
		"retrying": {cluster.ImageCrashing, "backoffLimit: 100", "degraded Retrying"},
		"failed":   {cluster.ImageCrashing, "backoffLimit: 0", "failed BackoffLimitExceeded"},
		"late":     {cluster.ImageUnready, "activeDeadlineSeconds: 1", "failed DeadlineExceeded"},
		"idle":     {"app", "parallelism: 0", "progressing NoPods"},
		"paused":   {"app", "suspend: true", "suspended"},
	} {
		s.apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {template: {spec: %s}, %s}}`, name, podSpec(job.image, "Never"), job.spec))
		defer s.await(jobs, name, job.want)
	}
}

func TestAPodGivesItsContainersReason(t *testing.T) {
	s := newStage(t)
	resource := fixture.For(t, server.Config(), pods)
	for name, pod := range map[string]struct{ image, restart, want string }{
		"ready":    {"app", "Always", "healthy"},
		"done":     {"app", "Never", "healthy Completed"},
		"missing":  {cluster.ImageMissing + ":2", "Always", "degraded ImagePullBackOff: container main, image missing:2"},
		"crashing": {cluster.ImageCrashing, "Always", "degraded CrashLoopBackOff: container main, image crashing, last exited with status 1"},
		"crashed":  {cluster.ImageCrashing, "Never", "failed Error: container main exited with status 1"},
		"unready":  {cluster.ImageUnready, "Always", "progressing ContainersNotReady"},
		"homeless": {cluster.ImageUnschedulable, "Always", "degraded Unschedulable: 0/1 nodes"},
	} {
		resource.PutYAML(t, fmt.Sprintf(`{metadata: {namespace: %s, name: %s, labels: {app: all}}, spec: %s}`, s.namespace, name, podSpec(pod.image, pod.restart)))
		s.await(pods, name, pod.want)
	}
	if j := apis.ConditionsDuck.Examine(resource.Get(t, s.namespace, "done")); j.State != duck.StateReady {
		t.Errorf("as conditions, a pod that succeeded is %+v", j.Readiness)
	}

	for want, minAvailable := range map[string]int{"healthy": 1, "degraded InsufficientPods": 2} {
		s.apply(fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {minAvailable: %d, selector: {matchLabels: {app: all}}}}`, minAvailable))
		s.await(budgets, "all", want)
	}
	s.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: none}, spec: {minAvailable: 1, selector: {matchLabels: {app: none}}}}`)
	s.await(budgets, "none", "healthy NoPods")
}

func TestAFinishedJobAndItsPodAreCollected(t *testing.T) {
	s := newStage(t)
	s.apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: %s}}}`, podSpec("app", "Never")))
	s.await(jobs, "once", "healthy")
	s.kubectl(`patch job once -p {"spec":{"ttlSecondsAfterFinished":0}}`, "")
	fixture.Eventually(t, func() error {
		left, err := server.Client().CoreV1().Pods(s.namespace).List(t.Context(), metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("%d pods are left", len(left.Items))
		}
		return err
	})
}
