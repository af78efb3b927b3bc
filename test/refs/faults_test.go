package refs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestACRDReplacedAtOnceByOneOfTheOtherScope(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		from, to   fixture.Option
		namespaces []string
	}{
		"to the cluster":                  {fixture.Namespaced(), fixture.ClusterScoped(), nil},
		"to namespaces":                   {fixture.ClusterScoped(), fixture.Namespaced(), nil},
		"to the cluster, watching in one": {fixture.Namespaced(), fixture.ClusterScoped(), []string{"default"}},
		"to namespaces, watching in one":  {fixture.ClusterScoped(), fixture.Namespaced(), []string{"default"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := fixture.Install(t, server.Config(), tc.from)
			putSink(t, kind, "", "a", "http://old", nil)
			resolver := newResolver(t, server.Config(), refs.Options{Namespaces: tc.namespaces})
			reader, sleeper := follow(t, resolver, refTo(kind, "a")), follow(t, resolver, refTo(kind, "a"))
			reader.await(t, "http://old")
			wasNamespaced := kind.Get(t, "", "a").GetNamespace() != ""

			kind.Uninstall(t)
			kind.Install(t, tc.to)
			putSink(t, kind, "", "a", "http://new", nil)
			if isNamespaced := kind.Get(t, "", "a").GetNamespace() != ""; isNamespaced == wasNamespaced {
				t.Fatal("the scope has not changed")
			}
			fixture.Within(t, 15*time.Second, func() error {
				for range 20 { // between them there is no pause for a wrong answer to fall into
					if reader.reconcile(t); reader.answer == "NotFound" {
						t.Fatalf("it exists, but: %v", reader.err)
					}
				}
				if reader.answer != "http://new" {
					return fmt.Errorf("the answer is %q (%w)", reader.answer, reader.err)
				}
				return nil
			})
			sleeper.await(t, "http://new")
			putSink(t, kind, "", "a", "http://newer", nil)
			sleeper.await(t, "http://newer")
		})
	}
}

func TestAnUnansweredDiscoveryRequestTimesOutAndIsRetried(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	putSink(t, kind, "", "a", "http://a", nil)
	rule := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Hang()})
	// With no Timeout in its configuration, the deadline is the library's own.
	f := follow(t, newResolver(t, proxy.Config(), refs.Options{}), refTo(kind, "a"))
	if f.answer != "Unavailable" || !strings.Contains(f.err.Error(), "no answer in") {
		t.Fatalf("got %q (%v), want Unavailable for lack of an answer", f.answer, f.err)
	}
	if rule.Remove(); rule.Hits() == 0 {
		t.Fatal("discovery was not asked")
	}
	f.await(t, "http://a")
	fixture.Eventually(t, func() error {
		if slices.ContainsFunc(proxy.Requests(), func(r faultproxy.Request) bool { return r.Verb == faultproxy.Discovery && !r.Done }) {
			return errors.New("the unanswered request is still open")
		}
		return nil
	})
}
