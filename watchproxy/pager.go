package watchproxy

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
)

const (
	// The first page is kubectl's. The largest is the most that a server reads from
	// etcd at once, so that a rate limit is not met at every 500.
	firstPage, largestPage, smallestPage = 500, 10_000, 10
	// pageTimeout is a little longer than the minute that a server allows a list.
	pageTimeout = 70 * time.Second
)

// A Pager reads whole collections, in pages of a size that the server delivers in time.
// The zero value is ready. It is not safe for concurrent use.
type Pager struct {
	// Size is the most items in a page. The default is 10,000.
	Size int64
	// Timeout bounds each page. The default is 70 seconds.
	Timeout time.Duration

	timeouts int // since the last whole list
}

// List reads all that opts select, as of one moment. If keep is not nil, it is given each
// item as that is decoded, and returns what the List is to hold in its place, or nil.
// When a continue token expires the list begins again, so keep may see an item twice.
//
// A page that times out fails the call. The next call then asks for smaller pages and, once
// they are as small as they get, allows them longer.
func (p *Pager) List(ctx context.Context, source *Source, opts metav1.ListOptions, keep func(duck.Object) duck.Object) (*List, error) {
	largest, timeout := cmp.Or(p.Size, largestPage), cmp.Or(p.Timeout, pageTimeout)
	opts.Limit = min(largest, firstPage)
	for range p.timeouts {
		if opts.Limit <= smallestPage {
			timeout *= 2
		}
		opts.Limit = max(opts.Limit/4, min(smallestPage, largest))
	}
	all := &List{}
	take := func(item duck.Object) {
		if keep != nil {
			item = keep(item)
		}
		if item != nil {
			all.Items = append(all.Items, item)
		}
	}
	for {
		began := time.Now()
		page, err := p.page(ctx, source, opts, timeout, take)
		switch {
		case cause.Of(err) == cause.Expired && opts.Continue != "":
			all.Items, opts.Continue, opts.Limit = nil, "", 0
		case err != nil:
			return nil, err
		case page.Continue == "":
			all.ResourceVersion, p.timeouts = page.ResourceVersion, 0
			return all, nil
		default:
			spare := int64(timeout / 4 / max(time.Since(began), time.Millisecond))
			opts.Continue, opts.Limit = page.Continue, min(opts.Limit*max(spare, 1), largest)
			opts.ResourceVersion, opts.ResourceVersionMatch = "", "" // the token has the version
		}
	}
}

func (p *Pager) page(parent context.Context, source *Source, opts metav1.ListOptions, timeout time.Duration, take func(duck.Object)) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	page, err := source.ListEach(ctx, opts, take)
	if err != nil && ctx.Err() != nil && parent.Err() == nil {
		p.timeouts++
		err = cause.NoAnswer.Errorf("no answer in %s, or no whole one", timeout)
	}
	return page, err
}
