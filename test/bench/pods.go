package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// replicatedPods are those of 10 Deployments of 100 replicas, 40 of 20 and 150 of 3.
var replicatedPods = podsOf(10, func(i int) int {
	switch {
	case i < 1000:
		return i / 100
	case i < 1800:
		return 10 + (i-1000)/20
	}
	return 50 + (i-1800)/3
})

// copiedPods are replicatedPods again and again, each time for other Deployments.
var copiedPods = variety{create: replicatedPods.create, copy: func(original client.Object, round, i int) (client.Object, error) {
	owner := original.GetOwnerReferences()[0]
	hash := original.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
	name := strings.TrimSuffix(owner.Name, "-"+hash)
	family, own := seeded(int(crc32.ChecksumIEEE([]byte(name)))+round<<32), seeded(i)
	text, err := json.Marshal(original)
	if err != nil {
		return nil, err
	}
	renamed := strings.NewReplacer(name, family.word(len(name)), hash, family.word(len(hash)), string(owner.UID), family.uid()).Replace(string(text))
	pod := &corev1.Pod{}
	if err := json.Unmarshal([]byte(renamed), pod); err != nil {
		return nil, err
	}
	pod.UID = types.UID(own.uid())
	setRunningAgain(pod, i, own)
	return pod, nil
}}

func setRunningAgain(pod *corev1.Pod, i int, r random) {
	pod.Status.ContainerStatuses = nil
	setRunning(pod, fmt.Sprint("10.0.0.", r.IntN(100)), fmt.Sprintf("10.%d.%d.%d", 1+i/62_500, i/250%250, 1+i%250), r)
}

var lonePods = podsOf(2, func(i int) int { return i })

// podsOf writes what a ReplicaSet, admission, a scheduler and a kubelet would.
func podsOf(updates int, deploymentOf func(i int) int) variety {
	return variety{update: restart, updates: updates, create: func(ctx context.Context, c *collection, i int) (client.Object, error) {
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
	id, hash := r.identity(), r.word(10)
	d, err := vary("web.yaml", id, r)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.GenerateName, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = id.name+"-"+hash+"-", hash
	set := &metav1.ObjectMeta{Name: id.name + "-" + hash, UID: types.UID(id.owner)}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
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
