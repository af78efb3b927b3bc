package cli

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// reportInterval is the least time between two lines of a kindReporter.
const reportInterval = 500 * time.Millisecond

// A kindReporter tells the user, on stderr, how the kinds of a flock fare. News
// after a quiet spell is told at once. What follows is summed up, bad news first.
type kindReporter struct {
	*app
	showsProgress bool

	mu      sync.Mutex
	last    follow.Coverage
	started bool              // the first kinds have been read
	told    map[string]string // the gist of the last news of each subject
	due     []bulletin.Bulletin
	rest    *time.Timer // runs after each line
}

func (r *kindReporter) report(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, now := r.last, e.Coverage
	if r.last = now; r.told == nil {
		r.told = map[string]string{}
	}
	if r.showsProgress && !r.started && len(now.Kinds) > 0 {
		read := slices.DeleteFunc(slices.Clone(now.Kinds), func(k follow.KindSync) bool { return k.Phase == informerfactory.Syncing })
		r.showProgress(fmt.Sprintf("Read %d of %d kinds", len(read), len(now.Kinds)))
	}
	if e.Sync.Phase == "" {
		r.reportSurvey(before, now)
	} else {
		b := bulletinOf(follow.KindSync{Target: e.Target, Sync: e.Sync})
		if e.Sync.Phase == informerfactory.Synced && !r.started && r.told[b.Subject] == "" {
			r.told[b.Subject] = b.Gist // as was to be expected
		}
		r.post(b)
	}
	if r.rest == nil {
		r.tellNext()
	}
}

func (r *kindReporter) reportSurvey(before, now follow.Coverage) {
	kept := map[string]bool{}
	for _, k := range now.Kinds {
		kept[k.String()] = true
	}
	for _, k := range before.Kinds {
		if k.Phase = informerfactory.Missing; !kept[k.String()] {
			r.post(bulletinOf(k))
		}
	}
	for _, gap := range now.Gaps {
		if b := bulletin.Of("", gap); !errors.Is(gap, informerfactory.ErrNotSynced) {
			kept[b.Subject] = true
			r.post(b)
		}
	}
	for _, gap := range before.Gaps {
		if subject := bulletin.Of("", gap).Subject; !kept[subject] {
			delete(r.told, subject)
		}
	}
}

const levelNote = "note"

// bulletinOf has no text for a kind that is simply being read.
func bulletinOf(k follow.KindSync) bulletin.Bulletin {
	b := bulletin.Bulletin{Subject: k.String(), Level: levelNote}
	switch {
	case k.Phase == informerfactory.Synced:
		b.Text = "watching " + b.Subject
	case k.Phase == informerfactory.Missing:
		b.Text = k.Kind.String() + " is gone"
	case k.Phase != informerfactory.Syncing || apierrors.IsTooManyRequests(k.Err):
		b = bulletin.Of(b.Subject, k.Err)
	}
	if k.Phase == informerfactory.Failed {
		b.Level = "error"
	}
	b.Gist += string(k.Phase)
	return b
}

// post makes b the news that is due of its subject, unless it has been told.
func (r *kindReporter) post(b bulletin.Bulletin) {
	if b.Text == "" {
		return
	}
	r.due = slices.DeleteFunc(r.due, func(other bulletin.Bulletin) bool { return other.Subject == b.Subject })
	if r.told[b.Subject] != b.Gist {
		r.due = append(r.due, b)
	}
}

func (r *kindReporter) tellNext() {
	if r.rest = nil; len(r.due) == 0 {
		return
	}
	sums := bulletin.SumUp(r.due)
	next := sums[max(slices.IndexFunc(sums, func(b bulletin.Bulletin) bool { return b.Level != levelNote }), 0)]
	r.notef("%s: %s", next.Level, r.about(printable.Line(next.Text)))
	for _, b := range r.due {
		if b.Gist == next.Gist {
			r.told[b.Subject] = b.Gist
		}
	}
	r.due = slices.DeleteFunc(r.due, func(b bulletin.Bulletin) bool { return b.Gist == next.Gist })
	r.rest = time.AfterFunc(reportInterval, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.tellNext()
	})
}

// close tells all that is still due. No report may follow.
func (r *kindReporter) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range bulletin.SumUp(r.due) {
		r.notef("%s: %s", b.Level, r.about(printable.Line(b.Text)))
	}
	if r.due = nil; r.rest != nil {
		r.rest.Stop()
	}
}

func (r *kindReporter) kinds() []follow.KindSync {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last.Kinds
}

func (r *kindReporter) endProgress() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
	r.showProgress("")
}
