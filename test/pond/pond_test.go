package pond_test

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDiscovery(t *testing.T) {
	t.Parallel()
	server := pond.New(t)
	kind := fixture.Install(t, server.Config(), fixture.Names("Gadget", "gadgets", "gd"))

	for name, legacy := range map[string]bool{"aggregated": false, "legacy": true} {
		t.Run(name+" discovery resolves a short name", func(t *testing.T) {
			client := discovery.NewDiscoveryClientForConfigOrDie(server.Config())
			client.UseLegacyDiscovery = legacy
			cached := memory.NewMemCacheClient(client)
			_, err := cached.ServerPreferredResources()
			must(t, err)
			mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
			got, err := mapper.KindFor(schema.GroupVersionResource{Resource: "gd"})
			must(t, err)
			if diff := cmp.Diff(kind.GVK(), got); diff != "" {
				t.Errorf("kind (-want +got):\n%s", diff)
			}
		})
	}

	client := discovery.NewDiscoveryClientForConfigOrDie(server.Config())
	for _, path := range []string{"/openapi/v2", "/openapi/v3/apis/" + kind.GVR().GroupVersion().String()} {
		fixture.Eventually(t, func() error {
			body, err := client.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(t.Context())
			if err == nil && !strings.Contains(string(body), `"kind":"Gadget"`) {
				return errors.New(path + " does not describe Gadget")
			}
			return err
		})
	}

	info, err := client.ServerVersion()
	must(t, err)
	if v, err := version.ParseSemantic(info.GitVersion); err != nil || v.Major() != 1 {
		t.Errorf("version %q: %v, want 1.x", info.GitVersion, err)
	}
	must(t, client.RESTClient().Get().AbsPath("/api/v1/namespaces/never-created").Do(t.Context()).Error())
	if err := client.RESTClient().Get().AbsPath("/api/v1/namespaces/default/pods").Do(t.Context()).Error(); !apierrors.IsNotFound(err) {
		t.Errorf("list pods: %v, want NotFound", err)
	}
}

func TestStreamingListEndsWithItsBookmarkAndStopEndsTheWatch(t *testing.T) {
	t.Parallel()
	server := pond.New(t)
	kind := fixture.Install(t, server.Config())
	kind.PutYAML(t, `metadata: {name: a}`)

	w, err := kind.Client("").Watch(t.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	must(t, err)
	defer w.Stop()
	if first := <-w.ResultChan(); first.Type != watch.Added {
		t.Fatalf("first event: %v, want Added", first)
	}
	second := <-w.ResultChan()
	if u, ok := second.Object.(*unstructured.Unstructured); !ok || u.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
		t.Fatalf("second event: %v, want the bookmark", second)
	}

	must(t, server.Stop())
	for event := range w.ResultChan() {
		t.Logf("before the watch closed: %s", event.Type)
	}
	if err := server.Restart(t.Context()); err == nil {
		t.Error("Restart after Stop succeeded")
	}
}

func TestRestartKeepsDataAndClients(t *testing.T) {
	t.Parallel()
	server := pond.New(t)
	kind := fixture.Install(t, server.Config())
	want := kind.PutYAML(t, `{metadata: {name: a}, spec: {size: 1}}`)

	must(t, server.Restart(t.Context()))
	if diff := cmp.Diff(want, kind.Get(t, "", "a")); diff != "" {
		t.Errorf("object after the restart (-want +got):\n%s", diff)
	}
}

func TestAccess(t *testing.T) {
	t.Parallel()
	server := pond.New(t)
	version := func(config *rest.Config) error {
		_, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
		return err
	}

	if err := version(rest.AnonymousClientConfig(server.Config())); !apierrors.IsUnauthorized(err) {
		t.Errorf("without a token: %v, want Unauthorized", err)
	}

	path := filepath.Join(t.TempDir(), "config")
	must(t, server.WriteKubeconfig(path))
	config, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	must(t, version(config))

	must(t, os.WriteFile(path, []byte("mine"), 0o600))
	if err := server.WriteKubeconfig(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing over a file: %v, want fs.ErrExist", err)
	}
	if data, _ := os.ReadFile(path); string(data) != "mine" {
		t.Errorf("the existing file now holds %q", data)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("files left behind: %v", entries)
	}
}

func TestInstallCRD(t *testing.T) {
	t.Parallel()
	server := pond.New(t)

	t.Run("a name that is taken is an error", func(t *testing.T) {
		first := fixture.Install(t, server.Config())
		second := fixture.NewKind(t, server.Config(), fixture.Group(first.GVR().Group), fixture.Names("Widget", "others"))
		if err := server.InstallCRD(t.Context(), second.CRD()); err == nil || !strings.Contains(err.Error(), "already in use") {
			t.Errorf("got %v, want the clash named", err)
		}
	})

	t.Run("a conversion webhook is never called", func(t *testing.T) {
		var dialled atomic.Bool
		hook := httptest.NewUnstartedServer(http.NotFoundHandler())
		hook.Config.ConnState = func(net.Conn, http.ConnState) { dialled.Store(true) }
		hook.StartTLS()
		defer hook.Close()

		kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
			v2 := crd.Spec.Versions[0]
			v2.Name, v2.Storage = "v2", false
			crd.Spec.Versions = append(crd.Spec.Versions, v2)
			crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
				Strategy: apiextensionsv1.WebhookConverter,
				Webhook: &apiextensionsv1.WebhookConversion{
					ConversionReviewVersions: []string{"v1"},
					ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &hook.URL},
				},
			}
		})
		kind.PutYAML(t, `metadata: {name: a}`)
		v2 := kind.GVR().GroupResource().WithVersion("v2")
		_, err := dynamic.NewForConfigOrDie(server.Config()).Resource(v2).Namespace("default").Get(t.Context(), "a", metav1.GetOptions{})
		if err == nil || !strings.Contains(err.Error(), "does not call conversion webhooks") || dialled.Load() {
			t.Errorf("get at v2: %v, dialled: %t; want a refusal without dialling", err, dialled.Load())
		}
	})
}

func TestStartWithEndedContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pond.Start(ctx, pond.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

// TestLeavesNothingBehind runs itself in a child process, since logs, goroutines
// and the temporary directory belong to the whole process.
func TestLeavesNothingBehind(t *testing.T) {
	const own = "a line of the program's own"
	if os.Getenv("POND_TEST_CHILD") != "" {
		before := goleak.IgnoreCurrent()
		t.Run("use a pond", func(t *testing.T) {
			server := pond.New(t)
			fixture.Install(t, server.Config()).PutYAML(t, `metadata: {name: a}`)
			must(t, server.Restart(t.Context()))
		})
		klog.Error(own)
		fixture.Eventually(t, func() error { return goleak.Find(before) })
		return
	}
	t.Parallel()
	temp := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLeavesNothingBehind$")
	var stderr strings.Builder
	child.Env, child.Stderr = append(os.Environ(), "POND_TEST_CHILD=1", "TMPDIR="+temp), &stderr
	if out, err := child.Output(); err != nil {
		t.Errorf("child: %v\n%s", err, out)
	}
	if got := stderr.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, own) {
		t.Errorf("standard error holds:\n%s\nwant only: %s", got, own)
	}
	if entries, _ := os.ReadDir(temp); len(entries) != 0 {
		t.Errorf("files left behind: %v", entries)
	}
}
