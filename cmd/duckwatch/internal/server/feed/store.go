package feed

import "slices"

const pageSize = 256

// A store keeps records densely, in pages that snapshots share. A page is copied
// when it first changes after a snapshot, so clients that connect together cost
// little more than one.
type store struct {
	pages  [][]*Record // all are full but the last, which is not empty
	shared []bool
	index  map[key]int
}

func (s *store) snapshot() [][]*Record {
	for i := range s.shared {
		s.shared[i] = true
	}
	return slices.Clone(s.pages)
}

// own returns a page that no snapshot has.
func (s *store) own(page int) []*Record {
	if s.shared[page] {
		s.pages[page], s.shared[page] = slices.Clone(s.pages[page]), false
	}
	return s.pages[page]
}

// put returns the record that r replaces, or nil.
func (s *store) put(r *Record) (old *Record) {
	if i, ok := s.index[r.key()]; ok {
		page := s.own(i / pageSize)
		old, page[i%pageSize] = page[i%pageSize], r
		return old
	}
	i := len(s.index)
	if i%pageSize == 0 {
		s.pages, s.shared = append(s.pages, nil), append(s.shared, false)
	}
	s.pages[i/pageSize], s.index[r.key()] = append(s.own(i/pageSize), r), i
	return nil
}

// remove moves the last record into the place of the one that it returns, if any.
func (s *store) remove(k key) (old *Record) {
	i, ok := s.index[k]
	if !ok {
		return nil
	}
	end := len(s.pages) - 1
	page, lastPage := s.own(i/pageSize), s.own(end)
	last := lastPage[len(lastPage)-1]
	old, page[i%pageSize], s.index[last.key()] = page[i%pageSize], last, i
	delete(s.index, k)
	if s.pages[end] = slices.Delete(lastPage, len(lastPage)-1, len(lastPage)); len(s.pages[end]) == 0 {
		s.pages, s.shared = s.pages[:end], s.shared[:end]
	}
	return old
}
