package isa

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Direction is what a memory instruction does to memory.
type Direction uint8

// The directions.
const (
	Load Direction = iota
	Store
	Update // an atomic read, change and write
)

// Access describes the transfer that a memory instruction makes for each lane.
type Access struct {
	Direction Direction
	Size      uint32 // in bytes, of each part
	Signed    bool
	Half      Select // Word0 or Word1 if only that half of the register takes part
	Atomic    string // for an update: add, smin, cmpswap, add_f32 and so on
	Parts     []Part
}

// Part is one contiguous piece of an access. Only the DS "2" instructions have two.
type Part struct {
	Offset int32
	Result Operand // receives what was in memory
	Value  Operand // is stored, or combined with memory
	Extra  Operand // what a compare-and-swap expects, or the second value of mskor and wrap
}

var (
	transferName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:s|s_buffer|flat|global|scratch|buffer|ds)_(load|store|read|write)(?:2|2st64|_addtid)?_` +
			`(?:lds_)?([us]?byte|[us]?short|dword(?:x\d+)?|[biu]\d+)(_d16|_d16_hi)?$`)
	})
	dsAtomicName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^ds_(add|r?sub|inc|dec|min|max|and|or|xor|mskor|cmpst|wrap|wrxchg|pk_add)` +
			`(?:2|2st64)?(?:_rtn)?_(b?[biuf])(\d+)$`)
	})
)

// Access returns what a plain load, store or atomic does, and false for any other instruction.
func (in *Inst) Access() (Access, bool) {
	if in.Encoding.IsScalarALU() || in.Encoding.IsVectorALU() || in.Opaque || in.GDS || in.ToLDS && strings.Contains(in.Name, "atomic") {
		return Access{}, false
	}
	part := Part{Offset: in.Imm, Result: in.Operands[Dst], Value: in.Operands[Data], Extra: in.Operands[Data1]}
	loadsIntoData := in.Encoding == SMEM || in.Encoding == MUBUF
	var a Access
	if match := transferName().FindStringSubmatch(in.Name); match != nil {
		a = transfer(match[1], match[2], match[3])
		if a.Direction == Store && !in.Has(Data) {
			return Access{}, false
		}
		if a.Direction == Load && loadsIntoData {
			part.Result, part.Value = part.Value, Operand{}
		}
	} else if match := dsAtomicName().FindStringSubmatch(in.Name); match != nil {
		a = Access{Direction: Update, Size: 4 * uint32(part.Value.Regs), Atomic: dsAtomic(match[1], match[2], match[3])}
		if match[1] == "cmpst" {
			part.Value, part.Extra = part.Extra, part.Value
		}
	} else if _, name, ok := strings.Cut(in.Name, "_atomic_"); ok {
		a = Access{Direction: Update, Atomic: strings.TrimSuffix(name, "_x2")}
		if a.Atomic == "cmpswap" {
			part.Value, part.Extra = part.Value.halves()
		}
		a.Size = 4 * uint32(part.Value.Regs)
		if loadsIntoData && in.GLC {
			part.Result = part.Value
		}
	} else {
		return Access{}, false
	}
	a.Parts = []Part{part}
	if in.Encoding == DS && in.HasTwoOffsets() {
		a.Parts = in.twoParts(part, int32(a.Size))
	}
	return a, true
}

func transfer(verb, unit, half string) Access {
	a := Access{Signed: unit[0] == 'i' || unit == "sbyte" || unit == "sshort"}
	if verb == "store" || verb == "write" {
		a.Direction = Store
	}
	count, _ := strconv.Atoi(strings.TrimLeft(unit, "biudworx"))
	switch {
	case strings.HasSuffix(unit, "byte"):
		a.Size = 1
	case strings.HasSuffix(unit, "short"):
		a.Size = 2
	case strings.HasPrefix(unit, "dword"):
		a.Size = 4 * uint32(max(count, 1))
	default:
		a.Size = uint32(count) / 8
	}
	switch half {
	case "_d16":
		a.Half = Word0
	case "_d16_hi":
		a.Half = Word1
	}
	return a
}

// dsAtomic spells a DS operation as the other memory instructions do.
func dsAtomic(operation, class, bits string) string {
	switch operation {
	case "cmpst":
		operation = "cmpswap"
	case "wrxchg":
		operation = "swap"
	}
	switch {
	case strings.HasSuffix(class, "f"):
		return operation + "_" + class + bits
	case class == "i":
		return "s" + operation
	case operation == "min", operation == "max":
		return "u" + operation
	}
	return operation
}

func (in *Inst) twoParts(whole Part, stride int32) []Part {
	if strings.Contains(in.Name, "st64") {
		stride *= 64
	}
	first, second := whole.Result.halves()
	return []Part{
		{Offset: in.Imm & 0xff * stride, Result: first, Value: whole.Value},
		{Offset: in.Imm >> 8 * stride, Result: second, Value: whole.Extra},
	}
}

// halves splits a register range.
func (o Operand) halves() (low, high Operand) {
	o.Regs /= 2
	o.Type.Bits /= 2
	low, high = o, o
	high.Reg += uint16(o.Regs)
	return low, high
}

// Bits of a buffer descriptor that together mark the one for scratch.
const (
	BufferSwizzled = 1 << 63 // in its first eight bytes
	BufferAddsLane = 1 << 55 // in its last eight
)

// BypassesCache reports whether a load is volatile or atomic, and so can see what others write.
func (in *Inst) BypassesCache() bool { return in.GLC && !in.SLC || in.SCC }
