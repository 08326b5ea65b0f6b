package race

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// piece is the bytes that consecutive lanes write in one line.
type piece struct {
	*page
	share
	address uint64
	old     []byte // what memory holds
	values  []byte // what a plain store puts there, or nil if that is not known
}

// overwrite settles a piece's bytes between it and the writes that have them.
func (o *observer) overwrite(s *space, p *piece, changed byteSet) {
	line := lineOf(p.address)
	won := p.bytes
	var inherited byteSet // where what an earlier store changed still counts
	var repeated byteSet  // those that this very store has already, as in a loop
	p.shares(line, p.bytes, func(previous share) bool {
		ordered := s.isOrdered(previous.cell)
		var wins bool
		switch {
		case s.Space == gpuevent.LDS && previous.cell.turn() != s.now:
			wins, ordered = true, true
		case ordered || p.cell.sameActor(previous.cell):
			// A store keeps its bytes from the workgroup's own atomics, for those of others to meet it.
			wins = p.cell.kind() > previous.cell.kind() || p.cell.kind() == previous.cell.kind() && (ordered || p.cell.kind() == plain)
		default:
			wins = o.compete(s, p, previous)
		}
		if previous.cell == p.cell {
			repeated |= previous.bytes
		}
		if !wins {
			won &^= previous.bytes
		} else if !ordered && previous.cell.kind() == plain {
			inherited |= previous.bytes
		}
		return true
	})
	if won == 0 {
		return
	}
	if moved := won &^ repeated; moved != 0 {
		p.vacate(line, moved)
		p.add(line, share{p.cell, moved})
	}
	p.lines[line].changed = p.lines[line].changed&^(won&^inherited) | changed&won
	if s.Space != gpuevent.Global || p.values == nil {
		return
	}
	kept := p.page.values[p.address%pageSize:]
	if won == p.bytes {
		copy(kept, p.values)
		return
	}
	for i := range alu.EachLane(uint64(won >> (p.address % lineSize))) {
		kept[i] = p.values[i]
	}
}

// compete judges a write to bytes that another wave wrote with no barrier between, and reports whether it gets them.
func (o *observer) compete(s *space, p *piece, previous share) bool {
	c, other, own := p.cell, previous.cell, s.isOwn(previous.cell)
	var racing byteSet
	o.competed = true
	switch {
	case !own && (c|other)&narrowBit != 0:
		racing = previous.bytes
	case max(c.kind(), other.kind()) != plain || min(c.kind(), other.kind()) == signal:
	case c.kind() != other.kind():
		racing = previous.bytes
	case p.values == nil:
		p.echoed = true
	default:
		held := p.old
		if s.Space == gpuevent.Global {
			held = p.page.values[p.address%pageSize:]
		}
		racing = previous.bytes & differences(p.address, p.values, held)
		p.echoed = p.echoed || racing == 0
	}
	if mayBeOrdered := own && (c.synced() || other.synced()); racing != 0 && !mayBeOrdered {
		address := p.address/lineSize*lineSize + racing.first()
		o.note(own, o.writerOf(s, other, address), o.writerOf(s, c, address), s.Space, address)
	}
	switch {
	case c.kind() != other.kind():
		return c.kind() > other.kind()
	case own:
		return racing != 0
	case c.kind() == sum && other < c && other&narrowBit == 0:
		o.settled.add(p.address/lineSize*lineSize, previous.bytes, o.groupOf(s, other.turn()))
	}
	return c < other
}
