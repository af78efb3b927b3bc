package cli

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
)

// A stamper puts the time before each write.
type stamper struct {
	began time.Time
	lines []string
}

func (s *stamper) Write(line []byte) (int, error) {
	s.lines = append(s.lines, fmt.Sprint(time.Since(s.began), " ", strings.TrimSpace(string(line))))
	return len(line), nil
}

func TestChangesOfStateAreSummedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr := &stamper{began: time.Now()}
		r := &kindReporter{app: &app{IOStreams: genericiooptions.IOStreams{ErrOut: stderr}, console: &console{}}}
		causes := map[string]cause.Cause{"connection refused": cause.Unreachable, "no webhook": cause.Webhook, "no answer": cause.NoAnswer}
		change := func(from, to int, phase informerfactory.Phase, text string) {
			for i := from; i < to; i++ {
				e := event{Target: follow.Target{Kind: kinds.Kind{Resource: schema.GroupVersionResource{Resource: fmt.Sprint("k", i)}}}}
				if e.Sync.Phase = phase; text != "" {
					e.Sync.Err = causes[text].Errorf("watch k%d: %s", i, text)
				}
				r.report(e)
			}
		}
		change(0, 305, informerfactory.Synced, "")
		r.endProgress()
		change(0, 304, informerfactory.Stale, "connection refused")
		change(304, 305, informerfactory.Stale, "no webhook")
		time.Sleep(2200 * time.Millisecond)
		change(0, 304, informerfactory.Stale, "connection refused") // no news
		change(0, 305, informerfactory.Synced, "")
		change(7, 8, informerfactory.Stale, "no answer")
		time.Sleep(600 * time.Millisecond)
		r.close()

		want := []string{
			"0s warning: watch k0: connection refused",
			"500ms warning: watch k1: connection refused (likewise k2, k3, k4, and 299 more)",
			"1s warning: watch k304: no webhook",
			"2.2s note: watching k0",
			"2.7s warning: watch k7: no answer",
			"2.8s note: watching k1 (likewise k2, k3, k4, and 299 more)",
		}
		if diff := cmp.Diff(want, stderr.lines); diff != "" {
			t.Errorf("stderr (-want +got):\n%s", diff)
		}
	})
}
