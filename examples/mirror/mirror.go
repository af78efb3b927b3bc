package main

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

type event struct {
	Type   string
	Object object
}

// An object has the members that the mirror reads of a duck, a Status and a
// bookmark. Add those of your duck.
type object struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta

	Code    int
	Message string
	Details struct{ UID types.UID }

	Complete, Restricted bool
	Gaps                 []gap
	Scope                struct{ Shard, ShardBy string }
	HeartbeatSeconds     float64
}

// A gap without a Kind may hide any.
type gap struct{ Group, Kind string }

// mayOmit reports whether a bookmark leaves room for obj to exist without having been sent.
func (bookmark *object) mayOmit(obj *object) bool {
	return bookmark.Restricted || slices.ContainsFunc(bookmark.Gaps, func(g gap) bool {
		return g.Kind == "" || g == gap{obj.GroupVersionKind().Group, obj.Kind}
	})
}

// A mirror has each object that any of its parts has.
type mirror struct {
	out   io.Writer
	parts []*part

	mu      sync.Mutex
	objects map[types.UID]*object
	told    string
}

// A part is what one URL has sent. It speaks for that alone.
type part struct {
	*mirror
	owned sets.Set[types.UID]
	// unconfirmed are those that only an earlier connection has sent.
	unconfirmed sets.Set[types.UID]
	bookmark    *object // the last of this connection, or nil
}

func newMirror(parts int, out io.Writer) *mirror {
	m := &mirror{out: out, objects: map[types.UID]*object{}}
	for range parts {
		m.parts = append(m.parts, &part{mirror: m, owned: sets.New[types.UID]()})
	}
	return m
}

// disconnected keeps every object, since a lost connection says nothing of them.
func (p *part) disconnected() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unconfirmed, p.bookmark = p.owned.Clone(), nil
	p.report()
}

// apply returns an error for the event that ends a stream.
func (p *part) apply(e event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch obj := &e.Object; {
	case e.Type == "ADDED" || e.Type == "MODIFIED":
		p.put(obj)
	case e.Type == "DELETED":
		p.drop(obj.Metadata.UID)
	case e.Type == "ERROR" && obj.Code == http.StatusUnprocessableEntity: // it has become malformed
		p.drop(obj.Details.UID)
	case e.Type == "ERROR":
		return fmt.Errorf("%d: %q", obj.Code, obj.Message)
	case e.Type == "BOOKMARK":
		// Absence is evidence only where the service has read all that there is.
		p.bookmark = obj
		for uid := range p.unconfirmed {
			if !obj.mayOmit(p.objects[uid]) {
				p.drop(uid)
			}
		}
	}
	if p.bookmark != nil {
		p.report()
	}
	return nil
}

func (p *part) put(obj *object) {
	uid := obj.Metadata.UID
	p.owned.Insert(uid)
	p.unconfirmed.Delete(uid)
	if old := p.objects[uid]; old == nil || old.Metadata.ResourceVersion != obj.Metadata.ResourceVersion {
		p.print("put", obj)
	}
	p.objects[uid] = obj
}

// drop leaves an object that has moved to another part.
func (p *part) drop(uid types.UID) {
	p.owned.Delete(uid)
	p.unconfirmed.Delete(uid)
	if obj := p.objects[uid]; obj != nil && !slices.ContainsFunc(p.parts, func(other *part) bool { return other.owned.Has(uid) }) {
		delete(p.objects, uid)
		p.print("drop", obj)
	}
}

func (m *mirror) print(verb string, obj *object) {
	fmt.Fprintf(m.out, "%s %s %q\n", verb, obj.Kind, path.Join(obj.Metadata.Namespace, obj.Metadata.Name))
}

func (m *mirror) report() {
	state := "incomplete"
	if m.isComplete() {
		state = "complete"
	}
	if text := fmt.Sprintf("%s, with %d objects", state, len(m.objects)); text != m.told {
		m.told = text
		fmt.Fprintln(m.out, text)
	}
}

// isComplete is true if each part is, and any shards among them make up the whole.
func (m *mirror) isComplete() bool {
	shards, counts, keys := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, p := range m.parts {
		if p.bookmark == nil || !p.bookmark.Complete || p.bookmark.Restricted {
			return false
		}
		if index, count, ok := strings.Cut(p.bookmark.Scope.Shard, "/"); ok {
			shards.Insert(index)
			counts.Insert(count)
			keys.Insert(p.bookmark.Scope.ShardBy)
		}
	}
	return shards.Len() == 0 || (counts.Equal(sets.New(strconv.Itoa(shards.Len()))) && keys.Len() == 1)
}
