package manifest

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestWhatIsBuiltIsLimited(t *testing.T) {
	chain := func(levels int, inner string) string {
		return strings.Repeat("[", levels) + inner + strings.Repeat("]", levels)
	}
	for name, test := range map[string]struct{ text, want string }{
		"nodes":            {"a: [" + strings.Repeat("1,", maxNodes) + "]", "limit of 3500000 YAML keys and values"},
		"aliases of maps":  {"a: &a [" + strings.Repeat("{b: 1},", 1000) + "]\nb: [" + strings.Repeat("*a,", 1000) + "]", "limit of 64 MiB in memory"},
		"depth by aliases": {"a: &a " + chain(6000, "") + "\nb: " + chain(6000, "*a"), "limit of 10000 levels"},
		"one object":       {`{"kind": "A", "a": [` + strings.Repeat("1,", maxValues) + "1]}", "limit of 250000 values"},
		"objects":          {strings.Repeat(`{"kind": "A"}`, maxObjects+1), "limit of 100000 objects"},
		"small maps":       {strings.Repeat(strings.Repeat(`{"":`, 1000)+"1"+strings.Repeat("}", 1000), 1300), "limit of 400 MiB in memory"},
	} {
		if objects, err := Decode(strings.NewReader(test.text)); err == nil || !strings.Contains(err.Error(), test.want) || objects != nil {
			t.Errorf("%s: %d objects, %v; want %q", name, len(objects), err, test.want)
		}
	}
}

func countNodes(n *yaml.Node) int {
	count := 1
	for _, child := range n.Content {
		count += countNodes(child)
	}
	return count
}

func TestMostNodesIsAnUpperBound(t *testing.T) {
	pieces := []string{"a", "a", `"b"`, ":", ": ", "-", "- ", "?", "? ", ",", ",", "[", "]", "{", "}", "\n", "\n  ", " ", "&x", "*x", "!t ", "\u2028", "\u0085"}
	random, parsed := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		var unit string
		for range 1 + random.IntN(5) {
			unit += pieces[random.IntN(len(pieces))]
		}
		for _, ends := range [][2]string{{}, {"[&x a,", "]"}, {"{&x a,", "}"}} {
			text := []byte(ends[0] + strings.Repeat(unit, 8) + ends[1])
			var tree yaml.Node
			if yaml.NewDecoder(bytes.NewReader(text)).Decode(&tree) != nil {
				continue
			}
			const documentAndRoot = 2
			if parsed++; countNodes(&tree) > mostNodes(text)+documentAndRoot {
				t.Fatalf("%q has %d nodes, and the bound is %d", text, countNodes(&tree), mostNodes(text))
			}
		}
	}
	if parsed < 5000 {
		t.Errorf("only %d texts were YAML", parsed)
	}
}
