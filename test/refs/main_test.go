// Package refs tests refs and its adapters against a real API server.
package refs

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

var server *pond.Server

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil { // they mostly wait
		log.Fatal(err)
	}
	var err error
	if server, err = pond.Start(context.Background(), pond.Options{}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if stacks := leaked(); stacks != "" {
		code = 1
		log.Printf("goroutines outlived their Resolver:\n%s", stacks)
	}
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// leaked returns every goroutine's stack if any stays in refs or informerfactory.
func leaked() (stacks string) {
	_ = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		var all strings.Builder
		err := pprof.Lookup("goroutine").WriteTo(&all, 1)
		if stacks = all.String(); !strings.Contains(stacks, "duckwatch/duckwatch/refs") && !strings.Contains(stacks, "duckwatch/informerfactory") {
			stacks = ""
		}
		return stacks == "", err
	})
	return stacks
}

type (
	addressable = *duckv1.AddressableType
	metadata    = *metav1.PartialObjectMetadata
)

func newResolver(t *testing.T, config *rest.Config, options refs.Options) *refs.Resolver {
	t.Helper()
	if options.SyncTimeout == 0 {
		options.SyncTimeout = fixture.Timeout // a busy machine is not a kind that cannot sync
	}
	resolver, err := refs.NewResolverForConfig(config, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(resolver.Close)
	return resolver
}

func refTo(kind *fixture.Kind, name string) refs.Reference {
	return refs.Reference{APIVersion: kind.GVK().GroupVersion().String(), Kind: kind.GVK().Kind, Name: name}
}

func putSink(t *testing.T, kind *fixture.Kind, namespace, name string, url any, labels map[string]string) {
	t.Helper()
	kind.Put(t, map[string]any{
		"metadata": map[string]any{"namespace": namespace, "name": name, "labels": labels},
		"status":   map[string]any{"address": map[string]any{"url": url}},
	})
}

var me = types.NamespacedName{Namespace: "default", Name: "me"}

// A follower is a controller of one object. It reads its reference once, and
// again only when it is enqueued, so a lost wake-up leaves its answer behind.
type follower struct {
	*refs.Tracker
	ref   refs.Reference
	woken chan struct{}

	answer string
	err    error
}

func follow(t *testing.T, resolver *refs.Resolver, ref refs.Reference) *follower {
	f := &follower{ref: ref, woken: make(chan struct{}, 1)}
	f.Tracker = resolver.NewTracker(func(types.NamespacedName) {
		select {
		case f.woken <- struct{}{}:
		default:
		}
	})
	f.reconcile(t)
	return f
}

// reconcile records each URL, followed by the reason for any error.
func (f *follower) reconcile(t *testing.T) {
	referrer := f.Begin(me)
	defer referrer.End()
	var found []addressable
	found, f.err = refs.List[addressable](t.Context(), referrer, f.ref)
	var words []string
	for _, obj := range found {
		words = append(words, obj.Status.Address.URL.String())
	}
	f.answer = strings.TrimSpace(strings.Join(append(words, refs.Reason(f.err)), " "))
}

func (f *follower) await(t *testing.T, want string) {
	t.Helper()
	for timeout := time.After(fixture.Timeout); f.answer != want; f.reconcile(t) {
		select {
		case <-f.woken:
		case <-timeout:
			t.Fatalf("the answer stayed %q (%v), want %q", f.answer, f.err, want)
		}
	}
}

// awaitInformers waits until exactly these run, each written as resource/namespace.
func awaitInformers(t *testing.T, resolver *refs.Resolver, want ...string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		var got []string
		for _, state := range resolver.Factory().States() {
			got = append(got, state.Resource.Resource+"/"+state.Namespace)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("running informers: %q, want %q", got, want)
		}
		return nil
	})
}

// A journal records what is enqueued.
type journal struct {
	mu   sync.Mutex
	keys []string
}

func (j *journal) enqueue(key types.NamespacedName) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.keys = append(j.keys, key.String())
}

// expect waits until exactly these were enqueued since the last call, in any order.
func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	slices.Sort(want)
	fixture.Eventually(t, func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if slices.Sort(j.keys); !slices.Equal(j.keys, want) {
			return fmt.Errorf("enqueued %q, want %q", j.keys, want)
		}
		j.keys = nil
		return nil
	})
}
