package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/shardtest"
)

func TestShardsOnAServerThatFilters(t *testing.T) {
	t.Parallel()
	for name, byNamespace := range map[string]bool{"uid": false, "namespace": true} {
		for source, paged := range map[string]bool{"direct": false, "dynamic": true} {
			t.Run(name+"/"+source, func(t *testing.T) {
				r := newRig(t, server.Config(), source, faultproxy.Options{})
				if r.Install(t); paged {
					r.usePagedLists(30)
				}
				namespaces := strings.Fields("shop bank mail search billing games maps music")
				if copies := shardtest.Check(t, r.Kind, namespaces, r.proxy, r.client, byNamespace); copies > 1.2 {
					t.Errorf("four shards were sent the collection %.1f times", copies)
				}
			})
		}
	}
}

func TestAShardThatDoesNotExistIsRefused(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		for _, shard := range []informerfactory.Shard{{Index: 4, Count: 4}, {Index: -1, Count: 4}, {Index: 1}, {Count: -2}} {
			_, err := informerfactory.Acquire[addressable](r.Context(), f, r.GVR(), informerfactory.Scope{Shard: shard})
			if !strings.Contains(fmt.Sprint(err), "numbered from 0") {
				r.Errorf("%+v: %v", shard, err)
			}
		}
	})
}
