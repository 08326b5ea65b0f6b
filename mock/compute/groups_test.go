package compute_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

func TestOnlyTheChosenWorkgroupsRun(t *testing.T) {
	path := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"}.Compile(t, `
		KERNEL mark(u32 *ran) { ran[GROUP(y) * 10 + GROUP(x)] += 1; }
		KERNEL await(volatile u32 *flag) { while (!*flag) {} }`)
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		module, ran := d.Load(isa.GFX90A, path), d.Allocate(4*100)
		dispatch := module.Dispatch("mark", kt.Shape{Grid: [3]uint32{10, 10}, Workgroup: [3]uint32{1, 1}}, ran)
		dispatch.Groups = []uint64{0, 99, 41, 42}
		require.NoError(t, d.Execute(dispatch))
		require.Equal(t, []uint32{0: 1, 41: 1, 42: 1, 99: 1}, kt.View[uint32](ran))
		require.EqualValues(t, 4, dispatch.Finished.Load())

		var waited atomic.Bool
		ctx, cancel := context.WithCancel(t.Context())
		dispatch = module.Dispatch("await", kt.Linear(1, 1), d.Allocate(4))
		dispatch.Stalled = func(waits bool) { waited.Store(waits); cancel() }
		require.ErrorIs(t, d.Run(ctx, dispatch), context.Canceled)
		require.True(t, waited.Load())
	})
}
