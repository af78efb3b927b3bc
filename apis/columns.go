package apis

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/duckwatch/duckwatch/duck"
)

var columnTypes = []string{"boolean", "date", "integer", "number", "string"}

// pathColumn compiles a printer column, and returns the member that holds all it reads.
func pathColumn(c apiextensionsv1.CustomResourceColumnDefinition) (duck.Column, []string, error) {
	if c.Name == "" {
		return duck.Column{}, nil, errors.New("it needs a name")
	}
	if c.Type != "" && !slices.Contains(columnTypes, c.Type) {
		return duck.Column{}, nil, fmt.Errorf("type %q is none of %s", c.Type, strings.Join(columnTypes, ", "))
	}
	template := "{" + c.JSONPath + "}"
	reads, err := leadingFields(template)
	path := jsonpath.New(c.Name).AllowMissingKeys(true)
	if err == nil {
		err = path.Parse(template)
	}
	if err != nil {
		return duck.Column{}, nil, fmt.Errorf("jsonPath %q: %w", c.JSONPath, err)
	}

	var mu sync.Mutex // a JSONPath keeps state while it runs
	value := func(obj duck.Object) string {
		mu.Lock()
		defer mu.Unlock()
		return evaluate(path, obj.(*unstructured.Unstructured).Object)
	}
	return duck.Column{Name: c.Name, Wide: c.Priority > 0, Time: c.Type == "date", Value: value}, reads, nil
}

func leadingFields(template string) ([]string, error) {
	parsed, err := jsonpath.Parse("column", template)
	if err != nil {
		return nil, err
	}
	var names []string
	if list, ok := parsed.Root.Nodes[0].(*jsonpath.ListNode); ok && len(parsed.Root.Nodes) == 1 {
		for _, node := range list.Nodes {
			field, ok := node.(*jsonpath.FieldNode)
			if !ok || field.Value == "" {
				break
			}
			names = append(names, field.Value)
		}
	}
	if names == nil {
		return nil, errors.New("it must start with a field, as in .status.phase")
	}
	return names, nil
}

// evaluate joins the matches with commas. Data of a shape that the path does
// not expect gives an empty cell.
func evaluate(path *jsonpath.JSONPath, content map[string]any) (cell string) {
	defer func() {
		if recover() != nil { // the library reflects on nulls within a filter
			cell = ""
		}
	}()
	results, err := path.FindResults(content)
	if err != nil {
		return ""
	}
	var cells []string
	for _, result := range slices.Concat(results...) {
		switch v := result.Interface().(type) {
		case nil:
		case string:
			cells = append(cells, v)
		default:
			text, _ := json.Marshal(v) // it came from JSON
			cells = append(cells, string(text))
		}
	}
	return strings.Join(cells, ",")
}
