package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/duckwatch/duckwatch/internal/jsonscan"
)

// Some types take time out of all proportion to their input, which would let
// one object stall its whole stream. Values past these limits do not fit.
const (
	// A number of any precision takes the square of its length, and works out its
	// power of ten. The exponent's limit lets in all that a float64 can hold.
	maxNumberLength = 1000
	maxExponent     = 324
	// MaxSchemaDepth bounds the levels of JSON in a schema, each of which scans
	// all those below it again.
	MaxSchemaDepth = 200
)

// A limitError says what was found, as a phrase that gives no value.
type limitError string

func (e limitError) Error() string { return string(e) }

var (
	errLongNumber   = limitError(fmt.Sprintf("one of over %d characters", maxNumberLength))
	errHugeExponent = limitError(fmt.Sprintf("one with an exponent beyond ±%d", maxExponent))
	errDeepSchema   = limitError(fmt.Sprintf("one nested deeper than %d levels", MaxSchemaDepth))
)

var limits = map[reflect.Type]func(raw []byte) error{
	reflect.TypeFor[resource.Quantity]():                            CheckNumber,
	reflect.TypeFor[big.Int]():                                      CheckNumber,
	reflect.TypeFor[big.Float]():                                    checkBigNumber,
	reflect.TypeFor[big.Rat]():                                      checkBigNumber,
	reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray]():       checkSchema,
	reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool]():        checkSchema,
	reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrStringArray](): checkSchema,
}

// CheckNumber refuses a quantity that would be slow to parse. text may be in quotes.
func CheckNumber(text []byte) error { return checkExponent(text, "eE") }

func checkExponent(text []byte, markers string) error {
	if text = bytes.Trim(text, `"`); len(text) > maxNumberLength {
		return errLongNumber
	}
	if i := bytes.LastIndexAny(text, markers); i >= 0 {
		// What is no number gives 0, and what overflows gives the largest one.
		if exponent, _ := strconv.Atoi(string(bytes.TrimSpace(text[i+1:]))); exponent > maxExponent || exponent < -maxExponent {
			return errHugeExponent
		}
	}
	return nil
}

// checkBigNumber reads as math/big does: after JSON's escapes, and with Go's
// underscores and binary exponents.
func checkBigNumber(raw []byte) error {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return nil //nolint:nilerr // The type refuses it.
	}
	return checkExponent(bytes.ReplaceAll([]byte(text), []byte("_"), nil), "eEpP")
}

func checkSchema(raw []byte) error {
	depth, inString := 0, false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			if depth++; depth > MaxSchemaDepth {
				return errDeepSchema
			}
		}
	}
	return nil
}

// limitFor returns the check to make before a t is decoded by other code than
// this package's, or nil if it needs none.
func limitFor(t reflect.Type) func(raw []byte) error {
	if check := limits[t]; check != nil || !holdsLimited(t, map[reflect.Type]bool{}) {
		return check
	}
	return func(raw []byte) error {
		s := jsonscan.Of(raw)
		return cmp.Or(checkWithin(s, []reflect.Type{t}), s.Err())
	}
}

// parts lists the types that a value of type t is made of.
func parts(t reflect.Type) (types []reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return []reflect.Type{t.Elem()}
	case reflect.Struct:
		for f := range t.Fields() {
			types = append(types, f.Type)
		}
	default:
	}
	return types
}

func holdsLimited(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	return limits[t] != nil || slices.ContainsFunc(parts(t), func(part reflect.Type) bool { return holdsLimited(part, seen) })
}

// checkWithin consumes the next value, which may be decoded as any of types.
func checkWithin(s *jsonscan.Scanner, types []reflect.Type) error {
	for i := 0; i < len(types); i++ {
		t := types[i]
		if check := limits[t]; check != nil {
			return check(s.Raw())
		}
		if t.Kind() == reflect.Pointer || isWrapper(t) {
			types = appendNew(types, parts(t)...)
		}
	}
	switch c := s.Peek(); {
	case c == '{' && types != nil:
		for key := range s.Members() {
			if err := checkWithin(s, below(types, Member(string(key)))); err != nil {
				return err
			}
		}
	case c == '[' && types != nil:
		for i := range s.Elements() {
			if err := checkWithin(s, below(types, Step{Index: i})); err != nil {
				return err
			}
		}
	default:
		s.Skip()
	}
	return nil
}

// isWrapper guesses that a struct which decodes itself, and names none of its
// fields for JSON, hands its whole input to one of them.
func isWrapper(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || !reflect.PointerTo(t).Implements(unmarshalerType) {
		return false
	}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			return false
		}
	}
	return true
}

var members sync.Map // a struct's reflect.Type to its []*candidate

// below returns the types that read what is one step down from any of types.
func below(types []reflect.Type, step Step) (inner []reflect.Type) {
	for _, t := range types {
		switch kind, isMember := t.Kind(), step.Index < 0; {
		case isMember && kind == reflect.Map, !isMember && (kind == reflect.Slice || kind == reflect.Array):
			inner = appendNew(inner, t.Elem())
		case isMember && kind == reflect.Struct:
			all, ok := members.Load(t)
			if !ok {
				all, _ = members.LoadOrStore(t, candidates(t, nil, nil))
			}
			for _, c := range all.([]*candidate) {
				if strings.EqualFold(c.name, step.Name) {
					inner = appendNew(inner, c.typ)
				}
			}
		}
	}
	return inner
}

func appendNew(types []reflect.Type, more ...reflect.Type) []reflect.Type {
	for _, t := range more {
		if !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return types
}
