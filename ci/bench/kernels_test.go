package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// work is one of varied.h's kernels, with its argument and its grid.
type work struct {
	name             string
	n, width, height int
}

const million = 1 << 20

var varied = []work{
	{"saxpy", million, million, 1}, {"stencil", 1024, 1024, 1024}, {"strided", million / 3, 1 << 16, 1}, {"transpose", 1024, 1024, 1024},
	{"gather", million, million, 1}, {"multiply", 256, 256, 256}, {"tiled", 256, 256, 256}, {"reduce", million, million, 1},
	{"scan", million, million, 1}, {"sort", 1 << 17, 1 << 17, 1}, {"histogram", million, 1 << 14, 1}, {"shuffle", million, million, 1},
	{"halves", million, million, 1}, {"doubles", 1024, 1024, 1}, {"logistic", million, million, 1}, {"divergent", 1 << 15, 1 << 15, 1},
}

func (w work) needsHIP() bool { return w.name == "shuffle" || w.name == "halves" }

// timings has a time for each kernel's name.
type timings map[string]float64

// contender is a program that does some of the work.
type contender struct {
	harness.Program
	works []work
	first []string // arguments
}

func onOneCore(program harness.Program, command ...string) harness.Program {
	return program.Through(append([]string{"taskset", "-c", "0"}, command...)...)
}

// race runs the contenders in turn, and returns each one's best times. All must get the same results.
func race(b *testing.B, rounds int, contenders ...contender) []timings {
	best, checksums := make([]timings, len(contenders)), map[string]float64{}
	for round := range rounds {
		for i, c := range contenders {
			arguments := slices.Clone(c.first)
			for _, w := range c.works {
				arguments = append(arguments, w.name, fmt.Sprint(w.n), fmt.Sprint(w.width), fmt.Sprint(w.height))
			}
			if round == 0 {
				best[i] = timings{}
			}
			output := strings.NewReader(c.Timeout(time.Hour).Run(b, arguments...).Exits(0).NoReport().Stdout)
			for _, w := range c.works {
				var took, checksum float64
				_, err := fmt.Fscan(output, &took, &checksum)
				require.NoError(b, err)
				if round == 0 || took < best[i][w.name] {
					best[i][w.name] = took
				}
				if round == 0 && i == 0 {
					checksums[w.name] = checksum
				}
				require.InEpsilon(b, checksums[w.name], checksum, 1e-6, w.name)
			}
		}
	}
	return best
}

// compare prints the geometric mean of the ratios, and the highest.
func compare(title string, times, against timings, meanTarget, highestTarget float64) {
	var logs, highest float64
	var worst string
	for name, took := range times {
		ratio := took / against[name]
		if logs += math.Log(ratio); ratio > highest {
			highest, worst = ratio, name
		}
	}
	bound := func(target float64) string { return map[bool]string{true: "at most"}[target > 0] }
	show(title+": geometric mean", math.Exp(logs/float64(len(times))), "x", bound(meanTarget), meanTarget)
	show(title+": highest, "+worst, highest, "x", bound(highestTarget), highestTarget)
}

func onTheMock(b *testing.B, rt harness.Runtime, arch string) harness.Program {
	return rt.BuildFixture(b, harness.Fixture{Sources: []string{"varied.hip"}, Archs: []string{arch}, Flags: []string{"-O3"}})
}

func asLoops(b *testing.B, flags ...string) harness.Program {
	return harness.Default().Build(b, "varied_loops.cpp", flags...).Bare()
}

func inOpenCL(b *testing.B, works []work, through ...string) contender {
	source, err := os.ReadFile(harness.Testdata(b, "varied.h"))
	require.NoError(b, err)
	program := harness.Default().BuildFixture(b, harness.Fixture{Sources: []string{"varied_opencl.cpp"}, LinkFlags: []string{"-lOpenCL"}})
	return contender{onOneCore(program.Bare(), through...), slices.DeleteFunc(slices.Clone(works), work.needsHIP), []string{string(source)}}
}

func alone(program harness.Program) contender {
	return contender{Program: onOneCore(program), works: varied}
}

func BenchmarkKernels(b *testing.B) {
	mock, pocl := onTheMock(b, harness.ROCm64(), "gfx90a"), inOpenCL(b, varied)
	pocl.Program = pocl.Env("OCL_ICD_VENDORS=pocl.icd", "POCL_MAX_PTHREAD_COUNT=1")
	times := race(b, rounds,
		alone(asLoops(b, "-O3", "-march=native")), alone(mock), pocl, alone(onTheMock(b, harness.ROCm72(), "gfx90a")),
		alone(mock.Env("HSASAN_MOCK_VECTORS=AVX2")), alone(mock.Options("mock_checks=0")), contender{Program: mock.Through("taskset", "-c", "0,1"), works: varied})
	native, ours, unchecked, newer, narrow, noChecks, twoCores := times[0], times[1], times[2], times[3], times[4], times[5], times[6]
	fmt.Printf("  %-10s %9s %11s %11s %11s %10s\n", "kernel", "loop, ms", "mock / loop", "PoCL / loop", "AVX2 / mock", "two cores")
	for _, w := range varied {
		n := w.name
		fmt.Printf("  %-10s %9.2f %11.1f %11.1f %11.2f %10.2f\n", n, native[n]/1e6, ours[n]/native[n], unchecked[n]/native[n], narrow[n]/ours[n], ours[n]/twoCores[n])
	}
	compare("mock / -O3 -march=native", ours, native, 3, 12)
	compare("PoCL / -O3 -march=native", unchecked, native, 0, 0)
	compare("ROCm 7.2 / 6.4", newer, ours, 1.1, 0)
	if jit.Widest() == jit.AVX512 {
		compare("AVX2 / AVX-512", narrow, ours, 1.7, 0)
	} else {
		fmt.Println("  AVX2 / AVX-512: not measured, as this CPU has no AVX-512")
	}
	compare("exact checks / mock_checks=0", ours, noChecks, 1.1, 0)
	compare("one core / two", ours, twoCores, 0, 0)
}

func BenchmarkArchitectures(b *testing.B) {
	archs := []string{"gfx90a", "gfx1030", "gfx1100", "gfx1201", "gfx950"}
	var contenders []contender
	for _, arch := range archs {
		contenders = append(contenders, alone(onTheMock(b, harness.ROCm72(), arch)))
	}
	times := race(b, rounds, contenders...)
	for i, arch := range archs[1:] {
		compare(arch+" / "+archs[0], times[1+i], times[0], 1.3, 0)
	}
}

// BenchmarkOtherTools runs a few kernels once, as those tools take minutes.
func BenchmarkOtherTools(b *testing.B) {
	few := slices.DeleteFunc(slices.Clone(varied), func(w work) bool {
		return !slices.Contains([]string{"saxpy", "stencil", "multiply", "reduce", "divergent"}, w.name)
	})
	times := race(b, 1,
		contender{Program: onOneCore(onTheMock(b, harness.ROCm64(), "gfx90a")), works: few},
		contender{Program: onOneCore(asLoops(b, "-O2", "-fno-tree-vectorize"), harness.Tool(b, "valgrind"), "-q"), works: few},
		inOpenCL(b, few, harness.Tool(b, "oclgrind")))
	for _, w := range few {
		show(w.name+": valgrind memcheck / mock", times[1][w.name]/times[0][w.name], "x", "at least", 1)
		show(w.name+": Oclgrind / mock", times[2][w.name]/times[0][w.name], "x", "at least", 200)
	}
}
