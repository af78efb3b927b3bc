package cli

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// A palette colours the words of a verdict. The zero value leaves them plain.
type palette bool

func paletteFor(w io.Writer) palette { return terminalWidth(w) > 0 && os.Getenv("NO_COLOR") == "" }

const green, yellow, red = "32", "33", "31"

var colours = map[string]string{
	string(duck.StateReady): green, string(duck.Conforms): green,
	string(duck.StateNotReady): yellow, string(duck.FitUnknown): yellow, string(duck.FitPruned): yellow,
	string(duck.Malformed): red, string(duck.FitClashes): red,
	string(duck.Healthy): green, string(duck.Progressing): yellow, string(duck.Suspended): yellow, string(duck.Terminating): yellow,
	string(duck.Degraded): red, string(duck.Failed): red,
}

func (p palette) paint(word string) string {
	if colour, ok := colours[word]; ok && bool(p) {
		return "\x1b[" + colour + "m" + word + "\x1b[0m"
	}
	return word
}

// A table aligns rows as kubectl does. Its columns keep their widths from one
// write to the next, and only grow.
type table struct {
	out      io.Writer
	headings []string
	indent   string
	// painted is the heading of the column that holds verdicts.
	painted   string
	noHeaders bool
	// reserved is the least width of some columns, for rows yet to come.
	reserved map[string]int

	palette palette
	widths  []int
}

const columnGap = 3

// write prints rows, whose cells may hold any text. The headings come with the
// first and, on a terminal, again whenever a column has had to move.
func (t *table) write(rows ...[]string) error {
	if len(rows) == 0 {
		return nil
	}
	first := t.widths == nil
	if first {
		t.palette = paletteFor(t.out)
		t.widths = mapped(t.headings, func(h string) int { return t.reserved[h] })
		if !t.noHeaders {
			t.widen(t.headings)
		}
	}
	moved := t.widen(rows...)
	if !t.noHeaders && (first || (moved && terminalWidth(t.out) > 0)) {
		rows = append([][]string{t.headings}, rows...)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = t.format(row)
	}
	return writeLines(t.out, lines...)
}

// widen makes room for rows, and reports whether that moved a column.
func (t *table) widen(rows ...[]string) (moved bool) {
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if width := min(utf8.RuneCountInString(printable.Line(cell)), maxPadding); width > t.widths[i] {
				t.widths[i], moved = width, true
			}
		}
	}
	return moved
}

// maxPadding keeps one enormous cell from widening every other row.
const maxPadding = 120

func (t *table) format(row []string) string {
	var line strings.Builder
	line.WriteString(t.indent)
	for i, cell := range row {
		cell = printable.Line(cell)
		padding := max(t.widths[i]-utf8.RuneCountInString(cell), 0) + columnGap
		if t.headings[i] == t.painted {
			cell = t.palette.paint(cell)
		}
		line.WriteString(cell + strings.Repeat(" ", padding))
	}
	return strings.TrimRight(line.String(), " ")
}
