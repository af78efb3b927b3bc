package main

import (
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

// models is how many objects of different structure a large collection has.
const models = 200

// An identity is the words in which objects of one structure differ.
type identity struct{ name, team, version, digest, owner string }

func (r random) identity() identity {
	return identity{r.word(5+r.IntN(8)) + "-" + r.word(4+r.IntN(8)), fmt.Sprint("team-", r.IntN(50)), r.version(), r.word(64), r.uid()}
}

// blanks stand for an identity in the nth model, in words that a server accepts.
func blanks(n int) identity {
	return identity{fmt.Sprintf("blank-name-%04d", n), "blank-team", "blank-version", "blank-digest", "blank-owner"}
}

// fillIn returns the pairs of words that turn a text about from into one about id.
func (id identity) fillIn(from identity) []string {
	return []string{from.name, id.name, from.team, id.team, from.version, id.version, from.digest, id.digest, from.owner, id.owner}
}

var inFiles = identity{"NAME", "TEAM", "VERSION", "DIGEST", "OWNER"}

// templates gives each file its share of the models.
var templates = []string{"web.yaml", "worker.yaml", "web.yaml", "function.yaml", "web.yaml"}

// vary reads a template, and gives it settings and resources of its own.
func vary(file string, id identity, r random) (*appsv1.Deployment, error) {
	d, err := readYAML[appsv1.Deployment](file, id.fillIn(inFiles)...)
	if err != nil {
		return nil, err
	}
	pod := &d.Spec.Template.Spec
	app := &pod.Containers[0]
	app.Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(10+r.IntN(900)), resource.DecimalSI)
	for range r.IntN(6) {
		app.Env = append(app.Env, corev1.EnvVar{Name: strings.ToUpper(r.word(10)), Value: r.word(20)})
	}
	if r.IntN(4) == 0 {
		pod.Containers = pod.Containers[:1]
	}
	return d, nil
}

func deploymentModel(n int) (*unstructured.Unstructured, error) {
	r := seeded(n)
	d, err := vary(templates[n%len(templates)], blanks(n), r)
	if err != nil {
		return nil, err
	}
	*d.Spec.Replicas += r.Int32N(4)
	if _, isApplied := d.Annotations[corev1.LastAppliedConfigAnnotation]; isApplied {
		applied, err := json.Marshal(d)
		if err != nil {
			return nil, err
		}
		d.Annotations[corev1.LastAppliedConfigAnnotation] = string(applied) + "\n"
	}
	d.Annotations["deployment.kubernetes.io/revision"] = fmt.Sprint(1 + r.IntN(40))
	d.Status = statusOf(d, r)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(d)
	return &unstructured.Unstructured{Object: content}, err
}

// statusOf has one Deployment in ten lack a replica.
func statusOf(d *appsv1.Deployment, r random) appsv1.DeploymentStatus {
	condition := func(t appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{Type: t, Status: status, Reason: reason, Message: message, LastUpdateTime: r.moment(), LastTransitionTime: r.moment()}
	}
	all := *d.Spec.Replicas
	ready, available := all, condition(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Enough replicas are up.")
	if r.IntN(10) == 0 {
		ready, available = all-1, condition(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Too few replicas are up.")
	}
	progressing := condition(appsv1.DeploymentProgressing, corev1.ConditionTrue, "NewReplicaSetAvailable", fmt.Sprintf("The rollout of %q finished.", d.Name+"-"+r.word(10)))
	return appsv1.DeploymentStatus{
		ObservedGeneration: 1, Replicas: all, UpdatedReplicas: all, ReadyReplicas: ready, AvailableReplicas: ready, UnavailableReplicas: all - ready,
		Conditions: []appsv1.DeploymentCondition{available, progressing},
	}
}

// serviceModel is a Deployment with an address.
func serviceModel(n int) (*unstructured.Unstructured, error) {
	obj, err := deploymentModel(n)
	if err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(services.GroupVersion().WithKind("Service"))
	status, host := obj.Object["status"].(map[string]any), obj.GetName()+"."+blanks(n).team
	status["url"], status["address"] = "https://"+host+".example.com", map[string]any{"url": "http://" + host + ".svc.cluster.local"}
	return obj, nil
}

func secretModel(n int) (*unstructured.Unstructured, error) {
	_, cache, _ := strings.Cut(protocol.FullLabel, "=")
	if n > 0 {
		cache = "stub"
	}
	return readYAML[unstructured.Unstructured]("secret.yaml", inFiles.name, blanks(n).name, "CACHE", cache, "PAYLOAD", seeded(n).word(100_000))
}
