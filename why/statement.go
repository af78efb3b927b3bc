package why

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/duckwatch/duckwatch/duck"
)

// Evidence is what it takes for the target of a reference to explain an object's trouble.
type evidence int

const (
	unweighed evidence = iota
	never
	ifNamed         // the object names it in its status or its Warnings
	ifDenied        // or it is a Secret, and the object has been denied access to something
	unlessExplained // it does not, but speaks of no other trouble
	unlessAtFault   // or at least of none that is plainly its own
	always
)

// A statement is what an object and its Warnings say of its trouble. It tells an
// object that waits for another from one that is broken beside it.
type statement struct {
	self Ref
	text string
	// words are those of its diagnosis and its Warnings. mentions adds those of its other conditions, and parts has the names among them.
	words, mentions, parts sets.Set[string]
	// isVague is true if it says no more than that something is wrong, and isWaiting if it says that something else is not ready.
	isVague, isWaiting bool
	// isOnlyRefused is true if its reason calls it invalid, and its message does not. It may name what does not exist.
	isOnlyRefused bool
}

func wordSet(words string) sets.Set[string] { return sets.New(strings.Fields(words)...) }

var (
	waitingWords = wordSet("wait waits waiting awaiting pending blocked dependency dependencies dependent depends prerequisite prerequisites precondition preconditions unresolved")
	// notReadyWords tell of another object in a message. In a reason they are as likely to be about the object itself.
	notReadyWords = wordSet("ready unready available unavailable health healthy unhealthy degraded upstream backend backends endpoints referenced reference")
	// reachWords tell of another object unless other words say what was out of reach.
	reachWords = wordSet("timeout timed deadline context unreachable reach refused down resolve resolved address dial tcp connect connection")
	// farWords say no more than that something else did not answer, or did not deliver.
	farWords = reachWords.Union(wordSet(`exceeded reset closed peer open contact call request response initialize obtain get fetch retrieve read load
		data server host client provider remote api`))
	// lostWords may be of something that the object has lost touch with, or of the object itself.
	lostWords    = wordSet("unavailable unhealthy lost heartbeat offline disconnected unresponsive")
	absenceWords = wordSet("found notfound find missing exist exists absent such get fetch retrieve")
	accessWords  = wordSet("auth authentication authenticate authorization authorize unauthorized unauthenticated denied forbidden credential credentials password token login")
	// faultWords are of trouble that no other object's recovery would end.
	faultWords = wordSet(`quota invalid immutable syntax parse parsing malformed validation unsupported unmarshal duplicate mismatch already
		corrupt corrupted supported compile compilation`)
	// plainWords say nothing of what is wrong.
	plainWords = wordSet(`the and but for from with has have had was were are not its this that yet been being could cannot can did does will some all any
		one more none out off when while until because due see last still only into than after before again now too whether nothing says said
		spec status ref refs name names template entries items resource resources object objects condition conditions phase state true false unknown
		error errors err fail fails failed failure failing unable problem problems wrong went something broken stuck stalled bad occurred internal
		reconcile reconciled reconciling reconciliation progress progressing process processing retry retrying attempt attempts working
		start started starting run runs running create created creating update updated updating provision provisioning deploy deployed deploying
		sync synced syncing synchronization apply applied complete completed finished task tasks successfully unsuccessfully check checks
		controller generation observed seen reported replica replicas pod pods container containers active
		validate verify step steps component components operational succeeded skipped cancelled canceled incomplete finish
		reconciler requeue requeued requeueing requeuing backoff retries max giving gave aborted rolled rollback back`)

	camel = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	word  = regexp.MustCompile(`[[:alnum:]]+([.-]+[[:alnum:]]+)*`)
	// quoted is where a diagnosis cites a field or a condition, for want of a message.
	quoted = regexp.MustCompile(`\bstatus\.\S+( is \w+)?|\b\w+=(True|False|Unknown)\b`)
	// located is where it says which item of a list in the status has the trouble.
	located = regexp.MustCompile(`\bstatus\.(\w+)\[(\d+)\]: `)
	// unable is where it says what it could not do, for which one word is enough.
	unable = regexp.MustCompile(`\b(?:cannot|can not|could not|unable to|failed to) ([a-z]+)`)
	// onOffer is where available tells of what may be asked for, and not of an object's health.
	onOffer = regexp.MustCompile(`(not |un)available (in|for|on|with) `)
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

var errorWords = wordSet("error failed cannot unable invalid")

// otherErrors are the complaints of a custom object that say more than a diagnosis which only sums them up, or tells of its deletion.
func (b *branch) otherErrors() (errs []string) {
	if !isCustom(b.Group) || b.Health != duck.Terminating && len(telling(clip(b.Message), b.Ref)) >= 2 {
		return nil
	}
	for _, complaint := range b.complaints {
		_, message, _ := strings.Cut(complaint, ": ")
		if len(errs) < maxEvents && !strings.Contains(b.Message, message) && slices.ContainsFunc(wordsOf(clip(complaint)), errorWords.Has) {
			errs = append(errs, complaint)
		}
	}
	return errs
}

func (b *branch) statement() *statement {
	if b.said != nil {
		return b.said
	}
	message := b.Message
	if b.isSilent && !b.isTroubled() {
		message = "" // it is ours, and says only that the object has said nothing
	}
	message += "\n" + strings.Join(b.otherErrors(), "\n")
	for _, e := range b.events {
		message += "\n" + e.Message
	}
	message = clip(message)
	text := clip(b.Reason + "\n" + message + "\n" + strings.Join(b.complaints, "\n"))
	b.said = &statement{
		self: b.Ref, text: text, words: sets.New(wordsOf(clip(b.Reason) + " " + message)...), mentions: sets.New(wordsOf(located.ReplaceAllString(text, ""))...), parts: sets.New[string](),
	}
	particulars := telling(message, b.Ref)
	attempt := unable.FindStringSubmatch(strings.ToLower(message))
	isParticular := len(particulars) >= 2 || attempt != nil && particulars.Has(attempt[1])
	b.said.isVague = !isParticular || farWords.IsSuperset(particulars)
	b.said.isOnlyRefused = strings.Contains(strings.ToLower(b.Reason), "valid") && !slices.ContainsFunc(wordsOf(message), faultWords.Has)
	b.said.isWaiting = b.said.has(waitingWords) || slices.ContainsFunc(wordsOf(onOffer.ReplaceAllString(quoted.ReplaceAllString(message, ""), "")), notReadyWords.Has) ||
		b.Health == duck.Progressing && strings.HasSuffix(b.Reason, "ing")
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

// mayBeOfAnother reports whether it tells of no fault of its own, and at most of something out of reach, absent or refused.
func (s *statement) mayBeOfAnother() bool {
	return (s.isVague || s.has(farWords) || s.has(lostWords) || s.has(absenceWords) || s.has(accessWords)) && (!s.has(faultWords) || s.isOnlyRefused)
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
		return !slices.Contains(own, w) && s.mentions.HasAny(w, w+"s", strings.TrimSuffix(w, "s"), strings.TrimSuffix(w, "er")+"ing")
	})
}

// speaksOfTarget reports whether it has the kind of an edge's target, or the field that leads there.
func (s *statement) speaksOfTarget(e *edge) bool {
	return s.namesKind(e.Kind) || e.link != nil && s.speaksOf(telling(e.link.purpose(), Ref{}).UnsortedList()...)
}

// alludesTo reports whether it speaks of an edge's target or its cause: by name, by
// kind, by the field that leads there, or in the words that either uses too.
func (s *statement) alludesTo(e *edge) bool {
	cause := e.cause
	if s.names(e.Ref) || s.names(cause.Ref) || s.speaksOfTarget(e) || cause.groupKind() == secrets && (s.has(accessWords) || s.namesKind(cause.Kind)) {
		return true
	}
	echoes := func(b *branch) bool {
		return !b.isMissing && len(telling(clip(b.Message), b.Ref).Intersection(s.words)) >= 2
	}
	return echoes(cause) || e.isTroubled() && e.Rule != ownRule && echoes(e.branch)
}

// supports reports whether it gives the evidence that is needed to blame an edge's target.
func (s *statement) supports(needed evidence, e *edge) bool {
	switch needed {
	case unweighed, never:
		return false
	case ifNamed, ifDenied:
		return s.names(e.Ref) && (!e.isMissing || s.has(absenceWords)) || needed == ifDenied && e.groupKind() == secrets && s.has(accessWords)
	case always:
		return true
	default:
	}
	switch {
	case s.alludesTo(e):
		return true
	case s.has(faultWords):
		return e.isMissing && s.isOnlyRefused && (s.isVague || needed == unlessAtFault)
	}
	isAwaited := e.link == nil || e.link.isListed() || e.service != nil
	return needed == unlessAtFault || s.isVague || s.isWaiting || isAwaited && s.has(reachWords) || e.isDown && s.has(lostWords) ||
		e.isMissing && !holdsData(e.groupKind()) && s.has(absenceWords)
}
