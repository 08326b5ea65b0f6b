// Package shadow holds what hsasan knows about memory, outside the garbage-collected heap:
// AddressSanitizer's shadow bytes, and mmap-backed tables of chunks and stacks.
// Nothing here locks; callers do.
package shadow

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Address is a virtual address.
type Address uintptr

// Granule is how many bytes one shadow byte describes.
const Granule = 8

// Offset is where the shadow of address 0 is, as in AddressSanitizer on x86-64.
const Offset Address = 0x7fff8000

const (
	pageSize   = 4096
	highMemory = 0x10007fff8000 // from Offset to here lies the shadow, which has none itself
	topOfUser  = 1 << 47
)

// Poison is a shadow byte that forbids its whole granule. Bytes 1 to 7 allow that many.
type Poison byte

// The values that AddressSanitizer uses.
const (
	HeapRedzone   Poison = 0xfa
	HeapFreed     Poison = 0xfd
	GlobalRedzone Poison = 0xf9
)

// Memory is the shadow bytes. The zero value has none: it ignores writes and finds no poison.
type Memory struct {
	offset Address
}

// Attach returns the shadow that is already mapped with address 0's byte at offset.
func Attach(offset Address) Memory { return Memory{offset} }

// Present reports whether there are shadow bytes.
func (m Memory) Present() bool { return m.offset != 0 }

// Holds reports whether an address is itself part of the shadow, and if so returns its bounds.
func (m Memory) Holds(address Address) (start, end Address, ok bool) {
	const lowEnd, highStart = 0x8fff7000, 0x2008fff7000
	if address < lowEnd {
		return Offset, lowEnd, m.Present() && address >= Offset
	}
	return highStart, highMemory, m.Present() && address >= highStart && address < highMemory
}

// bytes returns the shadow of the granules that [start, end) touches.
func (m Memory) bytes(start, end Address) []byte {
	described := end <= Offset || start >= highMemory && end <= topOfUser
	if !m.Present() || start >= end || !described {
		return nil
	}
	first := m.offset + start/Granule
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&first)), (end+Granule-1)/Granule-start/Granule)
}

// Poison forbids [start, end). The bytes of start's granule that precede it stay allowed, and
// so does a granule that end cuts, since shadow cannot say that only its first bytes are forbidden.
func (m Memory) Poison(start, end Address, value Poison) {
	bytes := m.bytes(start, end&^(Granule-1))
	if len(bytes) == 0 {
		return
	}
	fill(bytes, byte(value))
	if partial := start % Granule; partial != 0 {
		bytes[0] = byte(partial)
	}
}

// Clear allows every granule that [start, end) touches.
func (m Memory) Clear(start, end Address) {
	const worthReturning = 16 * pageSize
	bytes := m.bytes(start, end)
	if len(bytes) >= worthReturning {
		head := -uintptr(unsafe.Pointer(&bytes[0])) % pageSize
		pages := bytes[head:][:(uintptr(len(bytes))-head)&^(pageSize-1)]
		if unix.Madvise(pages, unix.MADV_DONTNEED) == nil {
			clear(bytes[:head])
			bytes = bytes[int(head)+len(pages):]
		}
	}
	clear(bytes)
}

// FirstPoisoned returns the first forbidden byte of [start, end).
func (m Memory) FirstPoisoned(start, end Address) (Address, bool) {
	bytes := m.bytes(start, end)
	for i := 0; i < len(bytes); i++ {
		if i+8 <= len(bytes) && [8]byte(bytes[i:]) == [8]byte{} {
			i += 7
			continue
		}
		if bytes[i] == 0 {
			continue
		}
		bad := start&^(Granule-1) + Address(i)*Granule
		if bytes[i] < Granule {
			bad += Address(bytes[i])
		}
		bad = max(bad, start)
		return bad, bad < end
	}
	return 0, false
}

// Extent returns the allowed bytes around an address, looking no further than its aligned window.
func (m Memory) Extent(address, window Address) (start, end Address, ok bool) {
	start = address &^ (window - 1)
	end = start + window
	if bad, found := m.FirstPoisoned(address, end); found {
		end = bad
	}
	before := m.bytes(start, address&^(Granule-1))
	for i := len(before); i > 0; i-- {
		if before[i-1] != 0 {
			start += Address(i) * Granule
			break
		}
	}
	return start, end, end > address
}

// PoisonAt says why a forbidden byte is forbidden. For a partial granule, the next one tells.
func (m Memory) PoisonAt(address Address) Poison {
	for _, value := range m.bytes(address, address+Granule+1) {
		if value >= Granule {
			return Poison(value)
		}
	}
	return 0
}
