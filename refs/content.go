package refs

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/jsonas"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// stated returns the JSON of a duck without the blanks that only its type puts
// there: nulls, and the empty strings and structs of fields that are not pointers.
func stated(obj duck.Object) (content map[string]any, err error) {
	raw, err := json.Marshal(obj)
	if err == nil {
		err = utiljson.Unmarshal(raw, &content)
	}
	dropBlanks(content, plan.Of(reflect.TypeOf(obj).Elem()))
	return content, err
}

func dropBlanks(value any, n *plan.Node) {
	switch n.Kind {
	case plan.Pointer:
		dropBlanks(value, n.Elem)
	case plan.Slice:
		for _, item := range jsonas.List(value) {
			dropBlanks(item, n.Elem)
		}
	case plan.Map:
		for _, member := range jsonas.Object(value) {
			dropBlanks(member, n.Elem)
		}
	case plan.Struct:
		object := jsonas.Object(value)
		for _, f := range n.Fields {
			member := object[f.Name]
			dropBlanks(member, f.Node)
			if member == nil || (isEmpty(member) && (f.Node.Kind == plan.String || f.Node.Kind == plan.Struct)) || isUnsetStruct(member, n, f) {
				delete(object, f.Name)
			}
		}
	default:
	}
}

// isUnsetStruct is true of the zero value of a struct that encodes itself, as a Duration
// or a Quantity does. encoding/json ignores omitempty for those.
func isUnsetStruct(member any, parent *plan.Node, f plan.Field) bool {
	field := parent.Type.FieldByIndex(f.Index)
	if field.Type.Kind() != reflect.Struct || f.Node.Kind == plan.Struct {
		return false
	}
	var zero any
	raw, err := json.Marshal(reflect.New(field.Type).Interface())
	return err == nil && utiljson.Unmarshal(raw, &zero) == nil && reflect.DeepEqual(member, zero) &&
		(zero == "" || strings.Contains(field.Tag.Get("json"), ",omitempty"))
}

// pathsIn adds the path of every member of value, as the server writes them in errors.
func pathsIn(value any, at *field.Path, into sets.Set[string]) sets.Set[string] {
	for name, member := range jsonas.Object(value) {
		pathsIn(member, at.Child(name), into.Insert(at.Child(name).String()))
	}
	for n, item := range jsonas.List(value) {
		pathsIn(item, at.Index(n), into)
	}
	return into
}

// untaken returns the paths at which a write asked for a change from stored to
// wanted, and the result still has what was stored. A list counts as one value.
//
// A removal counts only in metadata, or of a list whose parent stays: elsewhere, what
// comes back is the default.
func untaken(stored, wanted, result any, at *field.Path, removalCounts bool) (paths []string) {
	switch {
	case reflect.DeepEqual(stored, wanted):
	case jsonas.Object(wanted) != nil || (wanted == nil && jsonas.Object(stored) != nil):
		names := slices.AppendSeq(slices.Collect(maps.Keys(jsonas.Object(stored))), maps.Keys(jsonas.Object(wanted)))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			was := jsonas.Object(stored)[name]
			counts := removalCounts || (at == nil && name == "metadata") || (wanted != nil && jsonas.List(was) != nil)
			paths = append(paths, untaken(was, jsonas.Object(wanted)[name], jsonas.Object(result)[name], at.Child(name), counts)...)
		}
	case reflect.DeepEqual(result, stored) && (!covers(result, wanted) || (wanted == nil && removalCounts && !isEmpty(stored))):
		paths = []string{at.String()}
	}
	return paths
}

// covers reports whether result says all that wanted does, in the server's words:
// with defaults, without zero values, and with quantities in canonical form.
func covers(result, wanted any) bool {
	switch want := wanted.(type) {
	case nil:
		return true
	case map[string]any:
		for name, member := range want {
			if !covers(jsonas.Object(result)[name], member) {
				return false
			}
		}
		return true
	case []any:
		return slices.EqualFunc(jsonas.List(result), want, covers)
	}
	return result == wanted || (result == nil && reflect.ValueOf(wanted).IsZero()) || isSameQuantity(result, wanted)
}

func isSameQuantity(a, b any) bool {
	var pair struct{ A, B *resource.Quantity }
	// plan refuses the numbers that would take long to parse.
	return plan.Decode(map[string]any{"A": a, "B": b}, &pair) == nil && pair.A != nil && pair.A.Equal(*pair.B)
}

func valueAt(content map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	return value
}

func isEmpty(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String, reflect.Map, reflect.Slice:
		return v.Len() == 0
	default:
		return value == nil
	}
}

// hasNoValue is true of null, and of objects with nothing else in them.
func hasNoValue(value any) bool {
	object, isObject := value.(map[string]any)
	for _, member := range object {
		if !hasNoValue(member) {
			return false
		}
	}
	return isObject || value == nil
}
