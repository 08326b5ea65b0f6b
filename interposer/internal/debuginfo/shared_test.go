package debuginfo

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

var kernelCount = flag.Int("kernels", 24, "how many kernels each compiler lays out")

const preamble = `
struct Pair { f64 wide; u8 narrow; };
struct Three { u16 a, b, c; };
// This gives the variable's offset away, and writes all its bytes.
#define SHOW(v, n) out[n] = 1 + (u32)(u64)(__attribute__((address_space(3))) void *)&v; \
	for (u32 i = 0; i < sizeof v * one; i++) ((volatile u8 *)&v)[i] = 1;
`

// generator writes kernels whose variable number n is named so, after a prefix that upsets the order.
type generator struct {
	*rand.Rand
	count int
}

func (g *generator) variables(most int) string {
	var text strings.Builder
	for range 1 + g.IntN(most) {
		g.count++
		name := fmt.Sprintf("%s_%d", []string{"z", "a", "longer_name"}[g.IntN(3)], g.count)
		element := []string{"u8", "u16", "u32", "f32", "f64", "Pair", "Three"}[g.IntN(7)]
		switch bounds := []string{"", "[3]", "[5][3]", "[16]", "[17]", "[64]", "[65]"}[g.IntN(7)]; g.IntN(12) {
		case 0:
			fmt.Fprintf(&text, "alignas(32) SHARED %s %s%s; SHOW(%[2]s, %[4]d)\n", element, name, bounds, g.count)
		case 1: // which the optimiser drops
			fmt.Fprintf(&text, "SHARED u32 %s[8]; %[1]s[one] = 1;\n", name)
		case 2: // which it splits
			fmt.Fprintf(&text, "SHARED u32 %s[2]; %[1]s[0] = one; %[1]s[1] = one; BARRIER(); out[0] += %[1]s[0] + %[1]s[1];\n", name)
		default:
			fmt.Fprintf(&text, "SHARED %s %s%s; SHOW(%[2]s, %[4]d)\n", element, name, bounds, g.count)
		}
	}
	return text.String()
}

func (g *generator) source(kernels int) string {
	const signature = "(u32 *out, u32 one)"
	text := preamble + "DEVICE __attribute__((noinline)) void common" + signature + " {\n" + g.variables(2) + "}\n"
	for k := range kernels {
		call := ""
		switch g.IntN(6) {
		case 0:
			call = "common(out, one);"
		case 1, 2:
			text += fmt.Sprintf("DEVICE void helper%d%s {\n%s}\n", k, signature, g.variables(2))
			call = fmt.Sprintf("helper%d(out, one);", k)
		}
		text += fmt.Sprintf("KERNEL k%d%s {\n%s%s }\n", k, signature, g.variables(5), call)
	}
	return text
}

// footprint notes the bytes of LDS that are used.
type footprint struct {
	gpuevent.Ignore
	used map[uint64]bool
}

func (*footprint) Subscriptions() gpuevent.Events                { return gpuevent.LDSAccesses }
func (f *footprint) Begin(*gpuevent.Workgroup) gpuevent.Observer { return f }
func (f *footprint) Access(a *gpuevent.Access) {
	for lane := range alu.EachLane(a.Lanes) {
		f.used[uint64(a.Address(lane))] = true
	}
}

func TestSharedVariablesLieWhereTheCompilerPutsThem(t *testing.T) {
	kernels := *kernelCount
	for seed, build := range []kt.Build{
		{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-g -O1 -mllvm -amdgpu-early-inline-all -mllvm -amdgpu-function-calls=false"},
		{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-g -O0"},
		{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-g -O2 -fno-unroll-loops"},
		{Compiler: kt.Clang15, Arch: "gfx1030", Flags: "-g -O0"},
	} {
		t.Run(build.String(), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
			path := build.Compile(t, g.source(kernels))
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			device, file := kt.NewDevice(t), New(content)
			module := device.Load(build.Arch, path)
			shown, named, complete := 0, 0, 0
			for k := range kernels {
				name, out, used := fmt.Sprint("k", k), device.Allocate(4*(g.count+1)), map[uint64]bool{}
				d := module.Dispatch(name, kt.Linear(1, 1), out, uint32(1))
				d.Tools = []gpuevent.Tool{&footprint{used: used}}
				require.NoError(t, device.Execute(d))
				offsets := kt.View[uint32](out)
				shown += len(slices.DeleteFunc(slices.Clone(offsets[1:]), func(offset uint32) bool { return offset == 0 }))

				segment := Segment{Kernel: file.entry(name), Size: d.LDSSize}
				for _, v := range file.Shared(segment) {
					var n int
					_, _ = fmt.Sscan(v.Name[strings.LastIndex(v.Name, "_")+1:], &n)
					if offsets[n] != 0 {
						named++
						assert.Equal(t, uint64(offsets[n]-1), v.Offset, "%s in %s", v.Name, name)
					}
				}
				if all := file.AllShared(segment); all != nil {
					complete++
					maps.DeleteFunc(used, func(offset uint64, _ bool) bool {
						return slices.ContainsFunc(all, func(v Variable) bool { return v.Offset <= offset && offset < v.End() })
					})
					assert.Empty(t, used, "%s uses what was taken for padding", name)
				}
			}
			t.Logf("%d of %d variables are named, and the padding of %d of %d kernels is known", named, shown, complete, kernels)
			assert.Greater(t, named, shown/2)
			assert.Positive(t, complete)
		})
	}
}

func (f *File) entry(name string) (start uint64) {
	f.locked(func() {
		f.readSymbols()
		start = f.symbols[slices.IndexFunc(f.symbols, func(s symbol) bool { return s.name == name })].start
	})
	return start
}

func FuzzFile(f *testing.F) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 1))}
	content, err := os.ReadFile(kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-g -O0"}.Compile(f, g.source(1)))
	require.NoError(f, err)
	f.Add(content, New(content).entry("k0"), uint32(64))
	f.Fuzz(func(t *testing.T, content []byte, address uint64, size uint32) {
		file := New(content)
		for _, v := range slices.Concat(file.Parameters(address), file.Shared(Segment{Kernel: address, Size: size}), slices.Concat(file.Private(address))) {
			require.NotNil(t, v.Type)
		}
	})
}
