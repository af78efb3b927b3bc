package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// The library refuses this version by its name alone.
var version12 = regexp.MustCompile(`(?m)^(%YAML[ \t]+1\.)2\b`)

// decodeYAML gives the values that kubectl would. It builds them from the
// library's syntax tree, to see what that would lose without a word, or expand
// without limit.
func (o Options) decodeYAML(data []byte) ([]any, error) {
	if mostNodes(data) > maxNodes {
		return nil, errTooManyNodes
	}
	if bytes.Contains(data, []byte("%YAML")) {
		data = version12.ReplaceAll(data, []byte("${1}1"))
	}
	b := yamlBuilder{lastKeyWins: o.LastKeyWins, anchored: map[*yaml.Node]any{}}
	var documents []any
	for parser := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var tree yaml.Node
		if err := parser.Decode(&tree); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil && strings.Contains(err.Error(), "unknown anchor") { // whose name may be a password
			return nil, errors.New("yaml: a value starts with *, and no anchor has that name; put it in quotes")
		} else if err != nil {
			return nil, withLikelyCause(err, data)
		}
		document, err := b.build(tree.Content[0], 1)
		if err != nil {
			return nil, err
		}
		if document != nil {
			documents = b.add(documents, document)
		}
	}
}

// withLikelyCause points at what pasting leaves in a file, which is hard to
// see and which the parser's message does not name.
func withLikelyCause(err error, data []byte) error {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		switch text := bytes.TrimLeft(line, " "); {
		case bytes.HasPrefix(line, []byte("```")):
			return fmt.Errorf("%w (line %d is a Markdown fence)", err, number)
		case bytes.HasPrefix(text, []byte("\t")):
			return fmt.Errorf("%w (line %d is indented with a tab)", err, number)
		case bytes.HasPrefix(text, []byte("\u00a0")), bytes.Contains(text, []byte(":\u00a0")):
			return fmt.Errorf("%w (line %d has a no-break space)", err, number)
		}
	}
	return err
}

type yamlBuilder struct {
	budget
	lastKeyWins bool
	anchored    map[*yaml.Node]any
	aliased     int // the part of built that aliases added
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("yaml: line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

// build empties n as it goes, since the tree is larger than the value.
func (b *yamlBuilder) build(n *yaml.Node, depth int) (value any, err error) {
	if err := b.value(len(n.Value), depth); err != nil {
		return nil, err
	}
	switch n.Kind {
	case yaml.AliasNode:
		original, ok := b.anchored[n.Alias]
		if !ok {
			return nil, errorAt(n, "an alias is inside its own anchor")
		}
		before := b.built
		value, err = b.repeat(original, depth, before+maxAliased-b.aliased)
		b.aliased += b.built - before
	case yaml.MappingNode:
		value, err = b.mapping(n.Content, depth)
	case yaml.SequenceNode:
		value, err = b.sequence(n.Content, depth)
	default:
		value, err = scalar(n)
	}
	if n.Content = nil; n.Anchor != "" {
		b.anchored[n] = value
	}
	return value, err
}

func (b *yamlBuilder) sequence(nodes []*yaml.Node, depth int) ([]any, error) {
	list := make([]any, 0, len(nodes))
	for i, n := range nodes {
		item, err := b.build(n, depth+1)
		if err != nil {
			return nil, err
		}
		list, nodes[i] = b.add(list, item), nil
	}
	return list, nil
}

func (b *yamlBuilder) mapping(nodes []*yaml.Node, depth int) (map[string]any, error) {
	m, lines := b.newMap(), map[string]int{}
	for pair := range slices.Chunk(nodes, 2) {
		at := pair[0]
		key, err := b.key(at, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := b.build(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		clear(pair)
		switch line, repeated := lines[key]; {
		case at.Tag == "!!merge":
			if !b.merge(m, value) {
				return nil, errorAt(at, "<< takes a mapping or a list of them")
			}
			if err := b.value(0, depth); err != nil { // nested merges copy the same members again
				return nil, err
			}
		case !repeated, b.lastKeyWins && depth > 1:
			b.set(m, key, value)
			lines[key] = at.Line
		case !reflect.DeepEqual(m[key], value):
			return nil, errorAt(at, "key %.100q is already set on line %d, to another value; remove one, or separate two objects with ---", key, line)
		}
	}
	return m, nil
}

func (b *yamlBuilder) key(n *yaml.Node, depth int) (string, error) {
	key, err := b.build(n, depth)
	switch key := key.(type) {
	case string:
		return key, err
	case bool, int64:
		return fmt.Sprint(key), err
	case float64:
		return strconv.FormatFloat(key, 'g', -1, 32), err
	}
	return "", cmp.Or(err, errorAt(n, "a key must be a string, not %s", plan.Describe(key)))
}

// merge lets the first of several mappings win. As in kubectl, they also
// replace the keys that come before the <<.
func (b *yamlBuilder) merge(into map[string]any, value any) bool {
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range slices.Backward(sources) {
		members, ok := source.(map[string]any)
		if !ok {
			return false
		}
		for key, member := range members {
			b.set(into, key, member)
		}
	}
	return true
}

// repeat copies an anchor's value, so that no two objects share a map. It fails
// once the budget passes stop.
func (b *yamlBuilder) repeat(value any, depth, stop int) (_ any, err error) {
	text, _ := value.(string)
	if err := b.value(len(text), depth); err != nil {
		return nil, err
	} else if b.built > stop {
		return nil, errTooMuchAliased
	}
	switch v := value.(type) {
	case map[string]any:
		m := b.newMap()
		for key, member := range v {
			if member, err = b.repeat(member, depth+1, stop); err != nil {
				return nil, err
			}
			b.set(m, key, member)
		}
		return m, nil
	case []any:
		list := make([]any, 0, len(v))
		for _, item := range v {
			if item, err = b.repeat(item, depth+1, stop); err != nil {
				return nil, err
			}
			list = b.add(list, item)
		}
		return list, nil
	}
	return value, nil
}

// oldBooleans are those of YAML 1.1, which Kubernetes reads and the library does not.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func scalar(n *yaml.Node) (any, error) {
	if truth, ok := oldBooleans[n.Value]; ok && (n.Style == 0 || n.Tag == "!!bool") {
		return truth, nil
	}
	if n.Tag == "!!str" || n.Tag == "!!merge" || n.Tag == "!!timestamp" {
		return n.Value, nil
	}
	var value any
	if n.Decode(&value) != nil {
		return nil, errorAt(n, "the value is not what its tag %.100q says", n.Tag)
	}
	switch v := value.(type) {
	case nil, bool:
		return value, nil
	case int:
		return int64(v), nil
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, errorAt(n, "JSON has no infinity or NaN; put the value in quotes")
	}
	var plain any
	err = utiljson.Unmarshal(raw, &plain)
	return plain, err
}
