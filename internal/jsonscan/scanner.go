// Package jsonscan walks a JSON stream in place, so that a caller can decode
// the few members it wants and pass over the rest at the cost of reading them.
//
// It differs from a general tokenizer in keeping the current unit (one API
// object) in its buffer. A caller that meets something unusual can therefore
// rewind and hand the same bytes to a general decoder.
// A tokenizer would have to frame the object first, which scans every byte twice, and it
// stops at the first error where a verdict needs them all.
package jsonscan

import (
	"errors"
	"fmt"
	"io"
	"iter"
)

// The limits on one unit. They are those of client-go's watch reader and of
// the API server's JSON decoder.
const (
	MaxSize  = 16 << 20
	MaxDepth = 10000
)

const (
	// The buffer starts small, for the many watches that are quiet, and grows
	// to busyBuffer while reads keep filling it.
	initialBuffer = 16 << 10
	busyBuffer    = 128 << 10
	// A buffer that grew past idleBuffer is given up once it is empty, so one
	// large object does not cost a long watch its size for ever.
	idleBuffer = 1 << 20
)

// ErrInvalid is matched by every error that blames the content of the stream,
// as opposed to its delivery. No such error quotes the content.
var ErrInvalid = errors.New("invalid JSON")

var (
	errTooLarge = fmt.Errorf("%w: an object is larger than the limit of %d MiB", ErrInvalid, MaxSize>>20)
	errTooDeep  = fmt.Errorf("%w: an object is nested deeper than the limit of %d levels", ErrInvalid, MaxDepth)
)

// A Scanner reads JSON values and checks their syntax. Its first error is
// final: after it, every method does nothing and every loop ends.
//
// Returned slices alias the buffer and are valid until the next Begin.
type Scanner struct {
	r       io.Reader
	readErr error // what r returned along with its last bytes
	buf     []byte
	pos     int // the next byte to scan
	unit    int // where the current unit starts
	depth   int
	err     error
}

// New returns a Scanner that reads from r, never further than it must.
func New(r io.Reader) *Scanner {
	return &Scanner{r: r, buf: make([]byte, 0, initialBuffer)}
}

// Of returns a Scanner of a copy of data, which may end in a number.
func Of(data []byte) *Scanner {
	return &Scanner{buf: append(data[:len(data):len(data)], '\n'), readErr: io.EOF}
}

// Err returns the first error. A stream that ends gives io.ErrUnexpectedEOF.
func (s *Scanner) Err() error {
	if s.err == nil && s.pos-s.unit > MaxSize {
		s.fail(errTooLarge)
	}
	return s.err
}

// Begin starts a unit, to which the limits apply and Rewind returns.
// Offsets into the buffer move only here, so they are stable within a unit.
func (s *Scanner) Begin() {
	if s.Err() != nil {
		return
	}
	unread := s.buf[s.pos:]
	switch {
	case cap(s.buf) > idleBuffer && len(unread) < initialBuffer:
		s.buf, s.pos = append(make([]byte, 0, initialBuffer), unread...), 0
	case len(s.buf) == cap(s.buf) && cap(s.buf) < busyBuffer:
		s.buf, s.pos = append(make([]byte, 0, 2*cap(s.buf)), unread...), 0
	case cap(unread) < cap(s.buf)/8 || len(unread) < 8:
		s.buf, s.pos = append(s.buf[:0], unread...), 0
	}
	s.unit, s.depth = s.pos, 0
}

// Rewind returns to the start of the unit.
func (s *Scanner) Rewind() {
	if s.Err() == nil {
		s.pos, s.depth = s.unit, 0
	}
}

// Peek returns the first byte of the next token, or 0 after an error.
func (s *Scanner) Peek() byte {
	if s.pos < len(s.buf) && s.buf[s.pos] > ' ' {
		return s.buf[s.pos]
	}
	return s.peekPastSpace()
}

func (s *Scanner) peekPastSpace() byte {
	for ; s.have(1); s.pos++ {
		if c := s.buf[s.pos]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// Members reads an object and yields each key, decoded. The loop's body must
// consume the member's value.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.next('}') {
			key := s.String()
			if !s.expect(':') || !yield(key) {
				return
			}
		}
	}
}

// Elements reads an array and yields each index. The loop's body must consume
// the element.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, more := 0, s.open('[', ']'); more; i, more = i+1, s.next(']') {
			if !yield(i) {
				return
			}
		}
	}
}

// Raw consumes the next value and returns its text, or nil after an error.
func (s *Scanner) Raw() []byte {
	s.Peek()
	start := s.pos
	s.Skip()
	if s.Err() != nil {
		return nil
	}
	return s.buf[start:s.pos:s.pos]
}

// Skip consumes the next value.
func (s *Scanner) Skip() {
	if end := skipCompact(s.buf, s.pos); end >= 0 && s.depth+compactDepth <= MaxDepth {
		s.pos = end
		return
	}
	s.skip()
}

// skip never returns to skipCompact, which could scan each byte once per level.
func (s *Scanner) skip() {
	switch s.Peek() {
	case '"':
		s.scanString()
	case '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.scanString()
			s.expect(':')
			s.skip()
		}
	case '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.skip()
		}
	case 't':
		s.scanWord("true")
	case 'f':
		s.scanWord("false")
	case 'n':
		s.scanWord("null")
	default:
		s.scanNumber()
	}
}

// open enters an object or array and reports whether it holds anything.
func (s *Scanner) open(opener, closer byte) bool {
	if !s.expect(opener) {
		return false
	}
	if s.depth >= MaxDepth {
		s.fail(errTooDeep)
		return false
	}
	if s.Peek() == closer {
		s.pos++
		return false
	}
	s.depth++
	return s.err == nil
}

// next passes a comma, or else leaves the object or array.
func (s *Scanner) next(closer byte) bool {
	if at(s.buf, s.pos, ',') || s.Peek() == ',' {
		s.pos++
		return true
	}
	s.expect(closer)
	s.depth--
	return false
}

func (s *Scanner) expect(c byte) bool {
	if !at(s.buf, s.pos, c) && s.Peek() != c {
		s.failSyntax(fmt.Sprintf("%q", c))
		return false
	}
	s.pos++
	return true
}

// have reports whether n bytes are ready to scan, reading for them if need be.
func (s *Scanner) have(n int) bool {
	for len(s.buf)-s.pos < n {
		if !s.fill() {
			return false
		}
	}
	return true
}

func (s *Scanner) fill() bool {
	if errors.Is(s.readErr, io.EOF) {
		s.fail(io.ErrUnexpectedEOF)
	} else if s.readErr != nil {
		s.fail(s.readErr)
	}
	if s.Err() != nil {
		return false
	}
	if len(s.buf) == cap(s.buf) {
		s.buf = append(make([]byte, 0, 2*cap(s.buf)), s.buf...)
	}
	var n int
	n, s.readErr = s.r.Read(s.buf[len(s.buf):cap(s.buf)])
	s.buf = s.buf[:len(s.buf)+n]
	return true
}

func (s *Scanner) failSyntax(want string) {
	s.fail(fmt.Errorf("%w: expected %s at byte %d of a value", ErrInvalid, want, s.pos-s.unit))
}

// fail records the first error and leaves nothing to scan.
func (s *Scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.buf)
}
