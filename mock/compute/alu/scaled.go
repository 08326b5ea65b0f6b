package alu

import (
	"math"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// Scaled conversions go between small floats and ordinary ones. The scale is the exponent of a single.

var minifloats = map[op.Number]Minifloat{
	op.FP8: {4, 3, 7, NaNAtTop}, op.BF8: {5, 2, 15, LikeIEEE}, op.FP6: {2, 3, 1, NoSpecials}, op.BF6: {3, 2, 3, NoSpecials}, op.FP4: {2, 1, 1, NoSpecials},
}

var formats = map[op.Number]Format{op.F32: Single, op.F16: Half, op.BF16: Brain}

// laneBits returns some bits of an operand in a lane, counted across its registers.
func (r *Registers) laneBits(o *isa.Operand, lane, first int) uint64 {
	if o.Kind != isa.Vector {
		return r.Scalar(o) >> (first % 64)
	}
	part := isa.Operand{Kind: isa.Vector, Reg: o.Reg + uint16(first/32), Regs: min(o.Regs-uint8(first/32), 2)}
	return r.Lane(&part, lane) >> (first % 32)
}

// scaledConversion is an instruction, with where its values start in the first source and in the destination.
type scaledConversion struct {
	*op.Conversion
	dst, scale        *isa.Operand
	sources           []isa.Operand // which take turns, if there are two
	noise             *isa.Operand
	firstIn, firstOut int
}

func compileScaledConversion(in *isa.Inst) Func {
	c := scaledConversion{Conversion: in.Conversion, dst: &in.Operands[isa.Dst], noise: &in.Operands[isa.Src1]}
	c.sources, c.scale = in.Operands[isa.Src0:][:in.Sources()-1], &in.Operands[isa.Src0+isa.Role(in.Sources()-1)]
	if c.Stochastic {
		c.sources = c.sources[:1]
	}
	// What is smaller than a register goes in the part of it that op_sel picks.
	c.firstIn = map[int]int{8: 8 * int(in.OpSel&3), 16: 16 * int(in.OpSel&1)}[c.Count*c.From.Bits()]
	c.firstOut = map[int]int{8: 8 * int(in.OpSel>>2), 16: 16 * int(in.OpSel>>3)}[c.Count*c.To.Bits()]
	return func(r *Registers) {
		for lane := range EachLane(r.Exec()) {
			c.convert(r, lane)
		}
	}
}

func (c *scaledConversion) convert(r *Registers, lane int) {
	scale := math.NaN()
	if exponent := int(r.Lane(c.scale, lane) >> 23 & 0xff); exponent != 0xff {
		scale = powerOfTwo(exponent - Single.bias())
	}
	var results [32]uint64
	noise := r.Lane(c.noise, lane)
	for n := range c.Count {
		source := &c.sources[n%len(c.sources)]
		raw := r.laneBits(source, lane, c.firstIn+n/len(c.sources)*c.From.Bits())
		if !c.Narrows() {
			results[n] = formats[c.To].Encode(minifloats[c.From].decode(raw)*scale, ToNearest)
			continue
		}
		x := formats[c.From].Decode(raw) / scale
		if source.Abs {
			x = math.Abs(x)
		}
		if source.Neg {
			x = -x
		}
		if results[n] = uint64(minifloats[c.To].encodeNearest(x)); c.Stochastic {
			results[n], noise = minifloats[c.To].encodeStochastic(x, noise), nextRandom(noise)
		}
	}
	for i := range c.Count * c.To.Bits() {
		at := c.firstOut + i
		word := &r.V[int(c.dst.Reg)+at/32][lane]
		*word = insert(*word, isa.Field{Shift: uint8(at % 32), Bits: 1}, uint32(results[i/c.To.Bits()]>>(i%c.To.Bits())))
	}
}
