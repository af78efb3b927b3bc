package why_test

import (
	"strings"
	"testing"
)

// An incident is model-labelled, in the shapes that real projects use.
type incident struct {
	name, start, dump string
	// cause is empty if start is healthy. The text must have each of says, the paragraph on the cause too if there is one.
	cause string
	says  []string
}

func check(t *testing.T, incidents []incident) {
	for _, tc := range incidents {
		t.Run(tc.name, func(t *testing.T) {
			walker, _ := inDump(t, others()+tc.dump)
			tree, err := walker.Walk(t.Context(), refTo(tc.start))
			if err != nil {
				t.Fatal(err)
			}
			cause, text := "", tree.String()
			if tree.Cause != nil {
				cause, text = tree.Cause.String(), text[strings.Index(text, "\nCause: "):]
			}
			if cause != tc.cause {
				t.Errorf("the cause is %q, want %q:\n%s", cause, tc.cause, tree)
			}
			for _, part := range tc.says {
				if unwanted, isNegated := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == isNegated {
					t.Errorf("want %q of:\n%s", part, tree)
				}
			}
		})
	}
}

func says(parts ...string) []string { return parts }

const web, webPod = "Deployment/web", "Pod/web-1-a"

func TestPods(t *testing.T) {
	const (
		settings = "volumes: [{name: v, configMap: {name: settings}}]"
		data     = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
		login    = "containers: [{name: app, env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: p}}}]}]"
		registry = "imagePullSecrets: [{name: registry}]"
		unbound  = "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims"
	)
	claim := func(spec string) string {
		return object("PersistentVolumeClaim/data", "spec: {"+spec+"}, status: {phase: Pending}")
	}
	volume := func(claim string) string {
		return object("PersistentVolume/disk", "spec: {claimRef: {namespace: shop, "+claim+"}}, status: {phase: Released}")
	}
	lost := node("lost", `{type: Ready, status: Unknown, reason: NodeStatusUnknown}`)
	full := node("full", `{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}`)
	late := object("StorageClass/late", "volumeBindingMode: WaitForFirstConsumer")
	check(t, []incident{
		{"a ConfigMap is missing", web, deployment("web", starting, settings), "ConfigMap/settings", says("spec.volumes[0].configMap", webPod)},
		{"two are", web, deployment("web", starting, "volumes: [{name: v, projected: {sources: [{configMap: {name: a}}, {secret: {name: b}}]}}]"), "ConfigMap/a", says("Secret/b")},
		{"a Secret for the environment is", web, deployment("web", waiting("CreateContainerConfigError", `secret "login" not found`), login), "Secret/login", says("CreateContainerConfigError")},
		{"only a key of it is", web, deployment("web", waiting("CreateContainerConfigError", "couldn't find key p in Secret shop/login"), login) + object("Secret/login", ""), webPod, says("key p")},
		{"a config error that is about something else", web, deployment("web", waiting("CreateContainerConfigError", "container has runAsNonRoot and image will run as root"), login), webPod, nil},
		{"an optional one is no fault", web, deployment("web", starting, "volumes: [{name: v, secret: {secretName: extra, optional: true}}]"), webPod, says("!extra")},
		{"a crash is not for a ConfigMap that was deleted since", web, deployment("web", crashing, settings), webPod, says("!settings")},
		{"nor is a bad image for what comes after it", web, deployment("web", pulling, login), webPod, says("!login")},
		{"nor is a full cluster", web, deployment("web", unscheduled("3 Insufficient cpu"), settings), webPod, says("!settings")},
		{"a healthy workload gets a note", web, deployment("web", running, settings), "", says("note: spec.volumes[0].configMap names ConfigMap/settings, which does not exist")},
		{"a pull Secret is missing", web, deployment("web", waiting("ErrImagePull", "401 Unauthorized"), registry), "Secret/registry", says("401")},
		{"beside a tag that does not exist", web, deployment("web", waiting("ErrImagePull", "web:2v: not found"), registry), webPod, says("!registry")},
		{
			"beside such a tag, as the kubelet tells of both", web, deployment("web", waiting("ImagePullBackOff", "Back-off pulling image"), registry) +
				warn(webPod, "Failed", "Failed to pull image: manifest unknown") + warn(webPod, "FailedToRetrieveImagePullSecret", "Unable to retrieve some image pull secrets (registry)"), webPod, says("manifest unknown"),
		},
		{"beside a crash", web, deployment("web", crashing, registry) + warn(webPod, "FailedToRetrieveImagePullSecret", "Unable to retrieve (registry)"), webPod, says("!registry")},
		{"the account is missing", web, deployment("web", starting, "serviceAccountName: runner"), "ServiceAccount/runner", nil},
		{
			"so that no pod is made", "StatefulSet/db",
			object("StatefulSet/db", "spec: {replicas: 1, template: {spec: {serviceAccountName: runner}}}, status: {observedGeneration: 1}"), "ServiceAccount/runner", nil,
		},
		{"the claim is missing", web, deployment("web", unscheduled(`persistentvolumeclaim "data" not found`), data), "PersistentVolumeClaim/data", nil},
		{"its class is", web, deployment("web", unscheduled(unbound), data) + claim("storageClassName: fast"), "StorageClass/fast", nil},
		{"its volume is", web, deployment("web", unscheduled(unbound), data) + claim("storageClassName: manual, volumeName: disk"), "PersistentVolume/disk", says("!manual")},
		{
			"its volume is another's", web, deployment("web", unscheduled(unbound), data) + claim("volumeName: disk") + volume("name: old"),
			"PersistentVolumeClaim/data", says("PersistentVolume/disk is reserved for PersistentVolumeClaim/old"),
		},
		{"or its predecessor's", "PersistentVolumeClaim/data", claim("volumeName: disk") + volume("name: data, uid: before"), "PersistentVolumeClaim/data", says("an earlier claim")},
		{"but not its own", "PersistentVolumeClaim/data", claim("volumeName: disk") + volume("name: data"), "PersistentVolumeClaim/data", says("!reserved")},
		{
			"an init container does not start", web, deployment("web", "status: {phase: Pending, initContainerStatuses: [{name: proxy, started: false, state: {running: {}}}]}",
				"initContainers: [{name: proxy, startupProbe: {tcpSocket: {port: 1}}, readinessProbe: {tcpSocket: {port: 2}}}]"), webPod, says("init container proxy", "startup probe", "!readiness"),
		},
		{"it has no class", web, deployment("web", unscheduled(unbound), data) + claim(""), "PersistentVolumeClaim/data", says("names no StorageClass")},
		{
			"its provisioner fails", web, deployment("web", unscheduled(unbound), data) + claim("storageClassName: other") + warn("PersistentVolumeClaim/data", "ProvisioningFailed", "no capacity"),
			"PersistentVolumeClaim/data", says("no capacity"),
		},
		{"a claim that waits for its pod is innocent", web, deployment("web", unscheduled("3 Insufficient memory"), data) + claim("storageClassName: late") + late, webPod, says("!data")},
		{"the Node is lost", web, deployment("web", unready, "nodeName: lost") + lost, "Node/lost", nil},
		{"a Node that is short of disk crashes nothing", web, deployment("web", crashing, "nodeName: full") + full, webPod, nil},
		{"nor does it fail a probe", web, deployment("web", unready, "nodeName: full") + full, webPod, nil},
		{"but it evicts", "Pod/lone", pod("Pod/lone", evicted, "nodeName: full") + full, "Node/full", nil},
		{"a cordon stops no pod", web, deployment("web", unready, "nodeName: shut") + object("Node/shut", "spec: {unschedulable: true}, "+healthy), webPod, nil},
		{
			"the probe is told", web, deployment("web", unready, "containers: [{name: app, readinessProbe: {httpGet: {path: /up, port: 81}}}]") +
				warn(webPod, "FailedScheduling", "no room") + warn(webPod, "Unhealthy", "Readiness probe failed: 503"), webPod, says("503", "gets /up on port 81", "!no room"),
		},
		{
			"ready between two kills", web, deployment("web", restarted(9, "09:57", "09:59", 137, "OOMKilled"), "containers: [{name: app, resources: {limits: {memory: 64Mi}}}]"),
			webPod, says("OOMKilled", "64Mi"),
		},
		{"by a probe, with a clean exit", web, deployment("web", restarted(9, "09:57", "09:59", 0, "Completed"), "") + warn(webPod, "Unhealthy", "Liveness probe failed"), webPod, says("Liveness")},
		{"one kill is no loop", web, deployment("web", restarted(1, "09:57", "09:59", 137, "OOMKilled"), ""), "", nil},
		{"nor is one after a long run", web, deployment("web", restarted(9, "02:00", "09:59", 137, "OOMKilled"), ""), "", nil},
		{"nor are crashes that it has got over", web, deployment("web", restarted(9, "09:20", "09:21", 1, "Error"), ""), "", nil},
	})
}

func TestRelevance(t *testing.T) {
	revision := func(name, n string) string {
		return with(object("ReplicaSet/"+name, replicas("web", 1, 0, ""), web), "annotations: {deployment.kubernetes.io/revision: '"+n+"'}")
	}
	short := object(web, replicas("web", 1, 0, ""))
	run := func(name, clock, status string) string {
		return with(object("Job/"+name, status, "CronJob/c"), "creationTimestamp: "+at(clock))
	}
	const quota = `conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: "exceeded quota: compute"}]`
	check(t, []incident{
		{"a live pod before an evicted one", web, deployment("web", unready, "") + pod("Pod/web-1-b", evicted, "", "ReplicaSet/web-1"), webPod, nil},
		{"a quota before an evicted pod", web, short + object("ReplicaSet/web-1", replicas("web", 1, 0, quota), web) + pod(webPod, evicted, "", "ReplicaSet/web-1"), "ReplicaSet/web-1", says("quota")},
		{"and before a pod that starts", web, short + object("ReplicaSet/web-1", replicas("web", 2, 0, quota), web) + pod(webPod, starting, "", "ReplicaSet/web-1"), "ReplicaSet/web-1", nil},
		{
			"the current revision before one that crashes, though it was made earlier", web, short + with(revision("a", "3"), "creationTimestamp: "+at("01:00")) + with(revision("b", "2"), "creationTimestamp: "+at("02:00")) +
				pod("Pod/a", unready, "", "ReplicaSet/a") + pod("Pod/b", crashing, "", "ReplicaSet/b"), "Pod/a", nil,
		},
		{
			"a StatefulSet's pod of the new revision", "StatefulSet/db", object("StatefulSet/db", replicas("db", 2, 0, "updateRevision: new")) +
				with(object("Pod/db-0", crashing, "StatefulSet/db"), "labels: {controller-revision-hash: old}") + with(object("Pod/db-1", pulling, "StatefulSet/db"), "labels: {controller-revision-hash: new}"), "Pod/db-1", nil,
		},
		{"a refusal before an evicted pod", web, short + object("ReplicaSet/web-1", replicas("web", 1, 0, quota), web) + pod(webPod, evicted, "", "ReplicaSet/web-1"), "ReplicaSet/web-1", says("exceeded quota")},
		{
			"a DaemonSet's pod is replaced only on its own Node", "DaemonSet/d", object("DaemonSet/d", "status: {observedGeneration: 1, desiredNumberScheduled: 2, numberAvailable: 1}") +
				pod("Pod/d-a", running, "", "DaemonSet/d") + pod("Pod/d-b", evicted, "nodeName: full", "DaemonSet/d") + node("full", `{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}`), "Node/full", nil,
		},
		{"a run that is stuck", "CronJob/c", object("CronJob/c", "") + run("j", "09:00", "status: {active: 1}") + pod("Pod/p", pulling, "", "Job/j"), "Pod/p", says("ImagePullBackOff")},
		{"one that is refused its pods", "CronJob/c", object("CronJob/c", "") + run("j", "09:00", "status: {startTime: "+at("09:00")+"}") + warn("Job/j", "FailedCreate", "violates PodSecurity"), "Job/j", says("PodSecurity")},
		{
			"a pod that outlasts a rollback", "StatefulSet/s", object("StatefulSet/s", replicas("s", 1, 0, "updateRevision: s-2")) +
				strings.Replace(pod("Pod/s-0", crashing, "", "StatefulSet/s"), "app: s", "controller-revision-hash: s-1", 1), "Pod/s-0", says("of an earlier revision"),
		},
		{"one that is starting", "CronJob/c", object("CronJob/c", "") + run("j", "09:00", "status: {active: 1}") + pod("Pod/p", starting, "", "Job/j"), "", nil},
		{
			"a failed run before the next that is under way", "CronJob/c", object("CronJob/c", "status: {lastScheduleTime: "+at("09:00")+", lastSuccessfulTime: "+at("01:00")+"}") +
				run("old", "07:00", `status: {conditions: [{type: Failed, status: "True"}]}`) + run("last", "08:00", `status: {conditions: [{type: Failed, status: "True"}]}`) + run("now", "09:00", "status: {active: 1}"), "Job/last", nil,
		},
		{"a pod that crashes now before its owner's words for it", "Database/d", object("Database/d", notReady("Invalid", "its state is invalid")) + pod("Pod/p", crashing, "", "Database/d"), "Pod/p", nil},
		{"an error of its own before a task that once failed", "Database/d", object("Database/d", notReady("Rejected", "the size is invalid")) + object("Backup/b", failed, "Database/d"), "Database/d", nil},
	})
}

func TestServicesAndRoutes(t *testing.T) {
	const shop = "Ingress/shop"
	up := deployment("web", running, "") + service("web", "web")
	route := func(parent, backend string) string {
		return object("HTTPRoute/r", "spec: {parentRefs: ["+parent+"], rules: [{backendRefs: ["+backend+"]}]}, status: {parents: [{parentRef: "+parent+`, conditions: [{type: Accepted, status: "True"}]}]}`)
	}
	refused := func(parent, message string) string {
		return strings.Replace(route(parent, "{name: web, port: 80}"), `status: "True"`, `status: "False", reason: Refused, message: `+message, 1) + up +
			object("Gateway/edge", `status: {conditions: [{type: Programmed, status: "True"}], listeners: [{name: plain}, {name: tls, conditions: [{type: ResolvedRefs, status: "False", reason: BadCertificate}]}]}`)
	}
	const hooks = "ValidatingWebhookConfiguration/h"
	hook := func(policy string) string {
		return object(hooks, "webhooks: [{failurePolicy: "+policy+", clientConfig: {service: {namespace: far, name: web}}}]") + deployment("far/web", crashing, "") + service("far/web", "web")
	}
	mesh := func(routes string) string { return object("Mesh/m", "spec: {http: [{route: ["+routes+"]}]}, "+healthy) }
	db := object("Service/db", "spec: {ports: [{port: 5432}]}")
	slice := func(of, endpoints string) string {
		return with(object("EndpointSlice/"+of, "endpoints: ["+endpoints+"]"), "labels: {kubernetes.io/service-name: "+of+"}")
	}
	const down = "{conditions: {ready: false}, targetRef: {kind: Pod, name: db-0}}"
	check(t, []incident{
		{"a wrong selector", "Service/web", up + service("web", "webb"), "Service/web", says("app=webb")},
		{"all pods crash", "Service/web", deployment("web", crashing, "") + service("web", "web"), webPod, nil},
		{"one of two does", "Service/web", up + pod("Pod/web-b", crashing, ""), "", says("spec.selector → Pod/web-b")},
		{"all are being killed", "Service/web", deployment("web", restarted(9, "09:57", "09:59", 137, "OOMKilled"), "") + service("web", "web"), webPod, nil},
		{"its workload is at zero", "Service/web", object(web, replicas("web", 0, 0, "")) + service("web", "web"), "", says("runs none")},
		{
			"its workload cannot make pods", "Service/web", service("web", "web") + object(web, replicas("web", 1, 0, "")) +
				object("ReplicaSet/web-1", replicas("web", 1, 0, `conditions: [{type: ReplicaFailure, status: "True", message: "exceeded quota"}]`), web), "ReplicaSet/web-1", nil,
		},
		{
			"even beside one at zero", "Service/web", service("web", "web") + object("Deployment/blue", replicas("web", 0, 0, "")) +
				object("Deployment/green", replicas("web", 1, 0, `conditions: [{type: ReplicaFailure, status: "True"}]`)), "Deployment/green", nil,
		},
		{
			"a Job that has ended is no workload", "Service/web",
			service("web", "web") + object("Job/j", replicas("web", 0, 0, `conditions: [{type: Complete, status: "True"}]`)), "Service/web", nil,
		},
		{"its pods cannot be checked", "Service/far/web", service("far/web", "web"), "", says("healthy, as far as could be checked")},
		{"a target port that no pod names", "Service/web", up + object("Service/web", "spec: {selector: {app: web}, ports: [{port: 80, targetPort: htp}]}"), "Service/web", says("htp", "8080 (http)")},
		{"a number need not be declared", "Service/web", up + object("Service/web", "spec: {selector: {app: web}, ports: [{port: 80, targetPort: 9090}]}"), "", says("9090")},
		{"no selector", "Service/db", db, "", says("as far as could be checked")},
		{"and no endpoint", "Service/db", db + slice("web", down), "", says("no selector and no endpoint")},
		{"or one that is ready by default", "Service/db", db + slice("db", down+", {addresses: [192.0.2.1]}"), "", says("!no endpoint", "!as far as")},
		{"or none that is ready", "Service/db", db + slice("db", "{conditions: {ready: false}}"), "Service/db", says("0 of 1 endpoints")},
		{"for a pod's sake", shop, ingress("{name: db}", "") + db + slice("db", down) + pod("Pod/db-0", crashing, ""), "Pod/db-0", nil},
		{"unready pods are wanted", "Service/web", deployment("web", unready, "") + object("Service/web", "spec: {selector: {app: web}, publishNotReadyAddresses: true}"), "", nil},
		{"but not those that crash", "Service/web", deployment("web", crashing, "") + object("Service/web", "spec: {selector: {app: web}, publishNotReadyAddresses: true}"), webPod, nil},
		{
			"a dump without ReplicaSets", web, object(web, replicas("web", 1, 0, "")) +
				strings.NewReplacer("app: web", "pod-template-hash: '1'", "uid-web-1}", "uid-web-1, controller: true}").Replace(pod(webPod, crashing, "", "ReplicaSet/web-1")), webPod, nil,
		},
		{
			"a balancer without an address is not one pod's doing", "Service/web", up + pod("Pod/web-b", crashing, "") + object("Service/web", "spec: {type: LoadBalancer, selector: {app: web}}"), "Service/web", nil,
		},
		{"an Ingress that is well", shop, up + ingress("{name: web, port: {name: web}}", "ingressClassName: other, tls: [{secretName: other}]"), "", nil},
		{"through to the pod", shop, deployment("web", starting, "volumes: [{name: v, configMap: {name: settings}}]") + service("web", "web") + ingress("{name: web, port: {number: 80}}", ""), "ConfigMap/settings", nil},
		{"its port", shop, up + ingress("{name: web, port: {name: https}}", ""), shop, says("https", "80 (web)")},
		{"any port of an alias", shop, object("Service/web", "spec: {type: ExternalName, ports: [{port: 1}]}") + ingress("{name: web, port: {number: 80}}", ""), "", nil},
		{"a backend that an annotation gives", shop, ingress("{name: redirect, port: {name: use-annotation}}", ""), "", nil},
		{"its class", shop, up + ingress("{name: web, port: {number: 80}}", "ingressClassName: ngnix"), "IngressClass/ngnix", nil},
		{"its certificate", shop, up + ingress("{name: web, port: {number: 80}}", "tls: [{secretName: tls}]"), "Secret/tls", nil},
		{
			"and on to what is to make that", shop, up + ingress("{name: web, port: {number: 80}}", "tls: [{secretName: tls}]") +
				object("Certificate/c", "spec: {secretName: tls, issuerRef: {name: corp}}, "+notReady("DoesNotExist", "Issuing certificate as Secret does not exist")) + object("Issuer/corp", notReady("BadKey", "the key has expired")),
			"Issuer/corp", says("Secret/tls does not exist, and is to be made by Certificate/c"),
		},
		{"a route's backend", "HTTPRoute/r", up + route("{name: other}", "{name: wbe, port: 80}"), "Service/wbe", nil},
		{"its port", "HTTPRoute/r", up + route("{name: other}", "{name: web, port: 8080}"), "HTTPRoute/r", says("8080")},
		{"in another namespace", "HTTPRoute/r", deployment("far/web", crashing, "") + service("far/web", "web") + route("{name: other}", "{name: web, namespace: far, port: 80}"), webPod, says("in far")},
		{"one that gets no requests", "HTTPRoute/r", up + route("{name: other}", "{name: web, port: 80}, {name: canary, port: 80, weight: 0}"), "", nil},
		{"the listener that it picks", "HTTPRoute/r", refused("{name: edge, sectionName: tls}", "its parent is not ready"), "Gateway/edge", nil},
		{"and no other", "HTTPRoute/r", refused("{name: edge, sectionName: plain}", "its parent is not ready"), "HTTPRoute/r", nil},
		{"nor any beside an error of its own", "HTTPRoute/r", refused("{name: edge}", "no listener of the parent matches its hostname"), "HTTPRoute/r", nil},
		{"a webhook", hooks, hook("Fail"), webPod, nil},
		{"that is ignored if it fails", hooks, hook("Ignore"), "", nil},
		{"a destination by its host name", "Mesh/m", deployment("far/web", crashing, "") + service("far/web", "web") + mesh("{destination: {host: web.far.svc.cluster.local}}"), webPod, nil},
		{"or its short one", "Mesh/m", up + mesh("{destination: {host: wbe}}"), "Service/wbe", nil},
		{"not one that is outside, or gets nothing", "Mesh/m", up + mesh("{destination: {host: a.example}}, {destination: {host: canary}, weight: 0}"), "", nil},
		{"its parent", "HTTPRoute/r", up + route("{name: edge}", "{name: web, port: 80}"), "Gateway/edge", nil},
		{"a parent in trouble makes none", "HTTPRoute/r", up + route("{name: edge}", "{name: web, port: 80}") + object("Gateway/edge", failed), "", says("names Gateway/edge, which is failed")},
		{
			"but explains why it is not accepted", "HTTPRoute/r", up + object("HTTPRoute/r", "spec: {parentRefs: [{name: edge}]}") +
				object("Gateway/edge", `spec: {gatewayClassName: envyo}, status: {conditions: [{type: Programmed, status: Unknown, reason: Pending, message: Waiting for controller}]}`), "GatewayClass/envyo", nil,
		},
		{"another project's route", "IngressRoute/r", object("IngressRoute/r", "spec: {routes: [{kind: Rule, services: [{name: wbe, port: 80}]}]}"), "Service/wbe", nil},
		{"a budget", "PodDisruptionBudget/b", deployment("web", crashing, "") + object("PodDisruptionBudget/b", "spec: {selector: {matchLabels: {app: web}}}, status: {desiredHealthy: 1, expectedPods: 1}"), webPod, nil},
	})
}

func TestShapes(t *testing.T) {
	const app = "App/a"
	a := func(spec, status string) string { return object(app, "spec: {"+spec+"}, "+status) }
	vague, own := notReady("ReconcileFailed", "reconciliation failed"), notReady("Failed", "the disk image is corrupt")
	unclear := notReady("Failed", "could not get any tags from the database")
	broken := object("Store/s", notReady("Denied", "the vault is sealed"))
	listing := func(reason, message, entries string) string { return object(app, notReady(reason, message, entries)) }
	scaler := func(reason, message string) string {
		return object("HorizontalPodAutoscaler/h", `spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}, status: {conditions: [{type: ScalingActive, status: "False", reason: `+reason+", message: '"+message+"'}]}")
	}
	check(t, []incident{
		{"a kind and a name, deep in a list", app, a("x: [{w: {z: {kind: Store, name: s}}}]", vague) + broken, "Store/s", says("spec.x[0].w.z")},
		{"its own group first", app, a("ref: {kind: Store, name: s}", vague) + object("Store/s", healthy) + object("Store.else.example/s", failed), app, nil},
		{"unless it says which", app, a("ref: {kind: Store, group: else.example, name: s}", vague) + object("Store/s", healthy) + object("Store.else.example/s", failed), "Store/s", nil},
		{"whichever other group has it", app, a("ref: {kind: Vault, name: v}", vague) + object("Vault.a.example/x", healthy) + object("Vault.b.example/v", healthy), app, nil},
		{"a member that is named after a kind", app, a("backup: {storeRef: {name: s}}", vague) + broken, "Store/s", nil},
		{"or after its cluster-wide twin", app, a("issuerRef: {name: corp}", vague) + object("ClusterIssuer/corp", failed), "ClusterIssuer/corp", nil},
		{"a string that is", app, a("storeName: s", vague) + broken, "Store/s", nil},
		{"a Secret", app, a("auth: {tokenSecretRef: {name: token, key: t}}", vague), "Secret/token", nil},
		{"that its error alludes to", app, a("secretRef: {name: git}", notReady("GitFailed", "remote repository: authentication required")), "Secret/git", says("authentication required")},
		{"a plain input, whatever the symptom", app, a("configMapRef: {name: panels}", notReady("RenderFailed", "no content to render")), "ConfigMap/panels", says("no content")},
		{"what it cannot reach", app, a("storeRef: {name: s}", notReady("Failed", "dial tcp 192.0.2.1:5432: connection refused")) + broken, "Store/s", nil},
		{"an existing Secret by name", app, a("existingSecret: login", vague), "Secret/login", nil},
		{"values from a ConfigMap", app, a("valuesFrom: [{kind: ConfigMap, name: values}]", vague), "ConfigMap/values", nil},
		{"a Service and its pods", app, a("service: {name: web, port: 80}", vague) + deployment("web", crashing, "") + service("web", "web"), webPod, nil},
		{"dependsOn, in another namespace", app, a("dependsOn: [{name: b, namespace: far}]", vague) + object("App/far/b", failed), "App/b", says("in far")},
		{"as strings", app, a("dependsOn: [b]", vague), "App/b", says("missing")},
		{"a dependency that is suspended", app, a("dependsOn: [{name: b}]", notReady("DependencyNotReady", "dependency 'shop/b' is not ready")) + object("App/b", suspended), "App/b", nil},
		{"the one that it names, of two", app, a("dependsOn: [{name: b}, {name: c}]", notReady("Blocked", "waiting for c")) + object("App/b", failed) + object("App/c", progressing), "App/c", nil},
		{
			"the kind that it speaks of, of two", app, a("aRef: {kind: Repo, name: r}, bRef: {kind: Store, name: s}", notReady("Blocked", "the store is not ready")) + object("Repo/r", failed) + broken, "Store/s", nil,
		},
		{"a Node that it has lost", app, a("nodeRef: {kind: Node, name: lost}", notReady("HeartbeatLost", "the agent went quiet")) + node("lost", "{type: Ready, status: Unknown}"), "Node/lost", nil},
		{"what it lists is no cycle", app, listing("Failed", "", "resources: [{kind: App, name: a}]"), app, says("!cycle")},
		{
			"a live pod before a task that failed long ago", app, a("", `status: {conditions: [{type: Ready, status: "False", reason: Error, lastTransitionTime: `+at("09:00")+`}]}`) +
				object("Backup/b", "status: {phase: Failed, completionTime: "+at("01:00")+"}", app) + pod("Pod/p", crashing, "", app), "Pod/p", nil,
		},
		{"a cycle", app, a("dependsOn: [{name: b}]", vague) + object("App/b", "spec: {dependsOn: [{name: a}]}, "+vague), "App/b", says("leads back to App/a, which makes a cycle")},
		{"a cause beside a cycle", app, a("dependsOn: [{name: b}], storeRef: {name: s}", vague) + object("App/b", "spec: {dependsOn: [{name: a}]}, "+vague) + broken, "Store/s", nil},
		{"a reference to itself", app, a("dependsOn: [{name: a}]", vague), app, says("cycle")},
		{"through one that has no status", app, a("providerRef: {name: p}", vague) + object("Provider/p", "spec: {credentials: {secretRef: {name: keys}}}"), "Secret/keys", nil},
		{"one that nothing has reported on, if it says so", app, a("storeRef: {name: s}", notReady("Pending", "the store is not ready")) + object("Store/s", unknown), "Store/s", nil},
		{"but not otherwise", app, a("storeRef: {name: s}", vague) + object("Store/s", unknown), app, nil},
		{"an inventory", app, listing("HealthCheckFailed", "timed out", "inventory: {entries: [{id: _system__x_rbac.authorization.k8s.io_ClusterRole}, {id: shop_web__Service}]}") + service("web", "webb"), "Service/web", nil},
		{
			"the worst of what is listed", app, listing("Unhealthy", "", "resources: [{kind: Job, name: j}, {kind: Store, name: gone}, {kind: CronJob, name: c}, {kind: Deployment, name: web}]") +
				object("Job/j", "status: {active: 1}") + object("CronJob/c", "spec: {suspend: true}") + deployment("web", unready, ""), webPod, nil,
		},
		{"what is listed and missing, if that is its trouble", app, object(app, "status: {health: {status: Missing}, resources: [{kind: Deployment, name: web}]}"), web, nil},
		{"what is to make a missing Secret", web, deployment("web", starting, "volumes: [{name: v, secret: {secretName: login}}]") + object("RemoteSecret/r", "spec: {target: {name: login}, storeRef: {name: s}}, "+vague) + broken, "Store/s", says("Secret/login")},
		{"but not another that needs it", web, deployment("web", starting, "volumes: [{name: v, secret: {secretName: login}}]") + a("secretRef: {name: login}", vague), "Secret/login", nil},
		{
			"a webhook that cannot be reached", "ReplicaSet/r", deployment("far/hook", crashing, "") + service("far/hook", "hook") +
				object("ReplicaSet/r", replicas("r", 1, 0, `conditions: [{type: ReplicaFailure, status: "True", message: 'failed calling webhook: Post "https://hook.far.svc:443/check": refused'}]`)), "Pod/hook-1-a", says("failed calling webhook"),
		},
		{"what it says that it waited for", app, a("", notReady("UpgradeFailed", "timeout waiting for: [Deployment/shop/web status: 'InProgress']")) + deployment("web", pulling, ""), webPod, says("its message")},
		{"unless that is in another cluster", app, a("kubeConfig: {}", notReady("UpgradeFailed", "timeout waiting for: [Deployment/shop/web]")) + deployment("web", pulling, ""), app, nil},
		{"or has been removed since", app, a("", notReady("UpgradeFailed", "timeout waiting for: [Deployment/shop/web]")), app, nil},
		{
			"the target whose words it repeats", app, a("store: s", notReady("ConfigError", "cannot mount the settings volume")) +
				object("Store/s", "spec: {configMapRef: {name: c}}, "+notReady("ConfigError", "cannot mount the settings volume")), "ConfigMap/c", nil,
		},
		{"an autoscaler's target", "HorizontalPodAutoscaler/h", scaler("FailedGetScale", "no scale"), web, nil},
		{"its metrics", "HorizontalPodAutoscaler/h", scaler("FailedGetResourceMetric", "get pods.metrics.k8s.io") + deployment("web", running, "") + object("APIService/v1.metrics.k8s.io", `status: {conditions: [{type: Available, status: "False"}]}`), "APIService/v1.metrics.k8s.io", nil},

		{"a plain string that is named after a kind", app, a("store: s", vague) + broken, "Store/s", nil},
		{"the key to a destination, if access is denied", app, a("destination: {secretRef: {name: keys}}", notReady("UploadFailed", "the bucket says: access denied")), "Secret/keys", nil},
		{"a volume of a pod template", app, a("template: {spec: {volumes: [{name: v, secret: {secretName: keys}}]}}", vague), "Secret/keys", nil},
		{"a server that does not answer", app, a("storeRef: {name: s}", notReady("Failed", "failed to open connection: connection reset by peer")) + broken, "Store/s", nil},
		{"or does not deliver", app, a("storeRef: {name: s}", notReady("SyncError", "could not get data from provider")) + broken, "Store/s", nil},
		{"a tally is no error", app, listing("Failed", "Tasks Completed: 2 (Failed: 1, Cancelled 0), Skipped: 0", "children: [{kind: Store, name: s}]") + broken, "Store/s", nil},
		{"nor is what it did next", app, a("storeRef: {name: s}", notReady("Failed", "analysis failed, rolled back")) + broken, "Store/s", nil},
		{"a list that it speaks of", app, listing("Failed", "the pre-upgrade hook gave no result", "hooks: [{kind: Store, name: s}]") + broken, "Store/s", nil},
		{"a missing input, if it is only called invalid", app, a("tokenSecretRef: {name: token}", notReady("ValidationFailed", "unable to validate app")), "Secret/token", nil},
		{"even beside particulars", app, a("tokenSecretRef: {name: token}", notReady("ConfigurationInvalid", "could not build the mailer")), "Secret/token", nil},
		{
			"the part that failed, and not one that was called off", app, a("", vague) + object("Run/a", "status: {phase: Cancelled}", app) + object("Run/b", "status: {phase: Failed}", app), "Run/b", nil,
		},
		{"a password, whatever the symptom", app, a("passwordSecretRef: {name: smtp}", notReady("ConfigError", "the mailer is not configured")), "Secret/smtp", nil},
		{"or a Service", app, a("serviceRef: {name: hook}", notReady("DeliveryFailed", "12 deliveries dropped")), "Service/hook", nil},
		{"or what it acts on", app, a("targetRef: {kind: Deployment, name: web}", notReady("NoSamples", "no recommendation computed")), web, nil},
		{"an input that is being deleted", app, a("input: {kind: Store, name: s}", notReady("BindFailed", "binding was rejected")) + deleted(object("Store/s", healthy), "example.com/hold"), "Store/s", says("example.com/hold")},
		{"a member that has the end of a kind's name", app, a("storageLocation: l", vague) + object("BackupStorageLocation/l", failed), "BackupStorageLocation/l", nil},
		{"such a kind beside a cluster-wide twin", app, a("queueName: q", vague) + object("ClusterQueue/q", healthy) + object("LocalQueue/q", failed), "LocalQueue/q", nil},
		{"or the twin", app, a("queueName: q", vague) + object("ClusterQueue/q", failed) + object("LocalQueue/x", healthy), "ClusterQueue/q", nil},
		{"a listener's certificate", app, a("listeners: [{tls: {certificateRefs: [{name: tls}]}}]", notReady("Invalid", "no listener is valid")), "Secret/tls", nil},
		{
			"a key that its settings lack", app, a("authRef: {kind: Auth, name: x}", notReady("Failed", "failed to ensure the autoscaler")) +
				object("Auth/x", "spec: {secretTargetRef: [{name: login, key: uri}]}"), "Secret/login", nil,
		},
		{
			"a pod that is killed, and that no rollout replaces", "StatefulSet/s",
			object("StatefulSet/s", "spec: {replicas: 1, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, availableReplicas: 1, updateRevision: s-2}") +
				strings.Replace(pod("Pod/s-0", restarted(9, "09:57", "09:59", 137, "OOMKilled"), "", "StatefulSet/s"), "app: s", "controller-revision-hash: s-1", 1),
			"Pod/s-0", says("OOMKilled"),
		},
		{"what it scales, with no kind", app, a("scaleTargetRef: {name: web}", notReady("CheckFailed", "its check went badly")), web, nil},

		// What may be the cause is told beside it.
		{"an input in trouble, beside words that do not say whose", app, a("storeRef: {name: s}", unclear) + broken, app, says("may be because Store/s is degraded: Denied: the vault is sealed")},
		{
			"what its settings lack, whatever it says", app, a("authRef: {kind: Auth, name: x}", notReady("Failed", "error parsing the metadata")) +
				object("Auth/x", "spec: {secretTargetRef: [{name: login, key: uri}]}"), app, says("may be because Secret/login is missing"),
		},
		{"or beside a reason that says only that something is unavailable", app, a("storeRef: {name: s}", notReady("ContentUnavailable", "the left pane is blank")) + broken, app, says("may be because Store/s")},
		{"but not a workload, where access is denied", app, a("include: [{kind: Deployment, name: web}]", notReady("Failed", "upload to bucket: AccessDenied")) + deployment("web", crashing, ""), app, says("!may be")},
		{"the cause behind that", app, a("service: {name: web}", unclear) + deployment("web", crashing, "") + service("web", "web"), app, says("may be because "+webPod, "spec.service names Service/web")},
		{"an input that is missing", app, a("storeRef: {name: gone}", notReady("Failed", "cannot reach the cluster")), app, says("may be because Store/gone is missing")},
		{"even if its reason calls it invalid", app, a("storeRef: {name: s}", notReady("ValidationFailed", "could not get any tags from the database")) + broken, app, says("may be because Store/s")},
		{"and says no more", app, a("storeRef: {name: s}", notReady("InvalidReference", "")) + broken, app, says("may be because Store/s")},
		{"or if it is only waiting", app, a("storeRef: {name: s}", notReady("NoInstance", "the instance comes later")) + broken, app, says("may be because Store/s")},
		{"not beside an error that is about nothing else", app, a("storeRef: {name: s}", notReady("Failed", "script exited with code 3")) + broken, app, says("!Store")},
		{"nor one that is on its way", app, a("storeRef: {name: s}", unclear) + object("Store/s", progressing), app, says("!Store")},
		{"nor an option, a target, or what it may make", app, a("storeRef: {name: s, optional: true}, targetRef: {kind: Store, name: s}, adminSecretRef: {name: x}", unclear) + broken, app, says("!Store", "!Secret")},
		{"nor what it has applied", app, listing("Failed", "could not get any tags from the database", "children: [{kind: Store, name: s}]") + broken, app, says("!Store")},

		// What must not be blamed.
		{"something in a list that its error speaks of", app, a("rules: [{objects: [{kind: Deployment, name: later}]}]", notReady("Failed", "rule 2 has an undeclared variable")), app, says("!later")},
		{"the absence of what such a member may not mean", app, a("locationRef: {name: eu}", vague) + object("BackupLocation/l", healthy), app, nil},
		{"a custom target that it may be about to make", app, a("targetRef: {kind: Store, name: restored}", own), app, nil},
		{"a token that looks like one", app, a("accessToken: hunter2", vague) + object("UserAccessToken/hunter2", failed), app, nil},
		{"trouble beside something that it cannot do", app, a("storeRef: {name: s}", notReady("Failed", "cannot shrink the volume")) + broken, app, nil},
		{"even in one word", app, a("storeRef: {name: s}", notReady("Failed", "Cannot downgrade")) + broken, app, nil},
		{"or cannot have", app, a("storeRef: {name: s}", notReady("Failed", "version 13.1 is not available in this region")) + broken, app, nil},
		{"or cannot reach", app, a("storeRef: {name: s}", notReady("Failed", "failed to connect to the bucket: connection refused")) + broken, app, nil},
		{"or beside a reason that tells all", app, a("storeRef: {name: s}", notReady("DuplicateName", "")) + broken, app, nil},
		{"trouble beside an error, and a Ready that only sums it up", app, a("storeRef: {name: s}", `status: {conditions: [{type: Ready, status: "False", reason: Unavailable},
			{type: Synced, status: "False", reason: ReconcileError, message: the region has no such machine type}]}`) + broken, app, says("no such machine type")},
		{"custom objects that it is to make", app, a("resourceRefs: [{kind: Store, name: o1}], resultRef: {kind: Store, name: o2}, child: {kind: Store, name: o3, template: {}}", vague), app, nil},
		{"a part that it lists too counts once", app, a("storeRef: {name: s}", healthy) + object("Store/s", healthy, app), "", says("healthy: 1 Store")},
		{"a healthy object stays so", app, a("storeRef: {name: s}, secretRef: {name: gone}", healthy) + broken, "", says("names Store/s, which is", "names Secret/gone, which does not exist")},
		{"what is behind a healthy one", app, a("repoRef: {name: r}", vague) + object("Repo/r", "spec: {storeRef: {name: s}}, "+healthy) + object("Run/x", failed, "Repo/r") + broken, app, nil},
		{"trouble beside an error of its own", app, a("storeRef: {name: s}", own) + broken, app, says("!Store")},
		{"a list beside one", app, listing("ApplyFailed", "field is immutable", "resources: [{kind: Deployment, name: web}]") + deployment("web", crashing, ""), app, nil},
		{"even if the error names it", app, listing("ApplyFailed", "Deployment/shop/web: field is immutable", "resources: [{kind: Deployment, name: web}]") + deployment("web", crashing, ""), app, nil},
		{"a missing Secret beside one", app, a("adminSecretRef: {name: login}", own), app, nil},
		{"even a plain input, beside a fault in its spec", app, a("secretRef: {name: login}", notReady("Rejected", "spec.size is invalid")), app, nil},
		{"its target, when something else is out of reach", app, a("targetRef: {kind: Deployment, name: web}", notReady("Failed", "connection to the bucket timed out")) + deployment("web", crashing, ""), app, nil},
		{"an autoscaler's own error", "HorizontalPodAutoscaler/h", scaler("FailedGetResourceMetric", "missing request for cpu in container app") + deployment("web", crashing, ""), "HorizontalPodAutoscaler/h", nil},
		{"a secret that is written out", app, a("clientSecret: hunter2, secretKey: hunter2, destination: {secret: hunter2}", healthy), "", says("!hunter2")},
		{"an option", app, a("valuesFrom: [{kind: Secret, name: x, optional: true}], secretRef: {name: x2, optional: true}", vague), app, nil},
		{"a part that is off", app, a("tls: {enabled: false, secretRef: {name: x}}", vague), app, nil},
		{
			"its outputs", app, a(`writeConnectionSecretToRef: {name: o1}, target: {kind: Secret, name: o2}, output: {configMapRef: {name: o3}}, secretName: o4,
				privateKeySecretRef: {name: o5}, serviceAccount: {name: o6, create: true}, service: {name: o7, type: ClusterIP}, destination: {secret: {name: o8}}`, vague), app, nil,
		},
		{
			"or was not let to", app, object(app, "status: {health: {status: Missing}, operationState: {phase: Failed, message: a webhook denied it}, resources: [{kind: Deployment, name: web}]}"),
			app, says("a webhook denied it"),
		},
		{"a key that it is to make", app, a("privateKeySecretRef: {name: account, key: tls.key}", vague), app, nil},
		{
			"a task that failed before another went well", app, a("", vague) + object("Backup/b1", "status: {phase: Failed}", app) + object("Backup/b2", "status: {phase: Completed}", app) +
				pod("Pod/p", crashing, "", app), "Pod/p", nil,
		},
		{"what it has yet to apply", app, listing("Progressing", "", "resources: [{kind: Deployment, name: web}]"), app, nil},
		{"what it only matches or patches", app, a("ignoreDifferences: [{kind: Store, name: s}], patches: [{target: {kind: Store, name: gone}}], values: {secret: {name: x}}", vague) + broken, app, nil},
		{"its history", app, listing("Failed", "", "history: [{kind: Store, name: s}]") + broken, app, nil},
		{"what only looks like a reference", app, a("roles: [{name: admin}], nodes: [{name: primary}], jobs: [{name: build}], ref: {kind: Store, name: '*'}, secrets: [{name: x, value: v}]", vague), app, nil},
		{"the one that waits for it", app, a("claimRef: {kind: Order, name: o}", vague) + object("Order/o", "spec: {resourceRef: {kind: App, name: a}}, "+vague), app, nil},
		{"its owner", "Part/p", object("Part/p", "spec: {appName: a}, "+vague, app) + a("", vague), "Part/p", nil},
		{"a namesake of what is in another cluster", app, a("destination: {server: 'https://far.example'}", notReady("Unhealthy", "", "resources: [{kind: Deployment, name: web}]")) + deployment("web", crashing, ""), app, nil},
		{"a kind that the dump lacks", app, a("ref: {apiVersion: far.example/v1, kind: Thing, name: t}", vague), app, nil},
		{"a namespace that it lacks", app, a("secretRef: {name: s, namespace: far}", vague), app, nil},
		{"a namespace that is not named", "ClusterIssuer/c", object("ClusterIssuer/c", "spec: {secretRef: {name: ca}}, "+vague), "ClusterIssuer/c", nil},
	})
}

func TestDeletions(t *testing.T) {
	const data = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
	claim := object("PersistentVolumeClaim/data", "spec: {volumeName: other}, status: {phase: Bound}")
	far := deleted(object("Namespace/far", "status: {phase: Terminating}"))
	check(t, []incident{
		{"a claim is mounted", "PersistentVolumeClaim/data", deleted(claim, "protect") + deployment("web", crashing, data), webPod, says("holds up the deletion")},
		{
			"by a pod on a lost Node", "PersistentVolumeClaim/data", deleted(claim, "protect") + deleted(pod("Pod/p", running, "nodeName: lost, "+data)) + node("lost", "{type: Ready, status: Unknown}"), "Node/lost", nil,
		},
		{"by none", "PersistentVolumeClaim/data", deleted(claim, "example.com/backup") + deployment("web", running, ""), "PersistentVolumeClaim/data", says("example.com/backup")},
		{"a volume is claimed", "PersistentVolume/other", deleted(object("PersistentVolume/other", "spec: {claimRef: {namespace: shop, name: data}}"), "protect") + claim, "PersistentVolumeClaim/data", nil},
		{
			"a namespace has finalizers left", "Namespace/far", far + deleted(object("Store/far/a", healthy), "example.com/a") + deleted(object("Secret/far/b", ""), "example.com/b") +
				deleted(pod("Pod/far/leaving", running, "")) + object("ConfigMap/far/plain", ""), "Secret/b", says("example.com/a", "example.com/b", "!leaving"),
		},
		{
			"it cannot be emptied", "Namespace/far", object("APIService/v1.metrics.k8s.io", `status: {conditions: [{type: Available, status: "False"}]}`) +
				deleted(object("Namespace/far", `status: {phase: Terminating, conditions: [{type: NamespaceDeletionDiscoveryFailure, status: "True", message: "metrics.k8s.io/v1: stale"}]}`)), "APIService/v1.metrics.k8s.io", nil,
		},
		{
			"the error that keeps a finalizer on", "App/a",
			deleted(object("App/a", `status: {conditions: [{type: Synced, status: "False", reason: ReconcileError, message: the subnet has interfaces}]}`), "f"), "App/a", says("the subnet has interfaces"),
		},
		{"what it refers to does not hold it", "App/a", deleted(object("App/a", "spec: {storeRef: {name: s}, secretRef: {name: gone}}"), "f") + object("Store/s", failed), "App/a", nil},
	})
}
