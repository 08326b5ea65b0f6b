package compute_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

// These kernels lack a barrier, and get away with it on a GPU.
const unsynchronised = `
KERNEL overwrite(u32 *out) {
	SHARED u32 pivot;
	if (ITEM(x) == 0) pivot = 5;
	BARRIER();
	u32 seen = pivot;
	if (ITEM(x) == 0) pivot = seen + 1;
	BARRIER();
	out[ITEM(x)] = 10 * seen + pivot;
}
KERNEL overwrite_often(u32 *out) { // for many time slices, which end at different places in different waves
	SHARED u32 pivot;
	u32 total = 0, spin = 0;
	if (ITEM(x) == 0) pivot = 0;
	for (u32 round = 0; round < 3000; round++) {
		BARRIER();
		for (u32 i = 0; i < ITEM(x) / 64 + round % 3; i++) asm volatile("v_add_u32 %0, 1, %0" : "+v"(spin));
		u32 seen = pivot;
		if (ITEM(x) == 0) pivot = seen + 1;
		total += seen - round;
	}
	out[ITEM(x)] = 56 + total;
}
KERNEL publish(u32 *out) {
	SHARED volatile u32 flag;
	if (ITEM(x) == 0) flag = 56;
	out[ITEM(x)] = flag;
}`

func TestWavesStayClose(t *testing.T) {
	for flags, kernels := range map[string][]string{"-O2": {"overwrite", "overwrite_often", "publish"}, "-O0": {"overwrite", "publish"}} {
		build := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: flags}
		object := build.Compile(t, unsynchronised)
		kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
			for _, kernel := range kernels {
				out := d.Allocate(4 * 256)
				d.Load(build.Arch, object).Launch(kernel, kt.Linear(256, 256), out)
				require.Equal(t, slices.Repeat([]uint32{56}, 256), kt.View[uint32](out), "%s %s", kernel, flags)
			}
		})
	}
}
