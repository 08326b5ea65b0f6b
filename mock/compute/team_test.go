package compute_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

// Each work-item adds what a work-item of another wave has found to its own cell. One wave ends before the barriers.
const passAround = `
KERNEL k(u32 *out, u32 width) {
	SHARED u32 found[6][32];
	u32 x = GROUP(x) * 32 + ITEM(x), y = GROUP(y) * 6 + ITEM(y), mine = y * width + x;
	if (ITEM(y) >= 4) { out[mine] += 7; return; }
	for (u32 round = 0; round < 3; round++) {
		found[ITEM(y)][ITEM(x)] = mine;
		BARRIER();
		mine = found[(ITEM(y) + 1) % 4][ITEM(x)];
		BARRIER();
	}
	out[y * width + x] += mine;
}`

// TestEveryWorkgroupRunsOnce has rows that translated code goes along by itself, with a narrow workgroup at the end of each.
func TestEveryWorkgroupRunsOnce(t *testing.T) {
	const width, height = 150*32 + 16, 4 * 6
	want := make([]uint32, width*height)
	for i := range want {
		if want[i] = 7; i/width%6 < 4 {
			want[i] = uint32(i + ((i/width%6+3)%4-i/width%6)*width)
		}
	}
	for _, arch := range []isa.Arch{isa.GFX906, isa.GFX90A, "gfx1201"} {
		object := kt.Build{Compiler: kt.Clang22, Arch: arch, Flags: "-O2"}.Compile(t, passAround)
		kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
			out := d.Allocate(4 * len(want))
			dispatch := d.Load(arch, object).Dispatch("k", kt.Shape{Grid: [3]uint32{width, height}, Workgroup: [3]uint32{32, 6}}, out, uint32(width))
			require.NoError(t, d.Execute(dispatch))
			require.Empty(t, d.Violations())
			require.Equal(t, want, kt.View[uint32](out), arch)
			require.EqualValues(t, 151*4, dispatch.Finished.Load())

			dispatch.Finished.Store(0)
			d.Change(func() { out.Bytes = out.Bytes[:4*(len(want)-100)] })
			require.NoError(t, d.Execute(dispatch))
			violations := d.Violations()
			require.NotEmpty(t, violations)
			require.Equal(t, [2][3]uint32{{147, 3}, {12, 5}}, [2][3]uint32{violations[0].Workgroup, violations[0].WorkItem}, arch)
		})
	}
}
