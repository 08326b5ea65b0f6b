package race_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/detect/barrier"
	"github.com/hsasan/hsasan/internal/detect/race"
	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

// deaf hears what the detectors do, and does nothing.
type deaf struct{ gpuevent.Ignore }

func (deaf) Subscriptions() gpuevent.Events              { return new(race.Detector).Subscriptions() }
func (deaf) Begin(*gpuevent.Workgroup) gpuevent.Observer { return deaf{} }

// processorTime leaves out the time that other programs take, and includes the garbage collector's.
func processorTime(b *testing.B) time.Duration {
	var now unix.Timespec
	require.NoError(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// gauge is a tool that measures the heap as a dispatch ends.
type gauge struct {
	deaf
	bytes *float64
}

func (g gauge) Finish() { *g.bytes = liveBytes() }

// BenchmarkKernels gives each kernel's time with the detectors as a multiple of its time without, the
// same for announcing the events alone, and the detectors' memory for each byte that the kernel touches.
func BenchmarkKernels(b *testing.B) {
	const million = 1 << 20
	usual, err := os.ReadFile(filepath.Join(harness.Root(b), "mock", "compute", "testdata", "speed.hip"))
	require.NoError(b, err)
	object := kt.Build{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O3"}.Compile(b, string(usual)+kt.Source(b, "speed.hip"))
	square := func(side uint32) kt.Shape {
		return kt.Shape{Grid: [3]uint32{side, side}, Workgroup: [3]uint32{16, 16}}
	}
	for _, k := range []struct {
		name    string
		n       int32
		shape   kt.Shape
		touched float64
	}{
		{"saxpy", million, kt.Linear(million, 256), 8 * million},
		{"stencil", 1024, square(1024), 8 * million},
		{"multiply", 256, square(256), 12 << 16},
		{"reduce", million, kt.Linear(million, 256), 4 * million},
		{"divergent", 1 << 16, kt.Linear(1<<16, 256), 4 << 16},
		{"tiled", 256, square(256), 12 << 16},
		{"transpose", 1024, square(1024), 8 * million},
		{"gather", million, kt.Linear(million, 256), 8 * million},
		{"histogram", 1 << 14, kt.Linear(1<<14, 256), 4 * million},
	} {
		b.Run(k.name, func(b *testing.B) {
			device := kt.NewDevice(b)
			in, out := device.Allocate(4*million), device.Allocate(4*million)
			for i := range kt.View[float32](in) {
				kt.View[float32](in)[i] = float32(i * 37 % 251)
			}
			d := device.Load(isa.GFX90A, object).Dispatch(k.name, k.shape, in, out, k.n)
			timed := func(tools ...gpuevent.Tool) time.Duration {
				d.Tools = tools
				d.Finished.Store(0)
				began := processorTime(b)
				require.NoError(b, device.Run(b.Context(), d))
				return processorTime(b) - began
			}
			detectors := func() []gpuevent.Tool {
				fail := func(f detect.Finding) { b.Error(f) }
				return []gpuevent.Tool{barrier.New(fail), race.New(race.Shape{Grid: d.Grid, Workgroup: d.Workgroup}, fail)}
			}
			plain, announced, checked := time.Hour, time.Hour, time.Hour
			for b.Loop() {
				plain, announced, checked = min(plain, timed()), min(announced, timed(deaf{})), min(checked, timed(detectors()...))
			}
			var before, during float64
			timed(gauge{bytes: &before})
			timed(append([]gpuevent.Tool{gauge{bytes: &during}}, detectors()...)...)
			b.ReportMetric(float64(plain), "ns/op")
			b.ReportMetric(float64(checked)/float64(plain), "x-plain")
			b.ReportMetric(float64(announced)/float64(plain), "x-announced")
			b.ReportMetric((during-before)/k.touched, "B/B")
		})
	}
}
