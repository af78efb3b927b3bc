package gate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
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
			return func(ctx context.Context) error {
				// A refusal is an answer too.
				if _, err := g.listOne(ctx, r.kind, at); err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
					return fmt.Errorf("list %s: %w", r.kind, err)
				}
				return nil
			}
		}
	}
	return func(context.Context) error { return nil }
}

// askIfGone settles an object that has left a selection, which a watch does not tell from a deletion.
func (g *gate) askIfGone(ctx context.Context, r *resource, o *object) {
	at, uid := cache.MetaObjectToName(o), o.GetUID()
	g.confirming.Go(func() {
		g.asking <- struct{}{}
		found, err := g.listOne(ctx, r.kind, at)
		<-g.asking
		outcome, detail := Met, isGone
		if err != nil {
			outcome, detail = Left, "it left the selection, and may still exist: "+string(cause.Of(err))
		} else if len(found) > 0 && found[0].GetUID() == uid {
			outcome, detail = Left, "it left the selection, and still exists"
		}
		if ctx.Err() == nil {
			g.post(func() { o.item.Outcome, o.item.Detail, o.item.Judgement = outcome, detail, nil })
		}
	})
}

// listOne needs no right that the watch of a place does not.
func (g *gate) listOne(ctx context.Context, kind kinds.Kind, at place) ([]duck.Object, error) {
	ctx, cancel := context.WithTimeout(clients.AlongWatches(ctx), answerTime)
	defer cancel()
	opts := metav1.ListOptions{Limit: 1}
	if at.Name != "" {
		opts.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, at.Name).String()
	}
	list, err := kind.Source(g.client, metadataShape, at.Namespace).List(ctx, opts)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
