package compute

import (
	"math/bits"
	"unsafe"
)

// byteMap is the state of each byte of one access, a bit for each.
type byteMap struct {
	all      uint64
	usable   uint64 // mapped, and writable if need be
	readOnly uint64
	allowed  uint64 // usable, and within the checker's bounds
	host     [len(staging{}.bytes)]uintptr
}

func (l *launch) mapBytes(addr Address, size uint32, write bool) (s byteMap) {
	s.all = 1<<size - 1
	var m Mapping
	var allowedEnd Address
	for i := range size {
		at := addr + Address(i)
		if at < m.Start || at >= m.End {
			var ok bool
			if m, ok = l.Pages.Lookup(at); !ok {
				m = Mapping{}
				continue
			}
		}
		if write && !m.Writable {
			s.readOnly |= 1 << i
			continue
		}
		s.usable |= 1 << i
		s.host[i] = m.Host + uintptr(at-m.Start)
		if at >= allowedEnd {
			if _, end, ok := l.extent(at); ok {
				allowedEnd = end
			}
		}
		if at < allowedEnd {
			s.allowed |= 1 << i
		}
	}
	return s
}

// accessByBytes makes a global access that no one span holds: one that
// straddles two, that the compiler widened past its buffer's end, or that is a bug.
func (w *wave) accessByBytes(o *instruction, t *transfer, lane int, addr Address) {
	s := w.group.mapBytes(addr, t.Size, t.writes())
	switch {
	case s.allowed == s.all || w.isWidened(o, t, lane, addr, s.allowed):
	case w.group.Checker != nil && w.Exec() == 0: // a scalar load on a path that no work-item took
	case w.group.Checker != nil:
		w.report(o, lane, Violation{Address: addr, Size: t.Size, Write: t.writes(), ReadOnly: s.readOnly != 0})
		s = w.group.mapBytes(addr, t.Size, t.writes()) // reporting takes long enough for things to change
	default:
		first := bits.TrailingZeros64(^s.usable)
		w.fail(&PageFaultError{Address: addr + Address(first), ReadOnly: s.readOnly>>first&1 != 0})
		return
	}
	if s.usable == s.all && s.host[t.Size-1]-s.host[0] == uintptr(t.Size-1) {
		w.move(t, lane, hostPointer(s.host[0]))
		return
	}
	var b staging
	for i := range t.Size {
		if s.usable>>i&1 != 0 {
			b.bytes[i] = *(*byte)(hostPointer(s.host[i]))
		}
	}
	w.move(t, lane, unsafe.Pointer(&b))
	for i := range t.Size {
		if s.usable>>i&1 != 0 && t.writes() {
			*(*byte)(hostPointer(s.host[i])) = b.bytes[i]
		}
	}
}
