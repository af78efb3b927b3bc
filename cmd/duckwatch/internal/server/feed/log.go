package feed

import (
	"errors"
	"slices"

	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/duckwatch/duckwatch/internal/backoff"
)

// ErrBehind means that a subscription was dropped for being too slow.
var ErrBehind = errors.New("the client fell too far behind")

var errClosed = errors.New("the subscription is closed")

// batchBytes is how much one Read gives, unless a single change is larger.
const batchBytes = 32 << 10

// A Change is what happened to one object or, if Coverage is set, to the feed.
type Change struct {
	// Old is the record that New replaces, or nil. If the object was Deleted,
	// New is its final state.
	Old, New *Record
	Deleted  bool

	Coverage *Coverage
	// EndOfState marks the Coverage that follows the records that were there at the start.
	EndOfState bool
}

func (c Change) size() int64 { return max(c.Old.size(), c.New.size(), c.Coverage.size()) }

// A changeLog keeps each change until every reader has had it. Feed.mu guards it.
type changeLog struct {
	maxBacklog int64
	readers    map[*Subscription]struct{}
	streams    int // the readers that go on after the state

	entries []Change
	first   int64 // the sequence number of entries[0]
	written int64 // the size of all changes so far
	largest int64 // the size of the state at its largest
}

// append drops the readers that are too far behind. They are allowed the size
// of the whole state on top of maxBacklog, because a kind that comes, goes or is
// listed again arrives faster than even a good client reads.
//
// Whatever a reader keeps alive was replaced by one of the changes that it is
// behind by, so this one bound holds for all of them together.
func (l *changeLog) append(change Change, stateSize int64) {
	l.entries = append(l.entries, change)
	l.written += change.size()
	l.largest = max(l.largest, stateSize)

	oldest := l.end()
	for s := range l.readers {
		if l.written-s.offset > l.maxBacklog+l.largest {
			s.drop(ErrBehind)
		} else if s.isStream {
			oldest = min(oldest, s.next)
		}
		backoff.Wake(s.ready)
	}
	clear(l.entries[:oldest-l.first])
	l.entries, l.first = l.entries[oldest-l.first:], oldest
}

func (l *changeLog) end() int64 { return l.first + int64(len(l.entries)) }

// A Subscription reads an addition for each record, in order, then EndOfState,
// then every later change. No change to an object is left out or merged. It is
// for one goroutine.
type Subscription struct {
	feed     *Feed
	isStream bool
	ready    chan struct{}

	// Guarded by feed.mu. The state is kept here and not by the reader, so
	// that dropping a reader that is stuck in a write frees it at once.
	state      *btree.BTree[*Record] // nil once it has been read
	after      *Record               // where in it the reader is, or nil
	parts      []Part                // what is left to read of it, in order, if isNarrowed
	isNarrowed bool
	coverage   *Coverage // of the state
	next       int64     // the sequence number of the next change
	offset     int64     // changeLog.written before that change
	err        error
}

// Subscribe returns a Subscription, and the Summary of the moment that it starts from.
func (f *Feed) Subscribe() (*Subscription, Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.subscribe(true), f.summary()
}

func (f *Feed) subscribe(isStream bool) *Subscription {
	// A clone shares its nodes with the feed's tree until they change.
	s := &Subscription{feed: f, isStream: isStream, state: f.records.Clone(), coverage: f.coverage, next: f.log.end(), offset: f.log.written}
	if f.log.readers[s] = struct{}{}; isStream {
		f.log.streams++
		s.ready = make(chan struct{}, 1)
		backoff.Wake(s.ready)
	}
	return s
}

// Narrow has the state read only in parts. It comes before any Read, and keeps the slice.
func (s *Subscription) Narrow(parts []Part) {
	slices.SortFunc(parts, compareParts)
	parts = slices.CompactFunc(parts, func(a, b Part) bool { return compareParts(a, b) == 0 })
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.parts, s.isNarrowed = parts, true
}

// Ready receives when Read may have something. A Listing never has to wait.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Read puts the next changes in buffer, and returns the part that it filled.
// It does not block. After [ErrBehind] there is nothing more.
func (s *Subscription) Read(buffer []Change) ([]Change, error) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	b := batch{buffer: buffer}
	if s.state != nil {
		s.readState(&b)
	}
	for log := &s.feed.log; s.isStream && s.next < log.end() && b.hasRoom(); s.next++ {
		change := log.entries[s.next-log.first]
		b.add(change)
		s.offset += change.size()
	}
	if !b.hasRoom() {
		backoff.Wake(s.ready)
	}
	return buffer[:b.n], nil
}

// readState leaves room in b only if it has come to the end.
func (s *Subscription) readState(b *batch) {
	take := func(r *Record) bool {
		if s.after == nil || isBefore(s.after, r) {
			b.add(Change{New: r})
		}
		return b.hasRoom()
	}
	switch {
	case s.isNarrowed:
		s.readParts(b, take)
	case s.after == nil:
		s.state.Ascend(take)
	default:
		s.state.AscendGreaterOrEqual(s.after, take)
	}
	if b.n > 0 {
		s.after = b.buffer[b.n-1].New.Position().pivot()
	}
	if b.hasRoom() {
		b.add(Change{Coverage: s.coverage, EndOfState: true})
		s.state, s.parts, s.coverage = nil, nil, nil
	}
}

func (s *Subscription) readParts(b *batch, take func(*Record) bool) {
	for ; len(s.parts) > 0; s.parts = s.parts[1:] {
		part := s.parts[0]
		from := s.after
		if from == nil || compareParts(from.Part(), part) < 0 {
			from = Position{Resource: part.Kind.Resource, Namespace: part.Namespace}.pivot()
		}
		s.state.AscendGreaterOrEqual(from, func(r *Record) bool { return compareParts(r.Part(), part) == 0 && take(r) })
		if !b.hasRoom() {
			return
		}
	}
}

type batch struct {
	buffer []Change
	n      int
	size   int64
}

func (b *batch) hasRoom() bool { return b.n < len(b.buffer) && b.size < batchBytes }

func (b *batch) add(c Change) {
	b.buffer[b.n] = c
	b.n++
	b.size += c.size()
}

// Close ends the Subscription.
func (s *Subscription) Close() {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.drop(errClosed)
}

func (s *Subscription) drop(err error) {
	if s.err == nil && s.isStream {
		s.feed.log.streams--
	}
	s.err, s.state, s.parts, s.coverage = err, nil, nil, nil
	delete(s.feed.log.readers, s)
}
