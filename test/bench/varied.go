package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
	"github.com/duckwatch/duckwatch/test/internal/etcd"
)

// A variety is a workload whose objects all differ, and are all written through the API.
type variety struct {
	create func(ctx context.Context, c *collection, i int) (client.Object, error)
	// update makes the next version of obj, which goes straight into etcd.
	update func(obj client.Object, r random)
}

func (c *collection) createAll(ctx context.Context) error {
	c.objects = make([]client.Object, c.size)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range c.size {
		group.Go(func() (err error) {
			c.objects[i], err = c.variety.create(ctx, c, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	all, err := dynamic.NewForConfigOrDie(c.server.Config()).Resource(c.resource).List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=default"})
	if err == nil {
		c.others = len(all.Items)
	}
	return err
}

// updateAll writes in bursts, as fast as the API server follows.
func (c *collection) updateAll(ctx context.Context) error {
	const burst = 50
	for round := range *updates {
		c.updates++
		for first := 0; first < c.size; first += burst {
			last := min(first+burst, c.size) - 1
			var group errgroup.Group
			for i := first; i < last; i++ {
				group.Go(func() error {
					_, err := c.update(ctx, i, false)
					return err
				})
			}
			if err := group.Wait(); err != nil {
				return err
			}
			revision, err := c.update(ctx, last, last == c.size-1 && round == *updates-1)
			if err == nil {
				err = c.awaitServer(ctx, c.objects[last].GetName(), revision)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collection) update(ctx context.Context, i int, isLast bool) (revision int64, err error) {
	obj := c.objects[i]
	if obj.SetGeneration(1); isLast {
		obj.SetGeneration(protocol.LastGeneration)
	}
	c.variety.update(obj, seeded(c.updates*c.size+i))
	obj.SetResourceVersion("")
	obj.GetObjectKind().SetGroupVersionKind(c.resource.GroupVersion().WithKind(c.kind))
	var stored bytes.Buffer
	if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(obj, &stored); err != nil {
		return 0, err
	}
	response, err := c.etcd.Put(ctx, path.Join(etcd.Prefix, c.storage, obj.GetNamespace(), obj.GetName()), stored.String())
	if err != nil {
		return 0, err
	}
	return response.Header.Revision, nil
}

type random struct{ *rand.Rand }

func seeded(seed int) random { return random{rand.New(rand.NewPCG(uint64(seed), 0))} }

func (r random) word(length int) string {
	b := make([]byte, length)
	for i := range b {
		b[i] = 'a' + byte(r.IntN(26))
	}
	return string(b)
}

func (r random) words(count, length int) map[string]string {
	m := map[string]string{}
	for range count {
		m[r.word(16)] = r.word(length)
	}
	return m
}

// moment is some second of a month.
func (r random) moment() metav1.Time {
	return metav1.NewTime(time.Date(2026, 1, 1, 0, 0, r.IntN(30*24*3600), 0, time.UTC))
}

var unrelatedConfigMaps = &variety{
	create: func(ctx context.Context, c *collection, i int) (client.Object, error) {
		r := seeded(i)
		return c.server.Client().CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: r.word(20), Labels: r.words(4, 12), Annotations: r.words(3, 40)},
			Data:       r.words(20, 60),
		}, metav1.CreateOptions{})
	},
	update: func(obj client.Object, r random) { obj.(*corev1.ConfigMap).Data = r.words(20, 60) },
}

// replicatedPods are those of 10 Deployments of 100 replicas, 40 of 20 and 150 of 3.
var replicatedPods = podsOf(func(i int) int {
	switch {
	case i < 1000:
		return i / 100
	case i < 1800:
		return 10 + (i-1000)/20
	}
	return 50 + (i-1800)/3
})

var lonePods = podsOf(func(i int) int { return i })

// podsOf writes what a ReplicaSet, admission, a scheduler and a kubelet would.
func podsOf(deploymentOf func(i int) int) *variety {
	return &variety{update: restart, create: func(ctx context.Context, c *collection, i int) (client.Object, error) {
		pod, err := templatePod(deploymentOf(i))
		if err != nil {
			return nil, err
		}
		r, pods := seeded(-1-i), c.server.Client().CoreV1().Pods(metav1.NamespaceDefault)
		node := r.IntN(100)
		pod.Spec.NodeName = fmt.Sprintf("ip-10-0-0-%d.eu-west-1.compute.internal", node)
		mountToken(pod, "kube-api-access-"+r.word(5))
		if pod, err = pods.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"}); err != nil {
			return nil, err
		}
		setRunning(pod, fmt.Sprint("10.0.0.", node), fmt.Sprintf("10.1.%d.%d", i/250, 1+i%250), r)
		return pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"})
	}}
}

// templatePod gives each Deployment its own names, images, settings and resources.
func templatePod(deployment int) (*corev1.Pod, error) {
	r := seeded(deployment)
	name, hash := r.word(12), r.word(10)
	d, err := readYAML[appsv1.Deployment]("deployment.yaml", name)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.GenerateName, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = name+"-"+hash+"-", hash
	set := &metav1.ObjectMeta{Name: name + "-" + hash, UID: types.UID(r.word(36))}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	app := &pod.Spec.Containers[0]
	app.Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(10+r.IntN(900)), resource.DecimalSI)
	for range r.IntN(6) {
		app.Env = append(app.Env, corev1.EnvVar{Name: strings.ToUpper(r.word(10)), Value: r.word(20)})
	}
	if r.IntN(4) == 0 {
		pod.Spec.Containers = pod.Spec.Containers[:1]
	}
	return pod, nil
}

func mountToken(pod *corev1.Pod, volume string) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
			}}},
		}},
	}})
	for i := range pod.Spec.Containers {
		mounts := &pod.Spec.Containers[i].VolumeMounts
		*mounts = append(*mounts, corev1.VolumeMount{Name: volume, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"})
	}
}

func setRunning(pod *corev1.Pod, hostIP, podIP string, r random) {
	s, began := &pod.Status, r.moment()
	s.Phase, s.StartTime = corev1.PodRunning, &began
	s.HostIP, s.HostIPs, s.PodIP, s.PodIPs = hostIP, []corev1.HostIP{{IP: hostIP}}, podIP, []corev1.PodIP{{IP: podIP}}
	s.Conditions = nil
	for _, t := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodScheduled} {
		s.Conditions = append(s.Conditions, corev1.PodCondition{Type: t, Status: corev1.ConditionTrue, LastTransitionTime: began})
	}
	for _, c := range pod.Spec.Containers {
		status := corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ImageID: fmt.Sprintf("%s@sha256:%x", c.Image, sha256.Sum256([]byte(c.Image))),
			ContainerID: "containerd://" + r.word(64), Ready: true, Started: new(true),
			State:              corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: began}},
			AllocatedResources: c.Resources.Requests, Resources: &c.Resources,
		}
		for _, m := range c.VolumeMounts {
			status.VolumeMounts = append(status.VolumeMounts, corev1.VolumeMountStatus{Name: m.Name, MountPath: m.MountPath, ReadOnly: m.ReadOnly})
		}
		s.ContainerStatuses = append(s.ContainerStatuses, status)
	}
}

// restart has the Pod's first container start again.
func restart(obj client.Object, r random) {
	s, now := &obj.(*corev1.Pod).Status, r.moment()
	c := &s.ContainerStatuses[0]
	c.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
		ExitCode: 1, Reason: "Error", StartedAt: c.State.Running.StartedAt, FinishedAt: now, ContainerID: c.ContainerID,
	}
	c.RestartCount++
	c.ContainerID, c.State.Running.StartedAt = "containerd://"+r.word(64), now
	s.Conditions[0].LastTransitionTime, s.Conditions[1].LastTransitionTime = now, now
}
