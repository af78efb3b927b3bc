// Package manifest reads Kubernetes objects from files as people save them:
// YAML or JSON, several documents, Lists and JSON lines, in UTF-8 or UTF-16.
// The logs that "kubectl cluster-info dump" puts between them are passed over.
package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/internal/plan"
)

// Decode returns the objects in r, with Lists flattened and empty documents
// passed over. A document that is not an object adds to the error, and the
// others are still returned. After a syntax error, or past a limit on the
// whole file, none are.
func Decode(r io.Reader) ([]*unstructured.Unstructured, error) { return Options{}.decode(r) }

func (o Options) decode(r io.Reader) ([]*unstructured.Unstructured, error) {
	documents, err := o.documents(r)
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
	if len(c.objects) > maxObjects {
		return nil, errTooManyObjects
	}
	return c.objects, errors.Join(c.errs...)
}

// Documents returns each document in r that is not empty, as untyped JSON.
func Documents(r io.Reader) ([]any, error) { return Options{}.documents(r) }

func (o Options) documents(r io.Reader) ([]any, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if data = withoutLogs(data); err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8")
	}

	bare := asJSON(data)
	if bare == nil {
		return o.decodeYAML(data)
	}
	documents, err := decodeJSON(bare)
	if !errors.Is(err, errNotJSON) {
		return documents, err
	}
	// YAML may start with a bracket too.
	if documents, err = o.decodeYAML(data); err == nil {
		return documents, nil
	}
	if _, ok := errors.AsType[limitError](err); ok {
		return nil, errors.Join(syntaxError(bare), err) // either may be what stands in the way
	}
	return nil, cmp.Or(syntaxError(bare), err)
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
		if countValues(content) > maxValues {
			c.fail("%s has more than the limit of %d values for one object", where, maxValues)
			return
		}
		c.objects = append(c.objects, obj)
	case !isList && items != nil:
		c.fail("the items of %s are %s, not a list", where, plan.Describe(items))
	default:
		where, _, _ = strings.Cut(where, ",") // of nested Lists, the innermost gives the item's number
		for i, item := range list {
			m, ok := item.(map[string]any)
			if !ok && len(c.errs) > maxErrors {
				continue // there may be millions, and nothing more will be said
			}
			// The items of a built-in kind's list leave out their type.
			if ok && m["kind"] == nil && obj.GetKind() != "List" {
				m["apiVersion"], m["kind"] = obj.GetAPIVersion(), strings.TrimSuffix(obj.GetKind(), "List")
			}
			c.add(item, fmt.Sprintf("%s, item %d", where, i+1))
		}
	}
}
