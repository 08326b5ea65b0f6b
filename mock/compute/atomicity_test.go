//go:build !race

package compute_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

// Each workgroup stores four equal dwords and loads them again, while others do the same on other cores.
const tearing = `
typedef u32 quad __attribute__((ext_vector_type(4)));
KERNEL k(volatile quad *shared, u32 *torn, u32 spread) {
	for (u32 i = 0; i < 300; i++) {
		shared[ITEM(x) % spread * 3] = GROUP(x) + i;
		quad seen = shared[ITEM(x) % spread * 3];
		if (seen.x != seen.z || seen.y != seen.w) *torn = 1;
	}
}`

func TestSixteenBytesAreIndivisible(t *testing.T) {
	build := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"}
	object := build.Compile(t, tearing)
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		for _, spread := range []uint32{1, 2} {
			torn := d.Allocate(4)
			d.Load(build.Arch, object).Launch("k", kt.Linear(64*40, 64), d.Allocate(64), torn, spread)
			require.Zero(t, torn.Bytes[0])
		}
	})
}
