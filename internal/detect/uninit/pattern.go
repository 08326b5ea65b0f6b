// Package uninit finds uses of values that come from memory which was never written.
//
// Memory has a mark for each unwritten byte. A wave that loads such a byte is traced for as long as one of its
// registers holds undefined bits. Moving them is silent. Branching on them, addressing with them, or storing
// what was computed from them in global memory is a finding.
//
// The CPU, copy engines and other processes write without being seen. So unwritten bytes also hold a Pattern,
// and a mark counts only while they do.
package uninit

import (
	"encoding/binary"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Pattern is what each aligned dword of unwritten memory holds. Its halves differ, so that no constant 16-bit value gives it.
type Pattern uint32

// Each pattern means the same as a single, as part of a double, and in each half as a bfloat16 or a half.
const (
	// NaNs spoils the results of kernels that are not followed.
	NaNs Pattern = 0x7ffb7fdd
	// Tiny is nearly zero, so that a suppressed bug, such as multiplying by zero, stays as harmless as it was.
	Tiny Pattern = 0x81a382d7
)

// Address is a GPU virtual address.
type Address = gpuevent.Address

// Range is the addresses from Start up to before End.
type Range struct{ Start, End Address }

// Size is in bytes.
func (r Range) Size() uint64 { return uint64(max(r.End, r.Start) - r.Start) }

func (r Range) has(addr Address) bool { return addr >= r.Start && addr < r.End }

func (r Range) covers(other Range) bool { return other.Start >= r.Start && other.End <= r.End }

func (r Range) within(bounds Range) Range {
	return Range{max(r.Start, bounds.Start), min(r.End, bounds.End)}
}

func (p Pattern) byteAt(addr Address) byte { return byte(p >> (8 * (addr % 4))) }

// Fill writes the pattern to memory that the GPU has at an address.
func (p Pattern) Fill(memory []byte, addr Address) {
	filled := min(len(memory), 4)
	for i := range filled {
		memory[i] = p.byteAt(addr + Address(i))
	}
	for ; filled < len(memory); filled *= 2 {
		copy(memory[filled:], memory[:filled])
	}
}

// Fills reports whether memory that came from an address is as Fill left it.
func (p Pattern) Fills(memory []byte, addr Address) bool {
	for i, b := range memory {
		if b != p.byteAt(addr+Address(i)) {
			return false
		}
	}
	return true
}

// changedBits returns where the dword at the start of memory differs from the pattern. Bytes past the end do not.
func (p Pattern) changedBits(memory []byte) uint32 {
	if len(memory) >= 4 {
		return binary.LittleEndian.Uint32(memory) ^ uint32(p)
	}
	var changed uint32
	for i, b := range memory {
		changed |= uint32(b^p.byteAt(Address(i))) << (8 * i)
	}
	return changed
}

// byteSet has a bit for each of up to 64 consecutive bytes.
type byteSet uint64

func firstBytes(count uint32) byteSet { return 1<<count - 1 }

// bits spreads the first four bytes of the set over a dword.
func (s byteSet) bits() uint32 {
	const spread, lowBits = 0x00204081, 0x01010101
	return uint32(s&0xf) * spread & lowBits * 0xff
}

// bytesWithAny returns the bytes of a value that are not zero.
func bytesWithAny(value uint64) (set byteSet) {
	for i := 0; value != 0; i, value = i+1, value>>8 {
		if value&0xff != 0 {
			set |= 1 << i
		}
	}
	return set
}
