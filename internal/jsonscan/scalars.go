package jsonscan

import (
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// String consumes a string and returns it decoded. As in encoding/json, what
// is not valid UTF-8 becomes U+FFFD.
func (s *Scanner) String() []byte {
	if start := s.pos + 1; at(s.buf, s.pos, '"') {
		if end := plainUntil(s.buf, start, nonASCII); at(s.buf, end, '"') {
			s.pos = end + 1
			return s.buf[start:end]
		}
	}
	s.Peek()
	start := s.pos
	escaped := s.scanString()
	if s.err != nil {
		return nil
	}
	if text := s.buf[start+1 : s.pos-1]; !escaped && utf8.Valid(text) {
		return text
	}
	// The syntax is checked, so an error only reports a replacement.
	text, _ := jsontext.AppendUnquote(nil, s.buf[start:s.pos])
	return text
}

// scanString consumes a string and reports whether it holds an escape.
func (s *Scanner) scanString() (escaped bool) {
	if !s.expect('"') {
		return false
	}
	for {
		s.pos = plainUntil(s.buf, s.pos, 0)
		if s.pos == len(s.buf) {
			if !s.fill() {
				return false
			}
			continue
		}
		switch s.buf[s.pos] {
		case '"':
			s.pos++
			return escaped
		case '\\':
			escaped = true
			s.scanEscape()
		default:
			s.failSyntax("no control character")
		}
	}
}

func (s *Scanner) scanEscape() {
	s.pos++
	if s.accept(`"\/bfnrt`) {
		return
	}
	const hex = "0123456789abcdefABCDEF"
	for _, set := range [...]string{"u", hex, hex, hex, hex} {
		if !s.accept(set) {
			s.failSyntax("a valid escape")
			return
		}
	}
}

func (s *Scanner) scanWord(word string) {
	if s.have(len(word)) && string(s.buf[s.pos:s.pos+len(word)]) == word {
		s.pos += len(word)
		return
	}
	s.failSyntax("a value")
}

func (s *Scanner) scanNumber() {
	s.accept("-")
	if !s.accept("0") {
		s.scanDigits()
	}
	if s.accept(".") {
		s.scanDigits()
	}
	if s.accept("eE") {
		s.accept("+-")
		s.scanDigits()
	}
}

func (s *Scanner) scanDigits() {
	start := s.pos
	for s.have(1) && s.buf[s.pos]-'0' <= 9 {
		s.pos++
	}
	if s.pos == start {
		s.failSyntax("a value")
	}
}

// accept consumes the next byte if it is in set.
func (s *Scanner) accept(set string) bool {
	if !s.have(1) || strings.IndexByte(set, s.buf[s.pos]) < 0 {
		return false
	}
	s.pos++
	return true
}
