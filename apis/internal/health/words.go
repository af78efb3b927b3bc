package health

import (
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
)

// maxPhrase bounds what is read of a phrase, in bytes.
const maxPhrase = 256

// A phrase is the words of a text in lower case: UpdateFailed, UPDATE_FAILED and "Update failed" are the same.
type phrase []string

func phraseOf(text string) phrase {
	if text == "" {
		return nil
	}
	text = text[:min(len(text), maxPhrase)]
	isUpper := func(i int) bool { return i < len(text) && 'A' <= text[i] && text[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(text) && ('a' <= text[i] && text[i] <= 'z' || text[i] >= 0x80) }
	p, start := make(phrase, 0, 3), 0
	for i := 0; i <= len(text); i++ {
		ends := !isUpper(i) && !isLower(i)
		begins := i > start && isUpper(i) && (isLower(i-1) || isLower(i+1))
		if (ends || begins) && i > start {
			p = p.with(strings.ToLower(text[start:i]))
		}
		if ends {
			start = i + 1
		} else if begins {
			start = i
		}
	}
	return p
}

func (p phrase) with(word string) phrase {
	if p = append(p, word); len(p) == 1 {
		return p
	}
	for _, compound := range compounds {
		if at := len(p) - len(compound); at >= 0 && slices.Equal(p[at:], compound) {
			return append(p[:at], strings.Join(compound, ""))
		}
	}
	return p
}

func (p phrase) last() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1]
}

func (p phrase) is(words ...string) bool { return len(p) == 1 && p.has(words...) }

func (p phrase) has(words ...string) bool {
	return slices.ContainsFunc(p, func(word string) bool { return slices.Contains(words, word) })
}

func (p phrase) startsWith(words ...string) bool { return len(p) > 0 && p[:1].has(words...) }

func (p phrase) endsIn(words ...string) bool { return slices.Contains(words, p.last()) }

func (p phrase) isNegated() bool { return p.has("no", "not", "non", "never", "without") }

// without joins the words that are none of these.
func (p phrase) without(words ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(p), func(word string) bool { return slices.Contains(words, word) }), "")
}

// meaning is the worst that any word means, or "". Negated, a good word means
// progressing and any other nothing: NotReady, Unready, NoErrors.
func (p phrase) meaning() duck.Health {
	var worst duck.Health
	for i, word := range p {
		health := vocabulary[word]
		if root, isUndone := strings.CutPrefix(word, "un"); health == "" && isUndone && (vocabulary[root] == duck.Healthy || stepWords[root]) {
			health = duck.Progressing
		}
		if health == duck.Healthy && p.isNegated() {
			health = duck.Progressing
		} else if i > 0 && p[i-1:i].isNegated() {
			continue
		}
		worst = worse(worst, health)
	}
	return worst
}

// meaningAsPhase also goes by grammar, since a phase is about the object's own
// progress: Defragmenting is work, and "not owned by us" is not the goal.
func (p phrase) meaningAsPhase() duck.Health {
	health := p.meaning()
	if len(p) == 0 || (health != "" && health != duck.Healthy) {
		return health
	}
	if health == "" && (workNouns[p[0]] || workNouns[p.last()]) && !p.isNegated() && !stepWords[p.last()] {
		return duck.Progressing
	}
	if p.startsWith("running") && (workNouns[p.last()] || p.endsIn(taskWords...)) {
		return duck.Progressing
	}
	for i, word := range p {
		isWork := (i == 0 || (i == len(p)-1 && health == "")) && strings.HasSuffix(word, "ing") && len(word) > len("thing") && !steadyWords[word]
		isDenied := i > 0 && p[i-1] == "not" && !slices.Contains(optionWords, word)
		if vocabulary[word] == "" && (isWork || isDenied) {
			return duck.Progressing
		}
	}
	return health
}

// statesFailure reports whether the phrase surely does, as SyncFailed or "failed to sync".
func (p phrase) statesFailure() bool {
	return !p.isNegated() && !p.has("recovered") && (p.endsIn(failureWords...) || (p.startsWith("failed", "error", "unable", "cannot") && vocabulary[p.last()] != duck.Healthy))
}

// statesWork reports whether the phrase surely does, as ClusterUpgrading. Many give Reconciling as their only reason.
func (p phrase) statesWork() bool {
	return !p.isNegated() && !p.endsIn("reconciling", "syncing", "changes", "requested", "submitted") &&
		(vocabulary[p.last()] == duck.Progressing || p.startsWith("partial", "partially"))
}

func meaningOf(text string) duck.Health { return phraseOf(text).meaning() }
