package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/jsonpath"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/kinds"
)

// An item is an object and its kind.
type item struct {
	// Cluster is "" unless the command names its clusters.
	Cluster string
	Kind    kinds.Kind
	Object  duck.Object
}

// with gives an object in JSON that stands for the item, with the item's cluster.
func (it item) with(object any) any {
	if it.Cluster == "" {
		return object
	}
	return inCluster{it.Cluster, object}
}

// name is the item's line for -o name.
func (it item) name() string {
	if it.Cluster == "" {
		return resourceName(it.Object)
	}
	return printable.Line(it.Cluster) + "\t" + resourceName(it.Object)
}

// rowOf gives an item in the form of the service's rows.
func rowOf(d *duck.Definition, it item) feed.Row {
	return feed.RowOf(d, it.Kind, it.Object, d.Judge(it.Object))
}

// A document is what a path is applied to: what the duck sees of an object, with
// the members of its row beside those.
type document map[string]any

func documentOf(d *duck.Definition, it item) document {
	seen := watchline.Item(it.Object)
	if duck.IsStandIn(it.Object) {
		seen = watchline.Metadata(it.Object)
	}
	doc := map[string]any{}
	for _, value := range []any{rowOf(d, it), it.with(seen)} {
		// What cannot be encoded has no members to show.
		if line, err := watchline.Marshal(value); err == nil {
			_ = utiljson.Unmarshal(line, &doc)
		}
	}
	return doc
}

// A fieldPath is a JSONPath, in which the braces and the first dot are optional.
type fieldPath struct {
	text string
	// plain has neither the braces nor the first dot.
	plain  string
	parsed *jsonpath.JSONPath
}

func parseFieldPath(text string) (fieldPath, error) {
	inner := strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "{"), "}"), "$")
	if inner == "" || strings.ContainsAny(inner, "{}") {
		return fieldPath{}, fmt.Errorf("%q is not a path, such as .metadata.name", text)
	}
	p := fieldPath{text, strings.TrimPrefix(inner, "."), jsonpath.New("path").AllowMissingKeys(true)}
	if err := p.parsed.Parse("{." + p.plain + "}"); err != nil {
		return p, fmt.Errorf("%q is not a path: %w", text, err)
	}
	return p, nil
}

// values finds nothing where the path does not suit the document, since the next
// may be of another kind.
func (p fieldPath) values(doc document) (values []any) {
	defer func() { _ = recover() }() // the JSONPath library reflects on nulls
	results, _ := p.parsed.FindResults(map[string]any(doc))
	for _, found := range slices.Concat(results...) {
		if value := found.Interface(); value != nil {
			values = append(values, value)
		}
	}
	return values
}

func (p fieldPath) cell(doc document) string {
	texts := mapped(p.values(doc), func(value any) string {
		if text, ok := value.(string); ok {
			return text
		}
		line, _ := watchline.Marshal(value) // it was decoded from JSON
		return strings.TrimSpace(string(line))
	})
	return cmp.Or(strings.Join(texts, ","), noValue)
}

type customColumn struct {
	heading string
	path    fieldPath
}

func parseCustomColumns(spec string) ([]customColumn, error) {
	var columns []customColumn
	for part := range strings.SplitSeq(spec, ",") {
		heading, text, ok := strings.Cut(part, ":")
		if !ok {
			return nil, errors.New("custom-columns needs HEADING:PATH for each column, as in custom-columns=NAME:.metadata.name,HEALTH:.health")
		}
		path, err := parseFieldPath(text)
		if err != nil {
			return nil, err
		}
		columns = append(columns, customColumn{strings.TrimSpace(heading), path})
	}
	return columns, nil
}

// A sortKey orders missing values first, then numbers and quantities, then text.
// A health counts as a number, the worst as the lowest.
type sortKey struct {
	class  int
	number float64
	text   string
}

// maxQuantity keeps out text such as 1e999999999, which takes long to parse.
const maxQuantity = 24

func sortKeyOf(p fieldPath, doc document) sortKey {
	if len(p.values(doc)) == 0 {
		return sortKey{}
	}
	text := p.cell(doc)
	if rank := slices.Index(healthNames, text); rank >= 0 && p.plain == "health" {
		return sortKey{1, float64(rank), text}
	}
	if len(text) <= maxQuantity && !strings.ContainsAny(text, "eE") && strings.ContainsAny(text, "0123456789") {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return sortKey{1, quantity.AsApproximateFloat64(), text}
		}
	}
	return sortKey{class: 2, text: text}
}

// sortBy keeps the order of items that are equal. It reports whether any has the path.
func sortBy(p fieldPath, d *duck.Definition, items []item) (found bool) {
	keys := make(map[duck.Object]sortKey, len(items))
	for _, it := range items {
		keys[it.Object] = sortKeyOf(p, documentOf(d, it))
		found = found || keys[it.Object].class > 0
	}
	slices.SortStableFunc(items, func(a, b item) int {
		x, y := keys[a.Object], keys[b.Object]
		return cmp.Or(cmp.Compare(x.class, y.class), cmp.Compare(x.number, y.number), cmp.Compare(x.text, y.text))
	})
	return found
}
