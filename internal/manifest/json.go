package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/duckwatch/duckwatch/internal/jsonscan"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// asJSON returns data without the lines that start with # or //, which JSON
// cannot have, or nil if it does not start as a JSON object or list.
func asJSON(data []byte) []byte {
	var bare []byte
	started := false
	for line := range bytes.Lines(data) {
		switch text := bytes.TrimSpace(line); {
		case len(text) == 0, bytes.HasPrefix(text, []byte("#")), bytes.HasPrefix(text, []byte("//")):
			line = []byte("\n")
		case started:
		case text[0] == '{' || text[0] == '[':
			started, bare = true, append(make([]byte, 0, len(data)+1), bare...)
		default:
			return nil
		}
		bare = append(bare, line...)
	}
	if !started {
		return nil
	}
	return append(bare, '\n') // which ends a number
}

// errNotJSON is a fault of syntax, which syntaxError describes.
var errNotJSON = errors.New("it is not JSON")

type jsonBuilder struct {
	budget
	*jsonscan.Scanner
	strings plan.Decoder
}

func decodeJSON(data []byte) ([]any, error) {
	b := &jsonBuilder{Scanner: jsonscan.New(bytes.NewReader(data))}
	var documents []any
	for b.Peek() != 0 {
		document, err := b.build(1)
		if b.Err() != nil {
			return nil, errNotJSON
		} else if err != nil {
			return nil, fmt.Errorf("json: %w", err)
		}
		if document != nil {
			documents = b.add(documents, document)
		}
	}
	return documents, nil
}

func (b *jsonBuilder) build(depth int) (any, error) {
	b.Begin() // the scanner's limits are for one object of a cluster, not for a List
	if err := b.value(0, depth); err != nil {
		return nil, err
	}
	switch c := b.Peek(); c {
	case '{':
		return b.object(depth)
	case '[':
		list := []any{}
		for range b.Elements() {
			item, err := b.build(depth + 1)
			if err != nil {
				return nil, err
			}
			list = b.add(list, item)
		}
		return list, nil
	case '"':
		text := b.strings.Share(b.String())
		b.built += len(text)
		return text, nil
	case 't', 'f':
		b.Skip()
		return c == 't', nil
	case 'n':
		b.Skip()
		return nil, nil
	}
	return number(string(b.Raw()))
}

func (b *jsonBuilder) object(depth int) (any, error) {
	m := b.newMap()
	for name := range b.Members() {
		key := b.strings.Share(name)
		value, err := b.build(depth + 1)
		if err != nil {
			return nil, err
		}
		if first, repeated := m[key]; repeated && !reflect.DeepEqual(first, value) {
			return nil, fmt.Errorf("duplicate field %.100q has two different values; remove one", key)
		}
		b.set(m, key, value)
	}
	return m, nil
}

// number reads as apimachinery does: an int64 if it can be, and otherwise a float64.
func number(text string) (any, error) {
	if !strings.ContainsAny(text, ".eE") {
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return i, nil
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, errors.New("a number is out of range")
	}
	return f, nil
}

// syntaxError says where data stops being JSON, or returns nil.
func syntaxError(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	var err error
	for err == nil {
		err = d.Decode(new(json.RawMessage))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// A stream decoder counts its offset loosely, so parse alone the value that fails.
		at := d.InputOffset()
		if alone, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[at:], new(json.RawMessage))); ok {
			at += max(alone.Offset-1, 0)
		}
		return fmt.Errorf("json: line %d: %w", 1+bytes.Count(data[:at], []byte("\n")), syntax)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("json: it ends in the middle of an object")
	}
	return nil
}
