package why

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Evidence is what it takes for the target of a reference to explain an object's trouble.
type evidence int

const (
	unweighed evidence = iota
	never
	ifNamed         // the object names it in its status or its Warnings
	unlessExplained // it does not, but speaks of no other trouble
	unlessAtFault   // or at least of none that is plainly its own
	always
)

// A statement is what an object and its Warnings say of its trouble. It tells an
// object that waits for another from one that is broken beside it.
type statement struct {
	self         Ref
	text         string
	words, parts sets.Set[string]
	// isVague is true if it says no more than that something is wrong.
	isVague bool
}

func wordSet(words string) sets.Set[string] { return sets.New(strings.Fields(words)...) }

var (
	waitingWords = wordSet(`wait waits waiting awaiting pending blocked dependency dependencies dependent depends prerequisite ready unready
		available unavailable health healthy unhealthy degraded down timeout timed deadline unreachable reach refused resolve resolved unresolved
		upstream backend backends endpoints address referenced reference`)
	absenceWords = wordSet("found notfound find missing exist exists absent such get fetch retrieve")
	accessWords  = wordSet("auth authentication authenticate authorization authorize unauthorized unauthenticated denied credential credentials password token login")
	// faultWords are of trouble that no other object's recovery would end.
	faultWords = wordSet("quota invalid immutable syntax parse parsing malformed validation unsupported unmarshal")
	// plainWords say nothing of what is wrong.
	plainWords = wordSet(`the and but for from with has have had was were are not its this that yet been being could cannot can did does will some all any
		one more none out off when while until because due see last still only into than after before again now too whether nothing says said
		spec status ref refs name names template entries items resource resources object objects condition conditions phase state true false unknown
		error errors err fail fails failed failure failing unable problem problems wrong went something broken stuck stalled bad occurred internal
		reconcile reconciled reconciling reconciliation progress progressing process processing retry retrying attempt attempts working
		start started starting run runs running create created creating update updated updating provision provisioning deploy deployed deploying
		sync synced syncing synchronization apply applied complete completed finished task tasks successfully unsuccessfully check checks
		controller generation observed seen reported replica replicas pod pods active`)

	camel = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	word  = regexp.MustCompile(`[[:alnum:]]+([.-]+[[:alnum:]]+)*`)
	// quoted is where a diagnosis cites a field or a condition, for want of a message.
	quoted = regexp.MustCompile(`\bstatus\.\S+( is \w+)?|\b\w+=(True|False|Unknown)\b`)
)

// wordsOf splits a sentence, a path or a name in camel case.
func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(camel.ReplaceAllString(text, "$1$3 $2$4")), func(r rune) bool { return !unicode.IsLetter(r) })
}

// telling returns the words of a message that say what is wrong.
func telling(message string, self Ref) sets.Set[string] {
	words := slices.DeleteFunc(wordsOf(quoted.ReplaceAllString(message, "")), func(w string) bool { return len(w) < 3 || plainWords.Has(w) })
	return sets.New(words...).Delete(wordsOf(self.Kind + " " + self.Name + " " + self.Namespace)...)
}

// maxStatement bounds what is read of it, in bytes.
const maxStatement = 16 << 10

func clip(text string) string { return text[:min(len(text), maxStatement)] }

func (b *branch) statement() *statement {
	if b.said != nil {
		return b.said
	}
	message := b.Message
	if b.isSilent && !b.isTroubled() {
		message = "" // it is ours, and says only that the object has said nothing
	}
	for _, e := range b.events {
		message += "\n" + e.Message
	}
	text := clip(b.Reason + "\n" + message + "\n" + strings.Join(b.complaints, "\n"))
	b.said = &statement{self: b.Ref, text: text, words: sets.New(wordsOf(text)...), parts: sets.New[string](), isVague: len(telling(clip(message), b.Ref)) < 2}
	for _, name := range word.FindAllString(text, -1) {
		b.said.parts.Insert(name).Insert(strings.Split(name, ".")...)
	}
	return b.said
}

func (s *statement) has(words sets.Set[string]) bool {
	for w := range words {
		if s.words.Has(w) {
			return true
		}
	}
	return false
}

// names reports whether it has the name of target. The object's own name counts only beside the target's kind.
func (s *statement) names(target Ref) bool {
	isAmbiguous := target.Name == s.self.Name || target.Name == s.self.Namespace
	return s.parts.Has(target.Name) && (!isAmbiguous || s.namesKind(target.Kind))
}

func (s *statement) namesKind(kind string) bool {
	words := wordsOf(kind)
	return len(words) > 0 && s.speaksOf(words[len(words)-1], strings.ToLower(kind))
}

func (s *statement) speaksOf(words ...string) bool {
	own := wordsOf(s.self.Kind)
	return slices.ContainsFunc(words, func(w string) bool {
		return !slices.Contains(own, w) && (s.words.Has(w) || s.words.Has(w+"s") || s.words.Has(strings.TrimSuffix(w, "s")))
	})
}

// alludesTo reports whether it speaks of an edge's target or its cause: by name, by
// kind, by the field that leads there, or in the words that the cause uses too.
func (s *statement) alludesTo(e *edge) bool {
	cause := e.cause
	if s.names(e.Ref) || s.names(cause.Ref) || s.namesKind(e.Kind) || cause.groupKind() == secrets && (s.has(accessWords) || s.namesKind(cause.Kind)) {
		return true
	}
	if e.link != nil && !strings.HasPrefix(e.link.field, "status") && s.speaksOf(telling(e.link.field, Ref{}).UnsortedList()...) {
		return true
	}
	return !cause.isMissing && len(telling(clip(cause.Message), cause.Ref).Intersection(s.words)) >= 2
}

// supports reports whether it gives the evidence that is needed to blame an edge's target.
func (s *statement) supports(needed evidence, e *edge) bool {
	switch needed {
	case unweighed, never:
		return false
	case ifNamed:
		return s.names(e.Ref) && (!e.isMissing || s.has(absenceWords))
	case always:
		return true
	default:
	}
	switch {
	case s.alludesTo(e):
		return true
	case s.has(faultWords):
		return false
	}
	return needed == unlessAtFault || s.isVague || s.has(waitingWords) || e.cause.isMissing && s.has(absenceWords)
}
