package why_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/why"
)

// This file writes objects for tests. One is named Kind/name, and is in the namespace
// shop unless its kind has none or it is named Kind/namespace/name.

var groups = map[string]string{
	"Pod": "", "Service": "", "Secret": "", "ConfigMap": "", "ServiceAccount": "", "PersistentVolumeClaim": "", "PersistentVolume": "", "Node": "", "Namespace": "",
	"Deployment": "apps", "ReplicaSet": "apps", "StatefulSet": "apps", "Job": "batch", "CronJob": "batch", "HorizontalPodAutoscaler": "autoscaling",
	"Ingress": "networking.k8s.io", "IngressClass": "networking.k8s.io", "StorageClass": "storage.k8s.io", "PodDisruptionBudget": "policy", "EndpointSlice": "discovery.k8s.io", "ValidatingWebhookConfiguration": "admissionregistration.k8s.io",
	"APIService": "apiregistration.k8s.io", "Gateway": "gateway.networking.k8s.io", "GatewayClass": "gateway.networking.k8s.io", "HTTPRoute": "gateway.networking.k8s.io",
}

func refTo(name string) why.Ref {
	parts := strings.Split(name, "/")
	kind, group, isQualified := strings.Cut(parts[0], ".")
	ref := why.Ref{Group: group, Kind: kind, Namespace: "shop", Name: parts[len(parts)-1]}
	if known, ok := groups[kind]; !isQualified {
		if ref.Group = known; !ok {
			ref.Group = "test.example"
		}
	}
	if len(parts) == 3 {
		ref.Namespace = parts[1]
	} else if slices.Contains([]string{"Node", "Namespace", "PersistentVolume", "APIService"}, kind) || strings.HasSuffix(kind, "Class") || strings.HasPrefix(kind, "Cluster") {
		ref.Namespace = ""
	}
	return ref
}

func typeOf(name string) string {
	ref := refTo(name)
	return fmt.Sprintf("apiVersion: %s, kind: %s, name: %s, uid: uid-%[3]s", strings.TrimPrefix(ref.Group+"/v1", "/"), ref.Kind, ref.Name)
}

// object makes one document.
func object(name, content string, owners ...string) string {
	for i, owner := range owners {
		owners[i] = "{" + typeOf(owner) + "}"
	}
	kind, identity, _ := strings.Cut(typeOf(name), ", name:")
	return fmt.Sprintf("---\n{%s, metadata: {namespace: %q, name:%s, ownerReferences: [%s]}, %s}\n", kind, refTo(name).Namespace, identity, strings.Join(owners, ","), content)
}

func with(document, metadata string) string {
	return strings.Replace(document, "metadata: {", "metadata: {"+metadata+", ", 1)
}

func event(subject, kind, reason, clock string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Event, type: %s, reason: %s, lastTimestamp: '2026-01-01T%s:00Z', involvedObject: {namespace: shop, %s}}\n", kind, reason, clock, typeOf(subject))
}

// warn gives a Warning at ten o'clock.
func warn(subject, reason, message string) string {
	return strings.Replace(event(subject, "Warning", reason, "10:00"), "type:", fmt.Sprintf("message: %q, type:", message), 1)
}

func at(clock string) string { return "'2026-01-01T" + clock + ":00Z'" }

func deleted(document string, finalizers ...string) string {
	return with(document, fmt.Sprintf("deletionTimestamp: %s, finalizers: [%s]", at("09:00"), strings.Join(finalizers, ",")))
}

// The statuses of a custom object.
const (
	healthy     = `status: {conditions: [{type: Ready, status: "True"}]}`
	progressing = `status: {conditions: [{type: Reconciling, status: "True", reason: Working}]}`
	failed      = `status: {conditions: [{type: Stalled, status: "True", reason: Stuck}]}`
	suspended   = `spec: {suspend: true}, status: {conditions: [{type: Ready, status: Unknown}]}`
	unknown     = `status: {}`
)

func notReady(reason, message string, more ...string) string {
	return fmt.Sprintf(`status: {conditions: [{type: Ready, status: "False", reason: %s, message: %q}], %s}`, reason, message, strings.Join(more, ","))
}

// waiting is the status of a Pod whose container has not started.
func waiting(reason, message string) string {
	return fmt.Sprintf(`status: {phase: Pending, containerStatuses: [{name: app, image: x, state: {waiting: {reason: %s, message: %q}}}]}`, reason, message)
}

func unscheduled(message string) string {
	return fmt.Sprintf(`status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]}`, message)
}

// restarted is the status of a Pod that is ready, and whose run before lasted from one time to another.
func restarted(times int, from, to string, code int, reason string) string {
	return fmt.Sprintf(`status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true, restartCount: %d,
		state: {running: {}}, lastState: {terminated: {exitCode: %d, reason: %s, startedAt: %s, finishedAt: %s}}}]}`, times, code, reason, at(from), at(to))
}

const (
	running  = `status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true, state: {running: {}}}]}`
	unready  = `status: {phase: Running, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: app, state: {running: {}}}]}`
	evicted  = `status: {phase: Failed, reason: Evicted, message: the node was low on disk}`
	crashing = `status: {phase: Running, containerStatuses: [{name: app, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}}]}`
)

var (
	pulling  = waiting("ImagePullBackOff", "no such image")
	starting = waiting("ContainerCreating", "")
)

// pod is labelled with the start of its name. spec adds to its spec, or replaces its containers.
func pod(name, status, spec string, owners ...string) string {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: app, ports: [{name: http, containerPort: 8080}]}], " + spec
	}
	if !strings.Contains(spec, "nodeName") && !strings.Contains(status, "Unschedulable") {
		spec = "nodeName: other, " + spec
	}
	app, _, _ := strings.Cut(refTo(name).Name, "-")
	return with(object(name, "spec: {"+spec+"}, "+status, owners...), "labels: {app: "+app+"}")
}

func replicas(app string, wanted, ready int, more string) string {
	return fmt.Sprintf(`spec: {replicas: %d, template: {metadata: {labels: {app: %s}}}},
		status: {observedGeneration: 1, replicas: %[1]d, updatedReplicas: %[1]d, readyReplicas: %[3]d, availableReplicas: %[3]d, %[4]s}`, wanted, app, ready, more)
}

// deployment makes Deployment/NAME, ReplicaSet/NAME-1 and Pod/NAME-1-a.
func deployment(name, status, spec string) string {
	counts := replicas(refTo("Pod/"+name).Name, 1, strings.Count(status, "ready: true"), "")
	return object("Deployment/"+name, counts) + object("ReplicaSet/"+name+"-1", counts, "Deployment/"+name) + pod("Pod/"+name+"-1-a", status, spec, "ReplicaSet/"+name+"-1")
}

func service(name, app string) string {
	return object("Service/"+name, "spec: {selector: {app: "+app+"}, ports: [{name: web, port: 80, targetPort: http}]}")
}

func ingress(backend, spec string) string {
	return object("Ingress/shop", "spec: {rules: [{http: {paths: [{backend: {service: "+backend+"}}]}}], "+spec+"}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}")
}

func node(name, conditions string) string {
	return object("Node/"+name, "status: {conditions: ["+conditions+"]}")
}

// others has a healthy object of several kinds, so that a dump can tell what is missing.
func others(kinds ...string) string {
	dump := node("other", `{type: Ready, status: "True"}`) + pod("Pod/other", running, "") + object("Deployment/other", replicas("other", 0, 0, "")) +
		object("PersistentVolumeClaim/other", "status: {phase: Bound}") + object("PersistentVolume/other", "status: {phase: Bound}") + event("Pod/other", "Normal", "Fine", "10:00")
	for _, kind := range append(kinds, "Service", "Secret", "ConfigMap", "ServiceAccount", "StorageClass", "IngressClass", "Gateway", "GatewayClass", "Store", "Issuer", "ClusterIssuer", "Repo") {
		dump += object(kind+"/other", healthy)
	}
	return dump
}
