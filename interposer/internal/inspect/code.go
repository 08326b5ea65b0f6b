package inspect

import (
	"iter"
	"strings"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/isa"
)

// decode yields instructions and their offsets, until one cannot be decoded.
func (k *kernel) decode(code []byte) iter.Seq2[int, *isa.Inst] {
	return func(yield func(int, *isa.Inst) bool) {
		arch := isa.Arch(k.object.Target.Arch)
		for at := 0; at < len(code) && arch.Target() != nil; {
			in, err := isa.DecodeWave(arch, k.waveSize(), code[at:])
			if err != nil || !yield(at, &in) {
				return
			}
			at += int(in.Size)
		}
	}
}

// around disassembles a few instructions before and after one. Their lengths vary, so it tries
// starts until one leads there; a wrong start falls into step long before.
func (k *kernel) around(pc mem.Address) []report.Instruction {
	const before, after, runUp = 4, 2, 128
	first := pc - runUp
	if entry := k.object.Delta + mem.Address(k.entry()); entry <= pc {
		first = max(first, entry)
	}
	for start := first; start <= pc; start += 4 {
		var list []report.Instruction
		found := -1
		for at, in := range k.decode(k.read(mem.Between(start, pc+(after+1)*isa.Longest))) {
			if start+mem.Address(at) == pc {
				found = len(list)
			}
			list = append(list, report.Instruction{PC: report.Address(start) + report.Address(at), Text: in.String()})
		}
		if found >= 0 {
			return list[max(found-before, 0):min(found+after+1, len(list))]
		}
	}
	return nil
}

// frameSize returns how many bytes of each work-item's stack the function at an address takes
// before those that it calls. It fails for a frame that is realigned, whose place is then not known.
func (k *kernel) frameSize(address uint64) (size uint64, ok bool) {
	const stackPointer, framePointer = 32, 33
	_, code := k.debug.Code(address)
	for _, in := range k.decode(code) {
		dst := in.Operands[isa.Dst]
		switch {
		case dst.Kind != isa.Scalar:
		case dst.Reg == framePointer && strings.HasPrefix(in.Name, "s_and_"):
			return 0, false
		case dst.Reg != stackPointer:
		case strings.HasPrefix(in.Name, "s_movk_") || strings.HasPrefix(in.Name, "s_addk_"):
			return uint64(in.Imm) / k.stackScale(), true
		case in.Operands[isa.Src0].Kind == isa.Constant:
			return in.Operands[isa.Src0].Value / k.stackScale(), true
		default:
			return in.Operands[isa.Src1].Value / k.stackScale(), in.Operands[isa.Src1].Kind == isa.Constant
		}
	}
	return 0, true
}

// stackScale is what the stack pointer counts for each byte of a work-item's: a whole wave's, where buffer instructions reach the stack.
func (k *kernel) stackScale() uint64 {
	if t := target.Named(k.object.Target.Arch); t.Generation >= target.GFX11 || t.Has(target.ScratchVectorBit) {
		return 1
	}
	return uint64(k.waveSize())
}
