package uninit

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// The marks of a byte of LDS or scratch. Translated code looks at them and clears them, so none means that it is defined.
const (
	neverWritten = gpuevent.FreshMark
	hasTaint     = 2 // which was stored there; unoptimised code keeps every value in scratch

	eachByte = 0x01010101
)

// segment is what LDS and scratch have in common. What is out of its bounds counts as written.
type segment struct {
	pattern Pattern
	bounds  Range
	stride  int      // from one dword to the next: lanes share LDS, but each has its own scratch
	marks   []uint32 // laid out as the memory is
	taints  []taint  // for each dword; they count only in the bytes that are marked so
}

func (s *segment) reset(size uint32, stride int, pattern Pattern) {
	clear(s.taints)
	*s = segment{pattern: pattern, bounds: Range{0, Address(size)}, stride: stride, marks: s.marks[:0], taints: s.taints[:0]}
}

func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}

// extend gives marks to the bytes up to an address. None of the new ones has been written.
func (s *segment) extend(end Address) {
	old, count := len(s.marks), int(end+3)/4*s.stride
	s.marks = slices.Grow(s.marks, count-old)[:count]
	Pattern(neverWritten*eachByte).Fill(bytesOf(s.marks[old:]), 0)
}

func (s *segment) index(addr Address, lane int) int { return int(addr/4)*s.stride + lane&(s.stride-1) }

// eachDword calls do with the bits that a lane's part of an access has in each dword.
func (s *segment) eachDword(a *gpuevent.Access, lane int, do func(index int, bits uint32)) {
	r := laneRange(a, lane).within(s.bounds)
	for index, bytes := s.index(r.Start, lane), firstBytes(uint32(r.Size()))<<(r.Start%4); bytes != 0; index, bytes = index+s.stride, bytes>>4 {
		do(index, bytes.bits())
	}
}

func (s *segment) markedLanes(a *gpuevent.Access) (lanes uint64) {
	for lane := range alu.EachLane(a.Lanes) {
		s.eachDword(a, lane, func(index int, bits uint32) { lanes |= when(s.marks[index]&bits != 0, uint64(1)<<lane) })
	}
	return lanes
}

func (s *segment) unmark(a *gpuevent.Access, lanes uint64) {
	for lane := range alu.EachLane(lanes) {
		s.eachDword(a, lane, func(index int, bits uint32) { s.marks[index] &^= bits })
	}
}

// fillUnwritten is a space's unwritten, given its memory.
func (s *segment) fillUnwritten(a *gpuevent.Access, lane int, memory []byte) (bytes byteSet) {
	r, marks := laneRange(a, lane).within(s.bounds), bytesOf(s.marks)
	for addr := r.Start; addr < r.End; addr++ {
		if at := 4*s.index(addr, lane) + int(addr%4); marks[at] == neverWritten {
			bytes |= 1 << (addr - r.Start)
			memory[at] = s.pattern.byteAt(addr)
		}
	}
	return bytes
}

func (s *segment) taintAt(index int) taint {
	if index >= len(s.taints) {
		return taint{}
	}
	t := s.taints[index].current()
	return t.with(t.bits & (s.marks[index] / hasTaint & eachByte * 0xff))
}

func (s *segment) kept(addr Address, size uint32, lane int) taint {
	index, shift, wanted := s.index(addr, lane), 8*(addr%4), firstBytes(size).bits()
	low, high := s.taintAt(index), s.taintAt(index+s.stride)
	return high.with(high.bits << (32 - shift) & wanted).join(low.with(low.bits >> shift & wanted))
}

func (s *segment) keep(addr Address, lane int, t taint, _ uint32) {
	if s.bounds.has(addr) {
		index, shift := s.index(addr, lane), 8*(addr%4)
		s.addTaint(index, t.with(t.bits<<shift))
		s.addTaint(index+s.stride, t.with(t.bits>>(32-shift)))
	}
}

func (s *segment) addTaint(index int, t taint) {
	if t.bits == 0 || index >= len(s.marks) {
		return
	}
	if index >= len(s.taints) {
		s.taints = slices.Grow(s.taints, index+1-len(s.taints))[:index+1]
	}
	s.taints[index] = s.taintAt(index).join(t)
	s.marks[index] |= bytesWithAny(uint64(t.bits)).bits() & (hasTaint * eachByte)
}
