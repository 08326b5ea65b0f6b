package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// actionStep is what a runner keeps of one step.
type actionStep struct {
	harness.Result
	summary string
	outputs map[string]string
}

// runAction runs the Action's script with the variables that a runner gives it.
func runAction(t *testing.T, runnerTemp string, program harness.Program, command, options string) actionStep {
	t.Helper()
	files := t.TempDir()
	summary, output := writeText(t, filepath.Join(files, "summary"), "", 0o644), writeText(t, filepath.Join(files, "output"), "", 0o644)
	result := projectScript(t, "ci/action/run.sh").Dir(files).Markers(program).Env(
		"RUNNER_TEMP="+runnerTemp, "GITHUB_WORKSPACE="+harness.Root(t), "GITHUB_STEP_SUMMARY="+summary, "GITHUB_OUTPUT="+output,
		"PROGRAM="+program.Path, "INPUT_COMMAND="+command, "INPUT_OPTIONS="+options,
	).Run(t)
	step := actionStep{result, readText(t, summary), make(map[string]string)}
	for line := range strings.Lines(readText(t, output)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		step.outputs[name] = value
	}
	return step
}

func TestActionOverOneJob(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.Library(t) // which leaves the Action's own build little to do
	runnerTemp := filepath.Join(t.TempDir(), "runner temp")
	require.NoError(t, os.Mkdir(runnerTemp, 0o755))
	host, kernel := findingsProgram(t), harness.Default().Build(t, "runners.hip")

	clean := runAction(t, runnerTemp, host, `"$PROGRAM" clean`, "detect_leaks=1")
	clean.Exits(0).Prints("::group::Install hsasan", "done").NoReport()
	assert.NotContains(t, clean.Stdout, "::error")
	assert.Contains(t, clean.summary, "no bugs")
	assert.Empty(t, sarifResults(t, clean.outputs["sarif"]))

	faulty := runAction(t, runnerTemp, kernel, "printf 'no newline'\n\"$PROGRAM\" overflows || true", "halt_on_error=0\nexitcode=5\n")
	place := "ci/e2e/testdata/" + faulty.Location("store")
	faulty.Exits(5).Prints("\n::error file=" + strings.Replace(place, ":", ",line=", 1) + ",")
	assert.NotContains(t, faulty.Stdout, "Install hsasan")
	assert.Contains(t, faulty.summary, "| heap-buffer-overflow | "+place+" in scale(")
	assert.Equal(t, place, sarifPlace(sarifResults(t, faulty.outputs["sarif"])[0].Locations[0]))
	assert.Contains(t, readText(t, faulty.outputs["junit"]), `failures="1"`)

	failing := runAction(t, runnerTemp, host, "(exit 9) | cat\necho reached", "")
	assert.NotContains(t, failing.Exits(9).Stdout, "reached")
	assert.Contains(t, failing.summary, "failed with status 9")

	runAction(t, runnerTemp, host, "true", "detect_leak=1").Exits(2).Says("the nearest is detect_leaks")
	runAction(t, runnerTemp, host, " \n", "").Exits(2).Prints(`The input "command" is empty`)
}

func TestActionAMDJobFailsWithoutAGPU(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/kfd"); err == nil {
		t.Skip("this machine has the amdgpu driver")
	}
	projectScript(t, "ci/amd-host.sh").Run(t).Exits(1).Says("there is no AMD GPU here")
}
