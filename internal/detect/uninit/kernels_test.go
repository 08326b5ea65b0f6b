package uninit

import (
	"regexp"
	"sync/atomic"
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
	chosen := builds
	if kt.Brief() {
		chosen = builds[:2]
	}
	for _, build := range chosen {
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

// tracedCounter counts the accesses after which a tool is tracing the wave.
type tracedCounter struct {
	gpuevent.Tool
	traced atomic.Int64
}

type countedObserver struct {
	gpuevent.Observer
	traced *atomic.Int64
}

func (c *tracedCounter) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	return countedObserver{c.Tool.Begin(g), &c.traced}
}

func (c countedObserver) Access(a *gpuevent.Access) {
	c.Observer.Access(a)
	if o := c.Observer.(*observer); o.waves[a.Number].isTraced {
		c.traced.Add(1)
	}
}

func TestALoadThatOnlyRepeatsAFindingIsLeftAlone(t *testing.T) {
	const source = `KERNEL twice(u32 *first, u32 *second, u32 *out) {
  out[ID(x)] = first[ID(x)] * 3;
  if (GROUP(x) == 999) out[ID(x)] = second[ITEM(x)] * 5;
}`
	const waves = 1000
	r := newRig(t, kt.NewDevice(t), builds[0].Arch, builds[0].Compile(t, source))
	var findings atomic.Int64
	tool := &tracedCounter{Tool: NewTool(r.memory, nil, func(Finding) { findings.Add(1) })}
	d := r.module.Dispatch("twice", kt.Linear(64*waves, 64), r.fresh(256*waves), r.fresh(256), r.device.Allocate(256*waves))
	d.Tools = []gpuevent.Tool{tool}
	require.NoError(t, r.device.Execute(d))
	assert.EqualValues(t, 2, findings.Load())
	assert.Less(t, tool.traced.Load(), int64(waves/2))
}
