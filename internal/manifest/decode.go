// Package manifest reads Kubernetes objects from files as people save them:
// YAML or JSON, several documents, Lists and JSON lines, in UTF-8 or UTF-16.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// MaxSize is the most that one file may hold, with its YAML aliases expanded.
// Nesting is limited to 10,000 levels by the decoders.
const MaxSize = 64 << 20

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB; split it", MaxSize>>20)

// Decode returns the objects in r, with Lists flattened and empty documents
// passed over. A document that is not an object adds to the error, and the
// others are still returned. After a syntax error, none are.
func Decode(r io.Reader) ([]*unstructured.Unstructured, error) {
	documents, err := Documents(r)
	if err != nil {
		return nil, err
	}
	var c collector
	for i, document := range documents {
		if items, isArray := document.([]any); isArray { // as jq .items writes
			document = map[string]any{"kind": "List", "items": items}
		}
		c.add(document, fmt.Sprintf("document %d", i+1))
	}
	return c.objects, errors.Join(c.errs...)
}

// Documents returns each document in r that is not empty, as untyped JSON.
func Documents(r io.Reader) ([]any, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	data, _, err = transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8")
	}

	var jsonErr error
	if bare := withoutCommentLines(data); utilyaml.IsJSONBuffer(bare) {
		documents, err := decodeAll(json.NewDecoder(bytes.NewReader(bare)))
		if err == nil {
			return documents, nil
		}
		jsonErr = locate(bare, err)
	}
	documents, err := decodeYAML(data)
	if err != nil {
		return nil, cmp.Or(jsonErr, err)
	}
	return documents, nil
}

// withoutCommentLines empties the lines that start with # or //, which JSON cannot have.
func withoutCommentLines(data []byte) []byte {
	bare := make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		if text := bytes.TrimSpace(line); bytes.HasPrefix(text, []byte("#")) || bytes.HasPrefix(text, []byte("//")) {
			line = []byte("\n")
		}
		bare = append(bare, line...)
	}
	return bare
}

type decoder interface{ Decode(into any) error }

func decodeAll(d decoder) ([]any, error) {
	var documents []any
	for {
		var raw json.RawMessage
		var document any
		err := d.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err == nil && len(raw) > 0 {
			var repeated []error
			repeated, err = kjson.UnmarshalStrict(raw, &document, kjson.DisallowDuplicateFields)
			err = cmp.Or(append(repeated, err)...)
		}
		if err != nil {
			return nil, err
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
}

// locate adds the line to a JSON error.
func locate(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// A stream decoder counts its offset loosely, so find the value that fails and parse it alone.
		d := json.NewDecoder(bytes.NewReader(data))
		for d.Decode(new(json.RawMessage)) == nil {
			continue
		}
		at := d.InputOffset()
		if alone, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[at:], new(json.RawMessage))); ok {
			at += max(alone.Offset-1, 0)
		}
		return fmt.Errorf("json: line %d: %w", 1+bytes.Count(data[:at], []byte("\n")), syntax)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("json: it ends in the middle of an object")
	}
	return fmt.Errorf("json: %w", err)
}

// maxErrors bounds what is said of a file that is something else altogether.
const maxErrors = 10

type collector struct {
	objects []*unstructured.Unstructured
	errs    []error
}

func (c *collector) fail(format string, args ...any) {
	if len(c.errs) < maxErrors {
		c.errs = append(c.errs, fmt.Errorf(format, args...))
	} else if len(c.errs) == maxErrors {
		c.errs = append(c.errs, errors.New("further errors are left out"))
	}
}

func (c *collector) add(document any, where string) {
	content, ok := document.(map[string]any)
	if !ok {
		c.fail("%s is %s, not a Kubernetes object", where, plan.Describe(document))
		return
	}
	obj := &unstructured.Unstructured{Object: content}
	items, hasItems := content["items"]
	list, isList := items.([]any)
	switch {
	case obj.GetKind() == "":
		c.fail("%s has no kind, so it is not a Kubernetes object", where)
	case !strings.HasSuffix(obj.GetKind(), "List") || (!hasItems && obj.GetKind() != "List"):
		c.objects = append(c.objects, obj)
	case !isList && items != nil:
		c.fail("the items of %s are %s, not a list", where, plan.Describe(items))
	default:
		where, _, _ = strings.Cut(where, ",") // of nested Lists, the innermost gives the item's number
		for i, item := range list {
			// The items of a built-in kind's list leave out their type.
			if m, ok := item.(map[string]any); ok && m["kind"] == nil && obj.GetKind() != "List" {
				m["apiVersion"], m["kind"] = obj.GetAPIVersion(), strings.TrimSuffix(obj.GetKind(), "List")
			}
			c.add(item, fmt.Sprintf("%s, item %d", where, i+1))
		}
	}
}
