package cli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func start(t *testing.T, kubeconfig, line string) *command.Process {
	t.Helper()
	return command.Start(t, command.New(t, kubeconfig, strings.Fields(line)...))
}

// events sums up each line of watch -o json.
func events(t *testing.T, stdout string) (all []string) {
	t.Helper()
	for line := range strings.Lines(stdout) {
		var e struct {
			Type   string
			Object struct {
				Kind     string
				Metadata metav1.ObjectMeta
				Code     int
				Details  metav1.StatusDetails
			}
		}
		must(t, json.Unmarshal([]byte(line), &e))
		if o := e.Object; e.Type == "ERROR" {
			all = append(all, fmt.Sprint(e.Type, " ", o.Code, " ", o.Details.Name, " ", o.Details.Causes[0].Field))
		} else {
			all = append(all, fmt.Sprint(e.Type, " ", o.Kind, " ", o.Metadata.Name, " ", o.Metadata.Annotations))
		}
	}
	return all
}

func TestWatchGoesOnThroughAMalformedObject(t *testing.T) {
	server, kubeconfig := newPond(t)
	queues := fixture.Install(t, server.Config(), addressable("Queue")...)
	queues.PutYAML(t, at("a", "http://one"))
	table, lines := start(t, kubeconfig, "watch addressable"), start(t, kubeconfig, "watch addressable queues -o json")
	table.Await("http://one")
	lines.Await("http://one")

	queues.PutYAML(t, `{metadata: {name: a}, status: {address: {url: "http://one"}, unseen: 1}}`)
	for _, url := range []string{"http://hunter2:port", "http://two", ":"} {
		queues.PutYAML(t, at("a", url))
	}
	queues.Delete(t, "", "a")
	table.Await("DELETED")
	lines.Await("DELETED")

	result := table.Interrupt()
	result.Stdout = steady(result.Stdout)
	const why = "422 status.address.url: expected a URL, found an invalid string"
	result.Expect(t, 0, `EVENT      KIND    NAME   URL          STATE       AGE   REASON
ADDED      Queue   a      http://one   ready       AGE
ERROR      Queue   a      <none>       malformed   AGE   `+why+`
MODIFIED   Queue   a      http://two   ready       AGE
ERROR      Queue   a      <none>       malformed   AGE   `+why+`
DELETED    Queue   a      <none>       malformed   AGE   `+why+"\n", "")

	result = lines.Interrupt()
	want := []string{
		"ADDED Queue a map[]", "MODIFIED Queue a map[]", "ERROR 422 a status.address.url",
		"MODIFIED Queue a map[]", "ERROR 422 a status.address.url", "DELETED Queue a map[]",
	}
	if diff := cmp.Diff(want, events(t, result.Stdout)); diff != "" || result.Status != 0 || strings.Contains(result.Stdout, "hunter2") {
		t.Errorf("status %d, events (-want +got):\n%s\n%s", result.Status, diff, result.Stdout)
	}
}

func TestWatchFollowsCRDsAsTheyComeAndGo(t *testing.T) {
	server, kubeconfig := newPond(t)
	watch := start(t, kubeconfig, "watch addressable -o json")
	watch.Await("No kind on the server")

	queues := fixture.Install(t, server.Config(), addressable("Queue")...)
	queues.PutYAML(t, at("a", "http://one"))
	watch.Await("http://one")
	queues.Uninstall(t)
	watch.Await("queues.test.example is gone")

	queues.Install(t)
	queues.PutYAML(t, at("b", "http://two"))
	watch.Await("http://two")

	// A kind that stops being the duck takes its objects with it.
	crds := fixture.For(t, server.Config(), kinds.CRDs)
	crd := crds.Get(t, "", "queues.test.example")
	crd.SetLabels(nil)
	crds.Put(t, crd.Object)
	watch.Await(`"DELETED","object":{"kind":"Queue","apiVersion":"test.example/v1","metadata":{"name":"b"`)

	want := []string{"ADDED Queue a map[]", "DELETED Queue a map[]", "ADDED Queue b map[]", "DELETED Queue b map[]"}
	if diff := cmp.Diff(want, events(t, watch.Interrupt().Stdout)); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func TestAKindThatCannotBeReadHarmsNoOther(t *testing.T) {
	server, _ := newPond(t)
	queues, topics := fixture.Install(t, server.Config(), addressable("Queue")...), fixture.Install(t, server.Config(), addressable("Topic")...)
	queues.PutYAML(t, at("q", "http://q"))
	topics.PutYAML(t, at("t", "http://t"))
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	refusal := proxy.Add(faultproxy.Rule{Resource: topics.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})

	command.Run(t, kubeconfig, "get addressable -o name").Expect(t, 2, "queue.test.example/q\n", "list topics.test.example")
	if watches := proxy.RequestsFor(faultproxy.AnyWatch, queues.GVR()); len(watches) > 0 {
		t.Errorf("get watched: %v", watches)
	}
	command.Run(t, kubeconfig, "wait addressable").Expect(t, 2, "queue.test.example/q is ready\n", "topics")
	command.Run(t, kubeconfig, "watch addressable topics").Expect(t, 2, "", "none of the kinds can be watched")

	watch := start(t, kubeconfig, "watch addressable -o name")
	watch.Await("queue.test.example/q")
	watch.Await("grant list and watch")
	refusal.Remove()
	watch.Await("topic.test.example/t")
	watch.Interrupt().Expect(t, 0, "queue.test.example/q\ntopic.test.example/t\n", "error: ")
}

func TestKindsAreFoundWithoutTheRightToListCRDs(t *testing.T) {
	server, _ := stockedPond(t)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	proxy.Add(faultproxy.Rule{Resource: kinds.CRDs, Fault: faultproxy.Status(http.StatusForbidden)})
	kubeconfig := proxy.Kubeconfig(t)

	fixture.Eventually(t, func() error { // schemas are published a moment after a CRD is served
		got := command.Run(t, kubeconfig, "ducks addressable -o name")
		if got.Status != 0 || got.Stdout != "sites.web.example\nsites.world.example\n" || !strings.Contains(got.Stderr, "blobs.web.example") {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	command.Run(t, kubeconfig, "check addressable doors -o jsonpath={.items[*].fit}").Expect(t, 1, "would be pruned clashes")
}

func TestGetReadsEveryPage(t *testing.T) {
	server, _ := newPond(t)
	queues := fixture.Install(t, server.Config(), addressable("Queue")...)
	want := ""
	for _, name := range []string{"a", "b", "c"} {
		queues.PutYAML(t, at(name, "http://q"))
		want += "queue.test.example/" + name + "\n"
	}
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Resource: queues.GVR(), Fault: faultproxy.ForcePaging(1)})
	command.Run(t, proxy.Kubeconfig(t), "get addressable -o name").Expect(t, 0, want)
	if pages := proxy.RequestsFor(faultproxy.List, queues.GVR()); len(pages) < 3 {
		t.Errorf("the list was not paged: %v", pages)
	}
}

func TestAClosedPipeEndsAWatchQuietly(t *testing.T) {
	server, kubeconfig := newPond(t)
	queues := fixture.Install(t, server.Config(), addressable("Queue")...)
	queues.PutYAML(t, at("a", "http://one"))
	reader, writer, err := os.Pipe()
	must(t, err)
	cmd := command.New(t, kubeconfig, "watch", "addressable", "-o", "name")
	cmd.Stdout = writer
	watch := command.Start(t, cmd)
	must(t, writer.Close())
	_, err = bufio.NewReader(reader).ReadString('\n')
	must(t, err)
	must(t, reader.Close())

	queues.PutYAML(t, at("b", "http://two"))
	if got := watch.Wait(); got.Status != 0 || strings.Contains(got.Stderr, "error") {
		t.Errorf("got %+v, want status 0 and no error", got)
	}
}

func TestCtrlCWorksOnAFullPipe(t *testing.T) {
	server, kubeconfig := newPond(t)
	fixture.Install(t, server.Config(), addressable("Queue")...).PutYAML(t, at("a", "http://a/"+strings.Repeat("x", 1<<20)))
	for line, status := range map[string]int{"watch addressable -o json": 0, "get addressable -o json": 2} {
		reader, writer, err := os.Pipe()
		must(t, err)
		defer reader.Close()
		cmd := command.New(t, kubeconfig, strings.Fields(line)...)
		cmd.Stdout = writer
		p := command.Start(t, cmd)
		must(t, writer.Close())
		_, err = reader.Read(make([]byte, 1)) // so a write is under way that no pipe can hold
		must(t, err)
		p.Interrupt().Expect(t, status, "", "")
	}
}

func TestWatchPrintsRowsAndColumns(t *testing.T) {
	server, kubeconfig := newPond(t)
	queues := fixture.Install(t, server.Config(), addressable("Queue")...)
	queues.PutYAML(t, `{metadata: {name: a, labels: {app: shop}}, `+progressing+`}`)
	rows, table := start(t, kubeconfig, "watch health queues a -o rows"), start(t, kubeconfig, "watch health queues -o custom-columns=H:.health -L app")
	rows.Await("progressing")
	table.Await("progressing")
	queues.PutYAML(t, `{metadata: {name: a, labels: {app: shop}}, `+failed+`}`)
	rows.Await(`"state":"not-ready","reason":"Stuck"`)
	table.Await("failed")
	table.Interrupt().Expect(t, 0, "EVENT      H             APP\nADDED      progressing   shop\nMODIFIED   failed        shop\n", "")

	var got []string
	for line := range strings.Lines(rows.Interrupt().Stdout) {
		var e struct {
			Type   string
			Object struct{ Resource, Name, Health string }
		}
		must(t, json.Unmarshal([]byte(line), &e))
		got = append(got, fmt.Sprint(e))
	}
	if diff := cmp.Diff([]string{"{ADDED {queues.test.example a progressing}}", "{MODIFIED {queues.test.example a failed}}"}, got); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}

func TestWatchSumsUpAnOutage(t *testing.T) {
	const kinds = 12
	server, _ := newPond(t)
	for i := range kinds {
		fixture.Install(t, server.Config(), addressable(fmt.Sprint("K", i))...).PutYAML(t, at("a", "http://a"))
	}
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	watch := start(t, proxy.Kubeconfig(t), "watch addressable")
	watch.Await("K9")
	proxy.Refuse()
	watch.Await("connection refused (likewise k")
}
