package uninit

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

var builds = []kt.Build{
	{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"},
	{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O0"},
	{Compiler: kt.Clang15, Arch: isa.GFX908, Flags: "-O2"},
	{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O0"},
	{Compiler: kt.Clang22, Arch: "gfx1030", Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1100", Flags: "-O0"},
	{Compiler: kt.Clang22, Arch: "gfx1100", Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-O2"},
}

// rig runs a module's kernels under the tool.
type rig struct {
	*testing.T
	device *kt.Device
	module *kt.Module
	memory *Memory
	now    Time
	before []gpuevent.Tool // hear of everything first
}

func newRig(t *testing.T, d *kt.Device, arch isa.Arch, object string) *rig {
	return &rig{T: t, device: d, module: d.Load(arch, object), memory: NewMemory(Tiny)}
}

func rangeOf(b *kt.Buffer) Range {
	return Range{Address(b.Address), Address(b.Address) + Address(len(b.Bytes))}
}

// fresh returns a buffer that has never been written.
func (r *rig) fresh(size int) *kt.Buffer {
	b := r.device.Allocate(size)
	Tiny.Fill(b.Bytes, Address(b.Address))
	r.memory.Track(rangeOf(b), false, rangeOf(b))
	return b
}

func (r *rig) Global(addr Address) []byte { return r.device.Bytes(compute.Address(addr)) }

func (r *rig) tick() Time {
	r.now++
	return r.now
}

func (r *rig) launch(kernel string, shape kt.Shape, arguments ...any) (findings []Finding) {
	var mu sync.Mutex
	d := r.module.Dispatch(kernel, shape, arguments...)
	r.memory.Advance(r.tick())
	d.Tools = append(slices.Clone(r.before), NewTool(r.memory, kernel, func(f Finding) {
		mu.Lock()
		defer mu.Unlock()
		findings = append(findings, f)
	}))
	require.NoError(r, r.device.Execute(d), kernel)
	return findings
}
