package matrix

// Slot is a place in a range of registers. Element e of n bits starts at bit e×n of the lane's registers.
type Slot struct{ Lane, Element int }

// inputSlot places element k of a row of A or a column of B, as if A were dense.
func (p Product) inputSlot(rows, block, row, k, storedBits int) Slot {
	switch p.Layout {
	case RDNA3:
		return Slot{row, k}
	case RDNA4:
		return p.interleavedSlot(row, k)
	}
	// Runs of consecutive elements, of at most four registers, are dealt to the groups of lanes in turn.
	groups := p.WaveSize / (rows * p.Blocks)
	run := min(p.K/groups, 128/storedBits)
	if storedBits == 6 { // these take six registers, and are not split
		run = p.K / groups
	}
	return Slot{row + rows*(block+p.Blocks*(k/run%groups)), k%run + run*(k/(run*groups))}
}

// interleavedSlot deals runs of k to the two halves of a narrow wave in turn.
func (p Product) interleavedSlot(row, k int) Slot {
	run := p.K / 2
	if p.A.Bits() == 16 {
		run = p.K / 4
	}
	return Slot{row + 16*(k/run%2), k%run + run*(k/(2*run))}
}

// widen moves what a lane has no room for to the upper half of a wide wave.
func (p Product) widen(s Slot, perLane int) Slot {
	return Slot{s.Lane + 32*(s.Element/perLane), s.Element % perLane}
}

// SlotOfA returns the left factor of a term of row i. A sparse A's index has its 2-bit position in the same slot.
func (p Product) SlotOfA(block, i, term int) Slot {
	perLane, _, _ := p.PerLane()
	if p.Sparse {
		s := p.inputSlot(p.M, block, i, term/2*4, p.A.Bits()/2)
		return p.widen(Slot{s.Lane, s.Element/2 + term%2}, perLane)
	}
	shared := (1<<p.CBSZ - 1) & (p.Blocks - 1)
	return p.widen(p.inputSlot(p.M, block&^shared|int(p.ABID)&shared, i, term, p.A.Bits()), perLane)
}

// SlotOfB returns the right factor of a term of column j. If A is sparse, it is
// the first of four elements, among which the position in the index chooses.
func (p Product) SlotOfB(block, j, term int) Slot {
	if p.Sparse {
		term = term / 2 * 4
	}
	_, perLane, _ := p.PerLane()
	s := p.widen(p.inputSlot(p.N, block, j, term, p.B.Bits()), perLane)
	switch pattern := int(p.BLGP); {
	case pattern == 0:
	case pattern <= 2:
		s.Lane = 32*(pattern-1) + s.Lane%32
	case pattern == 3:
		s.Lane = (s.Lane + 16) % p.WaveSize
	default:
		s.Lane = 16*(pattern-4) + s.Lane%16
	}
	return s
}

// LaneOfScale returns where the scale of a term is, for a row of A or a column of B.
func (p Product) LaneOfScale(line, term int) int { return line + p.M*(term/ScaleRun) }

// ResultAt returns which element of D, and of C, is in a slot.
func (p Product) ResultAt(s Slot) (block, i, j int) {
	j, group, groups := s.Lane%p.N, s.Lane/p.N, p.WaveSize/p.N
	n := s.Element / (p.ResultElement(1) - p.ResultElement(0))
	switch {
	case p.Layout == RDNA4:
		return 0, 8*(group%2) + 4*(group/2) + n, j
	case p.D == F64 && p.Blocks > 1:
		return group % p.Blocks, group / p.Blocks, j
	}
	// Rows come in bands, which go across the lanes before they go on to later registers.
	band := 4
	if p.D == F64 || p.Layout == RDNA3 {
		band = 1
	}
	row := (n/band*groups+group)*band + n%band
	return row / p.M, row % p.M, j
}
