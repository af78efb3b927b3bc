// Package printable keeps text from a cluster or a file from acting on a terminal.
package printable

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isActive reports whether a terminal may act on r, or reorder text because of it.
func isActive(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line returns s on one line, with control characters written as Go escapes.
func Line(s string) string { return escape(s, isActive) }

// Text is Line, but keeps newlines and tabs.
func Text(s string) string {
	return escape(s, func(r rune) bool { return r != '\n' && r != '\t' && isActive(r) })
}

func escape(s string, needed func(rune) bool) string {
	s = strings.ToValidUTF8(s, string(utf8.RuneError))
	if !strings.ContainsFunc(s, needed) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if needed(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// JSON escapes the control characters that encoding/json leaves in strings. The
// result has the same meaning.
func JSON(data []byte) []byte {
	needed := func(r rune) bool { return r >= 0x7f && isActive(r) }
	// Most JSON is ASCII, and bytes are tested much faster than runes.
	if at := slices.IndexFunc(data, func(b byte) bool { return b >= 0x7f }); at < 0 || !bytes.ContainsFunc(data[at:], needed) {
		return data
	}
	var out []byte
	for _, r := range string(data) {
		if needed(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
