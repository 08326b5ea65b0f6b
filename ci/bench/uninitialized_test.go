package bench

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func BenchmarkUninitialized(b *testing.B) {
	const option = "detect_uninitialized"
	showDetector(b, option)
	hard := harness.Default().Build(b, "uninitialized.hip", "-O3")
	checked := hard.Options(option + "=1")
	for _, name := range []string{"padded_tiles", "padded_rows", "private_array", "copy_unwritten"} {
		times := bestOf(detectorRounds, printed(b, onOneCore(checked), name), printed(b, onOneCore(hard), name))
		show(name+": "+option+" / default", times[0]/times[1], "x", "at most", detectorTarget)
	}

	const touchedMiB = 256
	extra := func(mib int) float64 {
		return printed(b, checked, "resident", mib)() - printed(b, hard, "resident", mib)()
	}
	show("more memory for an untouched 4 GiB buffer", extra(0), " MiB", "at most", 64)
	show("more memory for each touched byte", extra(touchedMiB)/touchedMiB, " bytes", "at most", 4)
}
