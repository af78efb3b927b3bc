package manifest

import (
	"fmt"

	"github.com/duckwatch/duckwatch/internal/jsonscan"
)

// A few bytes of text can stand for hundreds in memory, so these limits are on
// what is built from a file as well as on its size.
const (
	// MaxSize is the most text that one file may hold.
	MaxSize = 64 << 20
	// maxBuilt bounds the memory of a file's values, and maxAliased the part of
	// it that YAML aliases repeat.
	maxBuilt   = 400 << 20
	maxAliased = 64 << 20
	// maxNodes bounds the YAML library's syntax tree, at about 180 bytes a node.
	maxNodes = 3_500_000
	// maxObjects and maxValues, which is for one object, bound what commands go
	// on to build.
	maxObjects = 100_000
	maxValues  = 250_000
)

// A limitError names a limit that a file is past.
type limitError struct{ error }

func limitf(format string, limit int) error { return limitError{fmt.Errorf(format, limit)} }

var (
	errTooLarge       = limitf("it is larger than the limit of %d MiB; split it", MaxSize>>20)
	errTooMuchBuilt   = limitf("its values take more than the limit of %d MiB in memory; split it", maxBuilt>>20)
	errTooMuchAliased = limitf("with its aliases expanded, it grows by more than the limit of %d MiB in memory", maxAliased>>20)
	errTooManyNodes   = limitf("by its punctuation, it has more than the limit of %d YAML keys and values; split it, or use JSON", maxNodes)
	errTooManyObjects = limitf("it holds more than the limit of %d objects; split it", maxObjects)
	errTooDeep        = limitf("it has exceeded max depth, the limit of %d levels", jsonscan.MaxDepth)
)

// A budget estimates the memory of the values built so far, in bytes.
type budget struct{ built int }

// What Go spends on each part of an untyped value, with room to grow.
const (
	costOfValue  = 24
	costOfItem   = 24
	costOfMap    = 24
	costOfGroup  = 288 // a map's first eight members
	costOfMember = 80  // each one after those
)

// value accounts for one value, whose text has this length, at this depth.
func (b *budget) value(length, depth int) error {
	switch b.built += costOfValue + length; {
	case b.built > maxBuilt:
		return errTooMuchBuilt
	case depth > jsonscan.MaxDepth:
		return errTooDeep
	}
	return nil
}

func (b *budget) newMap() map[string]any {
	b.built += costOfMap
	return map[string]any{}
}

func (b *budget) set(m map[string]any, key string, value any) {
	switch b.built += len(key); {
	case len(m) == 0:
		b.built += costOfGroup
	case len(m) >= 8:
		b.built += costOfMember
	}
	m[key] = value
}

func (b *budget) add(list []any, value any) []any {
	b.built += costOfItem
	return append(list, value)
}

// mostNodes returns an upper bound on the size of data's syntax tree, which the
// YAML library builds whole before anything can look at it. Every node needs
// some punctuation. That within strings and comments is counted too.
func mostNodes(data []byte) (n int) {
	for i, c := range data {
		// Some line breaks are outside ASCII.
		beforeBlank := i+1 == len(data) || data[i+1] <= ' ' || data[i+1] > '~'
		switch c {
		case '-':
			if beforeBlank {
				n++
			}
		case ':':
			if beforeBlank || i == 0 || !isAlphanumeric(data[i-1]) {
				n += 2
			}
		case '[':
			n++
		case ',', '{', '?', '*', '&', '!':
			n += 2
		case '#': // the library keeps each comment, at some cost
			n += 3
		}
	}
	return n
}

func isAlphanumeric(c byte) bool {
	return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')
}

// countValues counts an untyped value and all those within it.
func countValues(value any) int {
	n := 1
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			n += countValues(member)
		}
	case []any:
		for _, item := range v {
			n += countValues(item)
		}
	}
	return n
}
