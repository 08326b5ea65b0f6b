package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func likeHardware(t *testing.T, rt harness.Runtime) harness.Program {
	t.Helper()
	return prechecked(t, rt, "none")
}

func TestCanariesWaitForTheRelease(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := likeHardware(t, rt)
		program.Run(t, "still_cached,cached_before_free,deep_in_redzone,garbage").Clean()
		program.Run(t, "still_cached", "bug").Prints("waited for the other stream").
			Report("heap-buffer-overflow").Stack("noticed", "still_cached").Says("poke_and_tell(")
	})
}

func TestDamageDeepInARedzoneKeepsItsSuspect(t *testing.T) {
	t.Parallel()
	likeHardware(t, harness.Default()).Run(t, "deep_in_redzone", "bug").
		Report("heap-buffer-overflow").Launched("deep_in_redzone").Says("2000 bytes after", "in hipFree")
}

// The two releases have the two ways in which a queue's errors reach the runtime.
func TestGarbagePointersAreReported(t *testing.T) {
	t.Parallel()
	for _, rt := range []harness.Runtime{harness.Debian(), harness.ROCm72()} {
		likeHardware(t, rt).Run(t, "garbage", "bug").Report("wild-access").
			Summary("garbage").Says("GPU aperture fault", "the argument 0xdeadbeefdeadbee0", "--kernels='^poke$'")
	}
}

func TestLittleDeviceMemoryIsRead(t *testing.T) {
	t.Parallel()
	const launches, buffers = 100, 2
	counts := regexp.MustCompile(`canaries took (\d+) bytes from device memory in (\d+) reads, and (\d+) launches took (\d+) bytes`)
	traffic := func(launches int) (figures []int) {
		run := likeHardware(t, harness.Default()).Options("verbosity=1").Run(t, "launch_and_wait", strconv.Itoa(launches)).Exits(0)
		found := counts.FindStringSubmatch(run.Stderr)
		require.NotNil(t, found, run.String())
		for _, text := range found[1:] {
			figure, _ := strconv.Atoi(text)
			figures = append(figures, figure)
		}
		return figures
	}
	few, many := traffic(1), traffic(1+launches)
	const canaryFigures = 2
	for i, each := range []int{256 * buffers, buffers, 1, 8 * buffers} {
		slack := 0
		if i < canaryFigures { // a check during the set-up may or may not find its kernel finished
			slack = 3 * each
		}
		require.InDelta(t, each*launches, many[i]-few[i], float64(slack), "figure %d of %v and %v", i, few, many)
	}
}

func TestSmallBuffersDoNotSeemToFillTheGPU(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := likeHardware(t, harness.ROCm72())
	program.Options("checks=0").Env("HSA_DISABLE_FRAGMENT_ALLOCATOR=1").Run(t, "small_buffers").Clean().Prints("they take 2000 MiB")
	for _, memory := range []string{"mock_memory_mb=4096", "mock_memory_mb=1024"} { // in the second, the driver's figure reaches 0
		program.Options(memory).Run(t, "small_buffers").Clean().Prints("they take 3 MiB")
	}
}

func TestTheMockHidesWSL(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	startingHIPEarly(t, harness.Default()).Env("HSA_ENABLE_DXG_DETECTION=1").Run(t, "HSA_ENABLE_DXG_DETECTION").
		Clean().Prints("HSA_ENABLE_DXG_DETECTION=0\n")
}
