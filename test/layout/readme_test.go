package layout

import (
	"os"
	"strings"
	"testing"
)

// make check-install runs the quickstart, and so the README's example with it.
func TestTheReadmeQuotesTheQuickstart(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile("../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	_, rest, _ := strings.Cut(read("README.md"), "```go")
	example, _, found := strings.Cut(rest, "```")
	if !found || !strings.Contains(read("examples/quickstart/main.go"), example) {
		t.Errorf("the quickstart does not hold the README's example: %s", example)
	}
}
