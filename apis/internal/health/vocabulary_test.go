package health

import "testing"

// A word that phraseOf cannot give would never be matched.
func TestEachWordCanBeRead(t *testing.T) {
	for word := range vocabulary {
		if p := phraseOf(word); !p.is(word) || stepWords[word] || steadyWords[word] {
			t.Errorf("%q is read as %q, or is in two lists", word, p)
		}
	}
}
