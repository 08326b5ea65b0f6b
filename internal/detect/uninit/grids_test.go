package uninit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
)

func TestEachWorkgroupStartsWithUnwrittenLDS(t *testing.T) {
	const groups = 1000
	object := builds[0].Compile(t, kt.Source(t, "grids.hip"))
	for _, before := range [][]gpuevent.Tool{nil, {likeRaces{}}} {
		d := kt.NewDevice(t)
		r, out := newRig(t, d, builds[0].Arch, object), d.Allocate(groups*128*4)
		run := func(group, gap uint32) []Finding {
			return r.launch("late_gap", kt.Linear(groups*128, 128), out, group, gap)
		}
		r.before = before
		require.Empty(t, run(groups, 0))
		for _, gap := range []uint32{0, 70, 130} {
			findings := run(500+gap, gap)
			require.Len(t, findings, 1)
			require.Equal(t, 500+gap, findings[0].Workgroup[0])
			require.EqualValues(t, 4*gap, findings[0].Location.Address)
		}
	}
}

func TestACopyKeepsJustTheUnwrittenDwordsSo(t *testing.T) {
	const items = 1024
	object := builds[0].Compile(t, kt.Source(t, "grids.hip"))
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		r := newRig(t, d, builds[0].Arch, object)
		from, to, out := r.fresh(8*items), d.Allocate(8*items), d.Allocate(4)
		r.memory.Track(rangeOf(to), false)
		written := map[uint32]bool{0: true, 1: true, 301: true, 1500: true}
		for at := range written {
			kt.View[uint32](from)[at] = at
		}
		require.Empty(t, r.launch("copy", kt.Linear(items, 256), from, to))
		for _, at := range []uint32{0, 1, 2, 300, 301, 302, 1000, 1500, 1501, 2*items - 1} {
			findings := r.launch("use", kt.Linear(1, 1), to, out, at^2)
			require.Equal(t, !written[at], len(findings) == 1, at)
		}
	})
}
