package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

const eks = "arn:aws:eks:eu-1:7:cluster/prod"

// A member is one cluster of a fleet, with the kind Task.
type member struct {
	*fixture.Kind
	*faultproxy.Proxy
	t         *testing.T
	namespace string
}

func (m member) put(name, status string) {
	m.t.Helper()
	m.PutYAML(m.t, fmt.Sprintf(`{metadata: {name: %s, namespace: %s}, %s}`, name, m.namespace, status))
}

// A fleet is one test's own kind on three servers, each behind a proxy. The context
// of west has a namespace of its own, and none is the current one.
type fleet struct {
	east, west, prod member
	t                *testing.T
	kubeconfig       string
	resource         string
}

func newFleet(t *testing.T, servers []*pond.Server, group string) *fleet {
	t.Parallel()
	f := &fleet{t: t, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), resource: "tasks." + group + ".example"}
	all := clientcmdapi.NewConfig()
	join := func(server *pond.Server, name, namespace string) member {
		kind := fixture.Install(t, server.Config(), fixture.Group(group+".example"), fixture.Names("Task", "tasks"), fixture.StatusSubresource())
		m := member{kind, faultproxy.New(t, server.Config(), faultproxy.Options{}), t, namespace}
		own, err := clientcmd.LoadFromFile(m.Kubeconfig(t))
		must(t, err)
		context := own.Contexts[own.CurrentContext]
		all.Clusters[name], all.AuthInfos[name] = own.Clusters[context.Cluster], own.AuthInfos[context.AuthInfo]
		all.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: namespace}
		return m
	}
	f.east, f.west, f.prod = join(servers[0], "east", "default"), join(servers[1], "west", "shop"), join(servers[2], eks, "default")
	must(t, clientcmd.WriteToFile(*all, f.kubeconfig))
	for _, m := range []member{f.east, f.west, f.prod} {
		m.put("a", healthy)
	}
	return f
}

// start takes TASKS for the fleet's resource.
func (f *fleet) start(line string) *command.Process {
	f.t.Helper()
	return start(f.t, f.kubeconfig, strings.ReplaceAll(line, "TASKS", f.resource))
}

// squeezed has no ages, and one space between the columns.
func squeezed(r command.Result) command.Result {
	var text strings.Builder
	for line := range strings.Lines(steady(r.Stdout)) {
		text.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	r.Stdout = text.String()
	return r
}

func (f *fleet) expect(line string, status int, stdout string, inStderr ...string) {
	f.t.Helper()
	squeezed(f.start(line).Wait()).Expect(f.t, status, stdout, inStderr...)
}

const (
	brief = " --no-headers -o custom-columns=N:.name,H:.health"
	every = " --contexts east,west,arn:*"
)

func TestSeveralClusters(t *testing.T) {
	servers := []*pond.Server{pond.New(t), pond.New(t), pond.New(t)}

	t.Run("get names the cluster in every format", func(t *testing.T) {
		f := newFleet(t, servers, "get")
		f.west.put("b", failed)
		f.east.put("c", degraded)
		f.expect("get conditions TASKS/a --contexts west,*st -o custom-columns=N:.name", 0, "CLUSTER N\nwest a\neast a\n")
		if got := squeezed(f.start("get health TASKS" + every).Wait()).Stdout; !strings.HasPrefix(got, "CLUSTER NAMESPACE KIND NAME ") || !strings.Contains(got, "\nwest shop Task b ") {
			t.Errorf("the table is:\n%s", got)
		}
		f.expect("get health TASKS --health degraded,failed --sort-by .health"+brief+every, 0, "west b failed\neast c degraded\n")
		f.expect("get health TASKS -n shop -o name"+every, 0, "west task.get.example/a\nwest task.get.example/b\n")
		f.expect("get health TASKS/a -o jsonpath={.items[*].cluster}"+every, 0, "east west "+eks+"\n")
		f.expect("get health TASKS --health suspended"+every, 0, "", "west: No object in namespace shop is suspended (2 read).")
		for _, format := range []string{"json", "rows"} {
			var got struct{ Items []struct{ Cluster string } }
			must(t, json.Unmarshal([]byte(f.start("get health TASKS/a -o "+format+every).Wait().Stdout), &got))
			if want := "[{east} {west} {" + eks + "}]"; fmt.Sprint(got.Items) != want {
				t.Errorf("-o %s has %v, want %s", format, got.Items, want)
			}
		}
		file := filepath.Join(t.TempDir(), "b.yaml")
		must(t, os.WriteFile(file, []byte(`{apiVersion: get.example/v1, kind: Task, metadata: {name: b}}`), 0o600))
		f.expect("get health --contexts east,west -f "+file+brief, 2, "west b failed\n", "error: east: get ", "not found")
	})

	t.Run("mistakes are refused before any request", func(t *testing.T) {
		f := newFleet(t, servers, "usage")
		for _, verb := range []string{"get", "watch", "wait"} {
			f.expect(verb+" health --contexts east,nort*", 2, "", `no context matches "nort*"; the kubeconfig has `+eks+", east, west")
			f.expect(verb+" health --contexts=", 2, "", "--contexts needs a name")
			f.expect(verb+" health --contexts east --context west", 2, "", "--context is for one cluster")
		}
		f.expect("get health --contexts east,west --token t", 2, "", "--token is for one cluster")
		f.expect("get health --contexts east,west --user east", 2, "", "--user is for one cluster")
		f.expect("get health --contexts e[", 2, "", "syntax error in pattern")
		f.expect("get health --contexts east --health sick", 2, "", `"sick" is none of failed, degraded`)
		f.expect("__complete get health --contexts east,", 0, "east,"+eks+"\neast,west\n:4\n", "Completion ended")
		if requests := f.east.Requests(); len(requests) > 0 {
			t.Errorf("east was asked: %v", requests)
		}
	})

	t.Run("get goes on without a cluster that is away or slow", func(t *testing.T) {
		f := newFleet(t, servers, "gap")
		rule := f.east.Add(faultproxy.Rule{Verbs: faultproxy.List, Resource: f.east.GVR(), Fault: faultproxy.Hang()})
		get, list := f.start("get health TASKS"+brief+every), f.start("get health TASKS -o json"+every)
		patient := f.start("get health TASKS -o json --request-timeout 1h" + every)
		patient.Await(eks) // while east has yet to be given up
		get.Await(eks)
		squeezed(get.Wait()).Expect(t, 2, "west a healthy\n"+eks+" a healthy\n", "error: east: read tasks.gap.example: the cluster has sent nothing for 20s")
		var got struct{ Items []struct{ Cluster string } }
		must(t, json.Unmarshal([]byte(list.Wait().Stdout), &got))
		if want := "[{west} {" + eks + "}]"; fmt.Sprint(got.Items) != want {
			t.Errorf("-o json has %v, want %s", got.Items, want)
		}
		if rule.Hits() == 0 {
			t.Error("no list hung")
		}
		rule.Remove()
		f.west.Refuse()
		f.expect("get health TASKS"+brief+every, 2, "east a healthy\n"+eks+" a healthy\n", "error: west: ", "connection refused")
	})

	t.Run("watch names a cluster that falls silent", func(t *testing.T) {
		f := newFleet(t, servers, "silent")
		watch := f.start("watch health TASKS" + brief + every)
		watch.Await(eks)
		rule := f.west.Add(faultproxy.Rule{Fault: faultproxy.Hang()})
		f.west.SilenceStreams()
		fixture.Within(t, 45*time.Second, func() error { // half of a cache's default SilenceTimeout
			if rule.Hits() == 0 {
				return errors.New("west has not been asked")
			}
			return nil
		})
		watch.Await("warning: west: ")
		if got := watch.Interrupt(); got.Status != 2 {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("watch picks up a cluster that returns", func(t *testing.T) {
		f := newFleet(t, servers, "watch")
		f.west.Refuse()
		table, lines, names := f.start("watch health TASKS"+brief+every), f.start("watch health TASKS -o json"+every), f.start("watch health TASKS -o name"+every)
		for _, p := range []*command.Process{table, lines, names} {
			p.Await("warning: west: ")
			p.Await(eks)
			p.Await("east")
		}
		if got := names.Interrupt(); got.Status != 2 || !strings.Contains(got.Stderr, "error: west: ") {
			t.Errorf("a watch that ends without west gave %+v", got)
		}
		must(t, f.west.Resume())
		table.Await("note: west: it answers again")
		table.Await("ADDED      west")
		lines.Await(`"cluster":"west"`)
		if got := lines.Interrupt(); got.Status != 0 {
			t.Errorf("a watch that ends with all its clusters gave %+v", got)
		}

		f.east.Refuse()
		table.Await("warning: east: ")
		f.east.put("a", failed)
		f.prod.put("a", degraded)
		table.Await("degraded")
		must(t, f.east.Resume())
		table.Await("note: east: watching")
		got := squeezed(table.Interrupt())
		got.Expect(t, 0, "ADDED east a healthy\nADDED "+eks+" a healthy\nADDED west a healthy\nMODIFIED "+eks+" a degraded\nMODIFIED east a failed\n", "connection refused")
	})

	t.Run("wait passes only while every cluster does", func(t *testing.T) {
		f := newFleet(t, servers, "hold")
		const met = ": task.hold.example/a is healthy"
		f.west.put("a", progressing)
		f.prod.Refuse()
		wait := f.start("wait TASKS/a --timeout 5m" + every)
		wait.Await("warning: " + eks + ": ")
		wait.Await("east" + met)
		f.east.put("a", degraded)
		wait.Await("east: waiting for task.hold.example/a: degraded")
		f.west.put("a", healthy)
		must(t, f.prod.Resume())
		wait.Await("west" + met)
		wait.Await(eks + met)
		f.east.put("a", healthy)
		wait.Wait().Expect(t, 0, "east"+met+"\nwest"+met+"\n"+eks+met+"\n", "connection refused")
	})

	t.Run("wait ends at a failure in a cluster that had passed", func(t *testing.T) {
		f := newFleet(t, servers, "fail")
		f.west.put("a", progressing)
		summary := filepath.Join(t.TempDir(), "summary.md")
		cmd := command.New(t, f.kubeconfig, strings.Fields("wait tasks.fail.example/a --timeout 5m -o json"+every)...)
		cmd.Env = append(cmd.Env, "GITHUB_STEP_SUMMARY="+summary)
		wait := command.Start(t, cmd)
		wait.Await("east: task.fail.example/a is healthy")
		wait.Await(eks + ": task.fail.example/a is healthy")
		f.east.put("a", failed)
		result := wait.Wait()
		result.Expect(t, 3, result.Stdout, "error: east: task.fail.example/a: failed", "Cause: east: Task/a", "--context east'")
		var got struct {
			Result        string
			Clusters      map[string]string
			Items, Causes []struct{ Cluster string }
		}
		must(t, json.Unmarshal([]byte(result.Stdout), &got))
		if want := "{failed map[" + eks + ":met east:failed west:waiting] [{east} {west} {" + eks + "}] [{east}]}"; fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
		text, err := os.ReadFile(summary)
		if err != nil || !strings.Contains(string(text), "Cause: east: ") || !strings.Contains(string(text), "west: waiting, with 0 of 1 done") {
			t.Errorf("%v; the summary is:\n%s", err, text)
		}
	})

	t.Run("wait takes a cluster that is away or slow for a gap", func(t *testing.T) {
		f := newFleet(t, servers, "away")
		const met = "east: task.away.example/a is healthy\n"
		f.west.Refuse()
		f.expect("wait TASKS/a --timeout 0 --contexts east,west", 2, met, "error: west: ", "connection refused")
		rule := f.prod.Add(faultproxy.Rule{Fault: faultproxy.Hang()})
		f.expect("wait TASKS/a --timeout 10s"+every, 2, met, "error: west: ", "connection refused", "error: "+eks+": the API server does not answer")
		if rule.Hits() == 0 {
			t.Error("no request hung")
		}
	})
}

func TestWatchShowsWhatEntersAndLeavesTheHealthFilter(t *testing.T) {
	server, kubeconfig := newPond(t)
	tasks := fixture.Install(t, server.Config(), fixture.Names("Task", "tasks"), fixture.StatusSubresource())
	put := func(name, status string) { tasks.PutYAML(t, `{metadata: {name: `+name+`}, `+status+`}`) }
	put("a", healthy)
	put("b", failed)
	uidOfB := string(tasks.Get(t, "", "b").GetUID())
	const line = "watch health tasks --health failed,degraded"
	table, rows := start(t, kubeconfig, line+brief), start(t, kubeconfig, line+" -o rows")
	table.Await("failed")
	rows.Await("failed")
	for _, status := range []string{progressing, degraded, failed, healthy} {
		put("a", status)
	}
	tasks.Delete(t, "", "a")
	tasks.Delete(t, "", "b")
	table.Await("DELETED")
	squeezed(table.Interrupt()).Expect(t, 0, "ADDED b failed\nADDED a degraded\nMODIFIED a failed\nLEFT a healthy\nDELETED b failed\n")

	rows.Await(`"DELETED","object":{"uid":"` + uidOfB)
	var got []string
	for line := range strings.Lines(rows.Interrupt().Stdout) {
		var e struct {
			Type   string
			Left   bool
			Object struct{ Name string }
		}
		must(t, json.Unmarshal([]byte(line), &e))
		if e.Type != "MODIFIED" {
			got = append(got, fmt.Sprint(e.Type, " ", e.Object.Name, " ", e.Left))
		}
	}
	if diff := cmp.Diff([]string{"ADDED b false", "ADDED a false", "DELETED a true", "DELETED b false"}, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func TestGetTellsKindsApartAndSumsUpTheUnreadable(t *testing.T) {
	server, _ := newPond(t)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	for group, status := range map[string]string{"a.example": healthy, "b.example": failed, "c.example": healthy} {
		fixture.Install(t, server.Config(), fixture.Group(group), fixture.Names("Task", "tasks"), fixture.StatusSubresource()).PutYAML(t, `{metadata: {name: x}, `+status+`}`)
	}
	if got := squeezed(command.Run(t, kubeconfig, "get health -n default --health failed --no-headers")); !strings.HasPrefix(got.Stdout, "Task.b.example x ") {
		t.Errorf("the one row does not say which Task it is: %+v", got)
	}
	rule := proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Namespace: "default", Fault: faultproxy.Status(403)})
	got := command.Run(t, kubeconfig, "get health -n default")
	got.Expect(t, 2, "", "error: list tasks.a.example", "(likewise tasks.b.example, tasks.c.example)")
	if strings.Count(got.Stderr, "\n") != 1 || rule.Hits() != 3 {
		t.Errorf("%d refusals gave:\n%s", rule.Hits(), got.Stderr)
	}
}
