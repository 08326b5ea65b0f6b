package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// speeds are llama-bench's tokens a second.
type speeds struct{ prompt, generation float64 }

// llamaBench returns the best of its repetitions, and of its settings.
func llamaBench(b *testing.B, program harness.Program, model string, cores int, settings ...string) (best speeds) {
	arguments := append([]string{"-m", model, "-p", "128", "-n", "8", "-r", "3", "-t", strconv.Itoa(cores), "-o", "json"}, settings...)
	run := program.Through("taskset", "-c", fmt.Sprint("0-", cores-1)).Timeout(time.Hour).Run(b, arguments...).Exits(0).NoReport()
	var tests []struct {
		Prompt  int       `json:"n_prompt"`
		Samples []float64 `json:"samples_ts"`
	}
	require.NoError(b, json.Unmarshal([]byte(run.Stdout), &tests))
	for _, test := range tests {
		if test.Prompt > 0 {
			best.prompt = max(best.prompt, slices.Max(test.Samples))
		} else {
			best.generation = max(best.generation, slices.Max(test.Samples))
		}
	}
	return best
}

func BenchmarkLlama(b *testing.B) {
	rt, directory := harness.ROCm64(), b.TempDir()
	bench, original := rt.Installed(b, "llama-bench"), filepath.Join(directory, "original.gguf")
	rt.Installed(b, "python3").Bare().Run(b, harness.Testdata(b, "llama_model.py"), original).Exits(0)
	for _, setting := range []struct {
		quantisation string
		cores        int
		archs        []string
	}{
		{"Q4_0", 1, []string{"gfx90a", "gfx1100"}}, {"Q4_K_M", 1, []string{"gfx90a", "gfx1100", "gfx1030"}}, {"Q4_K_M", 2, []string{"gfx90a", "gfx1100"}},
		{"Q8_0", 1, []string{"gfx90a", "gfx1100"}}, {"F16", 1, []string{"gfx90a", "gfx1100"}},
	} {
		model := filepath.Join(directory, "model.gguf")
		rt.Installed(b, "llama-quantize").Bare().Run(b, original, model, setting.quantisation).Exits(0)
		// From 32 tokens at once, a BLAS backend that is installed takes over from the CPU's, and may be much slower.
		cpu := llamaBench(b, bench.Bare(), model, setting.cores, "-ngl", "0", "-ub", "16,128")
		for _, arch := range setting.archs {
			mock := llamaBench(b, bench.Options("mock_arch="+arch), model, setting.cores, "-ngl", "99")
			title := fmt.Sprintf("%s, %s, %d core(s): ", setting.quantisation, arch, setting.cores)
			show(title+fmt.Sprintf("prompt, %.0f tokens/s; CPU / mock", mock.prompt), cpu.prompt/mock.prompt, "x", "at most", 25)
			show(title+fmt.Sprintf("generation, %.0f tokens/s; CPU / mock", mock.generation), cpu.generation/mock.generation, "x", "at most", 25)
		}
	}
}

func BenchmarkGemm(b *testing.B) {
	const size = 1024
	program := harness.ROCm72().BuildFixture(b, harness.Fixture{
		Sources: []string{"gemm.cpp"}, Flags: []string{"-O2", "-D__HIP_PLATFORM_AMD__"}, LinkFlags: []string{"-lrocblas", "-lamdhip64", "-l:libopenblas.so.0"},
	})
	for _, cores := range []int{1, 2} {
		program := program.Through("taskset", "-c", fmt.Sprint("0-", cores-1))
		for _, routine := range []string{"sgemm", "dgemm"} {
			times := interleaved(printed(b, program.Env("OPENBLAS_NUM_THREADS=1"), "rocblas", routine, size),
				printed(b, program.Bare().Env(fmt.Sprint("OPENBLAS_NUM_THREADS=", cores)), "openblas", routine, size))
			show(fmt.Sprintf("%s at %d, %d core(s), %.0f ms: rocBLAS / OpenBLAS", routine, size, cores, times[0]/1e6), times[0]/times[1], "x", "at most", 8)
		}
	}
}

// BenchmarkInterpreter profiles part of the conformance sample, or all of it if HSASAN_BENCH_SAMPLE has other flags for that.
func BenchmarkInterpreter(b *testing.B) {
	profile := filepath.Join(b.TempDir(), "profile")
	flags := cmp.Or(os.Getenv("HSASAN_BENCH_SAMPLE"), "--libraries rocblas,rocsolver,rocsparse,llama.cpp --share 0.1")
	command := exec.Command(filepath.Join(harness.Root(b), "scripts", "conformance.sh"), append([]string{"--output", b.TempDir()}, strings.Fields(flags)...)...)
	command.Env = append(command.Environ(), "HSASAN_MOCK_PROFILE="+profile, "HSASAN_TEST_BUILD="+filepath.Dir(harness.Library(b)))
	output, err := command.CombinedOutput()
	require.NoError(b, err, "%s", output)

	times := sumProfile(b, profile)
	share := func(prefix string) (sum float64) {
		for name, took := range times {
			if strings.HasPrefix(name, prefix) {
				sum += took
			}
		}
		return 100 * sum / times["kernels"]
	}
	show("share of kernel time in the interpreter", share("cold ")+share("handed back "), "%", "at most", 5)
	for _, part := range []string{"cold", "handed back", "decoding", "translating"} {
		show("share of kernel time: "+part, share(part), "%", "", 0)
	}
	handedBack := slices.DeleteFunc(slices.Collect(maps.Keys(times)), func(name string) bool { return !strings.HasPrefix(name, "handed back ") })
	slices.SortFunc(handedBack, func(x, y string) int { return cmp.Compare(times[y], times[x]) })
	for _, name := range handedBack[:min(len(handedBack), 8)] {
		show("  "+name, 100*times[name]/times["kernels"], "%", "", 0)
	}
}

func sumProfile(b *testing.B, path string) map[string]float64 {
	file, err := os.Open(path)
	require.NoError(b, err)
	defer file.Close()
	times := map[string]float64{}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		fields := strings.Split(lines.Text(), "\t")
		took, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		require.NoError(b, err)
		times[fields[0]] += took
	}
	return times
}
