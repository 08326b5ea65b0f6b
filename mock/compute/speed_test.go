package compute_test

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

var speedBuild = kt.Build{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O3"}

func square(side uint32) kt.Shape {
	return kt.Shape{Grid: [3]uint32{side, side}, Workgroup: [3]uint32{16, 16}}
}

// BenchmarkKernels gives each kernel's best time as a multiple of the same loop's under
// gcc -O2, and of its own with no checker. Run it with -cpu 1 to compare core for core.
func BenchmarkKernels(b *testing.B) {
	object := speedBuild.Compile(b, kt.Source(b, "speed.hip"))
	twins := kt.Tool(b, kt.Prelude+kt.Source(b, "speed_twins.cpp"), "g++", "-O2", "-fno-tree-vectorize")
	for _, k := range []struct {
		name  string
		n     int32
		shape kt.Shape
	}{
		{"saxpy", 1 << 20, kt.Linear(1<<20, 256)},
		{"stencil", 1024, square(1024)},
		{"multiply", 256, square(256)},
		{"reduce", 1 << 20, kt.Linear(1<<20, 256)},
		{"divergent", 1 << 16, kt.Linear(1<<16, 256)},
	} {
		for _, tuning := range kt.Tunings() {
			b.Run(k.name+"/"+tuning.Vectors.String(), func(b *testing.B) {
				printed, err := exec.Command(twins, k.name, fmt.Sprint(k.n)).Output()
				require.NoError(b, err)
				native, err := strconv.ParseFloat(string(printed), 64)
				require.NoError(b, err)
				device := kt.NewTunedDevice(b, tuning)
				in, out := device.Allocate(4<<20), device.Allocate(4<<20)
				for i := range kt.View[float32](in) {
					kt.View[float32](in)[i] = float32(i % 7)
				}
				module := device.Load(speedBuild.Arch, object)
				checked, unchecked := module.Dispatch(k.name, k.shape, in, out, k.n), module.Dispatch(k.name, k.shape, in, out, k.n)
				unchecked.Checker = nil
				best, bestUnchecked := time.Hour, time.Hour
				for b.Loop() {
					best, bestUnchecked = min(best, timed(b, device, checked)), min(bestUnchecked, timed(b, device, unchecked))
				}
				require.Empty(b, device.Violations())
				b.ReportMetric(float64(best), "ns/op")
				b.ReportMetric(float64(best)/native, "x-gcc")
				b.ReportMetric(float64(best)/float64(bestUnchecked), "x-unchecked")
			})
		}
	}
}

func timed(b *testing.B, device *kt.Device, d *compute.Dispatch) time.Duration {
	d.Finished.Store(0)
	began := time.Now()
	require.NoError(b, device.Run(b.Context(), d))
	return time.Since(began)
}

func BenchmarkEmptyLaunch(b *testing.B) {
	device := kt.NewDevice(b)
	module := device.Load(speedBuild.Arch, speedBuild.Compile(b, kt.Source(b, "speed.hip")))
	d := module.Dispatch("empty", kt.Linear(1, 1))
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, device.Run(b.Context(), d))
	}
}
