package reader

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/clients"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// probeName is the object that a streamed check asks for. It need not exist.
const probeName = "duckwatch-probe"

// A presentVersion is the version that the server's storage has.
type presentVersion struct {
	version string
	// wasStreamed is set if the answer has also shown that streams get through.
	wasStreamed bool
}

// check asks for the present version over the connection that the next watch will use.
// Unless it is routine, it also makes sure that the server's watch cache has that version.
//
// A streaming list of no objects does all that in one request. It needs only the right to
// watch, and no rate limit applies to it.
func (r *Reader) check(ctx context.Context, isRoutine bool) (present presentVersion, err error) {
	defer r.group.takeTurn(ctx)()
	asked := r.now()
	_, isDirect := r.Source.Client.(*watchproxy.Client)
	switch {
	case !r.streams:
		present, err = r.checkByList(ctx, isRoutine)
	// Over HTTP/1.1, ending a stream closes its connection. A list leaves it to the watch.
	case isDirect && !isMultiplexed(r.conn.Load()):
		if present, err = r.checkByList(ctx, isRoutine); apierrors.IsForbidden(err) {
			present, err = r.checkByStream(ctx)
		}
	default:
		if present, err = r.checkByStream(ctx); err != nil && mayWorkUnstreamed(ctx, err) {
			present, err = r.checkByList(ctx, isRoutine)
		}
	}
	if err == nil {
		r.group.prove(r.conn.Load(), asked.at, present.version, r.period())
	}
	return present, err
}

func (r *Reader) checkByStream(ctx context.Context) (presentVersion, error) {
	source := r.Source
	// Without a watch cache, a name is cheap to look for only within a namespace.
	if source.Scale = false; source.Namespace == metav1.NamespaceAll {
		source.Namespace = r.namespace
	}
	// The reader's own selector stays, because access may be granted for it alone.
	opts := metav1.ListOptions{FieldSelector: r.Selectors.FieldSelector}
	if !selectsOneName(opts.FieldSelector) {
		opts.FieldSelector = strings.TrimPrefix(opts.FieldSelector+","+metav1.ObjectNameField+"="+probeName, ",")
	}
	list, err := r.streamList(ctx, &source, opts, func(duck.Object) duck.Object { return nil })
	if err != nil {
		return presentVersion{}, err
	}
	list.watch.close()
	return presentVersion{version: list.ResourceVersion, wasStreamed: true}, nil
}

func selectsOneName(selector string) bool {
	parsed, err := fields.ParseSelector(selector)
	if err != nil {
		return false
	}
	_, isExact := parsed.RequiresExactMatch(metav1.ObjectNameField)
	return isExact
}

func (r *Reader) checkByList(ctx context.Context, isRoutine bool) (presentVersion, error) {
	opts := metav1.ListOptions{FieldSelector: r.Selectors.FieldSelector}
	version, err := r.listOne(ctx, opts)
	// That answer may have come from etcd. This one comes from the watch cache, or fails.
	if err == nil && version != "" && !isRoutine {
		opts.ResourceVersion, opts.ResourceVersionMatch = version, metav1.ResourceVersionMatchNotOlderThan
		if _, err = r.listOne(ctx, opts); cause.Of(err) == cause.Rejected {
			err = nil // by an aggregated API that has no such cache
		}
	}
	return presentVersion{version: version}, err
}

// listOne lists at most one object, and returns the list's version.
func (r *Reader) listOne(ctx context.Context, opts metav1.ListOptions) (string, error) {
	dog := startWatchdog(clients.AlongWatches(ctx), r.answerTime())
	defer dog.stop()
	source := r.Source
	source.Scale, opts.Limit = false, 1
	ctx, answered := r.onHiddenRetry(dog.ctx, "list", nil)
	page, err := source.List(r.tracing(ctx), opts)
	_ = answered() // it looks for no hidden cause
	switch {
	case err == nil:
		return page.ResourceVersion, nil
	case dog.fired():
		err = cause.NoAnswer.Errorf("no answer in %s", r.answerTime())
	}
	return "", r.explain("list", err)
}
