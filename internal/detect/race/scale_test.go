package race_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
)

func TestFindingsDoNotDependOnOrderOrSize(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.NumCPU(), 2)))
	r := newRig(t, builds[0], kt.Source(t, "scale.hip"))
	const items = 2000 * 128
	many := kt.Linear(items, 128)
	for _, engine := range []*compute.Engine{r.spread, r.device.Engine} { // with journals, and mostly without
		r.device.Engine = engine
		for range 5 {
			require.Equal(t, []string{"data-race in in+0, store 1999.127, load 0.0"}, r.summaries(r.launchOnce("last_meets_first", many, items-1, allCores)))
			require.Equal(t, []string{"data-race in out+0, store 40.5, store 0.5"}, r.summaries(r.launchOnce("late_disagreement", many, 40, allCores)))
			require.Equal(t, []string{"data-race in out+0, load 3.0, store 0.0"}, r.summaries(r.launchOnce("lost_updates", many, 0, allCores)))
		}
		require.Empty(t, r.launchOnce("last_meets_first", many, items, allCores))
		require.Empty(t, r.launchOnce("late_disagreement", many, items, allCores))
	}

	edge := kt.Shape{Grid: [3]uint32{21, 13, 8}, Workgroup: [3]uint32{8, 8, 4}}
	found := r.launch("corner", edge, 0)
	require.Len(t, found, 1)
	require.Equal(t, [3]uint32{2, 1, 1}, found[0].Workgroup)
	require.Equal(t, [2][3]uint32{{2, 4, 3}, {3, 1, 0}}, [2][3]uint32{found[0].WorkItem, found[0].Related[0].WorkItem})
	require.Empty(t, r.launch("corner", edge, 1))
}

func TestShortCutsForStoresLoseNoRace(t *testing.T) {
	r, groups := newRig(t, builds[0], kt.Source(t, "scale.hip")), kt.Linear(64*128, 128)
	for kernel, want := range map[string]string{
		"half_a_step": "data-race in work+20992, store 41.0, store 40.64", "stored_twice": "data-race in work+0, load 40.0, store 0.0",
		"changed_back": "data-race in work+10240, load 40.0, store 20.0", "changed_back_and_counted": "data-race in work+10240, load 40.0, store 20.0",
		"adds_aside": "data-race in work+512, update 40.0, load 0.0",
	} {
		for range 3 { // after which the kernel has been translated
			require.Empty(t, r.launch(kernel, groups, 64))
		}
		require.Equal(t, []string{want}, r.summaries(r.launch(kernel, groups, 40)))
	}
}

func TestLoadsThroughADescriptorMayOverreach(t *testing.T) {
	const source = `KERNEL shift(PARAMETERS) {
  u32 i = ID(x), next = (i + 256) % 1024;
  in[i] = removed ? in[next] : __builtin_amdgcn_raw_buffer_load_b32(__builtin_amdgcn_make_buffer_rsrc(in, 0, 4096, 0x20000), 4 * next, 0, 0);
}`
	r := newRig(t, kt.Build{Compiler: kt.Clang22, Arch: "gfx90a", Flags: "-O2"}, source)
	require.Empty(t, r.launch("shift", kt.Linear(1024, 256), 0))
	require.Len(t, r.launch("shift", kt.Linear(1024, 256), 1), 1)
}

func TestRacesSurviveTheThinningOfALog(t *testing.T) {
	if kt.Brief() {
		t.Skip("it takes many accesses")
	}
	r := newRig(t, builds[0], kt.Source(t, "scale.hip"))
	for kernel, memory := range map[string]string{"long_global_search": "in+4096", "long_lds_search": "LDS"} {
		require.Equal(t, []string{"data-race in " + memory + ", store 0.127, load 0.0"}, r.summaries(r.launch(kernel, kt.Linear(128, 128), 0)))
		require.Empty(t, r.launch(kernel, kt.Linear(128, 128), 1))
	}
}
