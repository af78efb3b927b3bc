package why_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/why"
)

func many(n int, document func(name string) string) (text string) {
	for i := range n {
		text += document(fmt.Sprintf("Pod/p%03d", i))
	}
	return text
}

// sketch puts a Node and all below it on one line.
func sketch(n *why.Node) string {
	text := n.Name
	if len(n.Alike) > 0 {
		text += fmt.Sprint("+", len(n.Alike))
	}
	for _, e := range n.Events {
		text += fmt.Sprintf(" !%s*%d", e.Reason, e.Count)
	}
	for _, note := range n.Notes {
		text += " <" + note + ">"
	}
	for _, child := range n.Owns {
		text += " (" + sketch(child) + ")"
	}
	if len(n.Folded) > 0 {
		text += fmt.Sprint(" ", n.Folded)
	}
	return text
}

func inDump(t *testing.T, text string) (*why.Walker, []why.Ref) {
	t.Helper()
	objects, err := manifest.Decode(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return why.InDump(objects, why.Options{})
}

var top = why.Ref{Group: "test.example", Kind: "App", Namespace: "shop", Name: "top"}

func TestWalk(t *testing.T) {
	const app = "App/top"
	for _, tc := range []struct {
		name, dump  string
		tree, cause string
	}{
		{
			"the deepest cause is named, and healthy branches are folded",
			object(app, failed) + object("Route/r", failed, app) + object("Config/c", progressing, app) + object("Pod/p", pulling, "Config/c") +
				object("Cache/k", healthy, app) + object("Disk/d", healthy, "Cache/k"),
			"top (c (p)) (r) map[Cache:1 Disk:1]", "p",
		},
		{
			"a hundred pods with one cause are one node",
			object(app, progressing) + many(100, func(name string) string {
				return object(name, waiting("CrashLoopBackOff", fmt.Sprintf("back-off %sm0s restarting pod=%s_shop(uid-%[2]s)", name[7:], name[4:])), app)
			}) + object("Pod/q", pulling, app),
			"top (p000+99) (q)", "p000",
		},
		{
			"a few messages stay apart",
			object(app, progressing) + many(2, func(name string) string { return object(name, waiting("ErrImagePull", "tag "+name[5:]), app) }),
			"top (p000) (p001)", "p000",
		},
		{
			"many messages for one reason do not",
			object(app, progressing) + many(20, func(name string) string { return object(name, waiting("ErrImagePull", "tag "+name[5:]), app) }),
			"top (p000+19)", "p000",
		},
		{
			"the newest revision is the one that counts",
			object(app, failed) + with(object("Rev/a", failed, app), "creationTimestamp: '2026-01-01T00:00:00Z'") + object("Pod/old", pulling, "Rev/a") +
				with(object("Rev/b", failed, app), "creationTimestamp: '2026-01-02T00:00:00Z'"),
			"top (b) (a (old))", "b",
		},
		{"a fault outranks work that is deeper", object(app, progressing) + object("A/a", progressing, app) + object("Pod/p", starting, "A/a") + object("B/b", failed, app), "top (b) (a (p))", "b"},
		{"a part that says nothing explains no fault", object(app, failed) + object("Image/i", unknown, app), "top (i)", "top"},
		{"but it does explain waiting", object(app, progressing) + object("Image/i", unknown, app), "top (i)", "i"},
		{"a pause is its own cause", object(app, suspended) + object("Pod/p", pulling, app), "top (p)", "top"},
		{"a fault is found through a healthy part", object(app, progressing) + object("A/a", healthy, app) + object("Pod/p", pulling, "A/a"), "top (a (p))", "p"},
		{"but not a failure that it has got over", object(app, progressing) + object("Cron/c", healthy, app) + object("Run/r", failed, "Cron/c"), "top (c (r))", "top"},
		{"a healthy object has no cause, whatever it owns", object(app, healthy) + object("Run/r", failed, app), "top (r)", ""},
		{
			"a Warning outranks a part that is merely starting",
			object(app, progressing) + object("Pod/p", starting, app) + event(app, "Warning", "Quota", "10:00"),
			"top !Quota*1 (p)", "top",
		},
		{
			"only recent Warnings of this very object are given",
			object(app, failed) + event(app, "Warning", "Old", "08:00") + event(app, "Warning", "Twice", "09:30") + event(app, "Warning", "Twice", "09:40") +
				event(app, "Normal", "Fine", "10:00") + strings.Replace(event(app, "Warning", "Former", "10:00"), "uid-top", "other", 1) +
				"---\n{apiVersion: events.k8s.io/v1, kind: Event, type: Warning, reason: New, series: {count: 7, lastObservedTime: '2026-01-01T09:50:00.000000Z'}, regarding: {namespace: shop, kind: App, name: top}}",
			"top !New*7 !Twice*2", "top",
		},
		{"a cycle", object(app, failed, "A/a") + object("A/a", failed, app), "top <it is owned by A/a> (a <it owns App/top, which makes a cycle>)", "a"},
		{"a cycle through healthy objects", object(app, healthy, "A/a") + object("A/a", healthy, app), "top <it is owned by A/a> (a <it owns App/top, which makes a cycle>)", ""},
		{"an object that owns itself", object(app, failed, app), "top <it owns App/top, which makes a cycle> <it is owned by App/top>", "top"},
		{
			"an owner is missing only if its kind is there",
			object(app, failed, "Lost/l") + object("Pod/p", pulling, app, "App/g"),
			"top <its owner Lost/l cannot be read: the input has none of that kind there> (p <its owner App/g is missing: it does not exist>)", "p",
		},
		{"what a namesake owned is not ours", object(app, failed) + strings.Replace(object("Pod/p", pulling, app), "uid-top", "other", 1), "top", "top"},
		{"nor what is in another namespace", object(app, failed) + strings.Replace(object("Pod/p", pulling, app), "shop", "other", 1), "top", "top"},
		{"a file without UIDs goes by names", strings.Replace(object(app, failed), ", uid: uid-top", "", 1) + object("Pod/p", pulling, app), "top (p)", "p"},
		{"an object with two owners is shown once", object(app, failed) + object("A/a", failed, app) + object("Pod/p", pulling, "A/a", app), "top (a (p))", "p"},
		{"of two copies the later counts", object(app, failed) + object("Pod/p", starting, app) + object("Pod/p", pulling, app) + object(app, healthy), "top (p)", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			walker, _ := inDump(t, tc.dump)
			tree, err := walker.Walk(t.Context(), top)
			if err != nil {
				t.Fatal(err)
			}
			cause := ""
			if tree.Cause != nil {
				cause = tree.Cause.Name
			}
			if got := sketch(tree.Root); got != tc.tree || cause != tc.cause {
				t.Errorf("got  %s, caused by %q\nwant %s, caused by %q", got, cause, tc.tree, tc.cause)
			}
		})
	}
}

func TestADeepChainIsCut(t *testing.T) {
	dump, owner := object("App/top", failed), "App/top"
	for i := range 1000 {
		name := fmt.Sprint("Link/l", i)
		dump, owner = dump+object(name, failed, owner), name
	}
	walker, _ := inDump(t, dump)
	tree, err := walker.Walk(t.Context(), top)
	if err != nil || tree.Cause.Name != "l31" || !strings.Contains(sketch(tree.Root), "past the limit of 32 levels") {
		t.Errorf("got %+v, %v", tree, err)
	}
}

func TestTheRootsOfADumpReachEverything(t *testing.T) {
	walker, roots := inDump(t, object("Pod/below", pulling, "A/a")+object("A/a", failed, "B/b")+object("B/b", failed, "A/a")+
		object("Pod/p", pulling, "C/c")+object("C/c", failed)+object("Pod/orphan", pulling, "Lost/l")+event("C/c", "Warning", "Bad", "10:00"))
	if diff := cmp.Diff("[C/c Pod/orphan A/a]", fmt.Sprint(roots)); diff != "" {
		t.Errorf("roots (-want +got):\n%s", diff)
	}
	if _, err := walker.Walk(t.Context(), top); !apierrors.IsNotFound(err) {
		t.Errorf("an object that is not there gave %v", err)
	}
}
