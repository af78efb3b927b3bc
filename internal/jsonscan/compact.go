package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// Most of an API object is skipped, and a server writes it in a narrow subset
// of JSON. The functions here read that subset from memory, without the
// Scanner's bookkeeping. They give up on anything else, valid or not: white
// space, a fraction, a \u escape, or the end of the buffer.

// compactDepth is how many levels fit in the bits of one word.
const compactDepth = 64

// skipCompact returns the end of the value that starts at b[i], or -1.
func skipCompact(b []byte, i int) int {
	var inObject uint64 // a bit for each open level, the innermost lowest
	depth := 0
	for {
		if inObject&1 != 0 {
			if i = skipString(b, i); !at(b, i, ':') {
				return -1
			}
			i++
		}
		if at(b, i, '{') || at(b, i, '[') {
			const toCloser = '}' - '{' // and ']' - '['
			opener := b[i]
			if i++; !at(b, i, opener+toCloser) {
				if depth++; depth == compactDepth {
					return -1
				}
				if inObject <<= 1; opener == '{' {
					inObject |= 1
				}
				continue
			}
			i++
		} else if i = skipScalar(b, i); i < 0 {
			return -1
		}
		for ; depth > 0 && !at(b, i, ','); depth, inObject, i = depth-1, inObject>>1, i+1 {
			if !at(b, i, "]}"[inObject&1]) {
				return -1
			}
		}
		if depth == 0 {
			return i
		}
		i++
	}
}

func at(b []byte, i int, c byte) bool { return uint(i) < uint(len(b)) && b[i] == c }

func skipScalar(b []byte, i int) int {
	if at(b, i, '"') {
		return skipString(b, i)
	}
	end := i
	for end < len(b) && b[end]-'0' <= 9 {
		end++
	}
	if end > i {
		if end == len(b) || b[end] == '.' || b[end] == 'e' || b[end] == 'E' || (b[i] == '0' && end > i+1) {
			return -1
		}
		return end
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if end = i + len(word); end <= len(b) && string(b[i:end]) == word {
			return end
		}
	}
	return -1
}

func skipString(b []byte, i int) int {
	if !at(b, i, '"') {
		return -1
	}
	for i++; ; i += 2 {
		if i = plainUntil(b, i, 0); at(b, i, '"') {
			return i + 1
		}
		if !at(b, i, '\\') || (!at(b, i+1, '"') && !at(b, i+1, '\\') && !at(b, i+1, 'n')) {
			return -1
		}
	}
}

const (
	ones     = 0x0101010101010101
	nonASCII = 0x8080808080808080
)

// plainUntil returns the offset, from i on, of the first quote, backslash or
// control character, or len(b). With also set to nonASCII it stops at those
// bytes too. It tests eight bytes at a time.
func plainUntil(b []byte, i int, also uint64) int {
	for ; i+8 <= len(b); i += 8 {
		w := binary.LittleEndian.Uint64(b[i:])
		// Subtracting sets a byte's high bit when it was below the subtrahend.
		// Borrows spoil only the bytes after the first hit.
		below := (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)
		if hits := (below &^ w & nonASCII) | (w & also); hits != 0 {
			return i + bits.TrailingZeros64(hits)/8
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' && b[i]&byte(also) == 0 {
		i++
	}
	return i
}
