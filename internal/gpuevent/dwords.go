package gpuevent

import (
	"iter"
	"slices"
)

// BitSet has a bit for each of 64 dwords or bytes, of which the first is number 64*Index.
type BitSet struct {
	Index int
	Bits  uint64
}

// From returns the set in two words of bits, if a pattern's are counted from some first one.
func (s BitSet) From(first uint64) (index int, low, high uint64) {
	return s.Index + int(first/64), s.Bits << (first % 64), s.Bits >> 1 >> (63 - first%64)
}

// DwordsOver yields the dwords that hold the bytes from start to before end, as bits of numbered words.
func DwordsOver(start, end uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(word, bits uint64) bool) {
		for at, end := start/4, (end+3)/4; at < end && yield(at/64, (uint64(1)<<min(end-at, 64)-1)<<(at%64)); {
			at += 64 - at%64
		}
	}
}

func withDwords(sets []BitSet, start, end uint64) []BitSet {
	for word, bits := range DwordsOver(start, end) {
		i := slices.IndexFunc(sets, func(s BitSet) bool { return s.Index == int(word) })
		if i < 0 {
			i, sets = len(sets), append(sets, BitSet{Index: int(word)})
		}
		sets[i].Bits |= bits
	}
	return sets
}

// BytesOfDwords makes four bits of each.
func BytesOfDwords(dwords uint16) uint64 {
	return uint64(bytesOfEight[dwords&0xff]) | uint64(bytesOfEight[dwords>>8])<<32
}

var bytesOfEight = func() (table [256]uint32) {
	for dwords := range table {
		table[dwords] = table[dwords>>1]<<4 | uint32(dwords&1)*0xf
	}
	return table
}()

// LDSDwords has a bit for each dword of a workgroup's LDS.
type LDSDwords []uint64

// Add takes the bytes from start to before end.
func (d LDSDwords) Add(start, end uint64) {
	for word, bits := range DwordsOver(start, min(end, uint64(len(d))*64*4)) {
		d[word] |= bits
	}
}

// Line has a bit for each of the 64 aligned bytes around an address.
func (d LDSDwords) Line(address uint64) uint64 {
	const lineDwords = 16
	return BytesOfDwords(uint16(d[address/4/64] >> (address / 4 % 64 &^ (lineDwords - 1))))
}
