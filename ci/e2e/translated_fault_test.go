package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

// The package tests of the translator run without the library's signal handler, so they cannot show this.
func TestFaultInTranslatedCode(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := harness.Default().Build(t, "translated_fault.hip")
	program.Run(t).Clean().Prints("finished")
	for _, page := range []string{"0", "1000", "4095"} {
		program.Run(t, page).Report("wild-access").Says("GPU page fault").Launched("launch")
	}
}
