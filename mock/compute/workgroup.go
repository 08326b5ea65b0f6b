package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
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
	frames   []*jit.Frame // of the waves, if there is a journal
	lds      []uint32

	live  int
	team  jit.Team
	isNew bool // no wave has run yet

	described   gpuevent.Workgroup
	subscribers subscribers
	journal     gpuevent.Journal
	outlines    outlines
	isUnheard   bool // observers have heard of nothing but its start
}

// segmentSlack follows scratch, as its margin does LDS, for widened accesses to land in.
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
	g.live = (items + g.waveSize - 1) / g.waveSize
	for len(g.pool) < g.live {
		g.pool = append(g.pool, &wave{Frame: jit.NewFrame(len(g.pool)), group: g, number: len(g.pool)})
	}
	g.waves = g.pool[:g.live]
	if words := int(g.LDSSize+3)/4 + jit.Margin/4; len(g.lds) < words {
		g.lds = aligned(nil, jit.Margin/4+words)[jit.Margin/4:]
	}
	var previous *jit.Frame
	for _, w := range g.waves {
		w.start(min(items-w.number*g.waveSize, g.waveSize))
		g.team.Join(w.Frame, previous, w.number, &w.index, &w.state)
		previous = w.Frame
	}
	g.isNew = true
	if g.team.DropJournal(); len(g.Tools) > 0 {
		g.beginObserving()
	}
}

// release lets go of what an idle workgroup should not keep alive.
func (g *workgroup) release() {
	for _, w := range g.pool {
		w.position, w.recalled = position{}, nil
		clear(w.calls[:cap(w.calls)])
	}
}

// takeTurn runs the waves until they all end, or one has used up its time slice.
func (g *workgroup) takeTurn() (progress, error) {
	for g.beginTurn(); g.live > 0 && !g.team.Yielding; {
		for next := 0; next < len(g.waves); next++ {
			if g.waves[next].state != running {
				continue
			}
			w, state := g.waves[next].run()
			if w == nil {
				break
			}
			w.ResumeAt(nil, 0)
			switch next = w.number; state {
			case failed:
				return sleeping, w.err
			case running:
				if g.team.Yielding = true; w.catchesUp() {
					next--
				}
			}
		}
		if g.countLive(); g.live > 0 && g.allHaveArrived() {
			g.openBarrier()
		}
	}
	if g.live == 0 {
		g.endObserving()
		return finished, nil
	}
	best := sleeping
	for _, w := range g.waves {
		if w.isOverdue {
			best = max(best, w.endSlice())
		}
	}
	return best, nil
}

func (g *workgroup) countLive() {
	g.live = 0
	for _, w := range g.waves {
		if w.state != ended {
			g.live++
		}
	}
}

func (g *workgroup) items() int { return int(g.size[0] * g.size[1] * g.size[2]) }

// workItem returns the IDs of the workgroup's nth work-item.
func (g *workgroup) workItem(n int) [3]uint32 {
	row := uint32(n) / g.size[0]
	return [3]uint32{uint32(n) % g.size[0], row % g.size[1], row / g.size[1]}
}
