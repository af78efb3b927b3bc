package gate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/clients"
	"github.com/duckwatch/duckwatch/kinds"
)

// A connection that has died looks like a release that stays healthy, and a kind that was
// installed a moment ago may hold a selected object. So a gate that has waited asks before it opens.

const (
	// renewal is the age at which a confirmation is asked for again, and expiry that at which it no longer counts.
	renewal, expiry = time.Second, 3 * time.Second
	// answerTime is when an attempt is given up for another.
	answerTime = 10 * time.Second
)

var unconfirmed = Item{Outcome: Waiting, Detail: "the server to confirm that nothing was missed", Unread: true}

// A confirmation is for one spell in which nothing else is left to wait for.
type confirmation struct {
	// askedAt is zero unless an attempt is under way. The last one ended at answeredAt, with err.
	askedAt, answeredAt time.Time
	err                 error
	isSurveyed          bool
}

// confirm adds an item to a look that is over, unless the server has just confirmed it.
func (g *gate) confirm(l *look) {
	if !l.isOver() || !g.hasWaited {
		g.confirmation = nil
		return
	}
	if g.confirmation == nil {
		g.confirmation = &confirmation{}
	}
	c := g.confirmation
	if c.askedAt.IsZero() && l.now.Sub(c.answeredAt) >= renewal {
		g.askToConfirm(l.ctx, c)
	} else if !c.askedAt.IsZero() && l.now.Sub(c.askedAt) >= expiry {
		c.err = cause.NoAnswer.Errorf("the server has not answered in %v", expiry)
	}
	if c.err != nil {
		l.troubles.addGap(c.err)
	}
	if c.err != nil || l.now.Sub(c.answeredAt) >= expiry {
		l.add(unconfirmed)
	}
}

func (g *gate) askToConfirm(ctx context.Context, c *confirmation) {
	c.askedAt = time.Now()
	probe, needsSurvey := g.probe(), g.discovers && !c.isSurveyed
	g.confirming.Go(func() {
		var survey *kinds.Survey
		err := probe(ctx)
		if err == nil && needsSurvey {
			if survey, err = g.Finder.Survey(ctx, 0); err != nil {
				err = fmt.Errorf("look for new kinds: %w", err)
			}
		}
		if ctx.Err() != nil {
			return
		}
		g.post(func() {
			c.askedAt, c.answeredAt, c.err = time.Time{}, time.Now(), err
			if survey != nil {
				c.isSurveyed = true
				g.adopt(ctx, survey)
			}
		})
	})
}

// probe returns a function that lists one object of some watch, over the connection of the watches.
func (g *gate) probe() func(context.Context) error {
	for _, r := range g.resources {
		for at, w := range r.watches {
			if w.Phase != informerfactory.Synced {
				continue
			}
			source, opts := r.kind.Source(g.client, metadataShape, at.Namespace), metav1.ListOptions{Limit: 1}
			if at.Name != "" {
				opts.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, at.Name).String()
			}
			return func(ctx context.Context) error {
				ctx, cancel := context.WithTimeout(clients.AlongWatches(ctx), answerTime)
				defer cancel()
				// A refusal is an answer too.
				if _, err := source.List(ctx, opts); err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
					return fmt.Errorf("list %s: %w", r.kind, err)
				}
				return nil
			}
		}
	}
	return func(context.Context) error { return nil }
}
