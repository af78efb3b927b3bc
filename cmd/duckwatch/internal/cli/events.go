package cli

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
)

// An eventPrinter writes the events of every cluster in any format.
type eventPrinter struct {
	*app
	clusters []*app
	health   healthFilter
	abort    context.CancelCauseFunc
	// gathered is closed once no cluster is awaited.
	gathered chan struct{}

	mu     sync.Mutex
	layout *layout
	table  table
	// awaited are the clusters that may yet have rows for the first table.
	awaited []*app
	// held has a table's rows, until their cluster is flushed.
	held    []change
	flushed map[*app]bool
	// admitted has the objects that are within the health filter.
	admitted map[objectKey]bool
}

type objectKey struct {
	cluster         *app
	resource        schema.GroupResource
	namespace, name string
}

// A change is an event as the health filter shows it.
type change struct {
	event
	from *app
	// hasLeft marks a Deleted whose object still exists, with another health.
	hasLeft bool
}

func (c change) item(obj duck.Object) item { return item{c.from.cluster, c.Target.Kind, obj} }

func newEventPrinter(a *app, d *duck.Definition, o *watchOptions, clusters []*app, abort context.CancelCauseFunc) *eventPrinter {
	l := newLayout(&o.output, d, clusters)
	l.withNamespaces = o.selection.spanNamespaces(clusters)
	return &eventPrinter{
		app: a, clusters: clusters, health: o.health, abort: abort, gathered: make(chan struct{}), layout: l,
		awaited: slices.Clone(clusters), flushed: map[*app]bool{}, admitted: map[objectKey]bool{},
		table: table{
			out: a.Out, headings: append([]string{"EVENT"}, l.headings()...), painted: "STATE", noHeaders: l.noHeaders,
			reserved: map[string]int{
				"EVENT": len(watch.Modified), "CLUSTER": l.clusterWidth,
				"STATE": len(duck.StateMalformed), "HEALTH": len(duck.Progressing), "AGE": len("9m59s"),
			},
		},
	}
}

// excuse has the first table wait no longer for a cluster.
func (p *eventPrinter) excuse(cluster *app) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.awaited, cluster); i >= 0 {
		if p.awaited = slices.Delete(p.awaited, i, i+1); len(p.awaited) == 0 {
			close(p.gathered)
		}
	}
}

func (p *eventPrinter) addKinds(coverage follow.Coverage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range coverage.Kinds {
		p.layout.addKind(k.GroupKind())
	}
}

func (p *eventPrinter) print(from *app, e event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.layout.addKind(e.Target.GroupKind())
	switch c, shows := p.filter(from, e); {
	case !shows:
	case !p.layout.forPeople():
		p.check(p.printForPrograms(c))
	case p.flushed[from]:
		p.printRows(c)
	default:
		p.held = append(p.held, c)
	}
}

// filter does for the health what the API server does for a selector.
func (p *eventPrinter) filter(from *app, e event) (_ change, shows bool) {
	c := change{event: e, from: from}
	if len(p.health) == 0 {
		return c, true
	}
	key := objectKey{from, e.Target.Resource.GroupResource(), e.Object.GetNamespace(), e.Object.GetName()}
	was, is := p.admitted[key], e.Type != watch.Deleted && p.health.admits(p.layout.duck, e.Object)
	switch {
	case is && !was:
		p.admitted[key], c.Type = true, watch.Added
	case was && !is:
		delete(p.admitted, key)
		c.Type, c.hasLeft = watch.Deleted, e.Type != watch.Deleted
	}
	return c, was || is
}

func (p *eventPrinter) check(err error) {
	if err != nil {
		p.abort(err)
	}
}

// flush prints the rows that are held, and holds no more of this cluster's.
func (p *eventPrinter) flush(cluster *app) {
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortStableFunc(p.held, func(a, b change) int {
		return cmp.Or(slices.Index(p.clusters, a.from)-slices.Index(p.clusters, b.from), compareObjects(a.Object, b.Object))
	})
	p.printRows(p.held...)
	p.held, p.flushed[cluster] = nil, true
}

func (p *eventPrinter) printRows(changes ...change) {
	var rows [][]string
	now := time.Now()
	for _, c := range changes {
		word, row := string(watchline.For(c.Type, c.Object).Type), p.layout.row(c.item(c.Object), now)
		if c.hasLeft {
			word = "LEFT"
		}
		if c.Type != watch.Modified || !slices.Equal(row, p.layout.row(c.item(c.Old), now)) {
			rows = append(rows, append([]string{word}, row...))
		}
	}
	p.check(p.table.write(rows...))
}

func (p *eventPrinter) printForPrograms(c change) error {
	l, it := p.layout, c.item(c.Object)
	line := struct {
		watchline.Event
		Left bool `json:"left,omitempty"`
	}{watchline.For(c.Type, c.Object), c.hasLeft}
	if l.format == formatRows {
		line.Event = watchline.Event{Type: c.Type, Object: rowOf(l.duck, it)}
	}
	switch l.format {
	case formatJSON, formatRows:
		text, err := watchline.Marshal(it.with(line))
		if err == nil {
			_, err = p.Out.Write(text)
		}
		return err
	case formatYAML:
		if err := writeLines(p.Out, "---"); err != nil {
			return err
		}
		return l.print(p.Out, it.with(line))
	}
	if line.Type == watch.Error {
		p.notef("warning: %s", c.from.about(duck.Failure(c.Object).Message))
	}
	if l.format == formatName {
		return writeLines(p.Out, it.name())
	}
	return l.print(p.Out, it.with(line.Object))
}
