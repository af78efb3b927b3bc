package feed

import (
	"bufio"

	"github.com/duckwatch/duckwatch/internal/pack"
)

// A Text is a piece of a response, which may be held compressed until it is written.
type Text struct {
	block    pack.Block
	from, to int32
	tail     string
}

// Plain returns data as a Text, without copying it.
func Plain(data []byte) Text { return Text{block: pack.Block{Data: data}, to: int32(len(data))} }

// Len is how many bytes [Text.Write] writes.
func (t Text) Len() int { return int(t.to-t.from) + len(t.tail) }

// Write leaves any error in w, whose Flush returns it.
func (t Text) Write(w *bufio.Writer) {
	_, _ = w.Write(t.block.Expand(w.AvailableBuffer())[t.from:t.to])
	_, _ = w.WriteString(t.tail)
}
