package compute

import "github.com/hsasan/hsasan/internal/gpuevent"

// outlines are those that a workgroup's journals have had lately. A grid has a few: its edges differ from its middle.
type outlines struct {
	recent [4]*gpuevent.Outline // the latest first
	misses int                  // in a row
}

// of returns that of a whole workgroup's records. While no two are alike, it mostly spares itself the trouble and returns nil.
func (all *outlines) of(records []gpuevent.Record) *gpuevent.Outline {
	const erratic, rarely = 6, 32
	place := 0
	for place < len(all.recent) && (all.recent[place] == nil || !all.recent[place].Fits(records)) {
		place++
	}
	if place < len(all.recent) {
		all.misses = 0
	} else {
		if all.misses++; all.misses > erratic && all.misses%rarely != 0 {
			return nil
		}
		place--
		all.recent[place] = gpuevent.NewOutline(records)
	}
	for ; place > 0; place-- {
		all.recent[place], all.recent[place-1] = all.recent[place-1], all.recent[place]
	}
	return all.recent[0]
}
