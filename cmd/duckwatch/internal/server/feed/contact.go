package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// A watch whose packets are dropped looks like a quiet one for most of a minute.
// One small request for the whole service tells sooner, and tells since when.
const (
	pingInterval = 5 * time.Second
	pingRetry    = time.Second
	pingTimeout  = 10 * time.Second
)

// A contact is the outcome of the last ping.
type contact struct {
	last  time.Time // when the API server last answered
	err   error     // why it has not since, or nil
	since time.Time // when it was lost or regained
}

// apply makes every synced kind stale while contact is lost.
func (c contact) apply(coverage follow.Coverage) follow.Coverage {
	if c.err == nil {
		return coverage
	}
	coverage.Kinds = slices.Clone(coverage.Kinds)
	for i := range coverage.Kinds {
		if k := &coverage.Kinds[i]; k.Phase == informerfactory.Synced {
			k.Sync = informerfactory.Sync{Phase: informerfactory.Stale, Err: fmt.Errorf("%w: %w", informerfactory.ErrStale, c.err), Since: c.since, LastContact: c.last}
		}
	}
	return coverage
}

// LastContact returns when the API server last answered the service, or zero if it has not been asked.
func (p *Pool) LastContact() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.contact.last
}

// keepContact pings for as long as any feed runs, and tells the feeds when contact is lost or regained.
func (p *Pool) keepContact(ctx context.Context) {
	for pause := time.Duration(0); ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		pause = pingInterval
		if err := p.ping(ctx); ctx.Err() == nil {
			p.setContact(ctx, err)
			if err != nil {
				pause = pingRetry
			}
		}
	}
}

// ping takes any answer for contact. What a refusal means for a kind is for its informer to say.
func (p *Pool) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := p.options.Ping(ctx)
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); isAnswer {
		return nil
	}
	return err
}

func (p *Pool) setContact(ctx context.Context, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil || (err != nil && p.contact.last.IsZero()) { // there was none to lose
		return
	}
	changed := (err == nil) != (p.contact.err == nil)
	if p.contact.err = err; err == nil {
		p.contact.last = time.Now()
	}
	if changed {
		p.contact.since = time.Now()
		for _, r := range p.feeds {
			r.feed.onContact(p.contact)
		}
	}
}
