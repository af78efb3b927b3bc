package celrules

import (
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// How many bytes of text one step pays for. Many functions first turn text into runes.
const (
	bytesCompared = 1000
	bytesCopied   = 64
	bytesDecoded  = 10
)

// charge spends what a call may take, in time or in memory.
func (e *evaluation) charge(function string, operands []ref.Val) {
	first, last := operands[0], operands[len(operands)-1]
	switch function {
	case "":
	case loopRange:
		if first.Type() == types.MapType {
			e.spend(sizeOf(first) / 2) // its keys are copied, however soon the loop ends
		}
	case "strings.quote":
		e.spend(3 * lengthOf(first) / bytesDecoded)
	case operators.Index:
		e.spend(lengthOf(first) / bytesCopied) // an error quotes the key
	case overloads.Size:
		e.spend(lengthOf(first) / bytesDecoded)
	case overloads.Contains, operators.Add:
		e.spend((lengthOf(first) + lengthOf(last)) / bytesCopied)
	case overloads.StartsWith, overloads.EndsWith, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		e.spend(lengthOf(last) / bytesCompared)
	case operators.Equals, operators.NotEquals:
		if sizeOf(first) == sizeOf(last) && lengthOf(first) == lengthOf(last) && first.Type() == last.Type() {
			e.weigh(first, bytesCompared)
		}
	case operators.In, operators.OldIn:
		if weight := e.weigh(first, bytesCompared); last.Type() == types.ListType {
			e.spend(weight * sizeOf(last))
		}
	case "sets.contains", "sets.intersects", "sets.equivalent":
		e.spend(e.weigh(first, bytesCompared) * sizeOf(last) * 0.6)
	case "join", "format":
		for _, operand := range operands {
			e.weigh(operand, bytesDecoded)
		}
		e.spend((sizeOf(first)*lengthOf(last) + precisionsIn(textOf(first))) / bytesDecoded)
	default:
		for _, operand := range operands {
			e.spend(lengthOf(operand)/bytesDecoded + sizeOf(operand))
		}
		if len(operands) > 1 {
			e.chargeText(function, operands)
		}
	}
}

// chargeText is for the functions that take more than one pass over their operands.
func (e *evaluation) chargeText(function string, operands []ref.Val) {
	text, other := textOf(operands[0]), textOf(operands[1])
	occurrences := func() float64 {
		n := float64(strings.Count(text, other))
		if limit, ok := operands[len(operands)-1].(types.Int); ok && limit >= 0 {
			return min(n, float64(limit))
		}
		return n
	}
	switch {
	case function == "replace" && len(operands) > 2:
		e.spend(occurrences() * (0.2 + lengthOf(operands[2])/bytesCopied))
	case function == "split":
		e.spend(occurrences() / 2)
	case function == "indexOf" || function == "lastIndexOf":
		e.spend(float64(len(text)) * float64(len(other)) / 100)
	case function == overloads.Matches:
		// Parsing is paid for first. A Unicode class has a thousand ranges, and so may a range that ignores case.
		e.spend(float64(20 + 4*len(other) + 1000*(strings.Count(other, `\p`)+strings.Count(other, `\P`)+strings.Count(other, `\x{`))))
		if pattern, err := syntax.Parse(other, syntax.Perl); err == nil {
			e.spend(instructionsIn(pattern) * (3 + float64(len(text))/10))
		}
	case strings.HasPrefix(function, "get"):
		e.spend(300) // a time zone is read from a file
	}
}

// weigh spends and returns the steps that it takes to go through all of a value.
// It spends as it goes, because a value can hold the same list a billion times.
func (e *evaluation) weigh(value ref.Val, bytesPerStep float64) float64 {
	before := e.spent
	e.spend(1 + lengthOf(value)/bytesPerStep)
	switch v := value.(type) {
	case *types.Optional:
		if v.HasValue() {
			e.weigh(v.GetValue(), bytesPerStep)
		}
	case traits.Lister:
		e.spend(2)
		for items := v.Iterator(); items.HasNext() == types.True; {
			e.weigh(items.Next(), bytesPerStep)
		}
	case traits.Mapper:
		e.spend(4 + 3*sizeOf(v))
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			e.weigh(key, bytesPerStep)
			e.weigh(v.Get(key), bytesPerStep)
		}
	}
	return e.spent - before
}

func textOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// lengthOf counts the bytes in a string or in bytes.
func lengthOf(value ref.Val) float64 {
	data, _ := value.(types.Bytes)
	return float64(len(data) + len(textOf(value)))
}

// sizeOf counts the items in a list or a map.
func sizeOf(value ref.Val) float64 {
	switch value.(type) {
	case traits.Lister, traits.Mapper:
		n, _ := value.(traits.Sizer).Size().(types.Int)
		return float64(n)
	}
	return 0
}

var precision = regexp.MustCompile(`%\.(\d*)|%[ef]`)

// precisionsIn counts the digits that a format may write for its numbers.
func precisionsIn(format string) (digits float64) {
	const longestDouble = 310
	for _, match := range precision.FindAllStringSubmatch(format, -1) {
		n, _ := strconv.ParseFloat(match[1], 64) // none is 0, and too many is infinity
		digits += longestDouble + n
	}
	return digits
}

// instructionsIn is the size of a pattern once its repeats are written out.
func instructionsIn(pattern *syntax.Regexp) float64 {
	n := 1.0
	if pattern.Op == syntax.OpLiteral {
		n = float64(len(pattern.Rune))
	}
	for _, sub := range pattern.Sub {
		n += instructionsIn(sub)
	}
	return n * float64(max(1, pattern.Min, pattern.Max))
}
