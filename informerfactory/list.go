package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	// streamingSilence is how long a streaming list may pause before its final
	// bookmark is taken to be lost.
	streamingSilence = 10 * time.Second
	// streamingTime is how long the watch that a streaming list becomes may last.
	streamingTime = 10 * time.Minute
	// The first page is kubectl's, and the others are the most that a server
	// reads from etcd at once, so that a rate limit is not met at every 500.
	firstPage, laterPages = 500, 10_000
)

// list reads the whole resource into r.unsent, as it is now and never from a
// cache that lags. A streaming list also gives the watch that follows it.
func (r *reader) list(ctx context.Context) (w *openWatch, err error) {
	defer r.lists.take(ctx)()
	r.version, r.unsent = "", nil
	var list *watchproxy.List
	if r.streams {
		if list, w, err = r.streamList(ctx); isRefusal(err) || errors.Is(err, errWarmingUp) || ctx.Err() != nil {
			return nil, err
		} else if err != nil {
			r.log.Debug("A streaming list failed; trying a plain list", zap.Error(err))
		}
	}
	if w == nil {
		if list, err = r.listPages(ctx, firstPage); isExpired(err) {
			list, err = r.listPages(ctx, 0)
		}
	}
	if err == nil {
		r.version, r.unsent, r.answered = list.ResourceVersion, list, r.ledger.read().latest
	}
	return w, err
}

var errNoBookmark = errors.New("the streaming list lacked its final bookmark")

func (r *reader) streamList(ctx context.Context) (*watchproxy.List, *openWatch, error) {
	w, err := r.open(ctx, metav1.ListOptions{SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}, streamingTime)
	if err != nil {
		return nil, nil, err
	}
	list := &watchproxy.List{}
	for err == nil {
		var event watchproxy.Event
		event, err = w.next(min(streamingSilence, r.silence))
		switch {
		// Initial events are all additions, so any other change comes after them.
		case errors.Is(err, errQuiet), event.Type == watch.Modified, event.Type == watch.Deleted:
			r.streams, err = false, errNoBookmark
			r.log.Info("A streaming list lacked its final bookmark; using plain lists from now on")
		case event.Type == watch.Added:
			list.Items = r.collect(list.Items, event.Object)
		case err == nil && event.Object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			list.ResourceVersion = event.Object.GetResourceVersion()
			return list, w, nil
		}
	}
	w.close()
	return nil, nil, r.explain("watch", err)
}

func (r *reader) listPages(ctx context.Context, size int64) (*watchproxy.List, error) {
	all := &watchproxy.List{}
	for opts := r.selecting(metav1.ListOptions{Limit: size}); ; opts.Limit = laterPages {
		page, err := r.listPage(ctx, opts, func(item duck.Object) { all.Items = r.collect(all.Items, item) })
		if err != nil {
			return nil, err
		}
		all.ResourceVersion = page.ResourceVersion
		if opts.Continue = page.Continue; opts.Continue == "" {
			return all, nil
		}
	}
}

func (r *reader) collect(items []duck.Object, obj duck.Object) []duck.Object {
	if r.part.excludes(obj) {
		return items
	}
	return append(items, r.finish(obj))
}

// listPage lists within a time limit, which doubles whenever it is reached so
// that a list that is merely slow gets through in the end.
func (r *reader) listPage(ctx context.Context, opts metav1.ListOptions, take func(duck.Object)) (page metav1.ListMeta, err error) {
	ctx, dog := startWatchdog(ctx, r.listTimeout)
	defer dog.stop()
	if r.isFake {
		// The fake panics on a list kind that a test forgot to register, here
		// in a goroutine where the test could not tell why.
		defer func() {
			if p := recover(); p != nil {
				err = r.explain("list", fmt.Errorf("%v", p))
			}
		}()
	}
	if page, err = r.source.ListEach(ctx, opts, take); err != nil && dog.fired() {
		err = fmt.Errorf("no whole answer in %s", r.listTimeout)
		r.listTimeout *= 2
	}
	return page, r.explain("list", err)
}

func (s *spec) selecting(opts metav1.ListOptions) metav1.ListOptions {
	opts.LabelSelector, opts.FieldSelector, opts.ShardSelector = s.labels.String(), s.fields.String(), s.part.query()
	return opts
}
