package duck

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// A path is a series of member names, in which eachItem enters a list.
type path []string

const eachItem = "[]"

// pathStep also matches ["a.b"], which is how a name that is not a plain word is written.
var pathStep = regexp.MustCompile(`\[\]|\["(?:[^"\\]|\\.)*"\]|[\w-]+`)

func parsePath(text string) (path, bool) {
	p := path(pathStep.FindAllString(text, -1))
	for i, step := range p {
		if name, err := strconv.Unquote(strings.Trim(step, "[]")); err == nil {
			p[i] = name
		}
	}
	return p, len(p) > 0 && p.String() == text
}

func (p path) String() string {
	var b strings.Builder
	for _, step := range p {
		if step != eachItem {
			step = plan.Path{plan.Member(step)}.String()
		}
		if b.Len() > 0 && step[0] != '[' {
			b.WriteByte('.')
		}
		b.WriteString(step)
	}
	return b.String()
}

func (p path) child(step string) path { return append(slices.Clip(p), step) }

// filled reports whether obj has a value at p, in any item of the lists on the way.
func (d *Definition) filled(obj Object, p path) bool {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return filledInContent(u.Object, p)
	}
	return filledInStruct(reflect.ValueOf(obj).Elem(), d.plan, p)
}

func filledInContent(value any, p path) bool {
	switch v := value.(type) {
	case map[string]any:
		if len(p) == 0 {
			return len(v) > 0
		}
		return filledInContent(v[p[0]], p[1:])
	case []any:
		if len(p) == 0 {
			return len(v) > 0
		}
		return p[0] == eachItem && slices.ContainsFunc(v, func(item any) bool { return filledInContent(item, p[1:]) })
	}
	return len(p) == 0 && value != nil && value != ""
}

func filledInStruct(v reflect.Value, n *plan.Node, p path) bool {
	switch {
	case n.Kind == plan.Pointer:
		if v.IsNil() {
			return false
		}
		kind := n.Elem.Kind
		zeroIsAValue := kind == plan.Bool || kind == plan.Int || kind == plan.Uint || kind == plan.Float
		return zeroIsAValue || filledInStruct(v.Elem(), n.Elem, p)
	case len(p) == 0 && (v.Kind() == reflect.Slice || v.Kind() == reflect.Map):
		return v.Len() > 0
	case len(p) == 0:
		return !v.IsZero()
	case n.Kind == plan.Slice:
		for i := range v.Len() {
			if filledInStruct(v.Index(i), n.Elem, p[1:]) {
				return true
			}
		}
		return false
	case n.Kind == plan.Map:
		member := v.MapIndex(reflect.ValueOf(p[0]).Convert(n.Type.Key()))
		return member.IsValid() && filledInStruct(member, n.Elem, p[1:])
	}
	field := n.Field(p[0]) // Define has followed the path
	member, err := v.FieldByIndexErr(field.Index)
	return err == nil && filledInStruct(member, field.Node, p[1:])
}
