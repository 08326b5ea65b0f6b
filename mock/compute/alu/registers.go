// Package alu holds a wave's registers, and defines in portable Go what each
// scalar and vector arithmetic instruction does to them.
package alu

import (
	"iter"
	"math/bits"

	"github.com/hsasan/hsasan/mock/isa"
)

// WaveSize is the number of lanes in the widest wave, and in a register. A narrower wave uses the first of them.
const WaveSize = 64

// The starts of the flat-address windows onto LDS and scratch.
const (
	SharedBase  = 1 << 48
	PrivateBase = 2 << 48
)

// Hand-written kernels mask a lane by sending it far past the LDS of any GPU, and by convention to here.
// They go on to add their usual offsets.
const (
	DroppedLDS     = 0xf00000
	DroppedLDSSize = 0x100000
)

// Lanes is one vector register.
type Lanes [WaveSize]uint32

// Registers is the architectural state of one wave.
type Registers struct {
	V [isa.NumVectors]Lanes
	// A load waits for a store at the same place in another page, so S is kept off the registers that all kernels use.
	_          [14]Lanes
	S          [isa.NumScalars]uint32
	SCC        uint32 // 0 or 1
	Mode       Mode
	HardwareID uint32
	Wave32     bool // lane masks take one register, not a pair

	work work
}

// Mode is the MODE register.
type Mode uint32

// The parts of Mode that change results.
const (
	RoundingModes    Mode = 0xf
	SingleDenormals  Mode = 3 << 4 // both bits set: keep denormal inputs and outputs
	DoubleDenormals  Mode = 3 << 6 // halves too
	IndexedRegisters Mode = 1 << 27
)

// Func executes one instruction.
type Func func(r *Registers)

// Compile returns the function that executes an arithmetic instruction, or nil if there is none.
func Compile(in *isa.Inst) Func {
	switch {
	case in.Opaque:
		return nil
	case in.Conversion != nil:
		return compileScaledConversion(in)
	case in.Matrix != nil:
		return compileMatrix(in)
	case in.Encoding.IsScalarALU() && !IsUniform(in):
		return compileScalar(in)
	case in.Encoding.IsScalarALU(), in.Encoding.IsVectorALU():
		return compileVector(in)
	}
	return nil
}

// Pair returns the scalar registers reg and reg+1.
func (r *Registers) Pair(reg uint16) uint64 { return uint64(r.S[reg]) | uint64(r.S[reg+1])<<32 }

// SetPair sets the scalar registers reg and reg+1.
func (r *Registers) SetPair(reg uint16, value uint64) {
	r.S[reg], r.S[reg+1] = uint32(value), uint32(value>>32)
}

// Exec returns the mask of active lanes.
func (r *Registers) Exec() uint64 { return r.mask(isa.EXEC) }

// VCC returns the lane mask that carries and comparisons set by default.
func (r *Registers) VCC() uint64 { return r.mask(isa.VCC) }

func (r *Registers) mask(reg uint16) uint64 {
	if r.Wave32 {
		return uint64(r.S[reg])
	}
	return r.Pair(reg)
}

// SetExec sets the mask of active lanes.
func (r *Registers) SetExec(mask uint64) {
	if r.S[isa.EXEC] = uint32(mask); !r.Wave32 {
		r.S[isa.EXEC+1] = uint32(mask >> 32)
	}
}

// FirstLane returns the lowest active lane, or 0 if there is none.
func (r *Registers) FirstLane() int { return bits.TrailingZeros64(r.Exec()) % WaveSize }

// Scalar returns the bits of an operand that all lanes share. An absent one is zero.
func (r *Registers) Scalar(o *isa.Operand) uint64 {
	switch {
	case o.Kind == isa.Scalar && o.Regs == 1:
		return uint64(r.S[o.Reg])
	case o.Kind == isa.Scalar:
		return r.Pair(o.Reg)
	case o.Kind == isa.Special:
		return r.special(o.Reg)
	}
	return o.Value
}

func (r *Registers) special(code uint16) uint64 {
	const apertureLimit = 1<<32 - 1
	switch code {
	case isa.SrcSharedBase:
		return SharedBase
	case isa.SrcSharedLimit:
		return SharedBase + apertureLimit
	case isa.SrcPrivateBase:
		return PrivateBase
	case isa.SrcPrivateLimit:
		return PrivateBase + apertureLimit
	case isa.SrcVCCZ:
		return bit[uint64](r.VCC() == 0)
	case isa.SrcEXECZ:
		return bit[uint64](r.Exec() == 0)
	case isa.SrcSCC:
		return uint64(r.SCC)
	}
	return 0
}

// Lane returns the bits, up to 64, that an operand has in one lane.
func (r *Registers) Lane(o *isa.Operand, lane int) uint64 {
	switch {
	case o.Kind != isa.Vector:
		return r.Scalar(o)
	case o.Regs == 1:
		return uint64(r.V[o.Reg][lane])
	}
	return uint64(r.V[o.Reg][lane]) | uint64(r.V[o.Reg+1][lane])<<32
}

// SetLane sets a register or a pair, in one lane if it is a vector. An absent one ignores it.
func (r *Registers) SetLane(o *isa.Operand, lane int, value uint64) {
	switch {
	case o.Kind == isa.Vector:
		r.V[o.Reg][lane] = uint32(value)
		if o.Regs > 1 {
			r.V[o.Reg+1][lane] = uint32(value >> 32)
		}
	case o.Kind == isa.Scalar && o.Regs > 1:
		r.SetPair(o.Reg, value)
	case o.Kind == isa.Scalar:
		r.S[o.Reg] = uint32(value)
	}
}

// EachLane yields the lanes of a mask, lowest first.
func EachLane(mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; mask != 0; mask &= mask - 1 {
			if !yield(bits.TrailingZeros64(mask) & (WaveSize - 1)) {
				return
			}
		}
	}
}

func bit[T int64 | uint64 | uint32](set bool) T {
	if set {
		return 1
	}
	return 0
}

// extend widens the low bits of raw to 64, as their type demands.
func extend(raw uint64, t isa.Type) int64 {
	spare := (64 - t.Bits) & 63
	if t.Class == isa.Signed {
		return int64(raw<<spare) >> spare
	}
	return int64(raw << spare >> spare)
}
