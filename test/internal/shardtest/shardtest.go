// Package shardtest holds the one contract of shards, for servers that filter
// and for those that do not.
package shardtest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

const count = 4

type lease = informerfactory.Lease[*apis.Addressable]

// Check fills kind across namespaces, and reads it in four shards through proxy. It
// returns how many times over the server has sent the whole of it to list them.
func Check(t *testing.T, kind *fixture.Kind, namespaces []string, proxy *faultproxy.Proxy, client dynamic.Interface, byNamespace bool) (copies float64) {
	t.Helper()
	put := func(prefix string, n int) {
		kind.PutMany(t, n, func(i int) map[string]any {
			var address any = map[string]any{"url": "http://a"}
			if i%10 == 0 {
				address = "malformed"
			}
			metadata := map[string]any{"name": fmt.Sprint(prefix, i), "namespace": namespaces[i%len(namespaces)]}
			return map[string]any{"metadata": metadata, "status": map[string]any{"address": address}}
		})
	}
	put("listed", 100)
	f := informerfactory.New(client, informerfactory.Options{})
	defer f.Close()
	acquire := func(shard informerfactory.Shard) (_ *lease, bytes float64) {
		proxy.ResetRequests()
		l, err := informerfactory.Acquire[*apis.Addressable](t.Context(), f, kind.GVR(), informerfactory.Scope{Shard: shard})
		if err != nil {
			t.Fatal(err)
		}
		for _, request := range proxy.RequestsFor(faultproxy.AnyList, kind.GVR()) {
			bytes += float64(request.Bytes)
		}
		return l, bytes
	}
	_, whole := acquire(informerfactory.Shard{})
	var shards []*lease
	for n := range count {
		l, bytes := acquire(informerfactory.Shard{Index: n, Count: count, ByNamespace: byNamespace})
		shards, copies = append(shards, l), copies+bytes/whole
	}

	// One that is made again has a new UID, and so may move.
	for i := range 20 {
		kind.Delete(t, namespaces[i%len(namespaces)], fmt.Sprint("listed", i))
	}
	put("listed", 10)
	put("watched", 20)
	var want []string
	for _, obj := range kind.List(t) {
		want = append(want, string(obj.GetUID()))
	}
	slices.Sort(want)
	fixture.Eventually(t, func() error {
		var got []string
		for _, l := range shards {
			good, _ := l.List(metav1.NamespaceAll, nil)
			if len(good) > 100 {
				return fmt.Errorf("one shard has %d objects", len(good))
			}
			for _, obj := range append(good, l.Failures()...) {
				got = append(got, string(obj.UID))
			}
		}
		if slices.Sort(got); !slices.Equal(want, got) {
			return fmt.Errorf("the shards together (-server +ours):\n%s", cmp.Diff(want, got))
		}
		return nil
	})
	checkAbsences(t, kind, shards, byNamespace)
	return copies
}

func checkAbsences(t *testing.T, kind *fixture.Kind, shards []*lease, byNamespace bool) {
	t.Helper()
	answers := func(namespace, name string) (got [3]int) { // it is there, absent, or out of scope
		for _, l := range shards {
			switch _, err := l.Get(t.Context(), namespace, name); {
			case apierrors.IsNotFound(err):
				got[1]++
			case errors.Is(err, informerfactory.ErrOutOfScope):
				got[2]++
			case err == nil || apierrors.IsInvalid(err):
				got[0]++
			}
		}
		return got
	}
	absent := [3]int{0, 0, count}
	if byNamespace {
		absent = [3]int{0, 1, count - 1}
	}
	for _, obj := range kind.List(t) {
		there, gone := answers(obj.GetNamespace(), obj.GetName()), answers(obj.GetNamespace(), "absent")
		if there != [3]int{1, 0, count - 1} || gone != absent {
			t.Fatalf("shards that say there, absent and out of scope: %v of %s, and %v of no object", there, obj.GetName(), gone)
		}
	}
}
