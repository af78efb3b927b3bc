package feed

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

func TestSilenceMakesKindsStaleAsOfTheLastContact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isSilent atomic.Bool
		p := NewPool(Options{Ping: func(ctx context.Context) error {
			if isSilent.Load() {
				<-ctx.Done()
				return ctx.Err()
			}
			return apierrors.NewUnauthorized("which is an answer")
		}})
		defer p.Close()
		f := newFeed(apis.AddressableDuck, Options{})
		f.onCoverage(follow.Coverage{Kinds: []follow.KindSync{{Target: widgets, Sync: informerfactory.Sync{Phase: informerfactory.Synced}}}})
		p.feeds[f.duck] = &run{feed: f}
		p.spawn(p.keepContact)
		gapsAfter := func(d time.Duration) []*Gap {
			time.Sleep(d)
			synctest.Wait()
			return f.Summary().Explained()
		}

		if gaps := gapsAfter(2 * pingInterval); len(gaps) > 0 {
			t.Fatalf("in contact, got %v", gaps)
		}
		last := time.Now()
		isSilent.Store(true)
		gaps := gapsAfter(pingInterval + pingTimeout)
		if len(gaps) != 1 || gaps[0].State != informerfactory.Stale || !gaps[0].LastContact.Time.Equal(last) || gaps[0].Cause != "the API server does not answer the service" {
			t.Fatalf("got %v, want a stale kind with its last contact at %s", gaps, last)
		}
		isSilent.Store(false)
		if gaps := gapsAfter(pingRetry); len(gaps) > 0 {
			t.Errorf("in contact again, got %v", gaps)
		}
	})
}
