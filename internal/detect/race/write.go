package race

import (
	"encoding/binary"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// write enters a store or an update in the shadow.
func (o *observer) write(s *space, at *site, a *gpuevent.Access, f footprint, wave int) {
	w := written{kind: signal, access: a}
	switch at.role {
	case stores:
		w.kind, w.values = plain, o.valuesOf(a)
	case updates:
		w.kind = updateKind(a, at.returns, s.lastLoads[wave%maxWaves] == f.Address(gpuevent.FirstLane(f.Active)))
	}
	defer s.shadow.release() // also if the memory has been unmapped, which panics
	o.enterWrite(s, at, f, wave, &w)
}

// written is what a write does. Its bytes are those of each lane in turn.
type written struct {
	kind   writeKind
	values []byte // nil if they are not known
	// What it replaces is in old, or else still in the memory of access.
	old    []byte
	access *gpuevent.Access
}

// enterWrite may leave a page of the shadow held.
func (o *observer) enterWrite(s *space, at *site, f footprint, wave int, w *written) {
	if at.id == 0 {
		return
	}
	if s == &o.global {
		o.enterOwn()
	}
	c := o.cellFor(s, at, wave, w.kind)
	o.enterRuns(s, c, f, at.size, w)
	o.noteWrite(s, at, f, c)
}

// enterLogged is enterWrite for a plain store to global memory that has been noted.
func (o *observer) enterLogged(c cell, f footprint, old, values []byte) {
	o.enterRuns(&o.global, c, f, f.Size, &written{old: old, values: values})
	o.competed = false
}

func (o *observer) cellFor(s *space, at *site, wave int, kind writeKind) cell {
	c := newCell(s.now, wave, o.synced.has(wave), kind, at.id)
	if at.narrow && at.role == updates {
		c |= narrowBit
	}
	return c
}

// noteWrite follows a write that has entered the shadow, or has been deferred.
func (o *observer) noteWrite(s *space, at *site, f footprint, c cell) {
	hull := hullOf(f, at.size)
	s.written, s.writers, at.wrote = s.written.union(hull), s.writers|only(c.wave()), at.wrote.union(hull)
	// The log tells what a wave stored that has no share. In global memory, a lower workgroup may yet take that.
	if c.kind() == plain && (s.Space == gpuevent.Global || o.competed) {
		s.log.add(at, f, s.now, c.wave(), c.synced())
	}
	o.competed = false
}

func (o *observer) enterRuns(s *space, c cell, f footprint, laneSize uint32, w *written) {
	hull, size := hullOf(f, laneSize), int(laneSize)
	var memory []byte
	if w.access != nil {
		memory = o.memoryAt(w.access, hull.start)
	}
	for r := f.Runs(); r.More(); {
		lane, lanes := r.Next()
		address := f.Address(lane)
		var old, stored []byte
		switch offset := address - hull.start; {
		case w.access == nil:
			old = w.old[lane*size:]
		case offset < uint64(len(memory)):
			old = memory[offset:]
		default:
			s.shadow.release()
			old = o.memoryAt(w.access, address)
		}
		if w.values != nil {
			stored = w.values[lane*size:]
		}
		o.enter(s, c.from(lane, address, laneSize), address, old[:min(len(old), lanes*size)], stored)
	}
}

// outsideSums returns the lanes of an update to LDS that can tell the shadow anything new. It spares a histogram most of the work.
func (o *observer) outsideSums(a *gpuevent.Access) (lanes uint64) {
	summed, base, bytes := o.ldsSummed, uint32(a.Base), bytesFrom(0, int(a.Size))
	if lowest, highest := lanewise.Spread(a.Low, a.Lanes, 0); o.areSums(interval{uint64(base + lowest), uint64(base+highest) + uint64(a.Size)}) {
		return 0
	}
	for lane, low := range a.Low {
		address := base + low
		if line := int(address / lineSize); line >= len(summed) || bytes&^(summed[line]>>(address%lineSize)) != 0 {
			lanes |= 1 << lane
		}
	}
	return lanes & a.Lanes
}

// areSums reports whether a few lines of LDS are all in ldsSummed.
func (o *observer) areSums(bytes interval) bool {
	const few = 32 * lineSize
	if bytes.end-bytes.start-1 >= few || bytes.end > uint64(len(o.ldsSummed))*lineSize {
		return false
	}
	for at := bytes.start; at < bytes.end; at += lineSize - at%lineSize {
		if bytesFrom(at, int(min(bytes.end-at, lineSize-at%lineSize)))&^o.ldsSummed[at/lineSize] != 0 {
			return false
		}
	}
	return true
}

// noteSums keeps ldsSummed up to date after a write to some bytes of a line.
func (o *observer) noteSums(p *page, address uint64, bytes byteSet) {
	if len(o.ldsSummed) == 0 {
		o.ldsSummed = append(o.ldsSummed, make([]byteSet, len(o.ldsWritten))...)
	}
	summed := &o.ldsSummed[address/lineSize]
	*summed &^= bytes
	p.shares(lineOf(address), bytes, func(s share) bool {
		if s.cell.kind() == sum && s.cell.turn() == o.lds.now {
			*summed |= s.bytes
		}
		return true
	})
}

// memoryAt returns the bytes from an address to the end of its buffer, if it is in one.
func (o *observer) memoryAt(a *gpuevent.Access, address uint64) []byte {
	if a.Space == gpuevent.LDS {
		return o.group.LDS[min(address, uint64(len(o.group.LDS))):]
	}
	return a.Wave.Global(gpuevent.Address(address))
}

// valuesOf returns what each lane stores, one after another, or nil for a load into LDS.
func (o *observer) valuesOf(a *gpuevent.Access) []byte {
	state, size := a.Wave.State(), int(a.Size)
	switch {
	case a.Value.Kind == isa.Scalar:
		copy(o.values[gpuevent.FirstLane(a.Lanes)*size:], bytesOf(state.S[a.Value.Reg:])[:size])
		return o.values[:]
	case a.Value.Kind != isa.Vector:
		return nil
	case size == 4:
		return bytesOf(state.V[a.Value.Reg][:])
	}
	registers, first, end := state.V[a.Value.Reg:], gpuevent.FirstLane(a.Lanes), gpuevent.LastLane(a.Lanes)+1
	shift := a.Half.Field().Shift % 32
	for i := range (size + 3) / 4 {
		// A narrow value spills into the next lane's place, which is written after it.
		for lane, value := range registers[i][first:end] {
			binary.LittleEndian.PutUint32(o.values[(first+lane)*size+4*i:], value>>shift)
		}
	}
	return o.values[:]
}

func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*int(unsafe.Sizeof(alu.Lanes{}[0])))
}

// enter is write for consecutive bytes, which hold old.
func (o *observer) enter(s *space, c cell, address uint64, old, values []byte) {
	for len(old) > 0 {
		p, start := s.shadow.hold(address, true), int(address%pageSize)
		count := min(len(old), pageSize-start)
		if p.latest < s.since {
			p.reset()
		}
		p.start, p.end, p.latest = min(p.start, uint16(start)), max(p.end, uint16(start+count)), max(p.latest, s.now)
		if s.Space == gpuevent.LDS || values == nil || !p.claimLines(s, c, start, old[:count], values[:count]) {
			o.enterLines(s, p, c, address, old[:count], values)
		}
		if address, old = address+uint64(count), old[count:]; values != nil {
			values = values[count:]
		}
	}
}

// claimLines is enterLines for the usual store to global memory: of whole lines, which at most its own
// wave has stored to, or its workgroup before a barrier.
func (p *page) claimLines(s *space, c cell, start int, old, values []byte) bool {
	if (start|len(old))%lineSize != 0 || p.crowded != 0 {
		return false
	}
	lines := p.lines[start/lineSize:][:len(old)/lineSize]
	for i := range lines {
		if l := &lines[i]; l.bytes != 0 && (c.kind() != plain || l.cell.kind() != plain || !l.cell.sameActor(c) && !s.isOrdered(l.cell)) {
			return false
		}
	}
	for i := range lines {
		l := &lines[i]
		if !l.cell.sameActor(c) {
			l.changed = 0
		}
		l.cell, l.bytes, l.changed = c, ^byteSet(0), l.changed&l.bytes|lineDifferences(old[i*lineSize:], values[i*lineSize:])
	}
	copy(p.values[start:], values)
	return true
}

func (o *observer) enterLines(s *space, p *page, c cell, address uint64, old, values []byte) {
	for len(old) > 0 {
		count := min(len(old), lineSize-int(address%lineSize))
		line, bytes := lineOf(address), bytesFrom(address, count)
		var stored []byte
		var changed byteSet
		if s.Space == gpuevent.LDS { // it starts with nothing that a store could leave as it was
			written := &o.ldsWritten[address/lineSize]
			changed, *written = bytes&^(*written|byteSet(o.group.LDSWritten.Line(address))), *written|bytes
		}
		if values == nil {
			changed = bytes
		} else if stored, values = values[:count], values[count:]; changed != bytes {
			changed |= differences(address, stored, old)
		}
		if p.written(line)&bytes != 0 {
			o.overwrite(s, &piece{p, share{c, bytes}, address, old[:count], stored}, changed)
		} else {
			p.add(line, share{c, bytes})
			if p.lines[line].changed |= changed; s.Space == gpuevent.Global {
				copy(p.values[address%pageSize:], stored)
			}
		}
		if s.Space == gpuevent.LDS && (c.kind() == sum || len(o.ldsSummed) > 0) {
			o.noteSums(p, address, bytes)
		}
		address, old = address+uint64(count), old[count:]
	}
}
