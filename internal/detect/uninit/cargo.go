package uninit

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// cargo is the marks that a journaled load has found, on their way to the store that is its only use.
// If the wave stops for an access before that, they become the taints of its registers.
type cargo struct {
	recorded
	group  [3]uint32
	wave   int
	from   gpuevent.Placement
	sketch gpuevent.Pattern
	buffer *buffer
	marks  laneMarks
}

// mostLoaded is the bytes of a wave's widest load.
const mostLoaded = alu.WaveSize * 16

// laneMarks has a bit for each byte of each lane in turn, and a spare word.
type laneMarks [mostLoaded/lineSize + 1]byteSet

func (m *laneMarks) add(at uint32, bytes byteSet) {
	m[at/lineSize] |= bytes << (at % lineSize)
	m[at/lineSize+1] |= bytes >> 1 >> (^at % lineSize)
}

func (m *laneMarks) from(at uint32) byteSet {
	return m[at/lineSize]>>(at%lineSize) | m[at/lineSize+1]<<1<<(^at%lineSize)
}

// carry is for a load's record.
func (w *wave) carry(op *recorded, r *gpuevent.Record, values []byte, group [3]uint32) {
	b := w.global.bufferOver(extentOf(r, values))
	if b == nil || b.suspect.Load() == 0 {
		return
	}
	n := len(w.cargoes)
	if w.cargoes = slices.Grow(w.cargoes, 1)[:n+1]; w.cargoes[n] == nil {
		w.cargoes[n] = new(cargo)
	}
	c := w.cargoes[n]
	if c.from, c.buffer, c.size = placementOf(r, values, &c.sketch), b, op.size; c.fill() {
		c.recorded, c.group, c.wave = *op, group, int(r.Wave)
	} else {
		w.cargoes = w.cargoes[:n]
	}
}

// fill reports whether there are any marks.
func (c *cargo) fill() bool {
	c.marks = laneMarks{}
	var found byteSet
	left := c.from.Active
	for runs := c.from.Runs(); runs.More(); {
		lane, lanes := runs.Next()
		found, left = found|c.addRun(lane, lanes), left&^((1<<lanes-1)<<lane)
	}
	for ; left != 0; left &= left - 1 { // those that repeat their neighbours
		found |= c.addRun(lowest(left), 1)
	}
	return found != 0
}

// addRun leaves out an odd address, from which the pattern would not survive a copy.
func (c *cargo) addRun(lane, lanes int) (found byteSet) {
	b, start, at, size := c.buffer, Address(c.from.Address(lane)), uint32(lane)*c.size, uint32(lanes)*c.size
	if (uint32(start)|at|size)%lineSize == 0 {
		words, lines := b.marks[b.line(start):][:size/lineSize], c.marks[at/lineSize:][:size/lineSize]
		for i := range lines {
			lines[i] = byteSet(words[i].Load())
			found |= lines[i]
		}
		return found
	}
	for done := uint32(0); done < size && start%4 == 0; done += lineSize {
		bytes := b.marksAt(start+Address(done)) & firstBytes(min(size-done, lineSize))
		c.marks.add(at+done, bytes)
		found |= bytes
	}
	return found
}

// unload returns what some registers carry, if anything. It is valid until the next load.
func (w *wave) unload(registers *isa.Operand) *cargo {
	for i, c := range w.cargoes {
		if last := len(w.cargoes) - 1; c.registers.Reg == registers.Reg {
			w.cargoes[i], w.cargoes[last] = w.cargoes[last], c
			w.cargoes = w.cargoes[:last]
			return c
		}
	}
	return nil
}

// confirm drops the dwords that somebody had written unseen, given the bytes that were loaded.
func (w *wave) confirm(c *cargo, loaded []byte) {
	pattern := &w.tool.memory.filled
	if size := bits.Len64(c.from.Active) * int(c.size); bytes.Equal(loaded[:size], pattern[:size]) {
		return
	}
	var writes writeCounts
	for line, marks := range c.marks[:c.size] {
		changed := marks & byteSet(lanewise.DifferingBytes((*[lineSize]byte)(loaded[line*lineSize:]), (*[lineSize]byte)(pattern[:])))
		for changed != 0 {
			offset := uint32(lowest(uint64(changed))) &^ 3
			changed, c.marks[line] = changed&^(0xf<<offset), c.marks[line]&^(0xf<<offset)
			at := uint32(line*lineSize) + offset
			writes.add(c.buffer.pattern.changedBits(loaded[at:]))
			stale := stalePage{c.buffer, c.buffer.page(Address(c.from.Address(int(at / c.size))))}
			if n := len(w.stale); n == 0 || w.stale[n-1] != stale {
				w.stale = append(w.stale, stale)
			}
		}
	}
	c.buffer.outside.add(writes)
}

// stalePage has marks that no longer count. It is scrubbed once they have caught up with its contents, which is when no journal is waiting.
type stalePage struct {
	buffer *buffer
	page   int
}

// delivery is the lines of a page that have been given marks, of which the buffer has yet to hear.
type delivery struct {
	buffer *buffer
	page   int
	lines  uint64
	from   *Source
}

func (d *delivery) finish() {
	if d.buffer != nil {
		d.buffer.noteMarks(d.page, d.lines, d.from)
		*d = delivery{}
	}
}

// deliverRun gives the bytes that some consecutive lanes store the marks that they carry.
func (w *wave) deliverRun(c *cargo, lane int, b *buffer, run Range) {
	d, at := &w.delivery, uint32(lane)*c.size
	for start := run.Start; start < run.End; {
		count := min(uint32(run.End-start), lineSize-uint32(start%lineSize))
		bytes, word, page := firstBytes(count)<<(start%lineSize), &b.marks[b.line(start)], b.page(start)
		want, have := c.marks.from(at)<<(start%lineSize)&bytes, byteSet(word.Load())&bytes
		if want != 0 {
			if d.page != page || d.buffer != b {
				w.beginDelivery(c, int(at/c.size), b, page)
			}
			d.lines |= lineBit(start)
		}
		if want&^have != 0 {
			word.Or(uint64(want))
		}
		if have&^want != 0 {
			if word.And(^uint64(have &^ want)); want == 0 {
				d.finish()
				b.review(page)
			}
		}
		start, at = start+Address(count), at+count
	}
}

func (w *wave) beginDelivery(c *cargo, lane int, b *buffer, page int) {
	w.delivery.finish()
	from := b.sourceOfPage(page)
	if from == nil {
		l := w.loadOf(c)
		from = w.global.sourceOf(l, taint{load: l, lane: sameLane}.laneOf(lane))
	}
	b.noteMarks(page, 0, from) // so that what is stored there next looks at the marks
	w.delivery = delivery{b, page, 0, from}
}

func (w *wave) loadOf(c *cargo) *load {
	l := &load{
		launch: w.tool.launch, site: gpuevent.Site{PC: c.pc, Workgroup: c.group}, groupSize: w.group.Size,
		firstItem: uint32(c.wave * w.group.WaveSize), space: gpuevent.Global, size: c.size,
	}
	for lane := range alu.EachLane(c.from.Active) {
		if bytes := c.marks.from(uint32(lane)*c.size) & firstBytes(c.size); bytes != 0 {
			l.lanes |= 1 << lane
			l.addresses[lane], l.skipped[lane] = Address(c.from.Address(lane)), uint8(lowest(uint64(bytes)))
		}
	}
	return l
}

// unpack is for a wave that has stopped with cargo.
func (w *wave) unpack() {
	for _, c := range w.cargoes {
		var loaded [mostLoaded / 4]uint32
		regs := int(c.registers.Regs)
		for i := range loaded[:alu.WaveSize*regs] {
			loaded[i] = w.state.V[int(c.registers.Reg)+i%regs][i/regs]
		}
		w.confirm(c, bytesOf(loaded[:]))
		l := w.loadOf(c)
		for lane := range alu.EachLane(l.lanes) {
			w.trace(w.Wave, true)
			for n := range uint32(regs) {
				w.setVector(c.registers.Reg+uint16(n), lane, taint{load: l, lane: uint8(lane)}.with(c.marks.from(uint32(lane)*c.size+4*n).bits()))
			}
		}
	}
	w.cargoes = w.cargoes[:0]
}
