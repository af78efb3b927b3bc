package layout

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheImageIsSentEveryPackageThatItBuilds(t *testing.T) {
	text, err := os.ReadFile("../../.dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Fields(string(text))
	for _, dependency := range goList(t, "-deps", module+"cmd/duckwatch") {
		folder, isOurs := strings.CutPrefix(dependency, module)
		if isOurs && !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix("!"+folder+"/", line+"/") }) {
			t.Errorf(".dockerignore leaves out %s", folder)
		}
	}
}
