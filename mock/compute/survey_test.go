package compute_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/survey"
	"github.com/hsasan/hsasan/mock/isa"
)

// Until the host lets it go, wave 0 polls, wave 1 polls what that will write, wave 2 works, and wave 3 waits for them.
const waitingKernel = `
KERNEL wait(volatile u32 *go, u32 *counts) {
	SHARED volatile u32 relayed;
	relayed = 0;
	BARRIER();
	u32 trips = 0;
	switch (ITEM(x) / 64) {
	case 0: while (*go == 7) {} relayed = 1; break;
	case 1: while (!relayed) {} break;
	case 2: for (; !relayed; trips++) counts[64 + trips % 4096 * 64 + ITEM(x) % 64]++; counts[ITEM(x) % 64] = trips; break;
	}
	BARRIER();
}`

func TestASurveyTellsWhatWavesDoAndChangesNothing(t *testing.T) {
	t.Parallel()
	path := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"}.Compile(t, waitingKernel)
	kt.ForEachEngine(t, func(t *testing.T, device *kt.Device) {
		flag, counts := device.Allocate(4), device.Allocate(4*64*4097)
		kt.View[uint32](flag)[0] = 7
		d := device.Load(isa.GFX90A, path).Dispatch("wait", kt.Linear(256, 256), flag, counts)
		ended := make(chan error)
		go func() { ended <- device.Execute(d) }()

		var waves []survey.Wave
		for settled := 0; settled < 3; {
			if waves = d.Survey(func() bool { return false }); len(waves) == 4 && waves[0].Activity == survey.Polling {
				settled++
			}
		}
		atomic.StoreUint32(&kt.View[uint32](flag)[0], 0)
		require.NoError(t, <-ended)

		require.Equal(t, []survey.Activity{survey.Polling, survey.Running, survey.AtBarrier},
			[]survey.Activity{waves[1].Activity, waves[2].Activity, waves[3].Activity})
		require.Equal(t, survey.Wave{Site: waves[0].Site, Address: gpuevent.Address(flag.Address), Value: 7}, waves[0])
		require.Equal(t, gpuevent.LDS, waves[1].Space)
		require.Equal(t, [3]uint32{192}, waves[3].WorkItem)
		words, sum := kt.View[uint32](counts), uint32(0)
		for i := 64; i < len(words); i += 64 {
			sum += words[i]
		}
		require.Equal(t, words[0], sum, "each trip counts once")
	})
}

// The workgroups that translated code starts get their registers from one that has not run.
func TestASurveyOfANewWorkgroupLeavesTheNextOnesAlone(t *testing.T) {
	t.Parallel()
	const groups = 1 << 14
	code := assembled(t, "s_load_dwordx2 s[4:5], s[4:5], 0", "s_waitcnt lgkmcnt(0)", "v_mov_b32 v1, 1", "v_mov_b32 v0, 0",
		"global_atomic_add v0, v1, s[4:5]", "s_endpgm")
	device := kt.NewDevice(t)
	module, count := device.LoadCode(isa.GFX90A, code), device.Allocate(4)
	launches := 0
	for surveyed := 0; surveyed < 20; launches++ {
		d := module.Dispatch("code", kt.Linear(groups, 1), count)
		var over atomic.Bool
		ended := make(chan error, 1)
		go func() { ended <- device.Execute(d); over.Store(true) }()
		for !over.Load() {
			surveyed += len(d.Survey(over.Load))
		}
		require.NoError(t, <-ended)
		require.Empty(t, device.Violations())
	}
	require.EqualValues(t, launches*groups, kt.View[uint32](count)[0])
}
