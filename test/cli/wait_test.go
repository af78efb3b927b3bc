package cli_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestWaitOutlastsEveryStateThatIsNotReady(t *testing.T) {
	server, _ := newPond(t)
	queues := fixture.Install(t, server.Config(), append(addressable("Queue"), fixture.StatusSubresource())...)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	startWatching := func(line string) *command.Process {
		proxy.ResetRequests()
		p := start(t, kubeconfig, line)
		fixture.Eventually(t, func() error {
			if !slices.ContainsFunc(proxy.RequestsFor(faultproxy.AnyWatch, queues.GVR()), func(r faultproxy.Request) bool { return r.Code == 200 }) {
				return errors.New("no watch yet")
			}
			return nil
		})
		return p
	}
	startWatching("wait conditions queues/a --timeout=-1s").Interrupt().Expect(t, 2, "", "") // with progress on stderr, or none yet
	wait := startWatching("wait conditions queues/a --timeout 5m")

	for _, step := range []struct{ status, why string }{
		{`{}`, "no status.conditions"},
		{`{conditions: 3}`, "malformed"},
		{`{observedGeneration: 0, conditions: [{type: Ready, status: "True"}]}`, "Stale"},
	} {
		queues.PutYAML(t, `{metadata: {name: a}, status: `+step.status+`}`)
		command.Run(t, kubeconfig, "wait conditions queues/a --timeout 0").Expect(t, 1, "", step.why)
	}
	command.Run(t, kubeconfig, "wait conditions queues/a --timeout 300ms").Expect(t, 1, "", "timed out after 300ms")

	wait.Await("waiting for queue.test.example/a: not-ready (Stale")
	queues.PutYAML(t, `{metadata: {name: a}, status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}}`)
	wait.Wait().Expect(t, 0, "queue.test.example/a is ready\n", "waiting for")
}

func TestWaitSeesAKindThatIsInstalledLater(t *testing.T) {
	server, kubeconfig := newPond(t)
	wait := start(t, kubeconfig, "wait addressable --timeout 5m")
	wait.Await("No kind on the server")
	fixture.Install(t, server.Config(), addressable("Queue")...).PutYAML(t, at("a", "http://a"))
	wait.Wait().Expect(t, 0, "queue.test.example/a is ready\n", "No kind on the server")
}
