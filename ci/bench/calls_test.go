package bench

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func calls(b *testing.B, rt harness.Runtime) harness.Program {
	return rt.Build(b, "calls.hip", "-O2").Preloaded()
}

// off is the same runtime and device without the sanitizer. The fragment allocator stays off, as
// with it the runtime would not reach the driver at all; BenchmarkFragments counts what that costs.
func off(program harness.Program) harness.Program {
	return program.Options("checks=0").Env("HSA_DISABLE_FRAGMENT_ALLOCATOR=1")
}

func BenchmarkAllocation(b *testing.B) {
	program := calls(b, harness.ROCm6())
	for _, level := range []string{"hsa", "hip"} {
		for _, size := range []int{4 * kib, mib, 64 * mib} {
			for _, threads := range []int{1, 8} {
				times := interleaved(printed(b, program, level+"-pairs", size, threads), printed(b, off(program), level+"-pairs", size, threads))
				show(fmt.Sprintf("%s allocate and free, %d KiB, %d thread(s) / off", level, size/kib, threads), times[0]/times[1], "x", "", 0)
			}
		}
	}
}

func BenchmarkHardwareDetectors(b *testing.B) {
	for _, rt := range harness.Runtimes() {
		program := calls(b, rt).Options("mock_checks=0")
		for work, size := range map[string]int{"launch": 1000, "copy": mib} {
			times := interleaved(printed(b, program, work, size), printed(b, off(program), work, size))
			show(fmt.Sprintf("%s among 10,000 buffers, ROCm %s, %.1f us / off", work, rt.Name, times[0]/1000), times[0]/times[1], "x", "", 0)
		}
	}
}

func BenchmarkFragments(b *testing.B) {
	const pairs = 10000
	program := calls(b, harness.ROCm6()).Options("verbosity=1")
	count := func(program harness.Program, pairs int) float64 {
		run := program.Run(b, "churn", "4096", strconv.Itoa(pairs)).Exits(0)
		found := regexp.MustCompile(`(\d+) driver calls`).FindStringSubmatch(run.Stderr)
		require.NotNil(b, found, run.Stderr)
		n, err := strconv.ParseFloat(found[1], 64)
		require.NoError(b, err)
		return n
	}
	for name, variant := range map[string]harness.Program{"hsasan": program, "ROCr's fragment allocator": program.Options("checks=0")} {
		show("driver calls for each 4 KiB pair, with "+name, (count(variant, pairs)-count(variant, 0))/pairs, " ", "", 0)
	}
	times := interleaved(printed(b, program, "hsa-pairs", 4096, 1), printed(b, program.Options("checks=0"), "hsa-pairs", 4096, 1))
	show("the same, in the mock's time: hsasan / fragment allocator", times[0]/times[1], "x", "", 0)
}

func BenchmarkMemory(b *testing.B) {
	program := calls(b, harness.ROCm6())
	for _, size := range []int{16 << 30, 64 * mib} {
		show(fmt.Sprintf("more resident memory after 16 GiB in %d MiB buffers", size/mib), printed(b, program, "growth", size)()/kib, " MiB", "at most", 64)
	}
	show("resident memory after ten million pairs / one million",
		printed(b, program, "churn", 4096, 10_000_000)()/printed(b, program, "churn", 4096, 1_000_000)(), "x", "at most", 1.1)
}

func BenchmarkLookup(b *testing.B) {
	measure := func(variant string) measurement {
		return func() float64 {
			command := exec.Command("go", "test", "-run=^$", "-benchtime=0.3s", "-bench=Lookup/"+variant+"$", "./shadow")
			command.Dir = harness.Root(b)
			output, err := command.Output()
			require.NoError(b, err)
			time, err := strconv.ParseFloat(string(regexp.MustCompile(`([\d.]+) ns/op`).FindSubmatch(output)[1]), 64)
			require.NoError(b, err)
			return time
		}
	}
	times := interleaved(measure("chunks=1000$/used=1000"), measure("chunks=1000000$/used=1000"), measure("chunks=1000000$/used=1000000"))
	show("looking up 1,000 addresses among 1,000,000 chunks / among 1,000", times[1]/times[0], "x", "at most", 3)
	show("looking up all 1,000,000, in random order / the same", times[2]/times[0], "x", "", 0)
}

func BenchmarkProcessesWithoutAGPU(b *testing.B) {
	script := func(preload string) measurement {
		return func() float64 {
			command := exec.Command("sh", "-c", `i=0; while [ $i -lt 200 ]; do /bin/true; i=$((i+1)); done`)
			command.Env = append(command.Environ(), "LD_PRELOAD="+preload)
			began := time.Now()
			require.NoError(b, command.Run())
			return time.Since(began).Seconds()
		}
	}
	times := interleaved(script(harness.Library(b)), script(""))
	show("a script that starts 200 processes / no preload", times[0]/times[1], "x", "at most", 1.6)
}
