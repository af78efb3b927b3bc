package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// test/serve runs the program against real services.
func TestMirror(t *testing.T) {
	type step struct {
		part int
		line string // or "" for a lost connection
	}
	object := func(part int, eventType, kind, uid string) step {
		return step{part, fmt.Sprintf(`{"type":%q,"object":{"apiVersion":"g/v1","kind":%q,"metadata":{"uid":%q}}}`, eventType, kind, uid)}
	}
	bookmark := func(part int, members string) step {
		return step{part, `{"type":"BOOKMARK","object":{` + members + `}}`}
	}
	shard := func(part int, text string) step {
		return bookmark(part, `"complete":true,"scope":{"shard":"`+text+`"}`)
	}
	lost, whole := step{}, bookmark(0, `"complete":true`)
	start := []step{object(0, "ADDED", "A", "a"), object(0, "ADDED", "B", "b"), object(1, "ADDED", "A", "c"), whole, bookmark(1, `"complete":true`)}

	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"a lost connection":          {[]step{lost}, "[a b c] false"},
		"deleted meanwhile":          {[]step{lost, object(0, "ADDED", "A", "a"), whole}, "[a c] true"},
		"one kind cannot be read":    {[]step{lost, bookmark(0, `"gaps":[{"group":"g","kind":"B"}]`)}, "[b c] false"},
		"and then it can":            {[]step{lost, bookmark(0, `"gaps":[{"group":"g","kind":"B"}]`), whole}, "[c] true"},
		"there may be more kinds":    {[]step{lost, bookmark(0, `"gaps":[{"message":"m"}]`)}, "[a b c] false"},
		"the caller may see less":    {[]step{lost, bookmark(0, `"complete":true,"restricted":true`)}, "[a b c] false"},
		"malformed":                  {[]step{{0, `{"type":"ERROR","object":{"code":422,"details":{"uid":"a"}}}`}}, "[b c] true"},
		"moved, with the news first": {[]step{object(1, "ADDED", "A", "a"), object(0, "DELETED", "A", "a")}, "[a b c] true"},
		"all shards":                 {[]step{shard(0, "0/2"), shard(1, "1/2")}, "[a b c] true"},
		"a shard is left out":        {[]step{shard(0, "0/3"), shard(1, "1/3")}, "[a b c] false"},
		"one shard twice":            {[]step{shard(0, "0/2"), shard(1, "0/2")}, "[a b c] false"},
		"shards by two keys":         {[]step{shard(0, "0/2"), shard(1, `1/2","shardBy":"namespace`)}, "[a b c] false"},
		"shards of two divisions":    {[]step{shard(0, "0/2"), shard(1, "1/3")}, "[a b c] false"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(2, &strings.Builder{})
			for _, s := range slices.Concat(start, test.steps) {
				var e event
				if s.line == "" {
					m.parts[s.part].disconnected()
				} else if err := json.Unmarshal([]byte(s.line), &e); err != nil {
					t.Fatal(err)
				} else if err := m.parts[s.part].apply(e); err != nil {
					t.Fatal(err)
				}
			}
			if got := fmt.Sprint(slices.Sorted(maps.Keys(m.objects)), m.isComplete()); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
