package compute_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute"
)

func TestCooperation(t *testing.T) {
	t.Parallel()
	forEachBuild(t, "cooperation.hip", map[string]func(rig){
		"barriers": func(r rig) {
			const size, groups = 1000, 3
			values := r.Allocate(4 * size * groups)
			for i := range size * groups {
				kt.View[uint32](values)[i] = 2
			}
			d := r.Dispatch("scan", kt.Linear(size*groups, size), values)
			require.NoError(r, r.Execute(d))
			require.EqualValues(r, groups, d.Finished.Load())
			for i, sum := range kt.View[uint32](values) {
				require.EqualValues(r, 2*(i%size+1), sum)
			}
		},
		"a barrier does not wait for waves that have ended": func(r rig) {
			out := r.Allocate(256)
			r.Launch("early_exit", kt.Linear(256, 256), out)
			require.EqualValues(r, 1, kt.View[uint32](out)[63])
		},
		"global atomics": func(r rig) { testAtomics(r, "global_atomics", 2003, 128) },
		"LDS atomics":    func(r rig) { testAtomics(r, "shared_atomics", 503, 503) },
		"waves wait for later workgroups": func(r rig) {
			turn := r.Allocate(4)
			r.Launch("relay", kt.Linear(24*r.waveSize(), 2*r.waveSize()), turn, uint32(24))
			require.EqualValues(r, 24, turn.Bytes[0])
		},
		"waves wait for each other in LDS": func(r rig) {
			out := r.Allocate(4)
			r.Launch("relay_in_lds", kt.Linear(4*r.waveSize(), 4*r.waveSize()), out)
			require.EqualValues(r, 4, out.Bytes[0])
		},
		"a wave waits for the host": func(r rig) {
			answer := r.Allocate(4)
			d := r.Dispatch("call_host", kt.Linear(1, 1), answer)
			d.Interrupt = func(event uint32) {
				time.AfterFunc(time.Millisecond, func() { atomic.StoreUint32(&kt.View[uint32](answer)[0], event) })
			}
			require.NoError(r, r.Execute(d))
			require.EqualValues(r, 43, answer.Bytes[0])
		},
		"no more waves call the host than the device holds": func(r rig) {
			counts := r.Allocate(12)
			release := time.AfterFunc(100*time.Millisecond, func() { atomic.StoreUint32(&kt.View[uint32](counts)[2], 1) })
			defer release.Stop()
			d := r.Dispatch("crowd", kt.Linear(20, 1), counts)
			d.WaveSlots = 8
			require.NoError(r, r.Execute(d))
			require.LessOrEqual(r, int(kt.View[uint32](counts)[1]), d.WaveSlots)
		},
		"more waves than the device holds may wait for each other": func(r rig) {
			arrived := r.Allocate(4)
			d := r.Dispatch("gather", kt.Linear(20, 1), arrived, uint32(20))
			d.WaveSlots = 8
			require.NoError(r, r.Execute(d))
			require.EqualValues(r, 20, kt.View[uint32](arrived)[0])
		},
		"a wave waits for another queue": func(r rig) {
			flag, done := r.Allocate(4), make(chan error)
			waiter := r.Dispatch("wait_for", kt.Linear(256, 64), flag)
			go func() { done <- r.Execute(waiter) }()
			r.Launch("set", oneWave, flag)
			require.NoError(r, <-done)
		},
		"cancelling": func(r rig) {
			for _, d := range []*compute.Dispatch{
				r.Dispatch("wait_for", kt.Linear(256, 64), r.Allocate(4)),
				r.Dispatch("set", kt.Shape{Grid: [3]uint32{1 << 31, 1 << 20}}, r.Allocate(4)),
			} {
				ctx, cancel := context.WithTimeout(r.Context(), 5*time.Millisecond)
				require.ErrorIs(r, r.Device.Run(ctx, d), context.DeadlineExceeded)
				cancel()
			}
		},
		"grid barrier": testGridBarrier,
		"shuffles":     testShuffles,
		"recursion": func(r rig) {
			out := r.Allocate(256)
			r.Launch("recursion", oneWave, out)
			require.Equal(r, []uint32{0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 0}, kt.View[uint32](out)[:12])
		},
		"clocks": func(r rig) {
			out := r.Allocate(8)
			began := time.Now()
			r.Launch("clocks", oneWave, out)
			require.GreaterOrEqual(r, time.Since(began), time.Millisecond)
			require.NotZero(r, kt.View[uint64](out)[0])
		},
		"trap": func(r rig) {
			var trap *compute.TrapError
			require.ErrorAs(r, r.Execute(r.Dispatch("trap_in", kt.Linear(512, 128), uint32(200))), &trap)
			require.Equal(r, "trap_in", r.Symbol(trap.PC))
			require.Equal(r, []uint32{2, 1, 72}, []uint32{trap.ID, trap.Workgroup[0], trap.WorkItem[0]})
		},
	})
}

type totals struct {
	count, bits, toggled, wrapped uint32
	least, most                   int32
	wide                          uint64
	real                          float64
	single                        float32
	tickets                       uint32
}

func testAtomics(r rig, kernel string, n, workgroup uint32) {
	got, taken := r.Allocate(int(unsafe.Sizeof(totals{}))), r.Allocate(int(n))
	r.Launch(kernel, kt.Linear(n, workgroup), got, taken)
	want := totals{n, 1<<31 - 1, 0, n % 100, 6 - int32(n), 5, uint64(n*(n-1)/2) << 20, float64(n) / 2, float32(n), n}
	for i := range n {
		want.toggled ^= i
	}
	require.Equal(r, want, kt.View[totals](got)[0])
	require.Equal(r, bytes.Repeat([]byte{1}, int(n)), taken.Bytes)
}

func testGridBarrier(r rig) {
	if r.build.Arch.Target().Generation >= target.GFX11 {
		r.Skip("its grid barrier is made of atomics")
	}
	const groups = uint32(20)
	seen := r.Allocate(4 * int(groups))
	r.Launch("grid_init", kt.Linear(1, 1), groups)
	d := r.Dispatch("grid_sync", kt.Linear(128*groups, 128), r.Allocate(4), seen, groups)
	d.Cooperative = true
	require.NoError(r, r.Execute(d))
	for _, sum := range kt.View[uint32](seen) {
		require.Equal(r, (1+2+3)*groups, sum)
	}
}

func testNarrowShuffles(r rig) {
	out := r.Allocate(8 * 128)
	r.Launch("shuffles", kt.Linear(32, 32), out)
	for lane := range int32(32) {
		for row, want := range []int32{lane&16 + 5, lane ^ 9, lane ^ 7, lane&16 + (lane+1)&15, lane ^ 16, (lane + 5) & 31, 63, 11} {
			require.Equal(r, want, kt.View[[32]int32](out)[row][lane], "row %d, lane %d", row, lane)
		}
	}
}

func testShuffles(r rig) {
	if r.waveSize() == 32 {
		testNarrowShuffles(r)
		return
	}
	out := r.Allocate(9 * 256)
	r.Launch("shuffles", oneWave, out)
	for lane := range int32(64) {
		for row, want := range []int32{
			lane * (lane + 1) / 2, lane - 1, lane ^ 3, lane&^15 + (lane-3)&15, (lane + 5) & 63, (lane - 5) & 63, lane ^ 16, 123, 22,
		} {
			require.Equal(r, want, kt.View[[64]int32](out)[row][lane], "row %d, lane %d", row, lane)
		}
	}
}
