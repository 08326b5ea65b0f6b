package uninit

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
)

// likeRaces subscribes as the race detectors do.
type likeRaces struct{ gpuevent.Ignore }

func (likeRaces) Subscriptions() gpuevent.Events {
	return gpuevent.GlobalAccesses | gpuevent.LDSAccesses | gpuevent.Barriers | gpuevent.AllowsJournal
}

func (likeRaces) Begin(*gpuevent.Workgroup) gpuevent.Observer { return likeRaces{} }

func TestEachRuleHasBugsAndCleanTwins(t *testing.T) {
	uses := map[string]use{"branch": decidesBranch, "address": decidesAddress, "store": isStored, "atomic": isUpdated}
	source := kt.Source(t, "rules.hip")
	cases := regexp.MustCompile(`(?m)^CASE\((([a-z]+)_\w+),`).FindAllStringSubmatch(source, -1)
	require.Greater(t, len(cases), 40)
	for _, build := range builds {
		t.Run(build.String(), func(t *testing.T) {
			t.Parallel()
			object, tunings := build.Compile(t, source), kt.Tunings()
			for n, tuning := range []compute.Tuning{tunings[0], tunings[len(tunings)-1], tunings[len(tunings)-1]} {
				d := kt.NewTunedDevice(t, tuning)
				r := newRig(t, d, build.Arch, object)
				if n == 2 {
					r.before = []gpuevent.Tool{likeRaces{}}
				}
				for _, c := range cases {
					name, want := c[1], uses[c[2]]
					twin := r.fresh(4096)
					for i := range kt.View[uint32](twin) {
						kt.View[uint32](twin)[i] = uint32(i % 5)
					}
					assert.Empty(t, r.launch(name, kt.Linear(128, 128), twin, d.Allocate(4096), uint32(0)), "%s's twin", name)

					findings := r.launch(name, kt.Linear(128, 128), r.fresh(4096), d.Allocate(4096), uint32(1))
					if want == "" {
						assert.Empty(t, findings, name)
					} else if assert.NotEmpty(t, findings, name) {
						assert.Equal(t, string(want), findings[0].Detail, name)
					}
					require.Empty(t, d.Violations(), name)
				}
			}
		})
	}
}

func TestAFindingNamesTheLaneThatLoaded(t *testing.T) {
	for _, build := range builds[:2] {
		r := newRig(t, kt.NewDevice(t), build.Arch, build.Compile(t, kt.Source(t, "rules.hip")))
		for kernel, want := range map[string]struct{ user, loader uint32 }{
			"branch_one_lane": {77, 77}, "store_shuffled": {0, 5}, "store_through_lds": {0, 127},
		} {
			fresh := r.fresh(4096)
			findings := r.launch(kernel, kt.Linear(128, 128), fresh, r.device.Allocate(4096), uint32(1))
			require.Len(t, findings, 1, kernel)
			use, load := findings[0], findings[0].Related[0]
			require.Equal(t, want.user, use.WorkItem[0], kernel)
			require.Equal(t, want.loader, load.WorkItem[0], kernel)
			require.Equal(t, Address(fresh.Address)+Address(4*want.loader), load.Access.Address, kernel)
			require.Equal(t, load.Access.Address, use.Location.Address, kernel)
			require.Less(t, load.PC, use.PC, kernel)
		}
	}
}

func TestATransposingLoadTakesTheMarksAlong(t *testing.T) {
	build := kt.Build{Compiler: kt.Clang22, Arch: "gfx950", Flags: "-O2"}
	r := newRig(t, kt.NewDevice(t), build.Arch, build.Compile(t, kt.Source(t, "transposed.hip")))
	run := func(columns uint32) []Finding {
		return r.launch("column_sums", kt.Linear(64, 64), r.device.Allocate(4096), columns)
	}
	assert.Empty(t, run(15))
	findings := run(16)
	require.Len(t, findings, 1)
	assert.EqualValues(t, 15, findings[0].WorkItem[0])
}
