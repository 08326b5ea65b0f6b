package gpuevent

import (
	"math"
	"math/bits"

	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Pattern is how the addresses of some lanes lie to each other. An instruction mostly keeps its pattern
// from wave to wave, so that one comparison of vectors takes the place of a loop over lanes.
type Pattern struct {
	Offsets alu.Lanes // from the lowest address
	Lanes   uint64    // those that have an offset
	Highest uint32
	Size    uint32 // of a lane's bytes

	// Dwords has those that the lanes touch, if the lowest address is aligned, and Bytes is the same with
	// a bit for each byte. Only a Record's pattern has them.
	Dwords, Bytes []BitSet

	adjacent  uint64 // the lanes whose bytes follow the previous lane's
	repeating uint64 // those with the previous lane's address
	ascending bool
	isSketch  bool
}

// OneAddress is the pattern of a scalar access, and of lanes that all agree. It has no Size.
var OneAddress = &Pattern{Lanes: math.MaxUint64, repeating: math.MaxUint64 &^ 1, ascending: true}

var zeros alu.Lanes

// NewPattern makes one for records, from offsets of which the lowest is 0.
func NewPattern(offsets *alu.Lanes, lanes uint64, size uint32) *Pattern {
	p := &Pattern{}
	p.Describe(&Access{Size: size, Low: offsets, High: &zeros}, lanes)
	for lane := range alu.EachLane(lanes) {
		start := uint64(offsets[lane])
		p.Dwords, p.Bytes = withDwords(p.Dwords, start, start+uint64(size)), withDwords(p.Bytes, 4*start, 4*(start+uint64(size)))
	}
	return p
}

// Sketch makes p the pattern of a scattered access, quickly. Until Refine is called, each lane is a run of its own.
func (p *Pattern) Sketch(s *Scatter, lanes uint64) {
	p.Offsets = s.Offsets
	p.Lanes, p.Highest, p.Size = lanes, s.Highest, s.Size
	p.adjacent, p.repeating, p.ascending, p.isSketch = 0, 0, false, true
}

// IsSketch reports whether Sketch made the pattern.
func (p *Pattern) IsSketch() bool { return p.isSketch }

// Refine finds the runs of a sketch.
func (p *Pattern) Refine() {
	if p.isSketch {
		p.Describe(&Access{Size: p.Size, Low: &p.Offsets, High: &zeros}, p.Lanes)
	}
}

// FirstLane is the lowest of a set.
func FirstLane(lanes uint64) int { return bits.TrailingZeros64(lanes) % alu.WaveSize }

// LastLane is the highest of a set.
func LastLane(lanes uint64) int { return (bits.Len64(lanes) - 1) & (alu.WaveSize - 1) }

// Fit reports whether the lanes of an access have the pattern, and from which base.
func (p *Pattern) Fit(a *Access, lanes uint64) (base uint64, ok bool) {
	first := FirstLane(lanes)
	address, offset := uint64(a.Address(first)), p.Offsets[first]
	if lanes&^p.Lanes != 0 || address < uint64(offset) {
		return 0, false
	}
	ok = lanes&(lanes-1) == 0 || lanes&^lanewise.Matching(a.Low, a.High, &p.Offsets, a.Low[first]-offset, a.High[first]) == 0
	return address - uint64(offset), ok
}

// Describe makes p the pattern of those lanes that are in the same 4 GiB as the first.
func (p *Pattern) Describe(a *Access, lanes uint64) (base uint64) {
	var bias uint32
	if a.Space == Global {
		lanes &= lanewise.Matching(a.Low, a.High, a.Low, 0, a.High[FirstLane(lanes)])
	} else {
		bias = uint32(a.Base) // offsets wrap
	}
	var shifted [alu.WaveSize + 1]uint32
	offsets, previous := (*alu.Lanes)(shifted[1:]), (*alu.Lanes)(shifted[:])
	if *offsets = *a.Low; bias != 0 {
		for lane := range offsets {
			offsets[lane] += bias
		}
	}
	lowest, highest := lanewise.Spread(offsets, lanes, 0)
	for lane, offset := range offsets {
		p.Offsets[lane] = offset - lowest
	}
	p.Lanes, p.Highest, p.Size, p.ascending = lanes, highest-lowest, a.Size, ascends(offsets, lanes)
	pairs := lanes & (lanes << 1)
	p.adjacent = pairs & lanewise.Matching(offsets, &zeros, previous, a.Size, 0) &^ lanewise.AtMost(offsets, a.Size-1)
	p.repeating = pairs & lanewise.Matching(offsets, &zeros, previous, 0, 0)
	return uint64(a.Address(FirstLane(lanes))) - uint64(p.Offsets[FirstLane(lanes)])
}

func ascends(offsets *alu.Lanes, lanes uint64) bool {
	var previous uint32
	for lane := range alu.EachLane(lanes) {
		if offsets[lane] < previous {
			return false
		}
		previous = offsets[lane]
	}
	return true
}

// Placement is the addresses of one access: some lanes of a pattern, from a base.
type Placement struct {
	*Pattern
	Base   uint64
	Active uint64
}

// Address returns where a lane's bytes start.
func (p Placement) Address(lane int) uint64 { return p.Base + uint64(p.Offsets[lane]) }

// FirstWithAddressOf returns the lowest of the neighbouring lanes that share a lane's address.
func (p Placement) FirstWithAddressOf(lane int) int {
	for (p.repeating&(p.Active<<1))>>lane&1 != 0 {
		lane--
	}
	return lane
}

// Hull holds the first size bytes of each lane, and perhaps more.
func (p Placement) Hull(size uint32) (start, end uint64) {
	if p.ascending {
		return p.Address(FirstLane(p.Active)), p.Address(LastLane(p.Active)) + uint64(size)
	}
	return p.Base, p.Base + uint64(p.Highest) + uint64(size)
}

// Runs are the stretches of lanes that touch consecutive bytes.
type Runs struct{ firsts, lasts uint64 }

// Runs keeps only the last of neighbouring lanes with one address, whose store is the one that stays.
func (p Placement) Runs() Runs {
	lanes := p.Active &^ ((p.repeating & p.Active) >> 1)
	joined := p.adjacent & lanes & (lanes << 1)
	return Runs{firsts: lanes &^ joined, lasts: lanes &^ (joined >> 1)}
}

// More reports whether Next may be called.
func (r *Runs) More() bool { return r.firsts != 0 }

// Next takes the lowest lanes' run.
func (r *Runs) Next() (first, count int) {
	first, last := FirstLane(r.firsts), FirstLane(r.lasts)
	r.firsts, r.lasts = r.firsts&(r.firsts-1), r.lasts&(r.lasts-1)
	return first, last - first + 1
}
