package footprint

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// instructionKey is one part of an instruction, reached through some calls.
type instructionKey struct {
	part   *isa.Part
	calls  uint64
	size   uint32
	fenced bool
}

// instruction is what an observer knows of one. Its site's line is 0 until it has run in the present dispatch.
type instruction struct {
	instructionKey
	site
	size      uint32 // of a lane's bytes, those that the program surely asked for
	alsoPolls bool
	pattern   pattern
	scattered scattered
}

func newInstruction(key instructionKey, a *gpuevent.Access) *instruction {
	where, inst := a.Wave.Site(0), a.Wave.Inst()
	in := &instruction{instructionKey: key, size: a.Size, site: site{where: &gpuevent.Site{PC: where.PC, Callers: where.Callers}}}
	marked := inst.Scope() > isa.ScopeWorkgroup
	switch {
	case a.Direction == isa.Update:
		in.use, in.alsoPolls = useOfAtomic(a)
	case a.Direction == isa.Store && (marked || key.fenced || inst.Encoding == isa.Flat && gpuevent.IsAwaited(a.Wave)):
		in.use = Flag
	case a.Direction == isa.Store:
		in.use = Write
	case marked:
		in.use = Poll
	case inst.Encoding == isa.SMEM:
		if a.Size > 8 { // it may have been rounded up to a power of two
			in.size = a.Size/2 + 4
		}
	case inst.Encoding == isa.MUBUF:
		in.use = tileRead
	case (inst.SLC || isOneWord(a)) && trials.isPoll(key, a.Wave):
		in.use = Poll
	}
	return in
}

// useOfAtomic tells one that builds a result from one that may be taking a lock, or loading or raising a flag.
func useOfAtomic(a *gpuevent.Access) (use Use, alsoPolls bool) {
	returns := a.Result.Kind != isa.Absent
	switch operation, _, _ := strings.Cut(strings.TrimPrefix(a.Atomic, "pk_"), "_"); {
	case slices.Contains([]string{"swap", "cmpswap", "and", "or", "xor"}, operation):
		return Flag, returns
	case !returns:
		return Update, false
	}
	// Adding 0 is a load in disguise.
	return Count, a.Wave.State().Lane(&a.Value, bits.TrailingZeros64(a.Lanes)) == 0
}

var noOffsets alu.Lanes

// isOneWord reports whether all the lanes use the same few bytes.
func isOneWord(a *gpuevent.Access) bool {
	first := bits.TrailingZeros64(a.Lanes)
	return a.Size <= FlagSize && a.Lanes&^lanewise.Matching(a.Low, a.High, &noOffsets, a.Low[first], a.High[first]) == 0
}

// run is consecutive bytes, as offsets.
type run struct{ start, end uint64 }

// pattern is how the addresses of some lanes lie to each other. An instruction mostly keeps its pattern
// from wave to wave, so that one comparison of vectors takes the place of a loop over lanes.
type pattern struct {
	lanes   uint64
	offsets alu.Lanes // from the lowest address
	runs    []run
	width   uint64 // up to the end of the highest lane's bytes
	line    uint64 // a bit for each offset modulo 64
	base    mem.Address
}

// fit makes p the pattern of those lanes that are in the same 4 GiB as the first, and returns them and their lowest address.
// Repeated says that the last access had the very same bytes.
func (p *pattern) fit(a *gpuevent.Access, lanes uint64, size uint32) (base mem.Address, taken uint64, repeated bool) {
	first := bits.TrailingZeros64(lanes) % len(p.offsets)
	origin := a.Low[first] - p.offsets[first]
	wraps := origin > a.Low[first] || uint64(origin)+p.width > math.MaxUint32
	same := lanes == p.lanes && !wraps && lanes&^lanewise.Matching(a.Low, a.High, &p.offsets, origin, a.High[first]) == 0
	if !same {
		p.describe(a, lanes&lanewise.Matching(a.Low, a.High, a.Low, 0, a.High[first]), uint64(size))
	}
	base = mem.Address(a.Address(first)) - mem.Address(p.offsets[first])
	repeated, p.base = same && base == p.base, base
	return base, p.lanes, repeated
}

func (p *pattern) describe(a *gpuevent.Access, lanes, size uint64) {
	lowest, highest := lanewise.Spread(a.Low, lanes, 0)
	runs, line, bytes := p.runs[:0], uint64(0), uint64(1)<<size-1
	for lane := range alu.EachLane(lanes) {
		start := a.Low[lane] - lowest
		p.offsets[lane], line = start, line|bits.RotateLeft64(bytes, int(start%64))
		runs = joined(runs, run{uint64(start), uint64(start) + size})
	}
	p.lanes, p.runs, p.width, p.line = lanes, runs, uint64(highest-lowest)+size, line
}

// joined appends a run, or lengthens the last if it starts in that.
func joined(runs []run, r run) []run {
	if n := len(runs) - 1; n >= 0 && r.start-runs[n].start <= runs[n].end-runs[n].start {
		runs[n].end = max(runs[n].end, r.end)
		return runs
	}
	return append(runs, r)
}
