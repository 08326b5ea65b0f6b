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
	case t.Size >= 8:
		pair := *(*uint64)(p) // in one piece, as it may be an atomic load
		value, regs[1][lane] = uint32(pair), uint32(pair>>32)
		for i := uint32(2); i < t.Size/4; i++ {
			regs[i][lane] = *(*uint32)(unsafe.Add(p, 4*i))
		}
	case t.Size == 1 && t.Signed:
		value = uint32(*(*int8)(p))
	case t.Size == 1:
		value = uint32(*(*uint8)(p))
	case t.Signed:
		value = uint32(*(*int16)(p))
	default:
		value = uint32(*(*uint16)(p))
	}
	switch old := regs[0][lane]; t.Half {
	case isa.Word0:
		value = old&^0xffff | value&0xffff
	case isa.Word1:
		value = old&0xffff | value<<16
	}
	regs[0][lane] = value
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
	default:
		*(*uint64)(p) = uint64(value) | uint64(regs[1][lane])<<32
		for i := uint32(2); i < t.Size/4; i++ {
			*(*uint32)(unsafe.Add(p, 4*i)) = regs[i][lane]
		}
	}
}
