//go:build e2e

package serve

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

// samePort stops a service, and returns the flag by which another takes its place.
func samePort(t *testing.T, service *servetest.Process) string {
	t.Helper()
	must(t, service.Stop())
	_, address, _ := strings.Cut(service.URL, "://")
	return "--listen=" + address
}

func TestPageIsLiveOnlyWhileItIs(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	put(t, widgets, "", "a")
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	service := servetest.Start(t, kubeconfig, "--heartbeat-interval=2s")
	b := newBrowser(t)
	b.open(t, service.URL, "#duck=addressable")
	b.await(t, names, "a")

	const markup = `<b id=bold>bold</b> &amp; </div>`
	widgets.PutYAML(t, `{metadata: {name: b}, status: {address: {url: "http://b"}, conditions: [{type: Ready, status: "False", reason: Odd, message: "`+markup+`\u202e"}]}}`)
	b.await(t, "#rows .reason", "Odd: "+markup+`\u202e`, "")
	b.click(t, "#rows .row")
	b.await(t, "#detail dd:nth-of-type(2)", "Odd: "+markup+`\u202e`)
	b.awaitText(t, "#why .cause", markup+`\u202e`)
	b.await(t, "#bold")
	widgets.Delete(t, "", "b")
	b.await(t, "#detail > p", "It has been deleted.")
	b.click(t, "#close")

	b.click(t, "#rows .row")
	b.awaitText(t, "#why", "Widget/a")
	widgets.SetServed(t, false)
	b.await(t, "#detail > p", "Its kind is no longer served.")
	widgets.SetServed(t, true)
	b.click(t, "#close")
	b.await(t, names, "a")

	t.Run("frozen", func(t *testing.T) {
		must(t, syscall.Kill(service.PID, syscall.SIGSTOP))
		defer func() { must(t, syscall.Kill(service.PID, syscall.SIGCONT)) }()
		// That is sooner than the page gives up on a request that has no heartbeat.
		fixture.Within(t, 25*time.Second, func() error {
			return b.compare(t, "#connection", "reconnecting")
		})
		b.awaitText(t, "#notices", "Not up to date: the service does not answer.", "Shown as last seen at")
	})
	b.await(t, "#connection", "live")

	proxy.Refuse()
	b.await(t, "#connection", "out of date")
	b.await(t, "#rows .stale .name", "a")
	b.awaitText(t, "#notices", "Shown as last seen", "The service cannot reach the API server.")
	b.await(t, totals, "?", "1?")
	b.screenshot(t, "stale")

	port := samePort(t, service)
	b.await(t, "#connection", "reconnecting")
	b.await(t, "#rows .stale .name", "a")
	service = servetest.Start(t, kubeconfig, port)
	b.await(t, "#connection", "incomplete")
	b.await(t, "#empty", "It is not known whether there are objects.")
	b.await(t, `#counts [data-grade="malformed"] b`, "?")
	b.awaitText(t, "#notices", "There may be more kinds.", "the API server")
	b.screenshot(t, "cut-off")

	widgets.Delete(t, "", "a")
	put(t, widgets, "", "c")
	must(t, proxy.Resume())
	b.await(t, "#connection", "live")
	b.await(t, "#rows .row:not(.stale) .name", "c")

	service = servetest.Start(t, kubeconfig, samePort(t, service), "source", "--only")
	b.awaitText(t, "#notices", "no duck named addressable")
	b.await(t, "#ducks a", "source")
	b.await(t, "#connection", "live")
	servetest.Start(t, kubeconfig, samePort(t, service))
	b.await(t, names, "c")
}

func TestPageLoadsInManyTabs(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	put(t, widgets, "", "a")
	service := servetest.Start(t, adminKubeconfig(t), "addressable")
	b := newBrowser(t)
	for tab := range 7 {
		if tab > 0 {
			b.newTab(t)
		}
		b.open(t, service.URL, "")
		b.await(t, names, "a")
	}
	b.await(t, "#connection", "refreshing")
	put(t, widgets, "", "b")
	b.await(t, names, "a", "b")
}

// The proxy stands for a system that cannot say who is calling.
func TestPageTakesTheOwnersTokenFromThePrintedURL(t *testing.T) {
	put(t, fixture.Install(t, api.Config(), addressable), "", "a")
	service := servetest.Start(t, adminKubeconfig(t), "addressable", "--log-level=error")
	link, err := url.Parse(service.URLWithToken)
	must(t, err)
	token, proxy := link.Query().Get("token"), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: link.Scheme, Host: link.Host})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, `{"code": 401, "details": {"causes": [{"reason": "Owner", "message": "token"}]}}`, http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	b := newBrowser(t)
	b.open(t, front.URL, "")
	b.await(t, "#login code", "duckwatch serve")
	b.open(t, front.URL, "?"+link.RawQuery)
	b.await(t, names, "a")
	wantNoMention(t, "the address", evaluate[string](t, b, "location.href"), token)
	b.newTab(t)
	b.open(t, front.URL, "")
	b.await(t, names, "a")
}

func TestPageSignsInOverTLS(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	own, account := api.Namespace(t), api.ServiceAccount(t)
	put(t, widgets, own, "mine")
	put(t, widgets, "", "theirs")
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list"))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"board"}}}
	request, err := api.Client().CoreV1().ServiceAccounts(account.Namespace).CreateToken(t.Context(), account.Name, request, metav1.CreateOptions{})
	must(t, err)
	service := startDelegated(t, adminKubeconfig(t), "addressable", "--token-audience=board")
	b := newBrowser(t)
	b.open(t, service.URL, "")

	b.await(t, "#token-command", "kubectl create token NAME --audience board")
	b.enter(t, "#token", account.Token)
	b.await(t, "#login-error", "That token was not made for the audience board.")
	b.enter(t, "#token", " Bearer "+request.Status.Token)
	b.await(t, names, "mine")
	b.await(t, "#user", account.Namespace+":"+account.Name)
	b.awaitText(t, "#notices", "You may list these kinds but not watch them")
	b.screenshot(t, "signed-in")
	wantNoMention(t, "what the browser keeps", evaluate[string](t, b, `JSON.stringify([location.href, document.cookie, localStorage, sessionStorage])`), request.Status.Token)

	account.Grant(t, own, cluster.Rule(widgets.GVR(), "watch"))
	b.await(t, "#connection", "live")
	b.await(t, "#notices li", "Showing only what you may watch.")

	// The duck is idle after this restart, and the user may see only one namespace.
	port := samePort(t, service)
	put(t, widgets, own, "new")
	startDelegated(t, adminKubeconfig(t), port, "--token-audience=board")
	b.await(t, names, "mine", "new")

	b.click(t, "#rows .row")
	b.awaitTrue(t, `location.hash.includes("mine")`)
	b.click(t, "#sign-out")
	b.await(t, "#login h2", "Sign in")
	b.await(t, "#login-error", "")
	b.await(t, "#user")
	b.awaitTrue(t, `!location.hash.includes("mine")`)

	b.enter(t, "#token", request.Status.Token)
	b.await(t, names, "mine", "new")
	must(t, api.Client().CoreV1().ServiceAccounts(account.Namespace).Delete(t.Context(), account.Name, metav1.DeleteOptions{}))
	b.await(t, "#login-error", "Your token has expired or was withdrawn.")
}
