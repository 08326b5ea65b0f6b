package precheck

import (
	"math/rand/v2"
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// grid is the shape of a launch.
type grid struct {
	items, workgroup [3]uint32
	groups           [3]uint64
}

// gridOf takes a size of 0, as an unused dimension may have, for 1.
func gridOf(d *work.Dispatch) (g grid) {
	for i := range g.items {
		g.items[i], g.workgroup[i] = d.Grid[i], max(uint32(d.Workgroup[i]), 1)
		if i > 0 {
			g.items[i] = max(g.items[i], 1)
		}
		g.groups[i] = (uint64(g.items[i]) + uint64(g.workgroup[i]) - 1) / uint64(g.workgroup[i])
	}
	return g
}

func (g grid) count() uint64 {
	return mem.Multiply(mem.Multiply(g.groups[0], g.groups[1]), g.groups[2])
}

// sample returns the corners of the grid, where bounds go wrong, and a few other workgroups that differ with the seed.
// The last comes second, in case time runs out. It returns nil for a grid that is small enough to be run whole.
func (g grid) sample(seed uint64) []uint64 {
	const others, smallGrid = 4, 12
	count := g.count()
	if count <= smallGrid {
		return nil
	}
	chosen := []uint64{0, count - 1}
	add := func(index uint64) {
		if !slices.Contains(chosen, index) {
			chosen = append(chosen, index)
		}
	}
	for corner := range uint64(8) {
		x, y, z := corner&1*(g.groups[0]-1), corner>>1&1*(g.groups[1]-1), corner>>2*(g.groups[2]-1)
		add(x + g.groups[0]*(y+g.groups[1]*z))
	}
	random := rand.New(rand.NewPCG(seed, count))
	for wanted := len(chosen) + others; len(chosen) < wanted; {
		add(random.Uint64N(count))
	}
	return chosen
}
