package refs

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/duckwatch/duckwatch/internal/jsonas"
)

const (
	withheld = "(value)"
	// A value shorter than minBare is withheld only in quotes. Elsewhere it cannot
	// be told from the words and limits of the message.
	minBare = 4
)

// values are what an object holds, in each spelling that a message may have,
// longest first. Validators and webhooks word their messages freely, so only
// knowing the values finds them all.
type values []string

// valuesOf leaves out what names the objects.
func valuesOf(objects ...map[string]any) (all values) {
	var names []any
	for _, obj := range objects {
		names = append(names, valueAt(obj, "metadata", "name"), valueAt(obj, "metadata", "namespace"))
		for name, member := range obj {
			switch name {
			case "apiVersion", "kind":
			case "metadata":
				all.add(jsonas.Object(member)["labels"])
				all.add(jsonas.Object(member)["annotations"])
			default:
				all.add(member)
			}
		}
	}
	all = slices.DeleteFunc(all, func(v string) bool { return slices.Contains(names, any(v)) })
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

func (all *values) add(value any) {
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			all.add(member)
		}
	case []any:
		for _, item := range v {
			all.add(item)
		}
	case int64, float64:
		*all = append(*all, fmt.Sprint(v))
	case string:
		inGo := strconv.Quote(v)
		inJSON, _ := json.Marshal(v) // a string always encodes
		*all = append(*all, v, inGo[1:len(inGo)-1], string(inJSON[1:len(inJSON)-1]))
		if decoded, err := base64.StdEncoding.DecodeString(v); err == nil && utf8.Valid(decoded) {
			*all = append(*all, string(decoded))
		}
	}
}

var quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)+"|\B'[^']+'\B`)

// removeFrom withholds each value, and each quoted part of one.
func (all values) removeFrom(text string) string {
	text = quotation.ReplaceAllStringFunc(text, func(quoted string) string {
		inner := quoted[1 : len(quoted)-1]
		if slices.ContainsFunc(all, func(v string) bool { return v == inner || len(inner) >= minBare && strings.Contains(v, inner) }) {
			return withheld
		}
		return quoted
	})
	for _, v := range all {
		if len(v) >= minBare {
			text = removeWord(text, v)
		}
	}
	return text
}

// removeWord passes over word where it is only a part of a longer one.
func removeWord(text, word string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		if !found {
			return out.String() + text
		}
		out.WriteString(before)
		if runsInto(before, word) || runsInto(word, after) {
			out.WriteString(word)
		} else {
			out.WriteString(withheld)
		}
		text = after
	}
}

func runsInto(a, b string) bool {
	isLetter := func(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
	return a != "" && b != "" && isLetter(a[len(a)-1]) && isLetter(b[0])
}
