package race

import (
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Most atomic adds to global memory find that a lower workgroup's has their bytes in the shadow, and so change nothing there.

// settledSums has a bit for each dword where an observer has found that. It lasts for a dispatch.
type settledSums struct {
	chunks  table[settledChunk]
	recent  recent[settledChunk]
	highest uint64 // of the workgroups that have those dwords
}

type settledChunk [chunkWords]uint64

var spareSettled = sync.Pool{New: func() any { return new(settledChunk) }}

func (s *settledSums) forget() {
	if !s.chunks.isEmpty() {
		s.chunks.recycle(&spareSettled)
		*s = settledSums{}
	}
}

// add takes some bytes of the line at an origin.
func (s *settledSums) add(origin uint64, bytes byteSet, group uint64) {
	word := &s.recent.find(&s.chunks, origin, &spareSettled)[origin%chunkSize/wordReach]
	for ; bytes != 0; bytes &^= 0xf << (bytes.first() &^ 3) {
		if at := bytes.first() &^ 3; bytes>>at&0xf == 0xf {
			*word |= 1 << ((origin + at) / 4 % 64)
		}
	}
	s.highest = max(s.highest, group)
}

// covers is a short cut for a small table.
func (s *settledSums) covers(bytes interval, group uint64) bool {
	if group <= s.highest || bytes.end-bytes.start > alu.WaveSize*wordReach {
		return false
	}
	for number, dwords := range dwordBits(bytes) {
		if chunk := s.recent.find(&s.chunks, number*wordReach, nil); chunk == nil || dwords&^chunk[number%chunkWords] != 0 {
			return false
		}
	}
	return true
}

// outside returns the lanes of a workgroup's update that are not settled.
func (s *settledSums) outside(a *gpuevent.Access, group uint64) (lanes uint64) {
	if s.chunks.isEmpty() || group <= s.highest {
		return a.Lanes
	}
	var chunk *settledChunk
	dwords, number := uint64(1)<<(a.Size/4)-1, ^uint64(0)
	for lane := range alu.EachLane(a.Lanes) {
		address := uint64(a.Address(lane))
		if address/chunkSize != number {
			chunk, number = s.recent.find(&s.chunks, address, nil), address/chunkSize
		}
		if chunk == nil || dwords&^(chunk[address%chunkSize/wordReach]>>(address/4%64)) != 0 {
			lanes |= 1 << lane
		}
	}
	return lanes
}
