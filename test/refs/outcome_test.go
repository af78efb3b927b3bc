package refs

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func subscribe(c *channel) error {
	c.Spec.Subscribers = append(c.Spec.Subscribers, subscriber{Name: "new"})
	return nil
}

// behindAGateway has the first patch reach the server, and then fail as answer says.
func behindAGateway(patches *atomic.Int32, answer gatewayAnswer) *rest.Config {
	config := server.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err != nil || r.Method != http.MethodPatch || patches.Add(1) > 1 {
				return response, err
			}
			_ = response.Body.Close()
			if answer.code == 0 {
				return nil, io.ErrUnexpectedEOF
			}
			return &http.Response{StatusCode: answer.code, Header: answer.header.Clone(), Body: io.NopCloser(strings.NewReader("upstream reset"))}, nil
		})
	})
	return config
}

// A gatewayAnswer without a code is a cut connection.
type gatewayAnswer struct {
	code   int
	header http.Header
}

var comeBack = gatewayAnswer{http.StatusServiceUnavailable, http.Header{"Retry-After": {"0"}}}

func TestAWriteWhoseAnswerIsLostSaysSoAndIsNotRepeated(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config())
	for failure, answer := range map[string]gatewayAnswer{
		"503 with Retry-After": comeBack,
		"504":                  {code: http.StatusGatewayTimeout},
		"a garbled answer":     {code: http.StatusOK},
		"a cut connection":     {},
	} {
		for call, write := range map[string]func(*refs.Resolver, *channel) (*channel, error){
			"Edit": func(r *refs.Resolver, c *channel) (*channel, error) { return refs.Edit(t.Context(), r, c, subscribe) },
			"Patch": func(r *refs.Resolver, c *channel) (*channel, error) {
				return refs.Patch(t.Context(), r, c, changed(t, c, subscribe))
			},
			"Apply": func(r *refs.Resolver, c *channel) (*channel, error) {
				return refs.Apply(t.Context(), r.With(refs.FieldManager("me")), changed(t, c, subscribe))
			},
		} {
			var patches atomic.Int32
			resolver := newResolver(t, behindAGateway(&patches, answer), refs.Options{})
			_, err := write(resolver, asChannel(kind.PutYAML(t, "metadata: {name: c}")))
			if !errors.Is(err, refs.ErrOutcomeUnknown) || refs.Reason(err) != "OutcomeUnknown" || patches.Load() != 1 {
				t.Errorf("%s, with %s: got %v after %d patches", call, failure, err, patches.Load())
			}
			wantStored(t, kind, "spec", "subscribers: [{name: new}]")
		}
	}
}

func TestAnotherClientsOwnRetryIsNotTakenForAConflict(t *testing.T) {
	t.Parallel()
	var patches atomic.Int32
	kind, config := fixture.Install(t, server.Config()), behindAGateway(&patches, comeBack)
	factory := informerfactory.New(dynamic.NewForConfigOrDie(config), informerfactory.Options{})
	defer factory.Close()
	resolver := refs.NewResolver(factory, discovery.NewDiscoveryClientForConfigOrDie(config), refs.Options{})
	defer resolver.Close()
	_, err := refs.Edit(t.Context(), resolver, asChannel(kind.PutYAML(t, "metadata: {name: c}")), subscribe)
	if !errors.Is(err, refs.ErrOutcomeUnknown) || apierrors.IsConflict(err) || patches.Load() != 2 {
		t.Errorf("got %v after %d patches", err, patches.Load())
	}
	wantStored(t, kind, "spec", "subscribers: [{name: new}]")
}

func TestAWriteThatWasTurnedAwayHasAKnownOutcome(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	resolver, c := newResolver(t, proxy.Config(), refs.Options{}), asChannel(kind.PutYAML(t, "metadata: {name: c}"))
	busy := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Write, Times: 1, Fault: faultproxy.TooManyRequests(1)})
	conflict := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Write, Times: 1, Fault: faultproxy.Status(http.StatusConflict)})
	if _, err := refs.Edit(t.Context(), resolver, c, subscribe); err != nil || busy.Hits() != 1 || conflict.Hits() != 1 {
		t.Errorf("after %d 429s and %d conflicts: %v", busy.Hits(), conflict.Hits(), err)
	}
	wantStored(t, kind, "spec", "subscribers: [{name: new}]")

	proxy.Add(faultproxy.Rule{Verbs: faultproxy.Write, Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	if _, err := refs.Edit(t.Context(), resolver.With(refs.DryRun()), c, subscribe); refs.Reason(err) != "Unavailable" {
		t.Errorf("a dry run: %v", err)
	}
}
