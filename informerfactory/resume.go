package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/duckwatch/duckwatch/watchproxy"
)

// catchUp resumes after trouble. The server may have been restored since, and may
// be far ahead. It shows that watches work by means of short ones, until those
// have brought what was missed.
func (r *reader) catchUp(ctx context.Context) error {
	present, err := r.present(ctx)
	r.answered = r.ledger.read().latest
	for isBehind := true; isBehind && err == nil; {
		var w *openWatch
		if w, err = r.watch(ctx, time.Second); err == nil {
			isBehind, err = r.forward(w, present)
			// A server cuts a watch that is behind, which a pause would only make worse.
			if isBehind = isBehind && isOlder(r.version, present); isBehind && errors.Is(err, errCut) {
				err = nil
			}
		}
	}
	return err
}

// explainSilence fails unless a watch was silent because nothing has changed. One
// from a version that the server has yet to reach is accepted, and silent too.
// What the server has just told another reader will do.
func (r *reader) explainSilence(ctx context.Context) error {
	defer r.probes.take(ctx)()
	last := r.sighting.Load()
	if time.Since(last.asked) < r.silence-r.schedule() && hasReached(last.version, r.version) {
		return nil
	}
	_, err := r.present(ctx)
	return err
}

var (
	errRewound = errors.New("resource versions went backwards, as after a restore of etcd")
	errSkipped = errors.New("it may have passed over objects, as when a CRD is replaced by one of another scope")
)

// present returns the server's version, or "" if it may not be asked. It fails if
// the reader's own version is no place to resume from.
func (r *reader) present(ctx context.Context) (string, error) {
	asked, isEmpty := time.Now(), r.isFilled && r.unsent == nil && r.pump.isEmpty()
	opts := metav1.ListOptions{Limit: 1, FieldSelector: r.fields.String()}
	if isEmpty { // selectors make the server search
		opts = r.selecting(opts)
	}
	page, err := r.probe(ctx, opts)
	switch {
	case apierrors.IsForbidden(err): // a streaming list needs only the right to watch
		return "", nil
	case err != nil:
		return "", err
	}
	r.sighting.Store(&sighting{page.ResourceVersion, asked})
	switch {
	case isOlder(page.ResourceVersion, r.version):
		err = fmt.Errorf("%w, from %s to %s", errRewound, r.version, page.ResourceVersion)
	// A deleted CRD's watch outlasts its objects, and its bookmarks pass those of the next CRD.
	case isEmpty && len(page.Items) > 0 && !r.part.excludes(page.Items[0]) && (page.Continue != "" || hasReached(r.version, page.Items[0].GetResourceVersion())):
		err = errSkipped
	default:
		return page.ResourceVersion, nil
	}
	r.version = ""
	return "", r.explain("watch", err)
}

// probe lists one object, for the server's present version or its true error.
func (r *reader) probe(ctx context.Context, opts metav1.ListOptions) (*watchproxy.List, error) {
	ctx, dog := startWatchdog(ctx, r.silence)
	defer dog.stop()
	ctx, answered := r.onRetryAfter(ctx, func() { r.report(r.explain("list", errAskedToWait), 0) })
	page, err := r.source.List(ctx, opts)
	if answered(); err != nil && dog.fired() {
		err = fmt.Errorf("no answer in %s", r.silence)
	}
	return page, r.explain("list", err)
}

// isOlder is false where either version is not a number.
func isOlder(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func hasReached(version, goal string) bool { return version == goal || isOlder(goal, version) }
