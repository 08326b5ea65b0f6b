package jit

import (
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// The addresses of most accesses are one that varies, plus a distance for each lane that does not: they are uniform,
// adjacent, strided or tiled. No analysis of the code can tell that in general, as pitches are arguments. So accesses are
// sampled as they run, and a shape that keeps turning up gets a routine of its own. That compares the addresses with
// the shape, checks the bounds of the whole with two comparisons, and moves the data by a plan that was made once.

// shape identifies such a routine.
type shape struct {
	routine
	paired   bool // for both parts of an access
	flatLDS  bool // the flat addresses are in LDS
	journals bool

	// lanes are the active ones. None stands for any, of an access to adjacent dwords.
	lanes     uint64
	distances [alu.WaveSize]int32 // from the lowest address
}

const (
	// samplePeriod is about how many accesses without a shape a wave makes for each that is sampled.
	samplePeriod = 128
	// worthMaking is how many samples of a shape stand for as much time as making its routine takes.
	worthMaking = 24
	// worthJournaling is the same with Watch.Journals, where it is slower to have no shape.
	worthJournaling = 3
	maxShapes       = 6
	maxAdopted      = 256
	maxDistance     = 1 << 30
)

// chain is routines, each of which passes to the next what does not fit it. Those after the last shape are for any addresses.
type chain [maxShapes + 1]atomic.Uintptr

// site is one memory instruction. It calls the first routine of its chain.
type site struct {
	plain   chain
	chains  [purposes]*chain // those that it has
	general shape            // what all its shapes have in common

	mu         sync.Mutex
	adopted    []*block // never let go, as a wave may be in any
	journaling []*block // their twins
	novel      int      // how many samples in a row were like none before
}

func (f *Frame) isSampled() bool { return f.unsampled >= samplePeriod }

// Learn looks at the access that a wave is about to make.
func (c *Code) Learn(f *Frame, index int) {
	const calls, erratic, rarely = 3, 16, 32                          // that one instruction may count
	if f.unsampled = rand.Int32N(samplePeriod / 4); c.options.Eager { //nolint:gosec // only so as not to keep in step with a loop
		f.unsampled = samplePeriod - 1 - calls
	}
	// The wave may have jumped into a section that another goroutine has just made. Only this load orders that, as Go sees it.
	if c.entries[index].Load() == 0 {
		return
	}
	s := c.sites[index]
	if s == nil || !s.mu.TryLock() { // a quiet update loads marks, and has no site
		return
	}
	defer s.mu.Unlock()
	if s.novel++; len(s.adopted) == maxAdopted || s.novel > erratic && s.novel%rarely != 0 && !c.options.Eager {
		return
	}
	found := s.general
	if !found.measure(f, c.code[index].Inst) {
		return
	}
	b := c.options.existing(found)
	if b == nil {
		count := demand.add(&found)
		if count > 1 {
			s.novel = 0
		}
		if isWorthIt := count >= worthMaking || count >= worthJournaling && c.options.Watch.Journals; !isWorthIt && !c.options.Eager {
			return
		}
		b, _ = c.options.shared(found, found.String(), func(t *translator) { t.emitShape(&found) }) // without it, the access is only slower
	}
	if s.novel = 0; b != nil && !slices.Contains(s.adopted[max(len(s.adopted)-maxShapes, 0):], b) {
		s.adopt(b, found, &c.options)
	}
}

func (s *site) adopt(b *block, found shape, options *Options) {
	place := len(s.adopted) % maxShapes
	s.adopted = append(s.adopted, b)
	if s.plain[place].Store(b.address); s.chains[ofMarks] != nil {
		s.chains[ofMarks][place].Store(b.address)
	}
	if found.journals = true; s.chains[journaled] != nil {
		if twin, err := options.shared(found, found.String()+", journaled", func(t *translator) { t.emitShape(&found) }); err == nil {
			s.journaling = append(s.journaling, twin)
			s.chains[journaled][place].Store(twin.address)
		}
	}
}

// measure fills in what a wave's access is like, and reports whether that can have a routine.
func (s *shape) measure(f *Frame, in *isa.Inst) bool {
	addr, exec := in.Operands[isa.Addr], f.Exec()
	offsets, first := &f.zeros[0], bits.TrailingZeros64(exec)
	if addr.Kind == isa.Vector {
		offsets = &f.V[addr.Reg]
	}
	switch s.addressing {
	case bufferOffsets:
		if f.Pair(in.Operands[isa.Base].Reg)&isa.BufferSwizzled != 0 {
			return false
		}
	case flatAddresses:
		high := f.V[addr.Reg+1][first]
		if s.flatLDS = high == alu.SharedBase>>32; high == alu.PrivateBase>>32 {
			return false
		}
	}
	lowest, highest, adjacent := int32(math.MaxInt32), int32(math.MinInt32), true
	for lane := range alu.EachLane(exec) {
		d := int32(offsets[lane] - offsets[first])
		s.distances[lane], lowest, highest, adjacent = d, min(lowest, d), max(highest, d), adjacent && d == int32(4*(lane-first))
	}
	if active := bits.OnesCount64(exec); adjacent && s.size == 4 && active > 1 && active < int(in.WaveSize) {
		s.distances = [alu.WaveSize]int32{}
		return true
	}
	s.lanes = exec
	for lane := range alu.EachLane(exec) {
		s.distances[lane] -= lowest
	}
	return int64(highest)-int64(lowest) < maxDistance && (s.direction == isa.Load || !s.overlaps()) && !s.mayLoadTwice()
}

// overlaps reports whether some lanes share only part of their bytes.
func (s *shape) overlaps() bool {
	starts := s.starts(s.lanes, make([]int32, 0, alu.WaveSize))
	for i := 1; i < len(starts); i++ {
		if starts[i]-starts[i-1] < int32(s.size) {
			return true
		}
	}
	return false
}

// starts appends the distances that some lanes have, in order and once each.
func (s *shape) starts(lanes uint64, starts []int32) []int32 {
	for lane := range alu.EachLane(lanes) {
		starts = append(starts, s.distances[lane])
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

func (s *shape) String() string {
	return fmt.Sprintf("%v, shaped %d %d %d on %d lanes", s.routine, s.distances[0], s.distances[1], s.distances[16], bits.OnesCount64(s.lanes))
}

// shapeCounts counts the samples of shapes that have no routine, by their hashes.
type shapeCounts struct {
	mu     sync.Mutex
	seed   maphash.Seed
	counts map[uint64]int
}

var demand shapeCounts

func (c *shapeCounts) add(s *shape) int {
	const most = 1 << 12
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil || len(c.counts) == most {
		c.seed, c.counts = maphash.MakeSeed(), map[uint64]int{}
	}
	hash := maphash.Comparable(c.seed, *s)
	c.counts[hash]++
	return c.counts[hash]
}
