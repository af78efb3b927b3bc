package cli

import (
	"strings"
	"testing"
)

func TestColourDoesNotMoveAColumn(t *testing.T) {
	var out strings.Builder
	tab := table{out: &out, headings: []string{"NAME", "STATE", "AGE"}, painted: "STATE"}
	if err := tab.write([]string{"ready", "not-ready", "1s"}); err != nil {
		t.Fatal(err)
	}
	tab.palette = true
	if err := tab.write([]string{"ready", "ready", "2s"}); err != nil {
		t.Fatal(err)
	}
	want := "NAME    STATE       AGE\nready   not-ready   1s\nready   \x1b[32mready\x1b[0m       2s\n"
	if out.String() != want {
		t.Errorf("got %q\nwant %q", out.String(), want)
	}
}
