package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// progress is how a turn went, from worst to best.
type progress uint8

const (
	sleeping progress = iota // polling, with s_sleep
	polling
	computing
	finished
)

// workgroup is one resident workgroup. It is reused for later ones.
type workgroup struct {
	*worker
	index    uint64
	id, size [3]uint32 // size is smaller at the grid's far edges
	waves    []*wave
	pool     []*wave
	lds      []uint32

	live, atBarrier int
}

// segmentSlack follows LDS and scratch, for widened accesses to land in.
const segmentSlack = 16

// aligned returns buffer if it has room for words from a cache-line boundary, or else a new one.
func aligned(buffer []uint32, words int) []uint32 {
	const lineWords = 16
	if words <= len(buffer) {
		return buffer
	}
	buffer = make([]uint32, words+lineWords)
	return buffer[-hostAddress(buffer)/4%lineWords:]
}

func hostAddress(words []uint32) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(words))) }

func (g *workgroup) start(index uint64) {
	g.index = index
	g.id = [3]uint32{uint32(index)}
	if index >= uint64(g.groups[0]) {
		row := index / uint64(g.groups[0])
		g.id = [3]uint32{uint32(index % uint64(g.groups[0])), uint32(row % uint64(g.groups[1])), uint32(row / uint64(g.groups[1]))}
	}
	for i, width := range g.Workgroup {
		g.size[i] = min(width, g.Grid[i]-g.id[i]*width)
	}
	items := g.items()
	g.live, g.atBarrier = (items+alu.WaveSize-1)/alu.WaveSize, 0
	for len(g.pool) < g.live {
		g.pool = append(g.pool, &wave{Frame: &jit.Frame{}, group: g, number: len(g.pool)})
	}
	g.waves = g.pool[:g.live]
	g.lds = aligned(g.lds, int(g.LDSSize+segmentSlack)/4)
	for _, w := range g.waves {
		w.start(min(items-w.number*alu.WaveSize, alu.WaveSize))
	}
}

// release lets go of what an idle workgroup should not keep alive.
func (g *workgroup) release() {
	for _, w := range g.pool {
		w.position = position{}
		clear(w.calls[:cap(w.calls)])
	}
}

// takeTurn runs the waves until they all end, or one has used up its time slice.
func (g *workgroup) takeTurn() (progress, error) {
	best, yielded := sleeping, false
	for g.live > 0 && !yielded {
		for _, w := range g.waves {
			if w.state != running {
				continue
			}
			switch w.run() {
			case failed:
				return best, w.err
			case ended:
				g.live--
			case waiting:
				g.atBarrier++
			case running:
				best, yielded = max(best, w.endSlice()), true
			}
		}
		if g.atBarrier == g.live {
			g.openBarrier()
		}
	}
	if g.live == 0 {
		return finished, nil
	}
	return best, nil
}

func (g *workgroup) openBarrier() {
	g.atBarrier = 0
	for _, w := range g.waves {
		if w.state == waiting {
			w.state = running
		}
	}
}

func (g *workgroup) items() int { return int(g.size[0] * g.size[1] * g.size[2]) }

// workItem returns the IDs of the workgroup's nth work-item.
func (g *workgroup) workItem(n int) [3]uint32 {
	row := uint32(n) / g.size[0]
	return [3]uint32{uint32(n) % g.size[0], row % g.size[1], row / g.size[1]}
}
