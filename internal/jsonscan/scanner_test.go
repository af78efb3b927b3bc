package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

// FuzzSyntax holds the scanner to encoding/json's idea of valid JSON and of a
// string's value, however the bytes arrive.
func FuzzSyntax(f *testing.F) {
	for _, seed := range []string{
		`{}`, `[]`, ` { "a" : [ 1 , -2.5e+3 , true , false , null ] } `, `"plain text longer than a word"`,
		`"\u00e9\n\"\\\/"`, `"\ud83e\udd86"`, `"\ud83e"`, "\"\xff\xfe\"", "\"tab\there\"", `"\x"`, `"\u12g4"`,
		`{"a":{"b":[{},[],0,12,"\"\\\n",true,false,null]},"c":{}}`, `{"a":[1}}`, `{"a":1]`, `{"a":1,2}`, `["a":1]`, `1.5`, `2e3`,
		strings.Repeat(`{"a":[`, 40) + strings.Repeat(`]}`, 40), strings.Repeat(`[`, 70) + strings.Repeat(`]`, 69) + `}`,
		`{"a":}`, `{"a" 1}`, `{a:1}`, `{"a":1,}`, `[1,]`, `[1 2]`, `[}`, `01`, `1.`, `-`, `1e`, `+1`, `tru`, `nul`, "\x00", "[\x00]", ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		input := append(append([]byte("["), value...), ']')
		for _, r := range []io.Reader{bytes.NewReader(input), iotest.OneByteReader(bytes.NewReader(input)), iotest.DataErrReader(bytes.NewReader(input))} {
			s := New(r)
			raw := s.Raw()
			if got, want := len(raw) == len(bytes.TrimRight(input, " \t\r\n")), json.Valid(input); got != want {
				t.Fatalf("%q: valid = %v (%v), want %v", input, got, s.Err(), want)
			}
		}
		var want string
		if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &want) == nil {
			if got := string(New(bytes.NewReader(value)).String()); got != want {
				t.Fatalf("%q: String() = %q, want %q", value, got, want)
			}
		}
	})
}

// endless yields one byte for ever, and counts.
type endless struct {
	b    byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	e.read += copy(p, bytes.Repeat([]byte{e.b}, len(p)))
	return len(p), nil
}

func TestLimitsStopEndlessInput(t *testing.T) {
	for name, tc := range map[string]struct {
		prefix string
		filler byte
		want   error
	}{
		"a string":   {`{"a":"`, 'x', errTooLarge},
		"a number":   {`{"a":`, '1', errTooLarge},
		"whitespace": {`{`, ' ', errTooLarge},
		"nesting":    {`{"a":`, '[', errTooDeep},
	} {
		t.Run(name, func(t *testing.T) {
			filler := &endless{b: tc.filler}
			s := New(io.MultiReader(strings.NewReader(tc.prefix), filler))
			s.Skip()
			if !errors.Is(s.Err(), tc.want) || filler.read > 2*MaxSize {
				t.Errorf("after %d bytes: %v, want %v", filler.read, s.Err(), tc.want)
			}
		})
	}
}

func TestLimitsAreExactAndPerUnit(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	sized := func(n int) string { return `"` + strings.Repeat("x", n-2) + `"` }
	for name, tc := range map[string]struct {
		item string
		want error
	}{
		"deepest": {nested(MaxDepth), nil}, "too deep": {nested(MaxDepth + 1), errTooDeep},
		"largest": {sized(MaxSize), nil}, "too large": {sized(MaxSize + 1), errTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(strings.NewReader("[" + tc.item + "," + tc.item + "]"))
			for range s.Elements() {
				s.Begin()
				s.Skip()
				s.Begin()
			}
			if !errors.Is(s.Err(), tc.want) {
				t.Errorf("Err() = %v, want %v", s.Err(), tc.want)
			}
		})
	}
}

func TestBufferStaysSmallOverALongStream(t *testing.T) {
	item := `{"name":"` + strings.Repeat("x", 1000) + `"}`
	large := `"` + strings.Repeat("x", 2*idleBuffer) + `"`
	s := New(io.MultiReader(strings.NewReader(large), strings.NewReader(strings.Repeat(item, 5000))))
	s.Skip()
	for range 5000 {
		s.Begin()
		s.Skip()
		s.Rewind()
		if diff := cmp.Diff(item, string(s.Raw())); diff != "" {
			t.Fatal(diff)
		}
	}
	if cap(s.buf) != busyBuffer {
		t.Errorf("the buffer holds %d bytes, want %d", cap(s.buf), busyBuffer)
	}
}
