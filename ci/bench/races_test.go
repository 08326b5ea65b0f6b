package bench

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

// detectorTarget is the most that a detector may cost, as a multiple of the default mode's time.
const detectorTarget = 3

// detectorRounds is high because every kernel has that target, so both sides of each must have had a quiet moment.
const detectorRounds = 3 * rounds

// showDetector prints what an option costs on each of the varied kernels, and in short for a Radeon's narrower waves.
func showDetector(b *testing.B, option string) {
	wide, narrow := onTheMock(b, harness.ROCm64(), "gfx90a"), onTheMock(b, harness.ROCm64(), "gfx1100")
	times := race(b, detectorRounds, alone(wide), alone(wide.Options(option+"=1")), alone(narrow), alone(narrow.Options(option+"=1")))
	for _, w := range varied {
		show(w.name+": "+option+" / default", times[1][w.name]/times[0][w.name], "x", "at most", detectorTarget)
	}
	compare(option+" / default", times[1], times[0], 0, detectorTarget)
	compare(option+" / default, gfx1100", times[3], times[2], 0, detectorTarget)
}

func BenchmarkRaces(b *testing.B) {
	const option, touchedMiB = "detect_races", 256
	showDetector(b, option)
	program := harness.Default().Build(b, "races.hip", "-O3")
	extra := printed(b, program.Options(option+"=1"), touchedMiB)() - printed(b, program, touchedMiB)()
	show("more memory for each byte read and written", extra/touchedMiB, " bytes", "at most", 4)
}
