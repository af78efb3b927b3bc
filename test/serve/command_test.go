package serve

import (
	"bufio"
	"context"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var addressable = fixture.Labels(map[string]string{"duck.knative.dev/addressable": "true"})

func TestCommandServesItsScopeAndStopsCleanly(t *testing.T) {
	t.Parallel()
	widgets := fixture.Install(t, api.Config(), addressable)
	put(t, widgets, `name: a, namespace: cmd-one, labels: {shard: a}`, ready)
	put(t, widgets, `name: b, namespace: cmd-one`, ready)
	put(t, widgets, `name: c, namespace: cmd-two, labels: {shard: a}`, malformed)
	put(t, widgets, `name: d, namespace: cmd-three, labels: {shard: a}`, ready)
	service := servetest.Start(t, kubeconfig(t), "addressable", "--only", "--namespaces", "cmd-one, cmd-two", "-l", "shard=a")

	service.Await(t, 200, "/readyz")
	service.Want(t, 404, "/ducks/conditions")
	stream := service.Watch(t, watchAll)
	stream.ExpectState(t, "ADDED cmd-one/a", "ERROR 422 c")
	must(t, service.Stop())
	stream.ExpectEnd(t, "ERROR 503")
}

func TestStreamHasTheLinesOfTheWatchCommand(t *testing.T) {
	t.Parallel()
	widgets, config := fixture.Install(t, api.Config(), addressable), kubeconfig(t)
	resource := widgets.GVR().GroupResource().String()
	put(t, widgets, `name: a, annotations: {text: "<b>\u009b\u202e"}`, ready)
	stream := servetest.Start(t, config).Watch(t, watchAll+"&resource="+resource)

	ctx, cancel := context.WithTimeout(t.Context(), fixture.Timeout)
	cmd := exec.CommandContext(ctx, fixture.Binary(t, "duckwatch"), "watch", "addressable", resource, "-A", "-o", "json", "--kubeconfig", config)
	cmd.Env = []string{fixture.FailOnRace(t)}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer func() {
		cancel()
		_ = cmd.Wait() // it was killed
	}()
	printed := bufio.NewReader(stdout)
	same := func(events ...string) {
		t.Helper()
		line, err := printed.ReadString('\n')
		for err == nil && strings.HasPrefix(line, `{"type":"BOOKMARK"`) {
			line, err = printed.ReadString('\n')
		}
		must(t, err)
		if served := stream.Expect(t, events...).Line; served != line {
			t.Errorf("served  %sprinted %s", served, line)
		}
	}
	same("ADDED default/a")
	put(t, widgets, `name: a`, notReady)
	same("SYNCED", "MODIFIED default/a")
	put(t, widgets, `name: a`, malformed)
	same("ERROR 422 a")
	widgets.Delete(t, "", "a")
	same("DELETED default/a")
}

func TestForeignAndOversizedRequestsAreRefused(t *testing.T) {
	r := newRig(t)
	r.start(t)
	for name, test := range map[string]struct {
		host, origin string
		want         int
	}{
		"own origin":     {origin: r.URL, want: 200},
		"foreign origin": {origin: "http://other.example", want: 403},
		"foreign host":   {host: "other.example", want: 403},
	} {
		for _, path := range []string{"/", "/ducks", "/ducks/addressable", "/metrics"} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.URL+path, nil)
			must(t, err)
			request.Host = test.host // the request still goes to r.URL
			request.Header.Set("Origin", test.origin)
			response, err := r.HTTP.Do(request)
			must(t, err)
			response.Body.Close()
			if response.StatusCode != test.want {
				t.Errorf("%s, %s: %d, want %d", name, path, response.StatusCode, test.want)
			}
		}
	}
	r.Want(t, http.StatusRequestURITooLong, "/ducks?namespace="+strings.Repeat("a", 9<<10))
	response, err := r.As(strings.Repeat("a", 48<<10)).Open(t.Context(), "/ducks")
	must(t, err)
	response.Body.Close()
	if response.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("48 KiB of headers: %s, want 431", response.Status)
	}
}

func TestBinaryDoesNotLinkEtcd(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", "github.com/duckwatch/duckwatch/cmd/duckwatch").Output()
	must(t, err)
	if !strings.Contains(string(out), "cmd/duckwatch/internal/server\n") || strings.Contains(string(out), "go.etcd.io") {
		t.Errorf("want the service and no etcd among:\n%s", out)
	}
}
