//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/why"
)

// TestMain lets the test binary stand in for the command, which saves a link.
func TestMain(m *testing.M) {
	if os.Getenv("DUCKPOND_TEST_CHILD") != "" {
		main()
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// duckpond prepares the command, with a temporary directory that it must leave empty.
func duckpond(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	temp := t.TempDir()
	t.Cleanup(func() {
		if entries, _ := os.ReadDir(temp); len(entries) != 0 {
			t.Errorf("files left behind: %v", entries)
		}
	})
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "DUCKPOND_TEST_CHILD=1", "TMPDIR="+temp)
	return cmd
}

// start runs duckpond until the returned function signals it, and then wants a clean exit.
func start(t *testing.T, args ...string) (dynamic.Interface, func(os.Signal)) {
	t.Helper()
	cmd := duckpond(t, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	path, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(errors.Join(err, cmd.Wait()), stderr.String())
	}
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimSpace(path))
	must(t, err)
	return dynamic.NewForConfigOrDie(config), func(signal os.Signal) {
		t.Helper()
		must(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); err != nil || strings.Count(stderr.String(), "\n") != 1 {
			t.Errorf("after %v: %v, want success and one line on standard error:\n%s", signal, err, &stderr)
		}
	}
}

func TestStory(t *testing.T) {
	t.Parallel()
	client, stop := start(t)
	defer stop(os.Interrupt)

	tests := []struct {
		name string
		gvr  schema.GroupVersionResource
		// want are states that must occur in this order.
		want []string
	}{
		{
			"a website becomes ready",
			schema.GroupVersionResource{Group: "web.pond.example", Version: "v1", Resource: "websites"},
			[]string{"shop has no address", "shop at https://shop.pond.example"},
		},
		{
			"a queue turns malformed and recovers",
			schema.GroupVersionResource{Group: "messaging.pond.example", Version: "v1", Resource: "queues"},
			[]string{"orders is malformed", "orders at http://orders.pond.example:8080"},
		},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			w, err := client.Resource(tc.gvr).Watch(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(90))})
			must(t, err)
			defer w.Stop()
			var got []string
			for event := range w.ResultChan() {
				if state := describe(event); state == tc.want[len(got)] {
					if got = append(got, state); len(got) == len(tc.want) {
						break
					}
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("states (-want +got):\n%s", diff)
			}
		})
	}
}

func describe(event watch.Event) string {
	u, ok := event.Object.(*unstructured.Unstructured)
	if !ok {
		return fmt.Sprint(event.Object)
	}
	var addressable duckv1.AddressableType
	switch err := kduck.FromUnstructured(u, &addressable); {
	case err != nil:
		return u.GetName() + " is malformed"
	case addressable.Status.Address == nil:
		return u.GetName() + " has no address"
	default:
		return u.GetName() + " at " + addressable.Status.Address.URL.String()
	}
}

func TestTheReleaseFailsForItsImage(t *testing.T) {
	t.Parallel()
	client, stop := start(t, "--release")
	defer stop(os.Interrupt)
	file, err := os.Open("../../examples/release.yaml")
	must(t, err)
	defer file.Close()
	applied, err := manifest.Decode(file)
	must(t, err)
	resource := func(kind schema.GroupVersionKind) dynamic.ResourceInterface {
		gvr, _ := meta.UnsafeGuessKindToResource(kind)
		return client.Resource(gvr).Namespace("staging")
	}

	var app *unstructured.Unstructured
	must(t, wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 90*time.Second, true, func(ctx context.Context) (_ bool, err error) {
		app, err = resource(applied[0].GroupVersionKind()).Get(ctx, applied[0].GetName(), metav1.GetOptions{})
		return err == nil && apis.HealthDuck.Examine(app).Health == duck.Failed, err
	}))
	for _, want := range applied {
		got, err := resource(want.GroupVersionKind()).Get(t.Context(), want.GetName(), metav1.GetOptions{})
		must(t, err)
		if diff := cmp.Diff(want.Object["spec"], got.Object["spec"]); diff != "" {
			t.Errorf("%s is not as in the file (-want +got):\n%s", want.GetName(), diff)
		}
	}

	dump := []*unstructured.Unstructured{app}
	for _, kind := range []string{"Revision", "Replica"} {
		list, err := resource(app.GroupVersionKind().GroupVersion().WithKind(kind)).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for i := range list.Items {
			dump = append(dump, &list.Items[i])
		}
	}
	walker, roots := why.InDump(dump, why.Options{})
	tree, err := walker.Walk(t.Context(), roots[0])
	must(t, err)
	if cause := tree.Cause; len(roots) != 1 || cause.Reason != "ImagePullBackOff" || len(cause.Alike) != 2 {
		t.Errorf("the cause is %+v, from %v; want three Replicas that cannot pull their image", cause, roots)
	}
}

func TestWithoutSamples(t *testing.T) {
	t.Parallel()
	client, stop := start(t, "--samples=false")
	defer stop(syscall.SIGTERM)
	crds, err := client.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).List(t.Context(), metav1.ListOptions{})
	if err != nil || len(crds.Items) != 0 {
		t.Errorf("CRDs: %v, %v; want none", crds, err)
	}
}

func TestServerStartsWithoutErrors(t *testing.T) {
	t.Parallel()
	out, err := duckpond(t, "--verbose", "--samples=false", "--duration", "1ms").CombinedOutput()
	log, _, ready := strings.Cut(string(out), "duckpond is serving")
	if err != nil || !ready || !strings.Contains(log, "\tINFO\t") || strings.Contains(log, "\tERROR\t") {
		t.Errorf("got %v, want success and a start-up log without errors:\n%s", err, out)
	}
}

func TestFlags(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	existing, fresh := filepath.Join(dir, "existing"), filepath.Join(dir, "fresh")
	must(t, os.WriteFile(existing, []byte("mine"), 0o600))

	for _, tc := range []struct {
		name     string
		args     []string
		wantCode int
		wantText string
	}{
		{"it stops after the duration", []string{"--kubeconfig", fresh, "--duration", "1ms", "--samples=false"}, 0, fresh + "\n"},
		{"an existing kubeconfig is refused", []string{"--kubeconfig", existing}, 2, "never overwrites"},
		{"a missing directory is named", []string{"--kubeconfig", filepath.Join(dir, "missing", "config")}, 2, "no such file or directory"},
		{"a negative duration is refused", []string{"--duration", "-1s"}, 2, "negative"},
		{"a release needs the samples", []string{"--release", "--samples=false"}, 2, "needs the samples"},
		{"an unknown flag points to the help", []string{"--nope"}, 2, "--help"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cmd := duckpond(t, tc.args...)
			out, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != tc.wantCode || !strings.Contains(string(out), tc.wantText) {
				t.Errorf("got %v with %q, want status %d with %q", err, out, tc.wantCode, tc.wantText)
			}
		})
	}

	entries, _ := os.ReadDir(dir)
	if data, _ := os.ReadFile(existing); string(data) != "mine" || len(entries) != 1 {
		t.Errorf("the directory holds %v and the existing file %q; want both as they were", entries, data)
	}
}
