//go:build e2e

package health_test

import (
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
)

func TestALabelLeavesNothingOut(t *testing.T) {
	s := newStage(t)
	s.apply(workload("Deployment", "app", ""))
	s.apply(workload("StatefulSet", cluster.ImageMissing, ""))
	s.apply(workload("DaemonSet", cluster.ImageUnready, ""))
	s.kubectl("label deploy,sts,ds web release=shop", "")
	s.await(deployments, "web", "healthy")
	s.await(statefulSets, "web", "progressing Unavailable")
	s.await(daemonSets, "web", "progressing Unavailable")
	command.Run(t, s.kubeconfig, "wait health -l release=shop --timeout 0 -n "+s.namespace).Expect(t, 1, "deployment.apps/web is ready\n", "daemonset.apps/web", "statefulset.apps/web")
}
