package feed

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/kinds"
)

// A feed keeps a moment for the later pages of a list for so long, and so many of them.
const (
	keepTime = 5 * time.Minute
	maxKept  = 64
)

// A Position is a place in the order of records. It means the same to every replica.
type Position struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// Position returns the place of the Record.
func (r *Record) Position() Position { return Position{r.Kind.Resource, r.Namespace, r.Name} }

// pivot returns a Record that is good only for searching.
func (p Position) pivot() *Record {
	return &Record{packed: &packed{packer: &packer{Kind: &kinds.Kind{Resource: p.Resource}}, Namespace: p.Namespace, Name: p.Name}}
}

// A Part is the objects of one kind in one namespace, which lie together in the order.
type Part struct {
	Kind      *kinds.Kind
	Namespace string
}

// Part returns the one that the Record is in.
func (r *Record) Part() Part { return Part{r.Kind, r.Namespace} }

func compareParts(a, b Part) int {
	if a.Kind != b.Kind && a.Kind.Resource.GroupResource() != b.Kind.Resource.GroupResource() {
		return kinds.Compare(*a.Kind, *b.Kind)
	}
	return strings.Compare(a.Namespace, b.Namespace)
}

// Compare orders records by group, resource, namespace and name. An object is
// the same in any version, so a Position outlasts a kind's move to another.
func Compare(a, b *Record) int {
	if order := compareParts(a.Part(), b.Part()); order != 0 {
		return order
	}
	return strings.Compare(a.Name, b.Name)
}

func isBefore(a, b *Record) bool { return Compare(a, b) < 0 }

// A Listing is a Subscription that ends with EndOfState. Like any other, it is
// dropped once too much has changed since its moment.
type Listing struct {
	*Subscription
	// Moment names the moment that it is of, for [Feed.List].
	Moment string
}

// List returns a Listing of the records that follow a Position, and the Summary of
// its moment. That is the named one if it is still kept, and else the present.
func (f *Feed) List(moment string, after Position) (*Listing, Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.indexOfKept(moment); i >= 0 && f.kept[i].err == nil {
		l := f.kept[i].clone()
		l.after = after.pivot()
		return l, f.kept[i].summary
	}
	l := &Listing{Subscription: f.subscribe(false), Moment: rand.Text()}
	l.after = after.pivot()
	return l, f.summary()
}

// clone returns a Listing of the same moment, from its start.
func (l *Listing) clone() *Listing {
	s := &Subscription{feed: l.feed, state: l.state, coverage: l.coverage, offset: l.offset}
	l.feed.log.readers[s] = struct{}{}
	return &Listing{Subscription: s, Moment: l.Moment}
}

// Keep holds on to the moment, so that a later Listing can be of it too. It comes
// before any Read, and takes the Summary that came with the Listing.
func (l *Listing) Keep(summary Summary) {
	f, moment := l.feed, l.Moment
	f.mu.Lock()
	defer f.mu.Unlock()
	if l.err != nil || f.indexOfKept(moment) >= 0 {
		return
	}
	if len(f.kept) == maxKept {
		f.forget(0)
	}
	f.kept = append(f.kept, keptListing{l.clone(), summary, time.AfterFunc(keepTime, func() { f.Forget(moment) })})
}

type keptListing struct {
	*Listing
	summary Summary
	expiry  *time.Timer
}

// Forget undoes [Listing.Keep].
func (f *Feed) Forget(moment string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.indexOfKept(moment); i >= 0 {
		f.forget(i)
	}
}

func (f *Feed) forget(i int) {
	f.kept[i].expiry.Stop()
	f.kept[i].drop(errClosed)
	f.kept = slices.Delete(f.kept, i, i+1)
}

func (f *Feed) indexOfKept(moment string) int {
	return slices.IndexFunc(f.kept, func(k keptListing) bool { return k.Moment == moment })
}
