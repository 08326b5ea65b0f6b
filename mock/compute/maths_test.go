//go:build !race

package compute_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

type mathsCase struct {
	name      string
	reference func(a, b float64) float64
	tolerance float64 // in units of the last place, the reference's own error included
}

func ofOne(f func(float64) float64) func(a, b float64) float64 {
	return func(a, _ float64) float64 { return f(a) }
}

// logarithm is math.Log, which on amd64 mistakes denormals.
func logarithm(a float64) float64 {
	if a > 0 && a < 0x1p-1000 {
		return math.Log(a*0x1p100) - 100*math.Ln2
	}
	return math.Log(a)
}

func power(a, b float64) float64 {
	if a > 0 && a < 0x1p-1000 {
		return math.Exp(b * logarithm(a))
	}
	return math.Pow(a, b)
}

var mathsCases = []mathsCase{
	{"divide", func(a, b float64) float64 { return a / b }, 0},
	{"sqrt", ofOne(math.Sqrt), 1}, {"round", ofOne(math.Round), 0}, {"fmod", math.Mod, 0},
	{"sin", ofOne(math.Sin), 8}, {"cos", ofOne(math.Cos), 8}, {"exp", ofOne(math.Exp), 4},
	{"log", ofOne(logarithm), 4},
	{"cbrt", ofOne(math.Cbrt), 4}, {"tanh", ofOne(math.Tanh), 4}, {"erf", ofOne(math.Erf), 4},
	{"pow", power, 512}, {"atan2", func(a, b float64) float64 { return math.Copysign(math.Atan2(a, b), a) }, 4}, {"hypot", math.Hypot, 4},
}

func deviceLibraryFlags(t *testing.T, arch isa.Arch) (flags string) {
	for _, name := range []string{"ocml", "oclc_daz_opt_off", "oclc_finite_only_off", "oclc_unsafe_math_off",
		"oclc_correctly_rounded_sqrt_on", "oclc_isa_version_" + string(arch[len("gfx"):])} {
		flags += " -Xclang -mlink-builtin-bitcode -Xclang " + filepath.Join(harness.DeviceLibraries(t), name+".bc")
	}
	return flags
}

// TestDeviceMaths runs the device libraries, which lean on the exact behaviour of many instructions.
func TestDeviceMaths(t *testing.T) {
	if kt.Brief() {
		t.Skip("slow")
	}
	t.Parallel()
	for _, arch := range []isa.Arch{isa.GFX90A, "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(string(arch), func(t *testing.T) { testDeviceMaths(t, arch) })
	}
}

func testDeviceMaths(t *testing.T, arch isa.Arch) {
	build := kt.Build{Compiler: kt.Clang22, Arch: arch, Flags: "-O2" + deviceLibraryFlags(t, arch)}
	object := build.Compile(t, kt.Source(t, "maths.hip"))
	requireDecodingAgrees(t, build.Machine(), object)
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		r := rig{t, d, d.Load(build.Arch, object), build}
		for _, c := range mathsCases {
			checkMaths[float32](r, c, "_f32", alu.Single, 0x1p-23)
			checkMaths[float64](r, c, "_f64", alu.Double, 0x1p-52)
		}
	})
}

func checkMaths[T float32 | float64](r rig, c mathsCase, suffix string, format alu.Format, epsilon float64) {
	n := 2048
	if c.name == "divide" {
		n *= 16
	}
	random := rand.New(rand.NewPCG(3, 4))
	buffers := []*kt.Buffer{r.Allocate(8 * n), r.Allocate(8 * n), r.Allocate(8 * n)}
	as, bs, results := kt.View[T](buffers[0]), kt.View[T](buffers[1]), kt.View[T](buffers[2])
	for i := range n {
		// The first half is ordinary, for the translated paths; the rest has any exponent, or none.
		for _, values := range [][]T{as, bs} {
			values[i] = T(random.NormFloat64() * 10)
			if raw := random.Uint64(); i >= n/2 {
				values[i] = T(format.Decode([...]uint64{raw, raw, raw, raw >> random.IntN(64), raw << random.IntN(64)}[random.IntN(5)]))
			}
		}
	}
	r.Launch(c.name+suffix, kt.Linear(uint32(n), 256), buffers[0], buffers[1], buffers[2])
	for i := range n {
		a, b := float64(as[i]), float64(bs[i])
		want, got := float64(T(c.reference(a, b))), float64(results[i])
		scale := math.Abs(want)
		if c.name == "sin" || c.name == "cos" {
			scale = min(max(scale, math.Abs(a)), 1) // the reference reduces its argument less well
		}
		isClose := math.Abs(got-want) <= c.tolerance*max(scale*epsilon, format.Decode(1))
		require.True(r, got == want || isClose || math.IsNaN(got) && math.IsNaN(want), "%s%s(%g, %g) = %g, want %g", c.name, suffix, a, b, got, want)
	}
}

// TestFlushedDivision runs the sequence that turns denormals on around a division, and off again.
func TestFlushedDivision(t *testing.T) {
	build := kt.Build{Compiler: kt.Clang15, Arch: isa.GFX906, Flags: "-O2 -fgpu-flush-denormals-to-zero"}
	object := build.Compile(t, "KERNEL k(f32 (*v)[2]) { f32 *p = v[ITEM(x)]; p[0] /= p[1], p[1] *= 0x1p-120f; }")
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		values := d.Allocate(16)
		copy(kt.View[float32](values), []float32{1, 3, 0x1p-100, 0x1p-10})
		d.Load(build.Arch, object).Launch("k", kt.Linear(2, 2), values)
		require.Equal(t, []float32{1.0 / 3, 0x3p-120, 0x1p-90, 0}, kt.View[float32](values))
	})
}
