package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// decodeYAML reads as kubectl does, after a look at the syntax tree for what
// that would lose without a word, or expand without limit.
func decodeYAML(data []byte) ([]any, error) {
	count, size := 0, 0
	sizes := map[*yaml.Node]int{}
	for parser := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := parser.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, withLikelyCause(err, data)
		}
		n, err := measure(&document, sizes)
		if err != nil {
			return nil, err
		}
		if size += n; size > MaxSize {
			return nil, fmt.Errorf("with its aliases expanded, %w", errTooLarge)
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			count++
		}
	}
	documents, err := decodeAll(utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(data)))
	if err == nil && len(documents) != count {
		return nil, errors.New("its documents are not separated by lines of --- that end in LF or CRLF")
	}
	return documents, err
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

// measure returns the expanded size of n, up to just over MaxSize, and refuses
// a repeated key. anchored holds the sizes of the nodes that aliases can name.
func measure(n *yaml.Node, anchored map[*yaml.Node]int) (int, error) {
	if n.Kind == yaml.AliasNode {
		return anchored[n.Alias], nil
	}
	size := 1 + len(n.Value)
	var lines map[string]int
	if n.Kind == yaml.MappingNode {
		lines = map[string]int{}
	}
	for i, child := range n.Content {
		if lines != nil && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if first, ok := lines[child.Value]; ok {
				return 0, fmt.Errorf("yaml: line %d: key %q is already set on line %d; remove one, or separate two objects with ---", child.Line, child.Value, first)
			}
			lines[child.Value] = child.Line
		}
		childSize, err := measure(child, anchored)
		if err != nil {
			return 0, err
		}
		size = min(size+childSize, MaxSize+1)
	}
	if n.Anchor != "" {
		anchored[n] = size
	}
	return size, nil
}
