package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// The garbage collector learns of a new custom kind within 30 seconds.
var controllers = []string{
	"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset",
	"job", "cronjob", "ttl-after-finished", "disruption", "garbagecollector",
}

var schedulingControllers = []string{"persistentvolume-binder", "pvc-protection", "pv-protection", "endpoint", "endpointslice", "namespace"}

func (s *Server) startControllers(ctx context.Context, withScheduler bool) error {
	binary, err := find("kube-controller-manager")
	if err != nil {
		return err
	}
	if err = s.WriteKubeconfig(s.path("kubeconfig")); err != nil {
		return err
	}
	if s.kubelet, err = startKubelet(ctx, s.client, !withScheduler); err != nil {
		return err
	}
	flags := []string{"--kubeconfig=" + s.path("kubeconfig"), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000"}
	names := controllers
	if withScheduler {
		names = slices.Concat(controllers, schedulingControllers)
		if err = s.startScheduler(ctx, flags); err != nil {
			return err
		}
	}
	s.manager, err = startProcess(binary, append(flags, "--controllers="+strings.Join(names, ",")), s.path("kube-controller-manager.log"))
	if err != nil {
		return err
	}
	return s.manager.await(ctx, s.probeControllers)
}

// probeControllers returns once an empty ReplicaSet has been observed. The
// manager serves no health check without a port.
func (s *Server) probeControllers(ctx context.Context) error {
	labels := map[string]string{"probe": "controllers"}
	sets := s.client.AppsV1().ReplicaSets(metav1.NamespaceDefault)
	probe, err := sets.Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(0)),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	err = serving.Poll(ctx, func() error {
		got, err := sets.Get(ctx, probe.Name, metav1.GetOptions{})
		if err == nil && got.Status.ObservedGeneration == 0 {
			return errors.New("no controller has observed a ReplicaSet")
		}
		return err
	})
	if err != nil {
		return err
	}
	return sets.Delete(ctx, probe.Name, metav1.DeleteOptions{})
}
