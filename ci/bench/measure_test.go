package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// rounds is how often the sides of a ratio are run, in turn.
const rounds = 5

// measurement runs something and returns its figure.
type measurement func() float64

// printed measures the number that a program prints.
func printed(b *testing.B, program harness.Program, arguments ...any) measurement {
	return func() float64 {
		var words []string
		for _, argument := range arguments {
			words = append(words, fmt.Sprint(argument))
		}
		run := program.Timeout(time.Hour).Run(b, words...).Exits(0).NoReport()
		figure, err := strconv.ParseFloat(strings.TrimSpace(run.Stdout), 64)
		require.NoError(b, err)
		return figure
	}
}

// interleaved runs the measurements in turn, and returns each one's best time.
// Whatever else a shared machine does can only add to a time.
func interleaved(measurements ...measurement) []float64 { return bestOf(rounds, measurements...) }

func bestOf(rounds int, measurements ...measurement) []float64 {
	best := slices.Repeat([]float64{math.Inf(1)}, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			best[i] = min(best[i], measure())
		}
	}
	return best
}

// show prints a row. A target that is missed is marked, and fails nothing.
func show(work string, figure float64, unit, relation string, target float64) {
	verdict := ""
	if relation == "at most" && figure > target || relation == "at least" && figure < target {
		verdict = "  MISSED"
	}
	if relation != "" {
		verdict = fmt.Sprintf("  (%s %g)%s", relation, target, verdict)
	}
	fmt.Printf("  %-66s %9.2f%s%s\n", work, figure, unit, verdict)
}
