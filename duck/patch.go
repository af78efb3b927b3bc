package duck

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/duckwatch/duckwatch/internal/jsonas"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// Test for these with errors.Is.
var (
	// ErrIncomplete means that a stand-in or a stub was given where the whole
	// duck is needed. Its empty fields say nothing about the object.
	ErrIncomplete = errors.New("only its metadata is known")

	// ErrAmbiguousEdit means that a list was changed in a way that does not show
	// which entry became which, so fields that the duck does not know could be
	// lost or land on the wrong entry.
	ErrAmbiguousEdit = errors.New("cannot tell which list entry became which")
)

// Copy returns a duck that shares nothing with obj, for changing. It goes
// through JSON, so the type needs no DeepCopy method. It refuses a stand-in or
// a stub with [ErrIncomplete].
func Copy[T Object](obj T) (T, error) {
	var none T
	content, err := contentOf(obj)
	if err != nil {
		return none, err
	}
	out := ShapeOf(obj).New()
	if err := decodeMap(content, out); err != nil {
		return none, err
	}
	return out.(T), nil
}

// CreatePatch returns a JSON patch (types.JSONPatchType) that changes stored as
// before was changed into after, or nil if that changes nothing.
//
// stored is the whole object that before was read from. Two ducks alone cannot
// say whether an empty struct stands for a missing parent, or for one that is
// full of other fields. If stored has another resourceVersion than before, the
// error is a Conflict, and so is the server's answer if the object changes
// again before the patch arrives.
//
// A field that omitempty leaves out is removed, except that a bool is set to false.
//
// What the duck does not know is kept, unless it lies below a pointer, map key
// or list entry that was removed. In a list it stays with its entry, which is
// recognised as the first of these that applies:
//
//  1. the entry that it equals;
//  2. the entry with the same uid, name, type, key or id, taking the first of
//     these fields that tells all the old entries apart;
//  3. without such a field, the entry that stood in its place.
//
// So without such a field, swapping the values of two entries counts as moving the
// entries, and replacing one in place counts as changing it. If unknown fields are at
// stake, these edits give [ErrAmbiguousEdit]:
//
//   - changing nothing of an entry but its identifying field (other than uid), which
//     may be a rename or a replacement;
//   - removing one of several entries that look the same to the duck;
//   - changing entries that have no identifying field while removing or moving others.
//
// A stand-in or a stub gives [ErrIncomplete].
func CreatePatch[T Object](stored *unstructured.Unstructured, before, after T) ([]byte, error) {
	from, err := contentOf(before)
	if err != nil {
		return nil, err
	}
	to, err := contentOf(after)
	if err != nil {
		return nil, err
	}
	if err := checkIdentity(stored, before, after); err != nil {
		return nil, err
	}
	root := position{node: plan.Of(reflect.TypeOf(before).Elem())}
	edited, err := root.editObject(stored.Object, from, to)
	if err != nil {
		return nil, err
	}
	ops := operations("", stored.Object, edited)
	if len(ops) == 0 {
		return nil, nil
	}
	if version := stored.GetResourceVersion(); version != "" { // a fake gives none
		ops = append(ops, operation{Op: "add", Path: "/metadata/resourceVersion", Value: version})
	}
	return json.Marshal(ops)
}

// contentOf returns the JSON of a whole duck.
func contentOf(obj Object) (map[string]any, error) {
	if v := reflect.ValueOf(obj); v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, fmt.Errorf("expected a pointer to a duck, found nil or a value (%T)", obj)
	}
	if status := Failure(obj); status != nil {
		return nil, fmt.Errorf("%w, so %w", &apierrors.StatusError{ErrStatus: *status}, ErrIncomplete)
	}
	if IsStub(obj) {
		return nil, fmt.Errorf("%q is a stub, so %w; read it with Get first", obj.GetName(), ErrIncomplete)
	}
	return toMap(obj)
}

func toMap(value any) (content map[string]any, err error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(raw, &content)
	return content, err
}

func checkIdentity(stored *unstructured.Unstructured, before, after Object) error {
	identity := func(o Object) [3]string { return [3]string{o.GetNamespace(), o.GetName(), string(o.GetUID())} }
	switch {
	case stored == nil:
		return errors.New("the stored object is nil")
	case identity(before) != identity(after):
		return errors.New("a patch cannot change an object's namespace, name or uid")
	case identity(stored) == identity(before) && stored.GetResourceVersion() == before.GetResourceVersion():
		return nil
	}
	gk := stored.GroupVersionKind().GroupKind()
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: metav1.StatusReasonConflict,
		Message: fmt.Sprintf("%s %q is not as it was read (resourceVersion %q, now %q); read it again",
			gk, before.GetName(), before.GetResourceVersion(), stored.GetResourceVersion()),
		Details: &metav1.StatusDetails{Group: gk.Group, Kind: gk.Kind, Name: before.GetName()},
	}}
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// operations sets each changed member of the root and of metadata whole. Such a
// patch applies to any later version of the object too, so the server gets as
// far as comparing resourceVersions. A deeper path could fail first, with a 422
// in place of the Conflict, and a merge patch would drop the nulls in lists.
func operations(parent string, stored, edited map[string]any) []operation {
	var ops []operation
	for _, name := range namesIn(stored, edited) {
		path := parent + "/" + pointerEscaper.Replace(name)
		was, had := stored[name]
		now, has := edited[name]
		switch {
		case had == has && reflect.DeepEqual(was, now):
		case path == "/metadata":
			ops = append(ops, operations(path, jsonas.Object(was), jsonas.Object(now))...)
		case has:
			ops = append(ops, operation{Op: "add", Path: path, Value: now})
		default: // removing fails if the member has gone meanwhile
			ops = append(ops, operation{Op: "add", Path: path}, operation{Op: "remove", Path: path})
		}
	}
	return ops
}

func namesIn(a, b map[string]any) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}
