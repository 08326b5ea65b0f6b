package alu

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// A matrix instruction adds its terms to C one by one, in order, and rounds after each.

// maxElements is the most that a matrix has in the registers of a wave.
const maxElements = 32 * WaveSize

// elements holds a matrix in the order of its slots: lane by lane, then element by element.
// A double holds a value of any type of element exactly.
type elements [maxElements]float64

// matrixPlan lists, for each result in the order of slots, where its terms' factors are.
type matrixPlan struct{ left, right []uint16 }

var matrixPlans sync.Map // of matrix.Product to *matrixPlan

func planFor(p matrix.Product) *matrixPlan {
	if known, ok := matrixPlans.Load(p); ok {
		return known.(*matrixPlan)
	}
	plan := &matrixPlan{}
	position := func(s matrix.Slot) uint16 { return uint16(s.Element*WaveSize + s.Lane) }
	_, _, results := p.PerLane()
	for n := range results * p.WaveSize {
		block, i, j := p.ResultAt(p.ResultSlot(n))
		for term := range p.Terms() {
			plan.left = append(plan.left, position(p.SlotOfA(block, i, term)))
			plan.right = append(plan.right, position(p.SlotOfB(block, j, term)))
		}
	}
	matrixPlans.Store(p, plan)
	return plan
}

func compileMatrix(in *isa.Inst) Func {
	if !in.HasKnownTypes() {
		return nil
	}
	p := in.Product()
	dst, addend := &in.Operands[isa.Dst], &in.Operands[isa.Src2]
	if p.Sparse {
		addend = dst
	}
	plan, multiplyAdd, terms := planFor(p), multiplyAdder(p.Shape), p.Terms()
	perLaneA, perLaneB, perLaneD := p.PerLane()
	return func(r *Registers) {
		var a, b, c elements
		r.unpack(&in.Operands[isa.Src0], elementDecoder(p, p.A, p.Flushes), p.A, p.Signs[0], a[:perLaneA*WaveSize])
		r.unpack(&in.Operands[isa.Src1], elementDecoder(p, p.B, p.Flushes), p.B, p.Signs[1], b[:perLaneB*WaveSize])
		r.unpack(addend, elementDecoder(p, p.D, false), p.D, p.Signs[2], c[:(p.ResultElement(perLaneD-1)+1)*WaveSize])
		if in.Has(isa.ScaleA) {
			r.scaleFactors(in, &a, &b)
		}
		var positions Lanes
		if p.Sparse {
			positions = r.V[in.Operands[isa.Src2].Reg]
		}
		shift := uint16(p.IndexShift())
		for n := range perLaneD * p.WaveSize {
			s := p.ResultSlot(n)
			sum := c[s.Element*WaveSize+s.Lane]
			for term := n * terms; term < (n+1)*terms; term++ {
				left := plan.left[term]
				chosen := uint16(positions[left%WaveSize]>>(shift+left/WaveSize*2)) & 3
				sum = multiplyAdd(a[left], b[plan.right[term]+chosen*WaveSize], sum)
			}
			if p.Flushes {
				sum = Single.flush(sum)
			}
			if p.Saturates {
				sum = min(max(sum, math.MinInt32), math.MaxInt32)
			}
			r.setElement(dst.Reg, p.D, s, sum)
		}
	}
}

// scaleFactors applies a mixed product's scales, which are powers of two, or NaN.
func (r *Registers) scaleFactors(in *isa.Inst, a, b *elements) {
	const bias, notANumber = 127, 0xff
	p := in.Product()
	scale := func(role isa.Role, lane int, e *elements, s matrix.Slot) {
		exponent, element := int(uint8(r.Lane(&in.Operands[role], lane)>>in.ScaleShift(role))), &e[s.Element*WaveSize+s.Lane]
		if *element = math.Ldexp(*element, exponent-bias); exponent == notANumber {
			*element = math.NaN()
		}
	}
	for line := range p.M {
		for term := range p.K {
			scale(isa.ScaleA, p.LaneOfScale(line, term), a, p.SlotOfA(0, line, term))
			scale(isa.ScaleB, p.LaneOfScale(line, term), b, p.SlotOfB(0, line, term))
		}
	}
}

func multiplyAdder(s matrix.Shape) func(a, b, c float64) float64 {
	switch {
	case s.A == matrix.F64:
		return math.FMA
	case s.A == matrix.F32:
		return func(a, b, c float64) float64 { return float64(float32(fusedToOdd(a, b, c))) }
	case s.D == matrix.I32:
		return func(a, b, c float64) float64 { return a*b + c }
	}
	// The product is no wider than a single, so rounding the sum twice is harmless.
	return func(a, b, c float64) float64 { return float64(float32(a*b + c)) }
}

// unpack reads the first elements of an operand.
func (r *Registers) unpack(o *isa.Operand, decode func(raw uint64) float64, e matrix.Element, signs matrix.Signs, into []float64) {
	bits := e.Bits()
	for n := range into {
		raw := o.Value
		if first, lane := n/WaveSize*bits, n%WaveSize; o.Kind == isa.Vector {
			reg := int(o.Reg) + first/32
			if raw = uint64(r.V[reg][lane]); first%32+bits > 32 {
				raw |= uint64(r.V[reg+1][lane]) << 32
			}
			raw >>= first % 32
		}
		if into[n] = decode(raw); signs.Abs {
			into[n] = math.Abs(into[n])
		}
		if signs.Negates(n / WaveSize) {
			into[n] = -into[n]
		}
	}
}

func elementDecoder(p matrix.Product, e matrix.Element, flush bool) func(raw uint64) float64 {
	switch fp8, bf8 := EightBitFormats(p.OCP); e {
	case matrix.I4, matrix.I8, matrix.I32:
		return func(raw uint64) float64 { return float64(extend(raw, signed(uint16(e.Bits())))) }
	case matrix.U4, matrix.U8:
		return func(raw uint64) float64 { return float64(extend(raw, unsigned(uint16(e.Bits())))) }
	case matrix.FP8:
		return fp8.decode
	case matrix.BF8:
		return bf8.decode
	case matrix.FP6:
		return minifloats[op.FP6].decode
	case matrix.BF6:
		return minifloats[op.BF6].decode
	case matrix.FP4:
		return minifloats[op.FP4].decode
	case matrix.XF32:
		return func(raw uint64) float64 { return Single.Decode(raw & matrix.XF32Bits) }
	}
	f := elementFormat(e)
	if flush {
		return func(raw uint64) float64 { return f.flush(f.Decode(raw)) }
	}
	return f.Decode
}

func elementFormat(e matrix.Element) Format {
	if e == matrix.BF16 {
		return Brain
	}
	return formatOf(uint16(e.Bits()))
}

func (r *Registers) setElement(first uint16, e matrix.Element, s matrix.Slot, value float64) {
	element, lane := s.Element, s.Lane
	switch regs := r.V[first:]; e {
	case matrix.F64:
		raw := math.Float64bits(value)
		regs[2*element][lane], regs[2*element+1][lane] = uint32(raw), uint32(raw>>32)
	case matrix.F16, matrix.BF16:
		half := &regs[element/2][lane]
		*half = insert(*half, word(uint8(element)).Field(), uint32(elementFormat(e).Encode(value, ToNearest)))
	case matrix.I32:
		regs[element][lane] = uint32(int64(value))
	default:
		regs[element][lane] = math.Float32bits(float32(value))
	}
}
