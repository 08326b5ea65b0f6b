package bench

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/hsasan/hsasan/ci/harness"
)

// The mock acts as hardware does on both sides of these ratios.
const withoutPrecheck = "mock_checks=0:mock_svm=1"

func BenchmarkPrecheckLoop(b *testing.B) {
	const launches, millisecond = 2000, 1e6
	program := harness.Default().Build(b, "precheck.hip", "-O3").Options(withoutPrecheck)
	steps := 100
	for range 3 { // finds the kernel that takes this device a millisecond
		steps = max(1, int(float64(steps)*millisecond/printed(b, program, 200, steps, "same", "queued")()))
	}
	for _, loop := range [][2]string{{"same", "queued"}, {"new", "queued"}, {"new", "waited"}} {
		run := func(mode string) measurement {
			return printed(b, program.Options("precheck="+mode), launches, steps, loop[0], loop[1])
		}
		times := interleaved(run("sample"), run("none"))
		show("2,000 launches of 1 ms, "+loop[0]+" arguments, "+loop[1]+": sample / none", times[0]/times[1], "x", "at most", 1.1)
	}
	run := func(mode string) measurement {
		return printed(b, program.Options("precheck="+mode), 200, steps, "new", "queued")
	}
	times := interleaved(run("all"), run("none"))
	show("the same kernel: all / none", times[0]/times[1], "x", "", 0)
}

func BenchmarkPrecheckLlama(b *testing.B) {
	rt, directory := harness.ROCm64(), b.TempDir()
	full, model := filepath.Join(directory, "f16.gguf"), filepath.Join(directory, "q4.gguf")
	rt.Installed(b, "python3").Bare().Run(b, harness.Testdata(b, "llama_model.py"), full).Exits(0)
	rt.Installed(b, "llama-quantize").Options(withoutPrecheck).Run(b, full, model, "Q4_0").Exits(0)
	run := func(mode string) measurement {
		program := rt.Installed(b, "llama-bench").Options(withoutPrecheck, "precheck="+mode).Timeout(time.Hour)
		return func() float64 {
			began := time.Now()
			program.Run(b, "-m", model, "-p", "64", "-n", "32").Exits(0).NoReport().Prints("ROCm")
			return time.Since(began).Seconds()
		}
	}
	times := interleaved(run("sample"), run("none"))
	show("llama-bench, the whole process: sample / none", times[0]/times[1], "x", "at most", 1.1)
}
