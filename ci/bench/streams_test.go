package bench

import (
	"fmt"
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func BenchmarkStreams(b *testing.B) {
	const launches, million = 50_000, 1_000_000
	program := harness.ROCm6().Build(b, "streams.hip", "-O2").Preloaded()
	checked := program.Options("detect_races=1")
	for _, shape := range []struct{ streams, period int }{{1, 100}, {2, 0}, {4, 100}} {
		times := interleaved(printed(b, checked, "time", shape.streams, launches, shape.period), printed(b, program, "time", shape.streams, launches, shape.period))
		show(fmt.Sprintf("launch on %d stream(s), wait period %d: detect_races / default", shape.streams, shape.period), times[0]/times[1], "x", "at most", 2)
	}
	// Without any wait, HIP itself keeps a record of each launch.
	show("more resident memory after a million launches", printed(b, checked, "growth", 2, million, 10_000)()/kib, " MiB", "at most", 16)
}
