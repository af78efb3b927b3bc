//go:build e2e

package serve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var (
	tokenReviews  = authenticationv1.SchemeGroupVersion.WithResource("tokenreviews")
	accessReviews = authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews")
	getMetrics    = rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}
)

func TestCallerSeesOnlyWhatItMay(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	gadgets := fixture.Install(t, api.Config(), addressable, fixture.Names("Gadget", "gadgets"))
	own, other, empty := api.Namespace(t), api.Namespace(t), api.Namespace(t)
	put(t, widgets, own, "mine")
	put(t, widgets, other, "theirs")
	put(t, gadgets, own, "hidden")
	widgets.PutYAML(t, `{metadata: {namespace: `+other+`, name: broken}, status: {address: 1}}`)
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	service := startDelegated(t, proxy.Kubeconfig(t))
	secrets := []string{other, "theirs", "broken", "hidden", "gadget", "Gadget", gadgets.GVR().Group}

	t.Run("only the health routes are open", func(t *testing.T) {
		for _, token := range []string{"", "not-a-token"} {
			for _, path := range []string{"/", "/ducks", listAll, watchAll, "/ducks/goose", "/metrics", "/geese"} {
				service.As(token).Want(t, 401, path)
			}
		}
		service.Want(t, 200, "/livez")
		service.Want(t, 200, "/readyz")
	})

	nobody := service.As(api.ServiceAccount(t).Token)
	t.Run("a caller without access starts no informer", func(t *testing.T) {
		for _, path := range []string{listAll, watchAll, listAll + "?namespace=" + own, "/metrics"} {
			nobody.Want(t, 403, path)
		}
		wantNoMention(t, "/ducks", nobody.Want(t, 200, "/ducks").Body, "widget")
		if requests := proxy.RequestsFor(faultproxy.Any, widgets.GVR()); len(requests) > 0 {
			t.Errorf("widgets were read: %v", requests)
		}
	})

	admin := service.As(api.Config().BearerToken)
	admin.Await(t, 200, listAll, "mine", "theirs", "hidden", "broken", `"complete":true`)
	admin.WantList(t, "/ducks/source") // it has no kinds

	t.Run("a hidden kind looks like one that does not exist", func(t *testing.T) {
		hidden, absent := nobody.Want(t, 403, listAll+"?resource=gadgets").Body, nobody.Want(t, 403, listAll+"?resource=gizmos").Body
		if strings.ReplaceAll(hidden, "gadgets", "gizmos") != absent {
			t.Errorf("the answers differ:\n%s%s", hidden, absent)
		}
	})

	t.Run("access to some namespaces", func(t *testing.T) {
		account := api.ServiceAccount(t)
		account.Grant(t, own, cluster.Rule(widgets.GVR(), "list"))
		account.Grant(t, empty, cluster.Rule(widgets.GVR(), "list"))
		account.Grant(t, "", getMetrics)
		caller := service.As(account.Token)

		if list := caller.WantList(t, listAll, own+"/mine"); !list.Restricted {
			t.Error("the list is not marked as restricted")
		}
		if list := caller.WantList(t, listAll+"?resource=widgets&namespace="+empty); list.Restricted {
			t.Error("a list of only what the caller may see is marked as restricted")
		}
		caller.Want(t, 403, listAll+"?namespace="+other)
		caller.Await(t, 403, watchAll, "but not watch")
		caller.Await(t, 200, "/ducks", `"objects":{"malformed":0,"not-ready":0,"pending":0,"ready":1}`)
		caller.Await(t, 200, "/metrics", `kind="Widget",state="ready"} 1`, `kind="Widget",state="malformed"} 0`)
		for _, path := range []string{listAll, listAll + "?as=rows", "/ducks", "/metrics"} {
			wantNoMention(t, path, caller.Want(t, 200, path).Body, append(secrets, "duckwatch_informer", `encoded_total{duck="addressable"}`)...)
		}
		admin.Await(t, 200, "/metrics", `kind="Widget",state="ready"} 2`, "duckwatch_informer_objects", `encoded_total{duck="addressable"}`)
	})

	t.Run("a stream checks each namespace and kind that appears", func(t *testing.T) {
		account := api.ServiceAccount(t)
		account.Grant(t, own, cluster.Rule(widgets.GVR(), "watch"))
		account.Grant(t, empty, cluster.Rule(widgets.GVR(), "watch"))
		stream := service.As(account.Token).Watch(t, watchAll)
		wantNoMention(t, "the bookmark", stream.ExpectState(t, "ADDED "+own+"/mine").Line, secrets...)

		put(t, fixture.Install(t, api.Config(), addressable), own, "late")
		put(t, widgets, api.Namespace(t), "elsewhere")
		admin.Await(t, 200, listAll, "late", "elsewhere")
		put(t, widgets, empty, "new")
		stream.Expect(t, "ADDED "+empty+"/new")
	})
	wantNoMention(t, "the log", service.Log(t), admin.Token, nobody.Token)
}

func TestStreamEndsWhenAccessChanges(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	own, other := api.Namespace(t), api.Namespace(t)
	put(t, widgets, own, "a")
	put(t, widgets, other, "b")
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	service := startDelegated(t, proxy.Kubeconfig(t), "addressable")
	service.Await(t, 200, "/readyz")
	rule := cluster.Rule(widgets.GVR(), "list", "watch")
	failing := func(reviews schema.GroupVersionResource) func(*testing.T, *cluster.Account, *cluster.Grant) {
		return func(t *testing.T, _ *cluster.Account, _ *cluster.Grant) {
			t.Cleanup(proxy.Add(faultproxy.Rule{Resource: reviews, Fault: faultproxy.Status(500)}).Remove)
		}
	}

	for name, test := range map[string]struct {
		change func(*testing.T, *cluster.Account, *cluster.Grant)
		last   string
		then   int
	}{
		"the role is revoked": {func(t *testing.T, _ *cluster.Account, g *cluster.Grant) { g.Revoke(t) }, "ERROR 403", 403},
		"a role is added":     {func(t *testing.T, a *cluster.Account, _ *cluster.Grant) { a.Grant(t, other, rule) }, "ERROR 410", 200},
		"the token is no longer valid": {func(t *testing.T, a *cluster.Account, _ *cluster.Grant) {
			must(t, api.Client().CoreV1().ServiceAccounts(a.Namespace).Delete(t.Context(), a.Name, metav1.DeleteOptions{}))
		}, "ERROR 401", 401},
		"tokens cannot be reviewed": {failing(tokenReviews), "ERROR 503", 503},
		"access cannot be reviewed": {failing(accessReviews), "ERROR 503", 503},
	} {
		t.Run(name, func(t *testing.T) {
			account := api.ServiceAccount(t)
			grant := account.Grant(t, own, rule)
			caller := service.As(account.Token)
			stream := caller.Watch(t, watchAll)
			stream.ExpectState(t, "ADDED "+own+"/a")
			test.change(t, account, grant)
			stream.ExpectEnd(t, test.last)
			caller.Await(t, test.then, listAll)
		})
	}
}

func TestStreamTellsOfAGapThoughReviewsHang(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	fixture.Install(t, api.Config(), addressable) // which has no object, and so is asked about only once it is in trouble
	account := api.ServiceAccount(t)
	put(t, widgets, account.Namespace, "a")
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	service := startDelegated(t, proxy.Kubeconfig(t), "addressable", "--recheck-interval=1h")
	service.Await(t, 200, "/readyz")
	account.Grant(t, account.Namespace, cluster.Rule(widgets.GVR(), "list", "watch"))
	service.As(account.Token).Await(t, 200, listAll)
	stream := service.As(account.Token).Watch(t, watchAll)
	stream.ExpectState(t, "ADDED "+account.Namespace+"/a")

	proxy.Add(faultproxy.Rule{Fault: faultproxy.Hang()})
	proxy.SilenceStreams()
	stream.Expect(t, "BOOKMARK stale")
	stream.ExpectEnd(t, "ERROR 503")
}

func TestStreamEndsWhenItsTokenExpires(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	service := startDelegated(t, adminKubeconfig(t), "addressable")
	service.Await(t, 200, "/readyz")
	// A ServiceAccount's token lasts at least ten minutes, and a bootstrap token as long as it is told to.
	const id, secret = "abcdef", "0123456789abcdef"
	kubectl(t, "create", "clusterrole", id, "--verb", "list,watch", "--resource", widgets.GVR().GroupResource().String())
	kubectl(t, "create", "clusterrolebinding", id, "--clusterrole", id, "--user", "system:bootstrap:"+id)
	expireAt := func(at time.Time) {
		fixture.For(t, api.Config(), corev1.SchemeGroupVersion.WithResource("secrets")).PutYAML(t, fmt.Sprintf(`{
			metadata: {namespace: kube-system, name: bootstrap-token-%s}, type: bootstrap.kubernetes.io/token,
			stringData: {token-id: %[1]s, token-secret: %q, usage-bootstrap-authentication: "true", expiration: %q}}`, id, secret, at.Format(time.RFC3339)))
	}
	expireAt(time.Now().Add(time.Hour))
	caller := service.As(id + "." + secret)
	caller.Await(t, 200, listAll)
	stream := caller.Watch(t, watchAll)
	stream.ExpectState(t)

	expiry := time.Now().Add(2 * time.Second).Truncate(time.Second)
	expireAt(expiry)
	if stream.ExpectEnd(t, "ERROR 401"); time.Now().Before(expiry) {
		t.Error("the stream ended while its token was good")
	}
	caller.Want(t, 401, listAll)
}

func TestFailingAuthorizerIsNoRefusal(t *testing.T) {
	fixture.Install(t, api.Config(), addressable)
	account := api.ServiceAccount(t)
	service := startDelegated(t, adminKubeconfig(t))
	caller := service.As(account.Token)
	caller.Want(t, 403, listAll)
	unlucky.Store(&account.User)
	caller.Await(t, 503, listAll, "access could not be checked")
	if !strings.Contains(service.Log(t), "418") {
		t.Error("the log lacks the cause")
	}
	unlucky.Store(nil)
	caller.Await(t, 403, listAll)
}

func TestErrorsDoNotNameTheServicesAccountOrOtherNamespaces(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	gadgets := fixture.Install(t, api.Config(), addressable, fixture.Names("Gadget", "gadgets"))
	own, other := api.Namespace(t), api.Namespace(t)
	put(t, widgets, own, "a")
	identity := api.ServiceAccount(t)
	identity.Grant(t, "", cluster.Rule(tokenReviews, "create"), cluster.Rule(accessReviews, "create"), cluster.Rule(widgets.GVR(), "list", "watch"),
		rbacv1.PolicyRule{APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, Verbs: []string{"list", "watch"}})
	account := api.ServiceAccount(t)
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list"), cluster.Rule(gadgets.GVR(), "list"))

	for name, args := range map[string][]string{"whole cluster": nil, "two namespaces": {"--namespaces", own + "," + other}} {
		t.Run(name, func(t *testing.T) {
			service := startDelegated(t, identity.Kubeconfig(t), append(args, "addressable")...)
			service.Await(t, 200, "/readyz")
			caller := service.As(account.Token)
			if list := caller.WantList(t, listAll, own+"/a"); list.Complete || list.Gaps[0].Message != "the service may not list and watch it" {
				t.Errorf("the list does not tell of the gadgets: %+v", list)
			}
			for path, code := range map[string]int{listAll: 200, "/ducks": 200, listAll + "?resource=gadgets&namespace=" + own: 503} {
				wantNoMention(t, path, caller.Want(t, code, path).Body, identity.Name, other)
			}
			if !strings.Contains(service.Log(t), identity.Name) {
				t.Error("the log lacks the cause")
			}
		})
	}
}

func TestAudienceAndLimitForOneUser(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	service := startDelegated(t, adminKubeconfig(t), "--token-audience=duckwatch", "--max-clients-per-user=1")
	newCaller := func() servetest.Client {
		account := api.ServiceAccount(t)
		account.Grant(t, "", cluster.Rule(widgets.GVR(), "list", "watch"))
		service.As(account.Token).Await(t, 401, listAll, "--audience duckwatch")
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"duckwatch"}}}
		request, err := api.Client().CoreV1().ServiceAccounts(account.Namespace).CreateToken(t.Context(), account.Name, request, metav1.CreateOptions{})
		must(t, err)
		return service.As(request.Status.Token)
	}
	first, second := newCaller(), newCaller()
	service.As(api.Config().BearerToken).Want(t, 401, listAll)
	first.Watch(t, watchAll).ExpectState(t)
	first.Want(t, 429, listAll)
	second.WantList(t, listAll)
}

func TestSecretsAreNeverRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), "duck.yaml")
	must(t, os.WriteFile(file, []byte(`
apiVersion: discovery.knative.dev/v1alpha1
kind: ClusterDuckType
metadata: {name: datas.example.com}
spec:
  names: {singular: data}
  versions:
    - name: v1
      refs: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: ConfigMap}]
      schema: {openAPIV3Schema: {properties: {data: {type: object}}}}
`), 0o600))
	namespace, secrets := api.Namespace(t), corev1.SchemeGroupVersion.WithResource("secrets")
	fixture.For(t, api.Config(), secrets).PutYAML(t, `{metadata: {namespace: `+namespace+`, name: s}, stringData: {a: b}}`)
	fixture.For(t, api.Config(), corev1.SchemeGroupVersion.WithResource("configmaps")).PutYAML(t, `{metadata: {namespace: `+namespace+`, name: c}, data: {a: b}}`)
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	service := servetest.Start(t, proxy.Kubeconfig(t), "--ducks", file, "-n", namespace)

	if list := service.WantList(t, "/ducks/data", namespace+"/c"); list.Complete || !strings.Contains(list.Gaps[0].Message, "Secrets") {
		t.Errorf("the list does not say that Secrets are left out: %+v", list)
	}
	service.Want(t, 404, "/ducks/data?resource=secrets")
	if requests := proxy.RequestsFor(faultproxy.Any, secrets); len(requests) > 0 {
		t.Errorf("Secrets were read: %v", requests)
	}
}
