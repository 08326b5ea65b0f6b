package uninit

import (
	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/mock/isa"
)

// product is a matrix instruction. An undefined element spoils only the row or the column that it goes into,
// as libraries multiply whole tiles and then drop what came from the padding.
type product struct {
	matrix.Product
	dst, a, b, c *isa.Operand
	index        *isa.Operand // of a sparse A
}

func matrixPlan(in *isa.Inst) plan {
	p := &product{
		Product: in.Product(),
		dst:     &in.Operands[isa.Dst], a: &in.Operands[isa.Src0], b: &in.Operands[isa.Src1], c: &in.Operands[isa.Src2],
	}
	if p.Sparse {
		p.index, p.c = p.c, p.dst
	}
	return p.step
}

// placeOf returns an element's first register within its operand, and its bits there.
func placeOf(e matrix.Element, s matrix.Slot) (n uint16, bits uint32) {
	first := s.Element * e.Bits() // a 6-bit element may reach into the next register, which is left out
	return uint16(first / 32), (1<<min(e.Bits(), 32) - 1) << (first % 32)
}

// element returns the taint of one element of an operand, and whether it is a defined zero.
func (w *wave) element(o *isa.Operand, e matrix.Element, s matrix.Slot) (t taint, isZero bool) {
	if o.Kind != isa.Vector {
		return taint{}, false
	}
	n, bits := placeOf(e, s)
	t = w.get(o, n, s.Lane)
	if t = t.with(t.bits & bits); e.Bits() == 64 {
		t = t.join(w.get(o, n+1, s.Lane))
	}
	return t, t.bits == 0 && w.valueOf(o, n, s.Lane)&bits == 0
}

func (p *product) step(w *wave) {
	_, _, perLane := p.PerLane()
	if w.suspects(p.a)|w.suspects(p.b)|w.suspects(p.c) == 0 {
		w.define(p.dst, allLanes, allBits)
		return
	}
	rows, columns := p.spoiledLines(w)
	results := make([]taint, perLane*p.WaveSize)
	for n := range results {
		slot := p.ResultSlot(n)
		block, i, j := p.ResultAt(slot)
		t, _ := w.element(p.c, p.D, slot)
		if t.bits == 0 {
			t = rows[block*p.M+i].join(columns[block*p.N+j])
			if t.bits != 0 && (p.D == matrix.I32 || p.Sparse) {
				t = p.spoiledTerm(w, block, i, j)
			}
		}
		results[n] = t
	}
	w.define(p.dst, allLanes, allBits)
	for i, t := range results {
		slot := p.ResultSlot(i)
		first, bits := placeOf(p.D, slot)
		for n := first; t.bits != 0 && n < first+uint16(p.D.Bits()+31)/32; n++ {
			w.set(p.dst, n, slot.Lane, w.get(p.dst, n, slot.Lane).join(asResultOf(t).with(bits)))
		}
	}
}

// spoiledLines returns a taint for each row of A and each column of B, block by block.
func (p *product) spoiledLines(w *wave) (rows, columns []taint) {
	rows, columns = make([]taint, p.Blocks*p.M), make([]taint, p.Blocks*p.N)
	choices := 1
	if p.Sparse {
		choices = 4
	}
	for term := range p.Terms() {
		for n := range rows {
			t, _ := w.element(p.a, p.A, p.SlotOfA(n/p.M, n%p.M, term))
			rows[n] = t.join(rows[n])
		}
		for n := range len(columns) * choices {
			column := n / choices
			slot := p.SlotOfB(column/p.N, column%p.N, term)
			slot.Element += n % choices
			t, _ := w.element(p.b, p.B, slot)
			columns[column] = t.join(columns[column])
		}
	}
	return rows, columns
}

// spoiledTerm looks at each term of one result, as an integer zero or a sparse index may drop an undefined factor.
func (p *product) spoiledTerm(w *wave, block, i, j int) taint {
	for term := range p.Terms() {
		left, right := p.SlotOfA(block, i, term), p.SlotOfB(block, j, term)
		if p.Sparse {
			right.Element += int(w.state.Lane(p.index, left.Lane) >> (p.IndexShift() + 2*left.Element) & 3)
		}
		a, aIsZero := w.element(p.a, p.A, left)
		b, bIsZero := w.element(p.b, p.B, right)
		if t := b.join(a); t.bits != 0 && (p.D != matrix.I32 || !aIsZero && !bIsZero) {
			return t
		}
	}
	return taint{}
}
