package compute_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

var differentialBuilds = []kt.Build{
	{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O2"},
	{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O3"},
	{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O0"},
	{Compiler: kt.Clang19, Arch: isa.GFX900, Flags: "-O1"},
	{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O0"},
	{Compiler: kt.Clang15, Arch: isa.GFX906, Flags: "-O3"},
	{Compiler: kt.Clang19, Arch: isa.GFX908, Flags: "-Os"},
	{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1030", Flags: "-O2"},
	{Compiler: kt.Clang22, Arch: "gfx1100", Flags: "-O3"},
	{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-O2"},
	{Compiler: kt.Clang15, Arch: "gfx1030", Flags: "-O0 -mwavefrontsize64"},
	{Compiler: kt.Clang22, Arch: "gfx1151", Flags: "-O2 -mwavefrontsize64"},
	{Compiler: kt.Clang22, Arch: "gfx1201", Flags: "-O0"},
	{Compiler: kt.Clang19, Arch: "gfx1100", Flags: "-O1"},
	{Compiler: kt.Clang22, Arch: "gfx950", Flags: "-O3"},
}

// TestDifferential compares generated kernels with the same source run on the CPU.
// HSASAN_TEST_SEEDS=n tries n programs.
func TestDifferential(t *testing.T) {
	const kernels, items, buildsPerSeed = 8, 300, 2
	seeds, err := strconv.Atoi(os.Getenv("HSASAN_TEST_SEEDS"))
	switch {
	case err == nil:
	case kt.Brief():
		seeds = 1
	default:
		seeds = len(differentialBuilds) / buildsPerSeed
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			source := kt.Generate(uint64(seed), kernels)
			input := awkwardValues(uint64(seed), items*kt.Words)
			want := runOnCPU(t, source, input)
			for i := range buildsPerSeed {
				build := differentialBuilds[(seed*buildsPerSeed+i)%len(differentialBuilds)]
				build.Flags += " " + exactFlags
				object := build.Compile(t, source)
				requireDecodingAgrees(t, build.Machine(), object)
				kt.ForEachEngine(t, func(t *testing.T, device *kt.Device) {
					module := device.Load(build.Arch, object)
					in, out := device.Allocate(len(input)), device.Allocate(len(input))
					copy(in.Bytes, input)
					for k := range kernels {
						module.Launch(fmt.Sprint("k", k), kt.Linear(items, 128), in, out)
						requireSameWords(t, want[k*len(input):], out.Bytes, fmt.Sprintf("%v, kernel k%d", build, k))
					}
				})
			}
		})
	}
}

func requireDecodingAgrees(t *testing.T, m kt.Machine, path string) {
	object, err := os.ReadFile(path)
	require.NoError(t, err)
	corpus := kt.Corpus{}
	corpus.Add(t, m, object)
	corpus.RequireAgreement(t, m)
}

const exactFlags = "-std=c++17 -fwrapv -ffp-contract=off -w"

func runOnCPU(t *testing.T, source string, input []byte) []byte {
	flags := strings.Fields(exactFlags + " -O0 -fexcess-precision=16 -Wl,--no-as-needed -lm")
	program := exec.Command(kt.Tool(t, kt.Prelude+source, kt.Clang19, flags...))
	program.Stdin = bytes.NewReader(input)
	output, err := program.Output()
	require.NoError(t, err)
	return output
}

func requireSameWords(t *testing.T, want, got []byte, where string) {
	t.Helper()
	for i := 0; i < len(got); i += 8 {
		if w, g := binary.LittleEndian.Uint64(want[i:]), binary.LittleEndian.Uint64(got[i:]); w != g {
			t.Fatalf("%s: work-item %d, word %d is %#x, want %#x", where, i/8/kt.Words, i/8%kt.Words, g, w)
		}
	}
}

// awkwardValues mixes random bits, small numbers, ordinary floats and the edges of each type.
func awkwardValues(seed uint64, count int) []byte {
	random := rand.New(rand.NewPCG(seed, 1))
	edges := []uint64{0, 1, 1<<64 - 1, 1 << 63, 1<<63 - 1, 1 << 31, 1<<31 - 1, 1<<32 - 1, 1 << 15, 0x7c00, 0x7f800000, 0x7ff << 52}
	var values []byte
	for range count {
		ordinary := random.NormFloat64() * 100
		values = binary.LittleEndian.AppendUint64(values, [...]uint64{
			random.Uint64(), random.Uint64(), random.Uint64() >> random.IntN(64), uint64(int64(ordinary)),
			math.Float64bits(ordinary), uint64(math.Float32bits(float32(ordinary))) * (1<<32 + 1), edges[random.IntN(len(edges))],
		}[random.IntN(7)])
	}
	return values
}
