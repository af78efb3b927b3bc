package apis

import (
	"slices"
	"strings"
	"unicode"

	"github.com/duckwatch/duckwatch/duck"
)

func indexWords(lists map[duck.Health]string) map[string]duck.Health {
	index := map[string]duck.Health{}
	for health, list := range lists {
		for word := range strings.FieldsSeq(list) {
			index[word] = health
		}
	}
	return index
}

// maxPhrase bounds what is read of a phrase, in bytes.
const maxPhrase = 256

// maxDetail bounds what is quoted of a status's message, in bytes.
const maxDetail = 4096

// clip bounds a text that may be repeated for each of an object's many parts.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// A phrase is the words of a text in lower case: UpdateFailed, UPDATE_FAILED and "Update failed" are the same.
type phrase []string

func phraseOf(text string) phrase {
	var p phrase
	letters := []rune(text[:min(len(text), maxPhrase)])
	start := 0
	for i := 0; i <= len(letters); i++ {
		ends := i == len(letters) || !unicode.IsLetter(letters[i])
		begins := !ends && i > start && unicode.IsUpper(letters[i]) &&
			(unicode.IsLower(letters[i-1]) || (i+1 < len(letters) && unicode.IsLower(letters[i+1])))
		if (ends || begins) && i > start {
			p = p.with(strings.ToLower(string(letters[start:i])))
		}
		if ends {
			start = i + 1
		} else if begins {
			start = i
		}
	}
	return p
}

// compounds are the runs of words that mean something as one.
var compounds = []phrase{{"not", "found"}, {"back", "off"}, {"timed", "out"}, {"up", "to", "date"}, {"out", "of", "sync"}, {"in", "sync"}, {"non", "compliant"}, {"scaling", "down"}, {"scale", "down"}, {"scaled", "down"}}

func (p phrase) with(word string) phrase {
	p = append(p, word)
	for _, compound := range compounds {
		if at := len(p) - len(compound); at >= 0 && slices.Equal(p[at:], compound) {
			return append(p[:at], strings.Join(compound, ""))
		}
	}
	return p
}

func (p phrase) is(words ...string) bool { return len(p) == 1 && p.has(words...) }

func (p phrase) has(words ...string) bool {
	return slices.ContainsFunc(p, func(word string) bool { return slices.Contains(words, word) })
}

func (p phrase) endsIn(words ...string) bool { return len(p) > 0 && p[len(p)-1:].has(words...) }

func (p phrase) isNegated() bool { return p.has("no", "not", "non", "never", "without") }

// meaning is the worst that any word means, or "". Negated, a good word means
// progressing and any other nothing: NotReady, NoErrors.
func (p phrase) meaning() duck.Health {
	var worst duck.Health
	for i, word := range p {
		health := vocabulary[word]
		if health == duck.Healthy && p.isNegated() {
			health = duck.Progressing
		} else if i > 0 && p[i-1:i].isNegated() {
			continue
		}
		worst = worse(worst, health)
	}
	return worst
}

func meaningOf(text string) duck.Health { return phraseOf(text).meaning() }

func worse(a, b duck.Health) duck.Health {
	return byGravity[max(slices.Index(byGravity, a), slices.Index(byGravity, b))]
}
