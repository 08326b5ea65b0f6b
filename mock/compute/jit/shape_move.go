package jit

import (
	"math"
	"math/bits"
	"slices"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A shape's data is moved through windows: whole vectors of memory, each of which holds some lanes' elements, and is
// permuted. No element is split between two, since up to sixteen bytes may be an atomic load or store. Where that would
// take too many windows, elements are moved one by one. That beats the CPU's gather and scatter instructions.

// mover builds the transfer of a shape, between the registers at data and the memory at host.
type mover struct {
	*builder
	*shape
	data, host x86.Reg
	windows    map[[2]int32]value
}

func (t *translator) moveShape(s *shape, data, host x86.Reg) {
	if s.lanes == 0 {
		t.moveActive(s, data, host)
		return
	}
	t.straight(func(b *builder) {
		b.registers = fewRegisters // some instructions are AVX2's
		if m := (&mover{b, s, data, host, map[[2]int32]value{}}); s.direction == isa.Load {
			m.loadShape()
		} else {
			m.storeShape()
		}
	})
}

func (m *mover) chunkSize() int { return int(m.width / 4) }
func (m *mover) dwords() int    { return (m.size + 3) / 4 }

func (m *mover) register(n, lane int) x86.Operand  { return m.data.At(n*lanesBytes + 4*lane) }
func (m *mover) memory(distance int32) x86.Operand { return m.host.At(int(distance)) }

// storeWhere is for AVX2.
func (b *builder) storeWhere(mask value, to x86.Operand, v value) {
	b.append(node{args: arguments{mask, v}, hasEffect: true, emit: func(_ x86.Vec, args registers) {
		b.Vector(x86.MASKMOVPSTo, b.width, args[1], args[0], to, x86.NoImmediate)
	}})
}

// storeSome stores the dwords that have a bit, and touches no others.
func (b *builder) storeSome(to x86.Operand, v value, dwords uint32) {
	switch size := x86.Width(4 * bits.Len32(dwords)); {
	case dwords&(dwords+1) == 0 && size&(size-1) == 0:
		b.effect(v, func(v x86.Vec) { b.StoreVector(size, to, v) })
	case b.width == 64:
		b.effect(v, func(v x86.Vec) {
			b.Set(x86.AX, uint64(dwords))
			b.LoadMask(passingMask, x86.AX.Direct())
			b.Merging(x86.MOVUPSTo, passingMask, v, 0, to)
		})
	default:
		b.storeWhere(b.table(func(i uint32) uint32 { return -(dwords >> i & 1) }), to, v)
	}
}

// isAdjacent reports whether a whole chunk of some lanes has elements that follow each other.
func (m *mover) isAdjacent(lanes uint64, first int) bool {
	for lane := first; lane < first+m.chunkSize(); lane++ {
		if lanes>>lane&1 == 0 || m.distances[lane] != m.distances[first]+int32((lane-first)*m.size) {
			return false
		}
	}
	return m.size != 12 && m.half == isa.Whole
}

// pick is one dword of a vector. With no vector, any will do.
type pick struct {
	from  value
	dword uint32
}

type picks [16]pick

func (p *picks) sources() (sources []value) {
	for _, wanted := range p {
		if wanted.from != 0 && !slices.Contains(sources, wanted.from) {
			sources = append(sources, wanted.from)
		}
	}
	return sources
}

// assemble makes a vector of dwords from others.
func (b *builder) assemble(p *picks) value {
	order := func(from value) func(i uint32) uint32 {
		return func(i uint32) uint32 {
			if p[i].from == from {
				return p[i].dword
			}
			return i
		}
	}
	sources := p.sources()
	if b.width != 64 {
		sources = b.blendSources(p)
	}
	result := sources[0]
	if b.width != 64 || len(sources) == 1 {
		result = b.permute(result, order(result))
	}
	for n, from := range sources[1:] {
		var taken uint32
		for i := range p {
			if p[i].from == from {
				taken |= 1 << i
			}
		}
		if b.width != 64 {
			result = b.blend(result, b.permute(from, order(from)), taken)
			continue
		}
		result = b.accumulate(x86.PERMT2D, result, b.table(func(i uint32) uint32 {
			if n == 0 && p[i].from == sources[0] {
				return p[i].dword
			}
			return order(from)(i) | taken>>i&1<<4
		}), from)
	}
	return result
}

// blendSources joins those that need permuting and of which different dwords are wanted, as blending costs much less.
func (b *builder) blendSources(p *picks) []value {
	wantedOf := func(from value) (dwords uint32, moves bool) {
		for i, wanted := range p {
			if wanted.from == from {
				dwords, moves = dwords|1<<wanted.dword, moves || wanted.dword != uint32(i)
			}
		}
		return dwords, moves
	}
	sources := p.sources()
	for i := 0; i < len(sources); i++ {
		for j := i + 1; j < len(sources); j++ {
			first, firstMoves := wantedOf(sources[i])
			second, secondMoves := wantedOf(sources[j])
			if first&second != 0 || !firstMoves && !secondMoves {
				continue
			}
			joined := b.blend(sources[i], sources[j], second)
			for n := range p {
				if p[n].from == sources[i] || p[n].from == sources[j] {
					p[n].from = joined
				}
			}
			sources[i], sources, j = joined, slices.Delete(sources, j, j+1), j-1
		}
	}
	return sources
}

// blend takes some of the first eight dwords from y.
func (b *builder) blend(x, y value, dwords uint32) value {
	return b.append(node{form: binary, op: x86.PBLENDD, args: arguments{x, y}, immediate: int(dwords), width: 32})
}

// cover returns, for each of some elements in order, the start of a window that holds it.
func cover(starts []int32, size, windowSize int32) (windows []int32, count int) {
	open := [4]int32{-maxDistance, -maxDistance, -maxDistance, -maxDistance} // dwords must stay whole, so each alignment has its own
	for _, start := range starts {
		if w := &open[start%4]; start+size > *w+windowSize {
			*w = start
			count++
		}
		windows = append(windows, open[start%4])
	}
	return windows, count
}

func (m *mover) loadShape() {
	type pattern struct {
		lanes     uint32
		distances [16]int32
	}
	loaded, source := map[pattern][]value{}, *m
	if m.hasOneAddress() { // one load serves every chunk, whichever lanes it has
		source.shape = new(*m.shape)
		source.lanes = math.MaxUint64
	}
	for first := 0; first < m.WaveSize; first += m.chunkSize() {
		p := pattern{lanes: m.chunkLanes(m.lanes, first)}
		if copy(p.distances[:m.chunkSize()], m.distances[first:]); p.lanes == 0 {
			continue
		}
		key := p
		if key.lanes = source.chunkLanes(source.lanes, first); loaded[key] == nil {
			loaded[key] = source.loadChunk(first)
		}
		for n, v := range loaded[key] {
			to := m.register(n, first)
			switch v = m.intoHalf(v, to); {
			case m.width == 64 || p.lanes == 0xff:
				m.storeSome(to, v, p.lanes)
			default:
				m.store(to, m.blend(m.load(to), v, p.lanes))
			}
		}
	}
}

func (m *mover) intoHalf(v value, register x86.Operand) value {
	if m.half == isa.Whole {
		return v
	}
	field := m.half.Field()
	if v = m.shiftBy(x86.Left, m.low(v, 16), int(field.Shift)); m.clears {
		return v
	}
	return m.or(v, m.and(m.load(register), m.constant(^uint32(field.Put(allOnes)))))
}

// loadChunk returns a vector for each register.
func (m *mover) loadChunk(first int) []value {
	if m.isAdjacent(m.lanes, first) {
		return m.loadAdjacent(m.routine, m.memory(m.distances[first]))
	}
	lanes := uint64(m.chunkLanes(m.lanes, first)) << first
	if m.size == 12 && m.width != 64 {
		return m.loadDwords(m.shape, func(s *shape) value { return m.loadElements(s, lanes, first)[0] })
	}
	if m.size >= 4 {
		return m.loadElements(m.shape, lanes, first)
	}
	// A short element is taken from a dword that holds it.
	dwords := *m.shape
	dwords.size = 4
	for lane := range alu.EachLane(lanes) {
		d := &dwords.distances[lane]
		if *d%4+int32(m.size) <= 4 {
			*d &^= 3
		} else {
			*d = min(*d, m.reach()-4)
		}
	}
	above := m.table(func(i uint32) uint32 {
		return uint32(8 * (4 - int32(m.size) - m.distances[first+int(i)] + dwords.distances[first+int(i)]))
	})
	down := x86.Right
	if m.signed {
		down = x86.RightSigned
	}
	return []value{m.shiftBy(down, m.shift(x86.Left, m.loadElements(&dwords, lanes, first)[0], above), 32-8*m.size)}
}

func (m *mover) loadElements(s *shape, lanes uint64, first int) []value {
	const mostWindows = 4
	starts, size, room := s.starts(lanes, nil), int32(s.size), m.reach()
	if slices.ContainsFunc(starts, func(start int32) bool { return start%4 != 0 }) {
		room -= 3
	}
	windowSize := int32(min(1<<bits.Len32(uint32(room))/2, m.width))
	windows, count := cover(starts, size, windowSize)
	if windowSize < size || size != 12 && (count > mostWindows || size == 4 && count == len(starts)) {
		return m.loadOneByOne(s, lanes, first)
	}
	vectors := make([]value, size/4)
	for n := range vectors {
		var p picks
		for lane := range alu.EachLane(lanes) {
			w := windows[slices.Index(starts, s.distances[lane])]
			w -= (max(w+windowSize-m.reach(), 0) + 3) &^ 3
			p[lane-first] = pick{m.window(w, x86.Width(windowSize)), uint32(s.distances[lane]-w)/4 + uint32(n)}
		}
		vectors[n] = m.assemble(&p)
	}
	return vectors
}

func (m *mover) window(start int32, size x86.Width) value {
	key := [2]int32{start, int32(size)}
	if m.windows[key] == 0 {
		m.windows[key] = m.append(node{form: loading, op: loadOf(size), from: m.memory(start), width: max(size, 16)})
		if m.size <= 4 {
			m.stable(m.windows[key])
		}
	}
	return m.windows[key]
}

// loadDwords takes elements of twelve bytes apart, as those cannot be atomic.
func (*mover) loadDwords(s *shape, load func(*shape) value) (vectors []value) {
	dwords := *s
	for dwords.size = 4; len(vectors) < 3; {
		vectors = append(vectors, load(&dwords))
		for lane := range dwords.distances {
			dwords.distances[lane] += 4
		}
	}
	return vectors
}

// loadOneByOne gathers the elements as if they had been adjacent.
func (m *mover) loadOneByOne(s *shape, lanes uint64, first int) []value {
	if s.size == 12 {
		return m.loadDwords(s, func(s *shape) value { return m.loadOneByOne(s, lanes, first)[0] })
	}
	if starts := s.starts(lanes, nil); len(starts) == 1 && s.size == 4 {
		return []value{m.broadcast(m.memory(starts[0]))}
	}
	vectors, perPiece := make([]value, s.size/4), 32/s.size
	for n := range vectors {
		lane := first + n*m.chunkSize()/len(vectors)
		if vectors[n] = m.loadPiece(s, lanes, lane); m.width == 64 {
			vectors[n] = m.opWith(x86.INSERT256, vectors[n], m.loadPiece(s, lanes, lane+perPiece), 1)
		}
	}
	return m.deinterleave(vectors)
}

// loadPiece fills 32 bytes with the elements of consecutive lanes.
func (m *mover) loadPiece(s *shape, lanes uint64, first int) (piece value) {
	lanes &= (1<<(32/s.size) - 1) << first
	repeat := [...]x86.VectorOp{4: x86.BROADCASTD, 8: x86.BROADCASTQ, 16: x86.BROADCAST128}[s.size]
	for _, start := range s.starts(lanes, nil) {
		var dwords uint32
		for lane := range alu.EachLane(lanes) {
			if s.distances[lane] == start {
				dwords |= (1<<(s.size/4) - 1) << ((lane - first) * s.size / 4)
			}
		}
		if element := m.append(node{form: loading, op: repeat, from: m.memory(start), width: 32}); piece == 0 {
			piece = element
		} else {
			piece = m.blend(piece, element, dwords)
		}
	}
	if piece == 0 {
		return m.constant(0)
	}
	return piece
}

func (m *mover) storeShape() {
	lanes := m.lanes
	for lane := range alu.EachLane(m.lanes) { // of colliding stores, the highest lane's wins
		for later := range alu.EachLane(m.lanes >> lane >> 1) {
			if m.distances[lane+1+later] == m.distances[lane] {
				lanes &^= 1 << lane
			}
		}
	}
	for first := 0; first < m.WaveSize; first += m.chunkSize() {
		if m.isAdjacent(lanes, first) {
			m.storeAdjacent(m.routine, m.register(0, first), m.memory(m.distances[first]))
			lanes &^= (1<<m.chunkSize() - 1) << first
		}
	}
	if lanes != 0 && (m.size < 4 || !m.storeWindows(lanes)) {
		m.storeOneByOne(lanes)
	}
}

// storeWindows declines if it would be slower.
func (m *mover) storeWindows(lanes uint64) bool {
	starts := m.starts(lanes, nil)
	windows, _ := cover(starts, int32(m.size), int32(m.width))
	contents, registers := map[int32]*picks{}, map[x86.Operand]value{}
	for lane := range alu.EachLane(lanes) {
		w, place := windows[slices.Index(starts, m.distances[lane])], lane%m.chunkSize()
		if contents[w] == nil {
			contents[w] = &picks{}
		}
		for n := range m.dwords() {
			from := m.register(n, lane-place)
			if registers[from] == 0 {
				registers[from] = m.stable(m.load(from))
			}
			contents[w][int(m.distances[lane]-w)/4+n] = pick{registers[from], uint32(place)}
		}
	}
	cost := 0
	for _, p := range contents {
		cost += (len(p.sources()) + 2) * 64 / int(m.width)
	}
	if cost >= len(starts)*min(m.dwords(), 2) {
		return false
	}
	slices.Sort(windows)
	for _, w := range slices.Compact(windows) {
		var dwords uint32
		for i, wanted := range contents[w] {
			if wanted.from != 0 {
				dwords |= 1 << i
			}
		}
		m.storeSome(m.memory(w), m.assemble(contents[w]), dwords)
	}
	return true
}

// storeOneByOne first puts many wide elements together, in Frame.factors.
func (m *mover) storeOneByOne(lanes uint64) {
	joins := (m.size == 8 || m.size == 16) && bits.OnesCount64(lanes) >= m.chunkSize()
	joined := func(lane int) x86.Operand { return frame.At(factorsOffset + lane*m.size) }
	for first := 0; joins && first < m.WaveSize; first += m.chunkSize() {
		if m.chunkLanes(lanes, first) != 0 {
			m.storeAdjacent(m.routine, m.register(0, first), joined(first))
		}
	}
	m.effect(0, func(x86.Vec) {
		for lane := range alu.EachLane(lanes) {
			if to := m.memory(m.distances[lane]); joins {
				m.copyBytes(to, joined(lane), m.size)
			} else {
				m.moveLane(m.routine, m.register(0, lane), to, 4)
			}
		}
	})
}
