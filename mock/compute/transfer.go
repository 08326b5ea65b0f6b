package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// transfer is one part of a memory instruction.
type transfer struct {
	isa.Access
	isa.Part
	combine combiner // for an update
	scalar  bool
}

func (t *transfer) writes() bool { return t.Direction != isa.Load }

// move carries one lane's data between its registers and the memory at p.
// It reports whether it was an update that changed memory.
func (t *transfer) move(r *alu.Registers, lane int, p unsafe.Pointer) bool {
	switch {
	case t.Direction == isa.Update:
		return t.update(r, lane, p)
	case t.Direction == isa.Load && t.Result.Kind == isa.Absent:
	case t.scalar && t.Size < 4:
		r.S[t.Result.Reg] = t.loadShort(p)
	case t.scalar && t.Direction == isa.Load:
		copy(r.S[t.Result.Reg:], unsafe.Slice((*uint32)(p), t.Size/4))
	case t.scalar:
		copy(unsafe.Slice((*uint32)(p), t.Size/4), r.S[t.Value.Reg:])
	case t.Direction == isa.Load:
		t.load(r.V[t.Result.Reg:], lane, p)
	default:
		t.store(r.V[t.Value.Reg:], lane, p)
	}
	return false
}

//go:nocheckptr
func (t *transfer) load(regs []alu.Lanes, lane int, p unsafe.Pointer) {
	var value uint32
	switch {
	case t.Size == 4:
		value = *(*uint32)(p)
	case t.Size == 16:
		var quad [4]uint32
		copy16(&quad, (*[4]uint32)(p))
		value, regs[1][lane], regs[2][lane], regs[3][lane] = quad[0], quad[1], quad[2], quad[3]
	case t.Size >= 8:
		pair := *(*uint64)(p) // in one piece, as it may be an atomic load
		value, regs[1][lane] = uint32(pair), uint32(pair>>32)
		if t.Size == 12 {
			regs[2][lane] = *(*uint32)(unsafe.Add(p, 8))
		}
	default:
		value = t.loadShort(p)
	}
	old := regs[0][lane]
	if t.ClearsOtherHalf {
		old = 0
	}
	switch t.Half {
	case isa.Word0:
		value = old&^0xffff | value&0xffff
	case isa.Word1:
		value = old&0xffff | value<<16
	}
	regs[0][lane] = value
}

// loadShort extends one or two bytes.
//
//go:nocheckptr
func (t *transfer) loadShort(p unsafe.Pointer) uint32 {
	switch {
	case t.Size == 1 && t.Signed:
		return uint32(*(*int8)(p))
	case t.Size == 1:
		return uint32(*(*uint8)(p))
	case t.Signed:
		return uint32(*(*int16)(p))
	}
	return uint32(*(*uint16)(p))
}

//go:nocheckptr
func (t *transfer) store(regs []alu.Lanes, lane int, p unsafe.Pointer) {
	value := regs[0][lane]
	if t.Half == isa.Word1 {
		value >>= 16
	}
	switch t.Size {
	case 1:
		*(*uint8)(p) = uint8(value)
	case 2:
		*(*uint16)(p) = uint16(value)
	case 4:
		*(*uint32)(p) = value
	case 16:
		copy16((*[4]uint32)(p), &[4]uint32{value, regs[1][lane], regs[2][lane], regs[3][lane]})
	default:
		*(*uint64)(p) = uint64(value) | uint64(regs[1][lane])<<32
		if t.Size == 12 {
			*(*uint32)(unsafe.Add(p, 8)) = regs[2][lane]
		}
	}
}

// copy16 moves sixteen bytes in one piece. A GPU does so if they are aligned, and rocPRIM makes 128-bit atomics of that.
//
//go:noescape
func copy16(to, from *[4]uint32)
