package serve

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

func TestShardsShareOutTheObjectsAndSayWhichTheyAre(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	var want []string
	for i := range 40 {
		namespace := []string{"shop", "bank", "mail", "search"}[i%4]
		put(t, widgets, fmt.Sprintf("name: w%d, namespace: %s", i, namespace), ready)
		want = append(want, fmt.Sprintf("%s/w%d", namespace, i))
	}
	slices.Sort(want)
	for _, by := range []string{"uid", "namespace"} {
		var got []string
		for i := range 2 {
			service := r.start(t, fmt.Sprintf("--shard=%d/2", i), "--shard-by="+by)
			r.Await(t, 200, "/ducks/addressable", `"complete":true`, fmt.Sprintf(`"scope":{"shard":"%d/2","shardBy":%q}`, i, by))
			r.Await(t, 200, "/metrics", fmt.Sprintf(`duckwatch_shards{by=%q,shard="%d"} 2`, by, i))
			var list servetest.Object
			must(t, json.Unmarshal([]byte(r.Want(t, 200, "/ducks/addressable").Body), &list))
			for _, item := range list.Items {
				got = append(got, item.String())
			}
			if len(list.Items) == 0 {
				t.Errorf("by %s, shard %d is empty", by, i)
			}
			must(t, service.Stop())
		}
		if slices.Sort(got); !slices.Equal(want, got) {
			t.Errorf("by %s (-server +shards):\n%s", by, cmp.Diff(want, got))
		}
	}
}
