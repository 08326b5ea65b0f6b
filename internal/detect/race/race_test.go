package race_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/detect/barrier"
	"github.com/hsasan/hsasan/internal/detect/race"
	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

var builds = []kt.Build{
	{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O2"},
	{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O0"},
	{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1030", Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1100", Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-O0"},
}

// shownOnlyBy has the architectures for the bugs that need scope bits.
var shownOnlyBy = map[string][]isa.Arch{
	"narrow_scope": {"gfx942", "gfx1030", "gfx1201"}, "marked_stores": {"gfx942", "gfx1201"}, "narrow_update": {"gfx1201"},
}

// rig runs the kernels of one code object, which have the signature in support.h.
type rig struct {
	testing.TB
	device        *kt.Device
	module        *kt.Module
	in, out, work *kt.Buffer
	waveSize      uint32
	// eager soon has a shape for each access, and so journals what the device's own engine mostly announces.
	eager *compute.Engine
	// spread alone uses several cores, so that what the others find left in LDS is the same on every run.
	spread *compute.Engine
}

func newRig(t testing.TB, build kt.Build, source string) *rig {
	const size = 1 << 16
	d := kt.NewDevice(t)
	object := build.Compile(t, kt.Source(t, "support.h")+source)
	waveSize := uint32(target.Named(string(build.Arch)).WaveSize)
	eager := compute.Tuning{Vectors: jit.Widest(), Eager: true}
	return &rig{t, d, d.Load(build.Arch, object), d.Allocate(size), d.Allocate(size), d.Allocate(size), waveSize,
		compute.NewTunedEngine(eager), compute.NewTunedEngine(eager)}
}

func forEachBuild(t *testing.T, builds []kt.Build, source string, test func(*testing.T, kt.Build, *rig)) {
	if kt.Brief() {
		builds = builds[:1]
	}
	for _, build := range builds {
		t.Run(build.String(), func(t *testing.T) {
			t.Parallel()
			test(t, build, newRig(t, build, source))
		})
	}
}

// Counts of wave slots.
const allCores, oneCore = 0, 1

// launch runs a kernel with both detectors, as the product does. Journals must make no difference. That is
// tried on one core, since on several the values of a racy kernel vary, and so may the access that is named.
func (r *rig) launch(kernel string, shape kt.Shape, removed uint32) []detect.Finding {
	findings, own := r.launchOnce(kernel, shape, removed, oneCore), r.device.Engine
	defer func() { r.device.Engine = own }()
	r.device.Engine = r.eager
	for range 2 {
		assert.Equal(r, findings, r.launchOnce(kernel, shape, removed, oneCore), "%s without %d", kernel, removed)
	}
	r.device.Engine = r.spread
	assert.Equal(r, len(findings) > 0, len(r.launchOnce(kernel, shape, removed, allCores)) > 0, "%s without %d, on all cores", kernel, removed)
	return findings
}

func (r *rig) launchOnce(kernel string, shape kt.Shape, removed uint32, waveSlots int) (findings []detect.Finding) {
	for i := range kt.View[uint32](r.in) {
		kt.View[uint32](r.in)[i] = uint32(i+1) * 2654435761 >> 8
	}
	clear(r.out.Bytes)
	clear(r.work.Bytes)
	d := r.module.Dispatch(kernel, shape, r.in, r.out, r.work, removed)
	d.WaveSlots = waveSlots
	collect := func(f detect.Finding) { findings = append(findings, f) }
	d.Tools = []gpuevent.Tool{barrier.New(collect), race.New(race.Shape{Grid: d.Grid, Workgroup: d.Workgroup}, collect)}
	require.NoError(r, r.device.Execute(d), kernel)
	require.Empty(r, r.device.Violations(), kernel)
	return findings
}

func (r *rig) run(kernel string) []detect.Finding { return r.launch(kernel, kt.Linear(1024, 256), 0) }

// summaries has, for each finding, its memory and its events as verb workgroup.work-item.
func (r *rig) summaries(findings []detect.Finding) (lines []string) {
	for _, f := range findings {
		line := fmt.Sprintf("%s in %s", f.Kind, r.nameOf(*f.Location))
		for _, e := range append([]detect.Event{f.Event}, f.Related...) {
			verb := "barrier"
			if a := e.Access; a != nil {
				verb = [...]string{"load", "store", "update"}[a.Direction]
				assert.Less(r, uint64(f.Location.Address-a.Address), uint64(a.Size), "an access misses the byte")
			}
			line += fmt.Sprintf(", %s %d.%d", verb, e.Workgroup[0], e.WorkItem[0])
		}
		lines = append(lines, line)
	}
	return lines
}

func (r *rig) nameOf(at detect.Location) string {
	for name, b := range map[string]*kt.Buffer{"in": r.in, "out": r.out, "work": r.work} {
		if offset := uint64(at.Address - gpuevent.Address(b.Address)); at.Space == gpuevent.Global && offset < uint64(len(b.Bytes)) {
			return fmt.Sprintf("%s+%d", name, offset)
		}
	}
	return "LDS"
}

// bugs has a pattern for the one finding of each kernel.
var bugs = map[string]string{
	"read_too_soon":              `data-race in LDS, (store 0.1\d\d, load 0.\d+|load 0.1\d\d, store 0.\d+)`,
	"write_too_soon":             `data-race in LDS, store 0.64, load 0.0`,
	"broadcast":                  `data-race in LDS, load 0.\d+, store 0.0`,
	"broadcast_decides":          `data-race in LDS, load 0.\d+, store 0.0`,
	"loop_flag":                  `data-race in LDS, load 0.\d+, store 0.0`,
	"broadcast_is_computed_with": `data-race in LDS, load 0.\d+, store 0.0`,
	"global_maximum":             `data-race in out\+0, load 1.0, store 0.0`,
	"pivot":                      `data-race in LDS, load 0.\d+, store 0.0`,
	"one_lane_sums":              `data-race in LDS, load 0.255, store 0.\d+`,
	"lds_counter":                `data-race in LDS, store 0.\d+, load 0.\d+`,
	"lds_stores":                 `data-race in LDS, store 0.\d+, store 0.\d+`,
	"lds_clear":                  `data-race in LDS, (store 0.\d+, update|update 0.\d+, store) 0.\d+`,
	"lds_ticket":                 `data-race in LDS, update 0.\d+, store 0.0`,
	"lds_bytes":                  `data-race in LDS, store 0.64, store 0.0`,
	"global_counter":             `data-race in out\+\d, (store 0.\d+, load|load \d.\d+, store) 0.\d+`,
	"workgroup_counter":          `data-race in out\+0, load 1.0, store 0.0`,
	"float_counter":              `data-race in out\+[23], load 1.0, store 0.0`,
	"stencil":                    `data-race in in\+\d+, (store 0.\d+, load|load 0.\d+, store) 0.\d+`,
	"stencil_with_barrier":       `data-race in in\+1024, store 1.0, load 0.255`,
	"streaming_stencil":          `data-race in in\+1024, store 1.0, load 0.0`,
	"overlapping_output":         `data-race in out\+1020, store 1.0, store 0.255`,
	"halves":                     `data-race in out\+0, store 1.0, store 0.0`,
	"vectors":                    `data-race in out\+1020, store 1.0, store 0.63`,
	"global_clear":               `data-race in out\+\d+, update 1.\d+, store 0.\d+`,
	"global_float_clear":         `data-race in out\+0, update 1.0, store 0.0`,
	"global_exchange":            `data-race in work\+\d+, (store 0.64, load|load 0.64, store) 0.0`,
	"barrier_is_no_grid_barrier": `data-race in work\+\d+, (store 1.0, load|load 1.0, store) 0.0`,
	"ended_writer":               `barrier-divergence in LDS, barrier 0.0, store 0.\d+, load 0.\d+`,
	"narrow_scope":               `data-race in work\+0, load 1.0, store 0.0`,
	"narrow_update":              `data-race in out\+0, update 1.0, update 0.0`,
	"marked_stores":              `data-race in out\+0, store 1.0, store 0.0`,
}

func kernelsOf(source, macro string) (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+macro+`\((\w+)\)`).FindAllStringSubmatch(source, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestBugsAndTheirTwins(t *testing.T) {
	source := kt.Source(t, "twins.hip")
	require.Len(t, kernelsOf(source, "TWINS"), len(bugs))
	forEachBuild(t, builds, source, func(t *testing.T, build kt.Build, r *rig) {
		for _, name := range kernelsOf(source, "TWINS") {
			if archs, limited := shownOnlyBy[name]; limited && !slices.Contains(archs, build.Arch) {
				continue
			}
			assert.Empty(t, r.summaries(r.run(name+"_fixed")), name)
			if found := r.summaries(r.run(name + "_bug")); assert.Len(t, found, 1, name) {
				assert.Regexp(t, "^"+bugs[name]+"$", found[0], name)
			}
		}
		for _, name := range kernelsOf(source, "CLEAN") {
			assert.Empty(t, r.summaries(r.run(name+"_clean")), name)
		}
	})
}
