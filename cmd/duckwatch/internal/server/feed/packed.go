package feed

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/internal/pack"
	"github.com/duckwatch/duckwatch/kinds"
)

// longestCompressed bounds what a client has to decompress at once. Anything
// longer is kept as it is, so that slow clients all hold the same copy.
const longestCompressed = 16 << 10

// A packed object is what the informer caches in place of a duck: what filters
// read, and the JSON that clients get. That is about a third of the duck and its JSON.
//
// It never changes. Its exported fields are those that the factory may share.
type packed struct {
	*packer
	*standing
	Namespace, Name string
	Labels          labelList
	Owner           *owner // or nil
	// Block is the item, the row without its closing brace, and a stand-in's metadata.
	Block              pack.Block
	rowAt, lastAt, end int32
	uid                types.UID
	version            string
	said               int64 // when it says that it got its Health, in Unix time, or zero
}

// A standing is the part of a judgement that many objects have in common.
type standing struct {
	Verdict duck.Verdict
	State   duck.State
	Health  duck.Health
	Reason  string
	// IsIntended says that it is not healthy only because it was told to pause, runs to
	// completion, or is a claim for which no volume has been asked.
	IsIntended bool
	Finished   bool
}

func standingOf(kind *kinds.Kind, obj duck.Object, j duck.Judgement) *standing {
	isIdle := j.Reason == "Running" || j.Reason == "Pending" && kind.GroupKind() == claims && !builtin.IsAskedFor(obj)
	return &standing{j.Verdict, j.State, j.Health, j.Reason, j.Health == duck.Suspended || j.Health == duck.Progressing && isIdle, j.Finished}
}

func (p *packed) GetNamespace() string       { return p.Namespace }
func (p *packed) GetName() string            { return p.Name }
func (p *packed) GetUID() types.UID          { return p.uid }
func (p *packed) GetResourceVersion() string { return p.version }

// A packer packs the objects of one kind. It is safe for concurrent use.
type packer struct {
	// Object is blank. It gives a packed object the methods that no one needs of it.
	duck.Object
	Kind *kinds.Kind
	duck *duck.Definition

	compressor pack.Compressor
}

var blank = &metav1.PartialObjectMetadata{}

func newPacker(d *duck.Definition, kind *kinds.Kind) *packer {
	return &packer{Object: blank, Kind: kind, duck: d}
}

// A scratch is room for the steps of packing an object that is not long.
type scratch struct{ item, row [longestCompressed]byte }

var scratches = sync.Pool{New: func() any { return &scratch{} }}

func (k *packer) pack(obj duck.Object) *packed {
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	item, err := encode(room.item[:], watchline.Item(obj))
	if err != nil {
		return k.pack(duck.StandIn(k.duck, obj, duck.Problem{Expected: "values that JSON can hold", Found: "one that it cannot"}))
	}
	j := k.duck.Judge(obj)
	p := &packed{
		packer: k, standing: standingOf(k.Kind, obj, j), said: max(j.Since.Unix(), 0),
		Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: listOf(obj.GetLabels()), Owner: ownerOf(obj),
		uid: obj.GetUID(), version: obj.GetResourceVersion(),
	}
	if p.said == 0 {
		j.Since = metav1.Time{} // the Record may add its own
	}
	row, _ := encode(room.row[:], RowOf(k.duck, *k.Kind, obj, j)) // strings and times cannot fail
	row = bytes.TrimSuffix(row, []byte("}"))
	var last []byte
	if duck.IsStandIn(obj) {
		last, _ = encode(nil, watchline.Metadata(obj)) // it was decoded from JSON
	}
	all := append(append(item, row...), last...)
	p.rowAt, p.lastAt, p.end = int32(len(item)), int32(len(item)+len(row)), int32(len(all))
	if len(all) <= longestCompressed {
		p.Block = k.compressor.Compress(all, obj)
	} else {
		p.Block = pack.Uncompressed(all)
	}
	return p
}

// repeats reports whether p is old again, as after a new list. Its dictionary may be another.
func (p *packed) repeats(old *packed) bool {
	return p.version == old.version && p.Kind == old.Kind && bytes.Equal(p.Block.Expand(nil), old.Block.Expand(nil))
}

// encode returns JSON without a newline.
func encode(room []byte, value any) ([]byte, error) {
	line, err := watchline.MarshalIn(room, value)
	return bytes.TrimSuffix(line, []byte("\n")), err
}

// A Row is an object as a table shows it.
type Row struct {
	UID       types.UID         `json:"uid"`
	Resource  string            `json:"resource"`
	Kind      string            `json:"kind"`
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name"`
	Created   metav1.Time       `json:"created"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Owner is the UID of its controller, or else of the first that owns it.
	Owner types.UID `json:"owner,omitempty"`
	duck.Judgement
	// Cells has a value for each of the duck's columns.
	Cells []string `json:"cells"`
	// Causes are the fields that make the object malformed.
	Causes []metav1.StatusCause `json:"causes,omitempty"`
}

// RowOf gives an object of a kind, which d has judged, as a Row.
func RowOf(d *duck.Definition, kind kinds.Kind, obj duck.Object, j duck.Judgement) Row {
	row := Row{
		UID: obj.GetUID(), Resource: kind.String(), Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Created: obj.GetCreationTimestamp(), Labels: obj.GetLabels(), Judgement: j, Cells: d.Cells(obj),
	}
	if ref := ownerRef(obj); ref != nil {
		row.Owner = ref.UID
	}
	if status := duck.Failure(obj); status != nil {
		row.Causes = status.Details.Causes
	}
	return row
}

func (p *packed) text(from, to int32) Text { return Text{block: p.Block, from: from, to: to} }

// A labelList is a labels.Labels in a third of a map's memory. It is sorted by key.
type labelList []label

type label struct{ Key, Value string }

func listOf(labels map[string]string) labelList {
	list := make(labelList, 0, len(labels))
	for key, value := range labels {
		list = append(list, label{key, value})
	}
	slices.SortFunc(list, func(a, b label) int { return strings.Compare(a.Key, b.Key) })
	return list
}

func (l labelList) Lookup(key string) (value string, exists bool) {
	if i := slices.IndexFunc(l, func(l label) bool { return l.Key == key }); i >= 0 {
		return l[i].Value, true
	}
	return "", false
}

func (l labelList) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

func (l labelList) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
