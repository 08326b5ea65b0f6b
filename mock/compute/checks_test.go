package compute_test

import (
	"encoding/binary"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

// rig is a device with a module loaded.
type rig struct {
	*testing.T
	*kt.Device
	*kt.Module
	build kt.Build
}

// forEachBuild runs the cases on a file of kernels, for several compilations of it and every engine.
func forEachBuild(t *testing.T, file string, cases map[string]func(r rig)) {
	builds := []kt.Build{
		{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O2"},
		{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O2"},
		{Compiler: kt.Clang19, Arch: isa.GFX906, Flags: "-O0"},
		{Compiler: kt.Clang22, Arch: "gfx1030", Flags: "-O2"},
		{Compiler: kt.Clang22, Arch: "gfx1100", Flags: "-O0"},
		{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-O2"},
	}
	if kt.Brief() {
		builds = builds[:1]
	}
	for _, build := range builds {
		t.Run(build.String(), func(t *testing.T) {
			t.Parallel()
			object := build.Compile(t, kt.Source(t, file))
			requireDecodingAgrees(t, build.Machine(), object)
			for name, test := range cases {
				t.Run(name, func(t *testing.T) {
					kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) { test(rig{t, d, d.Load(build.Arch, object), build}) })
				})
			}
		})
	}
}

func (r rig) waveSize() uint32 { return uint32(r.build.Machine().LLVM().WaveSize) }

func (r rig) violations(kernel string, shape kt.Shape, arguments ...any) []compute.Violation {
	r.Helper()
	require.NoError(r, r.Execute(r.Dispatch(kernel, shape, arguments...)))
	return r.Violations()
}

// violation runs a kernel that must have exactly one, and returns it without its code addresses.
func (r rig) violation(kernel string, shape kt.Shape, arguments ...any) compute.Violation {
	r.Helper()
	found := r.violations(kernel, shape, arguments...)
	require.Len(r, found, 1)
	require.Equal(r, kernel, r.Symbol(found[0].PC))
	found[0].PC = 0
	return found[0]
}

func (r rig) unchecked(kernel string, shape kt.Shape, arguments ...any) error {
	d := r.Dispatch(kernel, shape, arguments...)
	d.Checker = nil
	return r.Execute(d)
}

func at(workgroup, item uint32) compute.Site {
	return compute.Site{Workgroup: [3]uint32{workgroup}, WorkItem: [3]uint32{item}}
}

var oneWave = kt.Linear(64, 64)

func TestGlobalChecks(t *testing.T) {
	t.Parallel()
	forEachBuild(t, "checks.hip", map[string]func(rig){
		"overflow names the first work-item": func(r rig) {
			out := r.Allocate(4 * 100_000)
			r.Launch("store", kt.Linear(100_000, 256), out, int32(0))
			require.Equal(r, compute.Violation{Site: at(390, 160), Address: out.Address + 400_000, Size: 4, Write: true},
				r.violation("store", kt.Linear(110_000, 256), out, int32(0)))
		},
		"a suppressed access does not hide the next": func(r rig) {
			out := r.Allocate(4 * 62)
			d := r.Dispatch("store", oneWave, out, int32(0))
			d.Checker = suppressing{r.Device, out.Address + 4*62}
			require.NoError(r, r.Execute(d))
			require.Equal(r, at(0, 63).WorkItem, r.Violations()[0].WorkItem)
		},
		"underflow": func(r rig) {
			out := r.Allocate(256)
			require.Equal(r, compute.Violation{Address: out.Address - 4, Size: 4, Write: true}, r.violation("store", oneWave, out, int32(-1)))
			require.EqualValues(r, 63, kt.View[uint32](out)[62], "the other lanes go on")
		},
		"two dimensions and a partial workgroup": func(r rig) {
			shape := kt.Shape{Grid: [3]uint32{27, 21}, Workgroup: [3]uint32{16, 8}}
			r.Launch("store_2d", shape, r.Allocate(4*(20*32+27)))
			require.Equal(r, compute.Site{Workgroup: [3]uint32{1, 2}, WorkItem: [3]uint32{10, 4}},
				r.violation("store_2d", shape, r.Allocate(4*(20*32+26))).Site)
		},
		"exact to the byte": func(r rig) {
			in := r.Allocate(8*256 - 1)
			require.Equal(r, compute.Violation{Site: at(3, 63), Address: in.Address + 8*255, Size: 8},
				r.violation("copy_wide", kt.Linear(256, 64), in, r.Allocate(8*256)))
		},
		"lanes in different buffers": testPointerTable,
		"read-only memory": func(r rig) {
			out := r.Allocate(256)
			r.Change(func() { out.Mapping.Writable = false })
			require.True(r, r.violation("store", oneWave, out, int32(0)).ReadOnly)
			require.Equal(r, &compute.PageFaultError{Address: out.Address, ReadOnly: true}, r.unchecked("store", oneWave, out, int32(0)))
			require.Equal(r, make([]byte, 256), out.Bytes)
		},
		"without a checker only pages count": func(r rig) {
			out := r.Allocate(4)
			require.NoError(r, r.unchecked("store", kt.Linear(1024, 64), out, int32(0)))
			require.Equal(r, &compute.PageFaultError{Address: out.Address + 4096}, r.unchecked("store", kt.Linear(1025, 64), out, int32(0)))
		},
		"memory that the host took away": func(r rig) {
			out := r.Allocate(8192)
			require.NoError(r, unix.Mprotect(out.Bytes[4096:], unix.PROT_NONE))
			var fault *compute.PageFaultError
			require.ErrorAs(r, r.unchecked("store", kt.Linear(2048, 64), out, int32(0)), &fault)
			r.Launch("store", oneWave, out, int32(0))
		},
		"an access may straddle mappings": testStraddling,
		"callers": func(r rig) {
			found := r.violations("nested", oneWave, r.Allocate(8), int32(2))
			require.Len(r, found, 1)
			require.Len(r, found[0].Callers, 2)
			require.Equal(r, []string{"inner", "outer", "nested"},
				[]string{r.Symbol(found[0].PC), r.Symbol(found[0].Callers[0] - 1), r.Symbol(found[0].Callers[1] - 1)})
		},
		"a free while the kernel runs": testFreeWhileRunning,
	})
}

// suppressing reports every bad access but that at one address.
type suppressing struct {
	*kt.Device
	address compute.Address
}

func (s suppressing) Suppresses(v compute.Violation) bool {
	if v.Address != s.address {
		s.Violated(v)
	}
	return v.Address == s.address
}

func testPointerTable(r rig) {
	targets, table := []*kt.Buffer{r.Allocate(4), r.Allocate(4), r.Allocate(4)}, r.Allocate(8*64)
	for lane := range 64 {
		kt.View[compute.Address](table)[lane] = targets[lane%3].Address
	}
	r.Launch("through_table", oneWave, table)
	require.EqualValues(r, 7, targets[2].Bytes[0])
	r.Change(func() { targets[2].Freed = true })
	require.Equal(r, compute.Violation{Site: at(0, 2), Address: targets[2].Address, Size: 4, Write: true},
		r.violation("through_table", oneWave, table))
}

func testStraddling(r rig) {
	first, second, out := r.Allocate(4096), r.Allocate(4096), r.Allocate(8)
	r.Change(func() {
		second.Address, second.Mapping.Start, second.Mapping.End = first.Mapping.End, first.Mapping.End, first.Mapping.End+4096
	})
	copy(first.Bytes[4092:], "abcd")
	copy(second.Bytes, "efgh")
	r.Launch("copy_wide", kt.Linear(1, 1), first.Address+4092, out)
	require.Equal(r, "abcdefgh", string(out.Bytes))
	copy(out.Bytes, "12345678")
	r.Launch("copy_wide", kt.Linear(1, 1), out, first.Address+4092)
	require.Equal(r, "12345678", string(first.Bytes[4092:])+string(second.Bytes[:4]))
}

func testFreeWhileRunning(r rig) {
	flags, out := r.Allocate(8), r.Allocate(4)
	d, done := r.Dispatch("wait_then_store", oneWave, flags, out), make(chan error)
	go func() { done <- r.Execute(d) }()
	for atomic.LoadUint32(&kt.View[uint32](flags)[1]) == 0 {
		runtime.Gosched()
	}
	r.Change(func() { out.Freed = true })
	require.Eventually(r, func() bool { return len(r.Violations()) > 0 }, time.Minute, time.Millisecond)
	atomic.StoreUint32(&kt.View[uint32](flags)[0], 1)
	require.NoError(r, <-done)
}

func TestSegmentChecks(t *testing.T) {
	t.Parallel()
	forEachBuild(t, "checks.hip", map[string]func(rig){
		"LDS": func(r rig) {
			out := r.Allocate(256)
			r.Launch("shared", oneWave, out, int32(0))
			found := r.violations("shared", kt.Linear(128, 64), out, int32(1))
			require.Len(r, found, 2)
			found[0].PC, found[1].PC = 0, 0
			require.Equal(r, []compute.Violation{
				{Site: at(0, 63), Space: compute.LDS, Address: 256, Size: 4, Write: true, Limit: 256},
				{Site: at(0, 0), Space: compute.LDS, Address: 256, Size: 4, Limit: 256},
			}, found)
			require.NoError(r, r.unchecked("shared", oneWave, out, int32(1)))
			require.Equal(r, []uint32{0, 5}, kt.View[uint32](out)[:2], "hardware reads zero beyond the end")
		},
		"dynamic LDS": func(r rig) {
			for size, want := range map[uint32]int{256: 0, 255: 1} {
				d := r.Dispatch("shared_dynamic", oneWave, r.Allocate(256))
				d.LDSSize += size
				require.NoError(r, r.Execute(d))
				require.Len(r, r.Violations(), want)
			}
		},
		"scratch": func(r rig) {
			r.Launch("local", oneWave, r.Allocate(256), int32(39))
			for _, index := range []int32{100, -100} {
				v := r.violation("local", oneWave, r.Allocate(256), index)
				require.Equal(r, compute.Violation{Site: at(0, 3), Space: compute.Scratch, Address: v.Address, Size: 4, Write: true, Limit: v.Limit}, v)
				require.GreaterOrEqual(r, v.Address, compute.Address(v.Limit))
			}
		},
	})
}

func TestWidenedAccesses(t *testing.T) {
	t.Parallel()
	forEachBuild(t, "checks.hip", map[string]func(rig){
		"scalar loads": func(r rig) {
			out := r.Allocate(256)
			r.Launch("uniform_byte", oneWave, r.Allocate(1), out)
			r.Launch("uniform_three", oneWave, r.Allocate(12), out)
			r.Launch("uniform", oneWave, r.Allocate(12), out, int32(2))
			require.False(r, r.violation("uniform", oneWave, r.Allocate(12), out, int32(3)).Write)
			require.False(r, r.violation("uniform_four", oneWave, r.Allocate(12), out).Write)
			require.False(r, r.violation("uniform_three", oneWave, r.Allocate(8), out).Write)
		},
		"small atomics": func(r rig) {
			if r.build.Compiler == kt.Clang15 {
				r.Skip("clang 15 has no small atomics")
			}
			counters := r.Allocate(6)
			r.Launch("small_add", oneWave, counters, int32(2))
			require.EqualValues(r, 64, binary.LittleEndian.Uint16(counters.Bytes[4:]))
			require.True(r, r.violation("small_add", oneWave, counters, int32(3)).Write)
			for _, kernel := range []string{"small_or", "small_and"} {
				r.Launch(kernel, oneWave, r.Allocate(5), int32(4))
			}
			require.True(r, r.violation("small_or", oneWave, r.Allocate(5), int32(5)).Write)
			r.Launch("small_shared", oneWave, counters, int32(2))
			require.EqualValues(r, 64, binary.LittleEndian.Uint16(counters.Bytes))
		},
	})
}
