//go:build e2e

package serve

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var (
	teamCount     = flag.Int("teams", 100, "the namespaces in BenchmarkTeams, each with a user")
	teamKinds     = flag.Int("teams.kinds", 300, "its kinds")
	teamPopulated = flag.Int("teams.populated", 15, "how many of those have an object in each namespace")

	readAll = cluster.Rule(schema.GroupVersionResource{Group: "*", Resource: "*"}, "list", "watch")
)

// A reviewCounter tells how many access reviews a service makes.
type reviewCounter struct{ *faultproxy.Proxy }

func (c reviewCounter) during(do func()) int {
	c.ResetRequests()
	do()
	return len(c.RequestsFor(faultproxy.Any, accessReviews))
}

func TestTooManyReviewsAskForANamespace(t *testing.T) {
	const namespaces = 1001
	source := servetest.NewSourceIn(t, api.Config(), namespaces, namespaces)
	service := startDelegated(t, source.Kubeconfig, "addressable")
	service.Await(t, 200, "/readyz")
	account := api.ServiceAccount(t)
	account.Grant(t, account.Namespace, readAll)
	account.Grant(t, "", getMetrics)
	caller := service.As(account.Token)

	for _, target := range []string{listAll, watchAll, "/ducks"} {
		caller.Await(t, 400, target, "name a namespace")
	}
	caller.Await(t, 200, "/metrics", `duckwatch_duck_restricted{duck="addressable"} 1`)
	b := signIn(t, service, "", account.Token)
	b.await(t, "#connection", "live")
	b.awaitText(t, "#notices", "this keeps to "+account.Namespace)

	widgets := fixture.Install(t, api.Config(), addressable)
	put(t, widgets, account.Namespace, "a")
	put(t, widgets, "kube-public", "b")
	account.Grant(t, "", cluster.Rule(widgets.GVR(), "list"))
	caller.Await(t, 400, listAll, "or * for the kinds")
	if list := caller.WantList(t, listAll+"?namespace=*", account.Namespace+"/a", "kube-public/b"); !list.Restricted {
		t.Error("the list is not marked as restricted")
	}
}

func TestReviewsFollowWhatTheAnswerHolds(t *testing.T) {
	counter := reviewCounter{faultproxy.New(t, api.Config(), faultproxy.Options{})}
	service := startDelegated(t, counter.Kubeconfig(t), "health", "--recheck-interval=1h")
	service.Await(t, 200, "/readyz")
	own, account := api.Namespace(t), api.ServiceAccount(t)
	account.Grant(t, own, readAll)
	caller := service.As(account.Token)
	if n := counter.during(func() { caller.WantList(t, "/ducks/health?namespace="+own) }); n == 0 || n > 3 {
		t.Errorf("a list of an empty namespace made %d reviews, want 1 to 3", n)
	}
	// Access to all of a namespace is none to the kinds that have no namespace.
	wantNoMention(t, "/ducks", caller.Want(t, 200, "/ducks").Body, `"namespaced":false`)
	caller.Want(t, 403, "/ducks/health?resource=namespaces")
}

// BenchmarkTeams counts the access reviews for a user in each namespace, whose
// role has either a wildcard or the name of each kind that has objects.
//
//	go test -tags e2e ./test/e2e/serve -run '^$' -bench Teams -benchtime 1x -timeout 30m
func BenchmarkTeams(b *testing.B) {
	const recheckInterval = 30 * time.Second
	namespaces, named := installTeams(b)
	for role, rules := range map[string][]rbacv1.PolicyRule{"wildcard": {readAll}, "named": named} {
		b.Run(role, func(b *testing.B) {
			counter := reviewCounter{faultproxy.New(b, api.Config(), faultproxy.Options{HTTP2: true})}
			service := startDelegated(b, counter.Kubeconfig(b), "health", "--recheck-interval="+recheckInterval.String())
			var users []servetest.Client
			for _, namespace := range namespaces {
				account := api.ServiceAccount(b)
				account.Grant(b, namespace, rules...)
				users = append(users, service.As(account.Token))
			}
			service.As(api.Config().BearerToken).Await(b, 200, "/ducks/health?limit=1", `"complete":true`)
			report := func(unit string, do func()) { b.ReportMetric(float64(counter.during(do)), unit) }

			report("list-of-a-namespace", func() { users[0].Await(b, 200, "/ducks/health?namespace="+namespaces[0], `"name":"a"`) })
			report("list-of-all", func() {
				if answer := users[1].Get(b, "/ducks/health"); answer.Code != http.StatusOK && !strings.Contains(answer.Body, "name a namespace") {
					b.Fatalf("%d: %s", answer.Code, answer.Body)
				}
			})
			opened := time.Now()
			report("to-open-streams", func() {
				for i, user := range users {
					user.Watch(b, "/ducks/health?watch=true&as=rows&namespace="+namespaces[i]).Next(b)
				}
			})
			if time.Since(opened) > recheckInterval {
				b.Log("the count for opening includes rechecks")
			}
			report("each-30s", func() { time.Sleep(recheckInterval) })
			b.ReportMetric(0, "ns/op")
		})
	}
}

// installTeams returns the namespaces, and a rule for each kind that has objects.
func installTeams(b *testing.B) (namespaces []string, rules []rbacv1.PolicyRule) {
	for range *teamCount {
		namespaces = append(namespaces, api.Namespace(b))
	}
	var installing errgroup.Group
	installing.SetLimit(16)
	var kinds []*fixture.Kind
	for i := range *teamKinds {
		kind := fixture.NewKind(b, api.Config(), fixture.StatusSubresource(), fixture.Group(fmt.Sprintf("g%d.teams.test", i/10)), fixture.Names(fmt.Sprint("K", i), fmt.Sprint("k", i, "s")))
		kinds = append(kinds, kind)
		installing.Go(func() error { return api.InstallCRD(context.Background(), kind.CRD()) })
	}
	must(b, installing.Wait())
	for i := range *teamPopulated {
		kind := kinds[i*len(kinds) / *teamPopulated]
		kind.PutMany(b, len(namespaces), func(n int) map[string]any {
			return map[string]any{"metadata": map[string]any{"namespace": namespaces[n], "name": "a"}}
		})
		rules = append(rules, cluster.Rule(kind.GVR(), "list", "watch"))
	}
	return namespaces, rules
}
