package feed

import (
	"bufio"

	"github.com/klauspost/compress/s2"
)

// A Text is a piece of a response, which may be held compressed until it is written.
type Text struct {
	data []byte
	dict *s2.Dict // nil unless data is compressed
	tail string
}

// Plain returns data as a Text, without copying it.
func Plain(data []byte) Text { return Text{data: data} }

// Len is how many bytes [Text.Write] writes.
func (t Text) Len() int {
	if t.dict == nil {
		return len(t.data) + len(t.tail)
	}
	n, _ := s2.DecodedLen(t.data) // it was encoded here
	return n + len(t.tail)
}

// Write leaves any error in w, whose Flush returns it.
func (t Text) Write(w *bufio.Writer) {
	data := t.data
	if t.dict != nil {
		data, _ = t.dict.Decode(w.AvailableBuffer(), data) // it was encoded here
	}
	_, _ = w.Write(data)
	_, _ = w.WriteString(t.tail)
}
