package compute

import (
	"math/bits"
	"strings"
	"unsafe"

	"github.com/hsasan/hsasan/mock/isa"
)

// survey is the standing of each byte of one access, a bit for each.
type survey struct {
	all      uint64
	usable   uint64 // mapped, and writable if need be
	readOnly uint64
	allowed  uint64 // usable, and within the checker's bounds
	host     [len(bounce{}.bytes)]uintptr
}

func (l *launch) survey(addr Address, size uint32, write bool) (s survey) {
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

// accessIrregular makes a global access that no one span holds: one that
// straddles two, that the compiler widened past its buffer's end, or that is a bug.
func (w *wave) accessIrregular(o *op, t *transfer, lane int, addr Address) {
	s := w.group.survey(addr, t.Size, t.writes())
	switch {
	case s.allowed == s.all || w.isWidened(o, t, lane, addr, s.allowed):
	case w.group.Checker != nil && w.Exec() == 0: // a scalar load on a path that no work-item took
	case w.group.Checker != nil:
		w.report(o, lane, Violation{Address: addr, Size: t.Size, Write: t.writes(), ReadOnly: s.readOnly != 0})
		s = w.group.survey(addr, t.Size, t.writes()) // reporting takes long enough for things to change
	default:
		first := bits.TrailingZeros64(^s.usable)
		w.fail(&PageFaultError{Address: addr + Address(first), ReadOnly: s.readOnly>>first&1 != 0})
		return
	}
	if s.usable == s.all && s.host[t.Size-1]-s.host[0] == uintptr(t.Size-1) {
		w.move(t, lane, hostPointer(s.host[0]))
		return
	}
	var b bounce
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

// isWidened reports whether a compiler may have made this access out of one that touches only the allowed bytes.
func (w *wave) isWidened(o *op, t *transfer, lane int, addr Address, allowed uint64) bool {
	switch {
	case allowed == 0 || t.Direction == isa.Store:
		return false
	case t.Direction == isa.Load && t.scalar:
		return w.group.isArgument(addr) || w.isWidenedScalarLoad(o, t, addr, allowed)
	case t.Size != 4 || addr%4 != 0:
		return false
	case t.Direction == isa.Load:
		return w.group.isArgument(addr) || w.fn.leadsToSwap(o)
	}
	// An 8- or 16-bit atomic is done on its dword, in a way that leaves the rest as it was.
	var outside uint64
	for i := range 4 {
		outside |= ^allowed >> i & 1 * 0xff << (8 * i)
	}
	value := w.Lane(&t.Value, lane)
	switch t.Atomic {
	case "cmpswap":
		return (value^w.Lane(&t.Extra, lane))&outside == 0
	case "and":
		return ^value&outside == 0
	case "or", "xor":
		return value&outside == 0
	}
	return false
}

// isWidenedScalarLoad allows for there being scalar loads of only 1, 2, 4, 8 and 16 dwords.
// A load of several real values looks the same, unless its last ones are then computed with.
func (w *wave) isWidenedScalarLoad(o *op, t *transfer, addr Address, allowed uint64) bool {
	needed := uint32(bits.Len64(allowed)+3) / 4
	switch dwords := t.Size / 4; {
	case dwords == 1:
		return true
	case uint32(bits.TrailingZeros64(^allowed)) <= t.Size/2 || addr%8 != 0:
		return false
	default:
		return !w.fn.computesWith(o, t.Result.Reg+uint16(needed), t.Result.Reg+uint16(dwords))
	}
}

// lookahead is how many instructions are searched for what an access is for. Unoptimised code is long-winded.
const lookahead = 256

// leadsToSwap reports whether a load may be fetching the first guess of a compare-and-swap loop.
func (fn *function) leadsToSwap(load *op) bool {
	for _, in := range fn.following(load) {
		if strings.HasSuffix(in.Name, "_atomic_cmpswap") {
			return true
		}
	}
	return false
}

// computesWith reports whether the straight-line code after a load surely uses one of the scalar
// registers from first to before end. Copies and spills prove nothing: they move unused ones too.
func (fn *function) computesWith(load *op, first, end uint16) bool {
	loaded := func(o isa.Operand) bool { return o.Kind == isa.Scalar && o.Reg < end && o.Reg+uint16(o.Regs) > first }
	for _, in := range fn.following(load) {
		isCopy := strings.Contains(in.Name, "mov") || strings.Contains(in.Name, "write") || strings.Contains(in.Name, "cselect")
		for _, source := range in.Operands[isa.Src0 : isa.Src2+1] {
			if !isCopy && source.Regs == 1 && loaded(source) {
				return true
			}
		}
		if strings.Contains(in.Name, "branch") || strings.Contains(in.Name, "pc_b64") || in.Name == "s_endpgm" ||
			loaded(in.Operands[isa.Dst]) || loaded(in.Operands[isa.Carry]) || loaded(in.Operands[isa.Data]) {
			break
		}
	}
	return false
}

// following returns the instructions after o, in address order.
func (fn *function) following(o *op) []*isa.Inst {
	var list []*isa.Inst
	for i := o.Next; i < min(o.Next+lookahead, len(fn.ops)) && fn.ops[i].Inst != nil; i++ {
		list = append(list, fn.ops[i].Inst)
	}
	return list
}
