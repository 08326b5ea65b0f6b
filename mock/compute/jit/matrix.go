package jit

import (
	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A matrix instruction calls a routine that all of its kind share, with these pointing at its operands.
// The routine unpacks A and B into Frame.factors, a row for each element of a lane, and then sums the terms.
const (
	matrixA     = x86.SI
	matrixB     = x86.DX
	matrixC     = x86.R8 // or the index of a sparse A
	matrixD     = x86.R9
	unpackedAt  = x86.R10 // the start of Frame.factors, for short displacements
	factorRows  = 64
	heldResults = 8 // up to this many registers of D are stored only once all of C's are read
)

// matrixRoutine identifies a shared routine.
type matrixRoutine struct {
	matrix.Product
	constantC bool
	c         uint64
}

func (t *translator) matrix(in *isa.Inst) bool {
	dst, c := in.Operands[isa.Dst], in.Operands[isa.Src2]
	r := matrixRoutine{Product: in.Product(), constantC: c.Kind == isa.Constant, c: c.Value}
	overtakesC := c.Kind == isa.Vector && c.Reg < dst.Reg && dst.Reg < c.Reg+uint16(c.Regs)
	if overtakesC && dst.Regs > heldResults {
		return false
	}
	for role, reg := range [...]x86.Reg{isa.Dst: matrixD, isa.Src0: matrixA, isa.Src1: matrixB, isa.Src2: matrixC} {
		if o := in.Operands[role]; o.Kind == isa.Vector {
			t.Do(x86.LoadAddress, x86.Quad, reg, vectorAt(o.Reg))
		}
	}
	t.call(t.addressOf(r, in.Name, func(t *translator) { t.emitMatrix(r) }))
	return true
}

// matrixBuilder builds the part of a routine for one chunk of the wave.
type matrixBuilder struct {
	*builder
	matrixRoutine
	firstLane int
	// The first rows of B and of the index. A's come first. A double has a row for each of its dwords.
	rowsOfB, rowsOfIndex int
	fetched              map[fetch]value
	perRow               int // elements in a lane of a row: several if they are multiplied together
}

// fetch is a row's dwords, in the order in which a chunk needs them.
type fetch struct {
	row   int
	lanes [16]uint8
}

func (t *translator) emitMatrix(r matrixRoutine) {
	t.Do(x86.LoadAddress, x86.Quad, unpackedAt, frame.At(factorsOffset))
	a, b, _ := r.PerLane()
	dwords, perRow := (r.A.Bits()+31)/32, 1
	switch {
	case r.D != matrix.I32 || r.A.Bits() != 8 || r.Sparse:
	case t.hasVNNI() && r.B.IsSigned():
		perRow = 4
	default:
		perRow = 2
	}
	for _, step := range []func(*matrixBuilder){(*matrixBuilder).unpackFactors, (*matrixBuilder).sumTerms} {
		for lane := 0; lane < t.WaveSize; lane += int(t.width / 4) {
			t.straight(func(builder *builder) {
				step(&matrixBuilder{builder, r, lane, a * dwords / perRow, (a + b) * dwords / perRow, map[fetch]value{}, perRow})
			})
		}
	}
	t.Return()
}

func (m *matrixBuilder) row(first x86.Reg, n int) x86.Operand {
	return first.At(n*lanesBytes + 4*m.firstLane)
}

func (m *matrixBuilder) unpackFactors() {
	if m.perRow > 1 {
		m.unpackBytes(matrixA, m.A, 0, m.rowsOfB)
		m.unpackBytes(matrixB, m.B, m.rowsOfB, m.rowsOfIndex)
		return
	}
	m.unpack(matrixA, m.A, m.Signs[0], 0, m.rowsOfB)
	m.unpack(matrixB, m.B, m.Signs[1], m.rowsOfB, m.rowsOfIndex)
	if m.Sparse { // each position becomes the distance to its row of B
		index := m.load(m.row(matrixC, 0))
		for n := range m.rowsOfB {
			position := m.field(index, isa.Field{Shift: uint8(m.IndexShift() + 2*n), Bits: 2}, false)
			m.store(m.row(unpackedAt, m.rowsOfIndex+n), m.shiftBy(x86.Left, position, 8))
		}
	}
}

// unpack fills rows with singles, integers or the dwords of doubles. Doubles that are to be repeated are kept whole.
func (m *matrixBuilder) unpack(from x86.Reg, e matrix.Element, signs matrix.Signs, firstRow, endRow int) {
	rows := make([]value, endRow-firstRow)
	for n := range rows {
		if rows[n] = m.widen(m.bitsOf(from, e, n), e, m.Flushes); signs.Negates(n) && (e != matrix.F64 || n%2 == 1) {
			rows[n] = m.flipSign(rows[n])
		}
	}
	if from == matrixA && m.repeatsDoubles() {
		doubles := m.splitDoubles(number(rows))
		rows = doubles[:]
	}
	for n, v := range rows {
		m.store(m.row(unpackedAt, firstRow+n), v)
	}
}

// repeatsDoubles reports whether A has doubles, and all the lanes of a chunk need the same one.
func (m *matrixBuilder) repeatsDoubles() bool { return m.A == matrix.F64 && m.N >= int(m.width/4) }

// unpackBytes fills rows with pairs of words, or with bytes, of which A's are made unsigned.
func (m *matrixBuilder) unpackBytes(from x86.Reg, e matrix.Element, firstRow, endRow int) {
	for n := range endRow - firstRow {
		switch v := m.load(m.row(from, n*m.perRow/4)); {
		case m.perRow == 2:
			m.store(m.row(unpackedAt, firstRow+n), m.bytesToWords(v, e.IsSigned(), n%2 == 1))
		case from == matrixA && e.IsSigned():
			m.store(m.row(unpackedAt, firstRow+n), m.xor(v, m.constant(byteSigns)))
		default:
			m.store(m.row(unpackedAt, firstRow+n), v)
		}
	}
}

// bitsOf returns a lane's nth element, or its nth dword if they are doubles.
func (m *matrixBuilder) bitsOf(from x86.Reg, e matrix.Element, n int) value {
	bits := min(e.Bits(), 32)
	return m.field(m.load(m.row(from, n*bits/32)), isa.Field{Shift: uint8(n * bits % 32), Bits: uint8(bits)}, e.IsSigned())
}

func (m *matrixBuilder) widen(raw value, e matrix.Element, flush bool) value {
	switch fp8, bf8 := alu.EightBitFormats(m.OCP); e {
	case matrix.XF32:
		return m.and(raw, m.constant(matrix.XF32Bits))
	case matrix.F16:
		if flush {
			raw = m.andNot(raw, m.and(m.isZero(m.and(raw, m.constant(0x7c00))), m.constant(0x3ff)))
		}
		return m.fromHalves(raw)
	case matrix.BF16:
		if raw = m.shiftBy(x86.Left, raw, 16); flush {
			return m.flush(raw)
		}
	case matrix.FP8:
		return m.fromMinifloats(raw, fp8)
	case matrix.BF8:
		return m.fromMinifloats(raw, bf8)
	}
	return raw
}

// sumTerms works on several results at once, as each term waits for the one before.
func (m *matrixBuilder) sumTerms() {
	_, _, results := m.PerLane()
	var held []value
	stored, together := 0, heldResults/((m.D.Bits()+31)/32)
	for first := 0; first < results; first += together {
		addends, sums := make([]number, min(together, results-first)), make([]number, 0, together)
		for i := range addends {
			addends[i] = m.addend(first + i)
			sums = append(sums, m.initialSum(first+i, addends[i]))
		}
		for term := 0; term < m.Terms(); term += m.perRow {
			for i := range sums {
				sums[i] = m.addTerm(sums[i], first+i, term)
			}
		}
		for i, sum := range sums {
			held = m.appendResult(held, first+i, sum, addends[i][0])
		}
		for i, v := range held {
			m.store(m.row(matrixD, stored+i), v)
		}
		stored, held = stored+len(held), held[:0]
	}
}

func (m *matrixBuilder) initialSum(element int, addend number) number {
	if m.Saturates {
		addend[0] = m.constant(0) // the terms alone cannot overflow
	}
	if m.perRow == 4 && m.A.IsSigned() {
		excess := m.constant(0)
		for term := 0; term < m.Terms(); term += m.perRow {
			_, right := m.factorsOf(element, term)
			excess = m.excess(excess, m.reuse(right))
		}
		addend[0] = m.sub(addend[0], excess)
	}
	return addend
}

// appendResult adds a lane's nth result to the registers before it.
func (m *matrixBuilder) appendResult(registers []value, n int, sum number, addend value) []value {
	v := sum[0]
	switch {
	case m.D == matrix.F64:
		raw := m.joinDoubles(sum)
		return append(registers, raw[:]...)
	case m.Saturates:
		return append(registers, m.addSaturating(v, addend))
	case m.Flushes:
		return append(registers, m.flush(v))
	case m.D == matrix.F16:
		v = m.toHalves(v, toNearest)
	case m.D == matrix.BF16:
		v = m.toBrains(v)
	default:
		return append(registers, v)
	}
	element := m.ResultElement(n)
	if element/2 == len(registers) {
		registers = append(registers, m.load(m.row(matrixD, element/2)))
	}
	shift, old := element%2*16, &registers[element/2]
	*old = m.or(m.andNot(*old, m.constant(0xffff<<shift)), m.shiftBy(x86.Left, v, shift))
	return registers
}

func (m *matrixBuilder) addend(n int) (c number) {
	from, dwords := matrixC, (m.D.Bits()+31)/32
	if m.Sparse {
		from = matrixD
	}
	for i := range dwords {
		if m.constantC {
			c[i] = m.low(m.constant(uint32(m.c>>(32*i))), min(m.D.Bits(), 32))
		} else {
			c[i] = m.bitsOf(from, m.D, m.ResultElement(n)*dwords+i)
		}
	}
	top := &c[dwords-1]
	if *top = m.widen(*top, m.D, false); m.Signs[2].Abs {
		*top = m.low(*top, 31)
	}
	if m.Signs[2].Negates(n) {
		*top = m.flipSign(*top)
	}
	if m.D == matrix.F64 {
		return m.splitDoubles(c)
	}
	return c
}

func (m *matrixBuilder) factorsOf(element, term int) (left, right fetch) {
	for n := range int(m.width / 4) {
		block, i, j := m.ResultAt(matrix.Slot{Lane: m.firstLane + n, Element: m.ResultElement(element)})
		a, b := m.SlotOfA(block, i, term), m.SlotOfB(block, j, term)
		left.row, left.lanes[n], right.row, right.lanes[n] = a.Element/m.perRow, uint8(a.Lane), m.rowsOfB+b.Element/m.perRow, uint8(b.Lane)
	}
	return left, right
}

func (m *matrixBuilder) addTerm(sum number, element, term int) number {
	left, right := m.factorsOf(element, term)
	if m.D == matrix.F64 { // a lane has one element of each factor
		a, b := m.leftDoubles(left), m.splitDoubles(number{m.reuse(right), m.reuse(fetch{right.row + 1, right.lanes})})
		return number{m.floats(64).fused(a[0], b[0], sum[0]), m.floats(64).fused(a[1], b[1], sum[1])}
	}
	switch a, b := m.fetch(left), m.rightFactor(left, right); {
	case m.perRow == 4:
		return number{m.accumulate(x86.PDPBUSD, sum[0], a, b)}
	case m.perRow == 2:
		return number{m.addWordProducts(sum[0], b, a)}
	case m.D == matrix.I32:
		return number{m.add(sum[0], m.op(x86.PMULLD, a, b))}
	default:
		return number{m.floats(32).fused(b, a, sum[0])}
	}
}

func (m *matrixBuilder) leftDoubles(left fetch) number {
	if !m.repeatsDoubles() {
		return m.splitDoubles(number{m.fetch(left), m.fetch(fetch{1, left.lanes})})
	}
	lane := left.lanes[0] // see splitDoubles
	v := m.stable(m.loadWith(x86.BROADCASTQ, unpacked(int(lane/2%2), lane&^3+lane%2*2)))
	return number{v, v}
}

func (m *matrixBuilder) rightFactor(left, right fetch) value {
	if !m.Sparse {
		return m.reuse(right)
	}
	// A chunk lies within one row of D, so all its lanes go by the same position.
	return m.leaf(func(dst x86.Vec) {
		m.Do(x86.Load, x86.Long, x86.AX, unpacked(m.rowsOfIndex+left.row, left.lanes[0]))
		m.LoadVector(m.width, dst, unpacked(right.row, right.lanes[0]).Indexed(x86.AX, 1))
	})
}

func unpacked(row int, lane uint8) x86.Operand { return unpackedAt.At(row*lanesBytes + 4*int(lane)) }

// reuse is fetch for the factor that every row of D has.
func (m *matrixBuilder) reuse(f fetch) value {
	if m.fetched[f] == 0 {
		m.fetched[f] = m.fetch(f)
	}
	return m.fetched[f]
}

// fetch relies on the lanes that a chunk needs being within one chunk, as every placement has them.
func (m *matrixBuilder) fetch(f fetch) value {
	count := uint8(m.width / 4)
	first := f.lanes[0] &^ (count - 1)
	same, inOrder := true, true
	for n, lane := range f.lanes[:count] {
		same, inOrder = same && lane == f.lanes[0], inOrder && lane == first+uint8(n)
	}
	switch {
	case same:
		return m.stable(m.broadcast(unpacked(f.row, f.lanes[0])))
	case inOrder:
		return m.stable(m.load(unpacked(f.row, first)))
	}
	return m.permute(m.stable(m.load(unpacked(f.row, first))), func(n uint32) uint32 { return uint32(f.lanes[n] - first) })
}
