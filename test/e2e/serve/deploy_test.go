//go:build e2e

package serve

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// There is no kubelet, so the test runs the container's command itself, with
// the pod's ServiceAccount, on loopback, and with a folder for the TLS volume.
func TestManifests(t *testing.T) {
	const name = "duckwatch"
	kubectl(t, "apply", "--warnings-as-errors", "--validate=strict", "-k", "../../../deploy")
	ctx, core := t.Context(), api.Client().CoreV1()
	deployment, err := api.Client().AppsV1().Deployments(name).Get(ctx, name, metav1.GetOptions{})
	must(t, err)
	template := deployment.Spec.Template
	container := template.Spec.Containers[0]
	if *deployment.Spec.Replicas != 2 || !*container.SecurityContext.ReadOnlyRootFilesystem {
		t.Error("want two replicas with a read-only root")
	}
	// The namespace enforces the restricted standard, which includes not being root.
	_, err = core.Pods(name).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: template.Spec}, metav1.CreateOptions{})
	must(t, err)
	front, err := core.Services(name).Get(ctx, name, metav1.GetOptions{})
	must(t, err)
	port := container.Ports[0]
	if len(front.Spec.Selector) == 0 || !labels.SelectorFromSet(front.Spec.Selector).Matches(labels.Set(template.Labels)) || front.Spec.Ports[0].TargetPort.StrVal != port.Name {
		t.Errorf("the Service does not lead to the pods: %+v", front.Spec)
	}

	token, err := core.ServiceAccounts(name).CreateToken(ctx, template.Spec.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	config, kubeconfig := api.Config(), filepath.Join(t.TempDir(), "kubeconfig")
	config.BearerToken = token.Status.Token
	must(t, serving.WriteKubeconfig(kubeconfig, name, config))
	wantLeastPrivilege(t, kubernetes.NewForConfigOrDie(config))

	dir, client := newCertificate(t)
	kubectl(t, "-n", name, "create", "secret", "tls", template.Spec.Volumes[0].Secret.SecretName, "--cert", filepath.Join(dir, "tls.crt"), "--key", filepath.Join(dir, "tls.key"))
	args := slices.Clone(container.Args)
	listen := slices.Index(args, "--listen=:8443")
	if args[0] != "serve" || listen < 0 || port.ContainerPort != 8443 {
		t.Fatalf("%q does not serve on the container's port, %d", args, port.ContainerPort)
	}
	args[listen] = "--listen=127.0.0.1:0"
	for i := range args {
		args[i] = strings.Replace(args[i], container.VolumeMounts[0].MountPath, dir, 1)
	}
	service := servetest.Start(t, kubeconfig, args[1:]...)
	service.HTTP = client
	service.Await(t, 200, container.LivenessProbe.HTTPGet.Path)
	service.Await(t, 200, container.ReadinessProbe.HTTPGet.Path)
	service.Want(t, 401, "/ducks")

	admin := service.As(api.Config().BearerToken)
	for _, d := range apis.Builtin().Names() {
		var list servetest.Object
		must(t, json.Unmarshal([]byte(admin.Want(t, 200, "/ducks/"+d).Body), &list))
		if !list.Complete {
			t.Errorf("the ServiceAccount cannot read all of %s: %+v", d, list.Gaps)
		}
	}
	admin.WantList(t, "/ducks/scalable?namespace="+name, name+"/"+name)
	admin.WantList(t, "/ducks/conditions?resource=po", name+"/"+name)

	// A scraper with the roles that the manifests name has no blind spot.
	scraper := api.ServiceAccount(t)
	for _, role := range []string{"duckwatch-metrics", "duckwatch-builtin-kinds", "duckwatch-custom-kinds"} {
		kubectl(t, "create", "clusterrolebinding", scraper.Name+role, "--clusterrole", role, "--user", scraper.User)
	}
	service.As(scraper.Token).Await(t, 200, "/metrics",
		`duckwatch_duck_complete{duck="health"} 1`, `duckwatch_duck_restricted{duck="health"} 0`, `kind="Deployment",name="duckwatch",namespace="duckwatch"`)

	// A custom kind is a gap until it is granted.
	widgets := fixture.Install(t, api.Config(), addressable)
	admin.Await(t, 503, listAll, "the service may not list and watch it")
	kubectl(t, "create", "clusterrole", "duckwatch-widgets", "--verb", "list,watch", "--resource", widgets.GVR().GroupResource().String())
	kubectl(t, "label", "clusterrole", "duckwatch-widgets", "duckwatch/aggregate-to-custom-kinds=true")
	aggregate(t, "duckwatch-custom-kinds")
	admin.Await(t, 200, listAll, `"complete":true`)
}

func kubectl(t *testing.T, args ...string) {
	t.Helper()
	out, err := exec.Command(cluster.Kubectl(t), append([]string{"--kubeconfig", adminKubeconfig(t), "--cache-dir", t.TempDir()}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", args, err, out)
	}
}

// aggregate fills a ClusterRole as kube-controller-manager would.
func aggregate(t *testing.T, name string) {
	t.Helper()
	roles := api.Client().RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	parts, err := roles.List(t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&role.AggregationRule.ClusterRoleSelectors[0])})
	must(t, err)
	for _, part := range parts.Items {
		role.Rules = append(role.Rules, part.Rules...)
	}
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	must(t, err)
}

// wantLeastPrivilege compares what the account may do with what any account may.
func wantLeastPrivilege(t *testing.T, client kubernetes.Interface) {
	t.Helper()
	rules := func(client kubernetes.Interface) (all []string) {
		review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: "duckwatch"}}
		review, err := client.AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(), review, metav1.CreateOptions{})
		must(t, err)
		for _, rule := range review.Status.ResourceRules {
			all = append(all, strings.Join(rule.Verbs, ",")+" "+strings.Join(rule.Resources, ","))
		}
		return all
	}
	common := rules(kubernetes.NewForConfigOrDie(api.ServiceAccount(t).Config()))
	got := slices.DeleteFunc(rules(client), func(rule string) bool { return slices.Contains(common, rule) })
	slices.Sort(got)
	want := []string{
		"create subjectaccessreviews", "create tokenreviews",
		"list endpointslices", "list events,serviceaccounts", "list ingressclasses", "list storageclasses",
		"list,watch apiservices", "list,watch certificatesigningrequests", "list,watch cronjobs,jobs",
		"list,watch customresourcedefinitions", "list,watch daemonsets,deployments,replicasets,statefulsets",
		"list,watch flowschemas,prioritylevelconfigurations", "list,watch horizontalpodautoscalers", "list,watch ingresses,servicecidrs",
		"list,watch namespaces,nodes,persistentvolumeclaims,persistentvolumes,pods,replicationcontrollers,resourcequotas,services",
		"list,watch poddisruptionbudgets", "list,watch resourceclaims", "list,watch validatingadmissionpolicies", "list,watch volumeattachments",
	}
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		t.Errorf("the ServiceAccount's rules (-want +got):\n%s", diff)
	}
}

func TestShardsStandBesideTheReplicas(t *testing.T) {
	const plain, sharded, namespace = "../../../deploy", "../../../deploy/sharded", "duckwatch-sharded"
	for _, folder := range []string{plain, sharded, plain} {
		kubectl(t, "apply", "--warnings-as-errors", "--validate=strict", "-k", folder)
	}
	set, err := api.Client().AppsV1().StatefulSets(namespace).Get(t.Context(), "duckwatch", metav1.GetOptions{})
	must(t, err)
	front, err := api.Client().CoreV1().Services(namespace).Get(t.Context(), set.Spec.ServiceName, metav1.GetOptions{})
	must(t, err)
	container := set.Spec.Template.Spec.Containers[0]
	index := container.Env[len(container.Env)-1]
	if !slices.Contains(container.Args, fmt.Sprintf("--shard=$(%s)/%d", index.Name, *set.Spec.Replicas)) ||
		!strings.Contains(index.ValueFrom.FieldRef.FieldPath, appsv1.PodIndexLabel) || front.Spec.ClusterIP != corev1.ClusterIPNone {
		t.Errorf("want one named pod for each shard: %d of %v, behind %s", *set.Spec.Replicas, container, front.Spec.ClusterIP)
	}
	for _, account := range []string{"duckwatch:duckwatch", namespace + ":" + set.Spec.Template.Spec.ServiceAccountName} {
		kubectl(t, "auth", "can-i", "watch", "pods", "--all-namespaces", "--as", "system:serviceaccount:"+account)
	}

	// Deleting one takes nothing of the other, so they have no object in common.
	kubectl(t, "delete", "--wait=false", "-k", sharded)
	kubectl(t, "get", "-k", plain)
	own, err := api.Client().CoreV1().Namespaces().Get(t.Context(), "duckwatch", metav1.GetOptions{})
	if must(t, err); own.DeletionTimestamp != nil {
		t.Error("the replicas' namespace is being deleted")
	}
}
