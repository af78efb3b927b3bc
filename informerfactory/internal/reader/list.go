package reader

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// streamSilence is how long a stream may pause while more is known to be coming.
const streamSilence = 10 * time.Second

var errNoBookmark = errors.New("the streaming list lacked its final bookmark")

// A wholeList is the resource at one version.
type wholeList struct {
	watchproxy.List
	evidence evidence
	// watch is what a streaming list goes on as.
	watch *openWatch
}

// list tries a streaming list, and then pages.
func (r *Reader) list(ctx context.Context) (list wholeList, err error) {
	defer r.group.takeTurn(ctx)()
	if r.streams {
		list, err = r.streamList(ctx, &r.Source, r.Selectors, r.keep)
		if errors.Is(err, errNoBookmark) {
			r.streams = false
		}
	}
	if list.watch == nil && (err == nil || mayWorkUnstreamed(ctx, err)) {
		list, err = r.listPages(ctx)
	}
	if err == nil {
		r.group.prove(r.conn.Load(), list.evidence.at, list.ResourceVersion, r.period())
	}
	return list, err
}

// mayWorkUnstreamed reports whether a plain list may get a better answer than a streaming one did.
func mayWorkUnstreamed(ctx context.Context, err error) bool {
	switch cause.Of(err) {
	case cause.Unauthorized, cause.Forbidden, cause.NotFound, cause.Throttled, cause.WarmingUp, cause.NoAnswer,
		cause.Lagging: // a plain list would pass the cache by, but no watch does
		return false
	}
	return ctx.Err() == nil && !apierrors.IsMethodNotSupported(err)
}

func (r *Reader) keep(obj duck.Object) duck.Object {
	r.namespace = obj.GetNamespace()
	return r.sink.Keep(obj)
}

// streamList reads a streaming list up to its final bookmark. The server sends that only
// once its watch cache has the version that its storage had when it was asked.
func (r *Reader) streamList(ctx context.Context, source *watchproxy.Source, opts metav1.ListOptions, keep func(duck.Object) duck.Object) (wholeList, error) {
	opts.SendInitialEvents, opts.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
	w, err := r.open(ctx, source, opts, watchLength())
	if apierrors.IsInvalid(err) { // the server has the feature off
		r.streams = false
	}
	if err != nil {
		return wholeList{}, err
	}
	list := wholeList{evidence: r.now(), watch: w}
	for err == nil {
		var event watchproxy.Event
		switch event, err = w.next(min(streamSilence, r.Silence)); {
		// Initial events are all additions, so any other change comes after them.
		case errors.Is(err, errQuiet), event.Type == watch.Modified, event.Type == watch.Deleted:
			err = errNoBookmark
		case event.Type == watch.Added:
			if obj := keep(event.Object); obj != nil {
				list.Items = append(list.Items, obj)
			}
		case err == nil && event.Object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			list.ResourceVersion, list.evidence.at = event.Object.GetResourceVersion(), time.Now()
			return list, nil
		}
	}
	w.close()
	return wholeList{}, r.explain("watch", err)
}

func (r *Reader) listPages(ctx context.Context) (_ wholeList, err error) {
	if r.isFake {
		// The fake panics on a list kind that a test forgot to register, here
		// in a goroutine where the test could not tell why.
		defer func() {
			if p := recover(); p != nil {
				err = r.explain("list", fmt.Errorf("%v", p))
			}
		}()
	}
	list, err := r.pager.List(r.tracing(ctx), &r.Source, r.Selectors, r.keep)
	if err != nil {
		return wholeList{}, r.explain("list", err)
	}
	return wholeList{List: *list, evidence: r.now()}, nil
}
