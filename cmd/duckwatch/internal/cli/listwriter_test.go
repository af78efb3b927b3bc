package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
)

func TestAListIsTheSameItemByItem(t *testing.T) {
	small := map[string]any{"name": "a", "text": strings.Repeat("folded at some width ", 9) + "\nand \x1b<more>\n\n", "none": []any{}}
	large := map[string]any{"first": "a", "none": []any{}, "problems": slices.Repeat([]any{small}, 5*runLength+1), "view": small}
	for _, format := range []string{formatJSON, formatRows, formatYAML, "jsonpath={.items[*].none}"} {
		for _, items := range [][]any{{}, {small}, {small, large, small}} {
			output := &outputFlags{format: format, formats: []string{formatJSON, formatRows, formatYAML}}
			var want, got strings.Builder
			if err := output.validate(); err != nil {
				t.Fatal(err)
			}
			whole := wholeList{"v1", "List", mapped(items, func(item any) json.RawMessage {
				raw, _ := watchline.Marshal(item)
				return raw
			})}
			if err := output.print(&want, whole); err != nil {
				t.Fatal(err)
			}
			if err := printList(&got, output, items); err != nil || got.String() != want.String() {
				t.Errorf("%s, %d items: %v; got %d bytes:\n%.600s\nwant %d:\n%.600s", format, len(items), err, got.Len(), &got, want.Len(), &want)
			}
			if format == formatYAML && len(items) > 1 && want.Len() < maxWhole {
				t.Errorf("the large item, of %d bytes, was not split", want.Len())
			}
		}
	}
}
