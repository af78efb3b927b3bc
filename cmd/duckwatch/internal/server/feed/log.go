package feed

import (
	"errors"

	"github.com/duckwatch/duckwatch/follow"
)

// ErrBehind means that a subscription was dropped for being too slow.
var ErrBehind = errors.New("the client fell too far behind")

// A Change is what happened to one object or, if Coverage is set, to the feed.
type Change struct {
	// Old is the record that New replaces, or nil. If the object was Deleted,
	// New is its final state.
	Old, New *Record
	Deleted  bool

	Coverage *follow.Coverage
	// EndOfState marks the Coverage that follows the records that were there at the start.
	EndOfState bool
}

// A changeLog keeps each change until every reader has had it. Feed.mu guards it.
type changeLog struct {
	maxBacklog int64
	readers    map[*Subscription]struct{}

	entries []entry
	first   int64 // the sequence number of entries[0]
	written int64 // the size of all changes so far
	largest int64 // the size of the state at its largest
}

type entry struct {
	Change
	offset int64 // changeLog.written before this change
}

// append drops the readers that are too far behind. They are allowed the size
// of the whole state on top of maxBacklog, because a kind that comes, goes or is
// listed again arrives faster than even a good client reads.
func (l *changeLog) append(change Change, stateSize int64) {
	l.entries = append(l.entries, entry{change, l.written})
	l.written += max(change.Old.size(), change.New.size(), 1)
	l.largest = max(l.largest, stateSize)

	oldest := l.end()
	for s := range l.readers {
		if l.written-l.entries[s.next-l.first].offset > l.maxBacklog+l.largest {
			s.drop(ErrBehind)
		} else {
			oldest = min(oldest, s.next)
		}
		s.signal()
	}
	clear(l.entries[:oldest-l.first])
	l.entries, l.first = l.entries[oldest-l.first:], oldest
}

func (l *changeLog) end() int64 { return l.first + int64(len(l.entries)) }

// A Subscription reads an addition for each record, then EndOfState, then every
// later change. Nothing is left out or merged. It is for one goroutine.
type Subscription struct {
	feed  *Feed
	ready chan struct{}

	// Guarded by feed.mu. The snapshot is kept here and not by the reader, so
	// that dropping a reader that is stuck in a write frees it at once.
	snapshot [][]*Record
	coverage *follow.Coverage // of the snapshot, until that has been read
	next     int64
	err      error
}

// Subscribe returns a Subscription, and the Summary of the moment that it starts from.
func (f *Feed) Subscribe() (*Subscription, Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &Subscription{feed: f, ready: make(chan struct{}, 1), snapshot: f.records.snapshot(), coverage: f.coverage, next: f.log.end()}
	f.log.readers[s] = struct{}{}
	s.signal()
	return s, f.summary()
}

// Ready receives when Read may have something.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Read fills buffer with the next changes, and returns the part that it filled.
// It does not block. After [ErrBehind] there is nothing more.
func (s *Subscription) Read(buffer []Change) ([]Change, error) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	for n := range buffer {
		var ok bool
		if buffer[n], ok = s.take(); !ok {
			return buffer[:n], nil
		}
	}
	s.signal()
	return buffer, nil
}

func (s *Subscription) take() (change Change, ok bool) {
	switch log := &s.feed.log; {
	case len(s.snapshot) > 0:
		page := s.snapshot[0]
		if change, s.snapshot[0] = (Change{New: page[0]}), page[1:]; len(page) == 1 {
			s.snapshot = s.snapshot[1:]
		}
	case s.coverage != nil:
		change = Change{Coverage: s.coverage, EndOfState: true}
		s.snapshot, s.coverage = nil, nil
	case s.next < log.end():
		change = log.entries[s.next-log.first].Change
		s.next++
	default:
		return Change{}, false
	}
	return change, true
}

// Close ends the Subscription.
func (s *Subscription) Close() {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.drop(errors.New("the subscription is closed"))
}

func (s *Subscription) drop(err error) {
	s.err, s.snapshot = err, nil
	delete(s.feed.log.readers, s)
}

func (s *Subscription) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
