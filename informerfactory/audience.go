package informerfactory

// An audience is what one subscriber has been told of the Sync of each informer
// in its lease. It may be far behind their stores.
type audience struct {
	informers []*informer
	// For each, seen is the news that held at the last look, heard what the
	// subscriber may know of that, and passed the claim whose mark it met last.
	seen, heard, passed []*news
}

func newAudience(informers []*informer) *audience {
	a := &audience{informers: informers, seen: make([]*news, len(informers)), passed: make([]*news, len(informers))}
	for _, i := range informers {
		a.heard = append(a.heard, newsOf(&i.spec, Syncing, nil))
	}
	return a
}

// hear catches up with all the informers, of which the one at place may have
// just delivered the mark of a claim. It reports whether there is anything to tell.
func (a *audience) hear(place int, passed *news) (_ Sync, changed bool) {
	if passed != nil {
		a.passed[place] = passed
	} else if a.seen[place] == a.informers[place].news() {
		return Sync{}, false
	}
	parts := make([]Sync, len(a.heard))
	for n, i := range a.informers {
		last := a.heard[n]
		a.seen[n] = i.news()
		switch current := a.seen[n]; {
		case !current.Phase.isClaim(), current == a.passed[n]:
			a.heard[n] = current
		case a.passed[n] != nil: // it slept through the trouble that the claim ends
			a.heard[n] = current.before
		}
		now := a.heard[n]
		parts[n], changed = now.Sync, changed || now.gist != last.gist || (now != last && now.Phase.isClaim())
	}
	return combine(parts), changed
}
