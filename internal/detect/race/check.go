package race

import "github.com/hsasan/hsasan/internal/gpuevent"

// checkTurn compares this turn's loads with what the workgroup's other waves wrote.
func (o *observer) checkTurn(s *space) {
	written, writers := s.written, s.writers
	if s == &o.lds && o.departures.waves != 0 {
		written, writers = written.union(o.departures.written), writers|o.departures.waves
	}
	if writers == 0 || o.polled {
		return
	}
	check := loadCheck{observer: o, space: s, ownOnly: true}
	for i := s.log.startOf(s.now); i < len(s.log.entries); i++ {
		e := &s.log.entries[i]
		if alone := e.waveStep == 0 && writers == only(int(e.wave)); !alone && e.site.role == reads && !e.synced && e.hull().overlaps(written) {
			if s == &o.global {
				o.enterOwn()
			}
			check.entry(i)
		}
	}
	s.shadow.release()
}

// checkDispatch compares the loads from global memory of all the observer's workgroups with what any wrote.
func (o *observer) checkDispatch() {
	if o.detector.global.isEmpty() {
		return
	}
	o.eachLog(true, func() {
		check := loadCheck{observer: o, space: &o.global}
		for i := range o.global.log.entries {
			if e := &o.global.log.entries[i]; e.site.role == reads && o.detector.written.overlap(e.roughHull()) {
				check.entry(i)
			}
		}
	})
	o.global.shadow.release()
	o.found.merge(o.pending)
	clear(o.pending)
}

// loadCheck goes through a log.
type loadCheck struct {
	*observer
	space     *space
	ownOnly   bool   // other workgroups' writes are left for later
	wave      int    // of the load that is being checked
	lastStore *entry // that wroteItself found
}

// entry notes the first conflict of each of an entry's accesses.
func (c *loadCheck) entry(index int) {
	s := c.space
	e := &s.log.entries[index]
	if !s.shadow.mayBeWritten(e.hull(), s.since) {
		return
	}
	e.Refine()
	for n := range e.count {
		f := e.nth(n)
		if c.wave = e.waveOf(n); c.readsOwnLines(e, f) || e.count > 1 && !s.shadow.mayBeWritten(hullOf(f, e.site.extent), s.since) {
			continue
		}
		for r := f.Runs(); r.More(); {
			lane, lanes := r.Next()
			if c.run(index, f, lane, lanes) {
				break
			}
		}
	}
}

// readsOwnLines is a short cut for an update in place. It reports whether an access is within lines that only its wave wrote, in its turn.
func (c *loadCheck) readsOwnLines(e *entry, f footprint) bool {
	hull, reader := hullOf(f, e.site.extent), newCell(e.turn, c.wave, false, 0, 0)
	if hull.start/pageSize != (hull.end-1)/pageSize {
		return false
	}
	p := c.space.shadow.hold(hull.start, false)
	if p == nil || p.crowded != 0 {
		return false
	}
	for line := lineOf(hull.start); line <= lineOf(hull.end-1); line++ {
		if !p.lines[line].cell.sameActor(reader) {
			return false
		}
	}
	return true
}

// run reports whether it found a conflict for some consecutive lanes.
func (c *loadCheck) run(index int, f footprint, lane, lanes int) (found bool) {
	s := c.space
	e := &s.log.entries[index]
	reader := newCell(e.turn, c.wave, false, 0, 0)
	first, size := f.Address(lane), uint64(e.site.extent)
	for address, end := first, first+uint64(lanes)*size; address < end && !found; {
		origin, line := address/lineSize*lineSize, lineOf(address)
		bytes := bytesFrom(address, int(min(end, origin+lineSize)-address))
		address = origin + lineSize
		p := s.shadow.hold(origin, false)
		if p == nil || p.written(line)&bytes == 0 || !p.isCrowded(line) && p.lines[line].cell.sameActor(reader) {
			continue
		}
		p.shares(line, bytes, func(writer share) bool {
			if writer.cell.sameActor(reader) || !c.isUnordered(e, writer.cell) {
				return true
			}
			racing := c.conflictingBytes(index, p, origin, writer, lanes)
			if found = racing != 0; found {
				at := origin + racing.first()
				lane = f.FirstWithAddressOf(lane + int((at-first)/size))
				c.noteLoad(e, party{e.site, c.groupOf(s, e.turn), c.wave, lane, f.Address(lane)}, writer.cell, at)
			}
			return !found
		})
	}
	return found
}

// isUnordered reports whether nothing is known to come between a load and another wave's write.
func (c *loadCheck) isUnordered(e *entry, writer cell) bool {
	switch {
	case writer.turn() == e.turn:
		return !e.synced && !writer.synced()
	case c.space.Space == gpuevent.LDS:
		return c.departures.waves.has(writer.wave()) && c.departures.turns[writer.wave()] == writer.turn() && !writer.synced()
	}
	return !c.ownOnly && c.groupOf(c.space, writer.turn()) != c.groupOf(c.space, e.turn)
}

// conflictingBytes returns those of a share, in the line at origin, for which it matters that a load is unordered.
func (c *loadCheck) conflictingBytes(index int, p *page, origin uint64, writer share, lanes int) byteSet {
	e := &c.space.log.entries[index]
	changed := writer.bytes & p.lines[lineOf(origin)].changed
	switch kind := writer.cell.kind(); {
	case kind == sum && (lanes > 1 || e.sweeps()): // other loads may be atomic ones that do not show
		return writer.bytes
	case kind != plain || changed == 0:
	case e.site.buffered: // hand-written kernels fetch whole tiles that way, and drop what is past their matrix
	case p.echoed && c.wroteItself(index, origin+changed.first()):
	case e.Highest == 0 && e.site.speculated.settle(func() bool { return isSpeculated(e.site.part.Result, e.site.following) }):
	case e.Highest == 0 && c.space.Space == gpuevent.Global && p.values[(origin+changed.first())%pageSize] != 0 &&
		e.site.tested.settle(func() bool { return isOnlyTested(e.site.part.Result, e.site.following) }): // a flag is raised
	case e.site.scalar && c.detector.writer(writer.cell.site()).size < 4: // it may stand for a narrower load
	default:
		return changed
	}
	return 0
}

// wroteItself reports whether a store to an address may be ordered before the load in an entry.
// If so, the load gets the same value whichever of the waves that stored it came first.
func (c *loadCheck) wroteItself(index int, address uint64) bool {
	log := &c.space.log
	load := &log.entries[index]
	group := c.groupOf(c.space, load.turn)
	covers := func(store *entry) bool {
		ordered := store.turn < load.turn || store.waves().has(c.wave)
		return store.site.role == stores && ordered && c.groupOf(c.space, store.turn) == group && store.hull().holds(address)
	}
	if c.lastStore != nil && covers(c.lastStore) {
		return true
	}
	for index--; index >= log.thinned && c.groupOf(c.space, log.entries[index].turn) == group; index-- {
		if covers(&log.entries[index]) {
			c.lastStore = &log.entries[index]
			return true
		}
	}
	return log.seen != nil && index < log.thinned // the store may have been dropped
}

func (c *loadCheck) noteLoad(e *entry, load party, writer cell, address uint64) {
	store := c.writerOf(c.space, writer, address)
	if c.space.Space == gpuevent.LDS && writer.turn() != e.turn {
		c.pending.add(conflict{earlier: store, later: load, space: gpuevent.LDS, address: address, missed: c.departures.barriers[store.wave]})
		return
	}
	c.note(load.group == store.group, store, load, c.space.Space, address)
}

func (o *observer) groupOf(s *space, t turn) uint64 {
	if s.Space == gpuevent.LDS {
		return o.index
	}
	return uint64(t) >> o.detector.epochBits
}

// writerOf says who wrote a byte.
func (o *observer) writerOf(s *space, c cell, address uint64) party {
	at := o.detector.writer(c.site())
	lane, start := c.laneAt(address, at.size)
	return party{at, o.groupOf(s, c.turn()), c.wave(), lane, start}
}

// note keeps a conflict. One within the workgroup may yet be explained by a poll, until the turn ends.
func (o *observer) note(withinGroup bool, a, b party, space gpuevent.Space, address uint64) {
	if b.compare(a) < 0 {
		a, b = b, a
	}
	list := o.found
	if withinGroup {
		list = o.pending
	}
	list.add(conflict{earlier: a, later: b, space: space, address: address})
}
