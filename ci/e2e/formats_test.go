package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xeipuuv/gojsonschema"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/interposer/report/record"
)

// sarifSchema is the OASIS schema, from go-sarif's source. That package's own Validate would check
// its re-encoding of a file, in which unknown and missing properties no longer show.
func sarifSchema(t *testing.T) string {
	t.Helper()
	directory, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	require.NoError(t, err)
	source := readText(t, filepath.Join(strings.TrimSpace(string(directory)), "schema.go"))
	return source[strings.Index(source, "`")+1 : strings.LastIndex(source, "`")]
}

// sarifResults validates a file, and reads it with a library that is not ours.
func sarifResults(t *testing.T, path string) []*sarif.Result {
	t.Helper()
	verdict, err := gojsonschema.Validate(gojsonschema.NewStringLoader(sarifSchema(t)), gojsonschema.NewStringLoader(readText(t, path)))
	require.NoError(t, err)
	require.Empty(t, verdict.Errors())
	log, err := sarif.Open(path)
	require.NoError(t, err)
	require.Len(t, log.Runs, 1)
	return log.Runs[0].Results
}

func sarifPlace(location *sarif.Location) string {
	return fmt.Sprintf("%s:%d", *location.PhysicalLocation.ArtifactLocation.URI, *location.PhysicalLocation.Region.StartLine)
}

func jsonRecords(t *testing.T, path string) []record.Record {
	t.Helper()
	var records []record.Record
	for line := range strings.Lines(readText(t, path)) {
		var r record.Record
		require.NoError(t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

// writingFiles has the program write both formats into a directory whose name needs quoting.
func writingFiles(t *testing.T, program harness.Program) (_ harness.Program, jsonPath, sarifPath string) {
	t.Helper()
	directory := t.TempDir()
	const stem = "it's new: a, b/out"
	program = program.Dir(directory).Flags("--json="+stem+".json", "--sarif="+stem+".sarif", "--source-root="+harness.Root(t))
	return program, filepath.Join(directory, stem+".json"), filepath.Join(directory, stem+".sarif")
}

func TestFormatsOfAHostRun(t *testing.T) {
	t.Parallel()
	program, jsonPath, sarifPath := writingFiles(t, findingsProgram(t).Options("halt_on_error=0", "detect_leaks=1"))
	result := program.Run(t, "chdir", "overflow", "overflow", "double-free", "leak").Exits(1)

	var lines []string
	for _, r := range jsonRecords(t, jsonPath) {
		lines = append(lines, fmt.Sprint(r.Version, " ", r.Type, " ", r.Kind, " ", r.Count))
	}
	assert.Equal(t, []string{"1 report heap-buffer-overflow 1", "1 report double-free 1", "1 report leak 1", "1 repeats  1"}, lines)

	results := sarifResults(t, sarifPath)
	require.Len(t, results, 3)
	for i, marker := range []string{"copy", "again", "allocate"} {
		assert.Equal(t, "ci/e2e/testdata/"+result.Location(marker), sarifPlace(results[i].Locations[0]))
	}
	assert.Equal(t, new(2), results[0].OccurrenceCount)

	merged := filepath.Join(t.TempDir(), "merged.sarif")
	harness.Hsasan(t, "report", jsonPath, "--format=sarif", "-o", merged).Exits(1)
	assert.Equal(t, readText(t, sarifPath), readText(t, merged))
}

func TestFormatsOfAKernelsBug(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, testFormatsOfAKernelsBug)
}

func testFormatsOfAKernelsBug(t *testing.T, rt harness.Runtime) {
	program, jsonPath, sarifPath := writingFiles(t, rt.Build(t, "runners.hip"))
	result := program.Run(t, "overflows")
	result.Report("heap-buffer-overflow").Says("|         data[i] = 2.0f * i;")

	r := jsonRecords(t, jsonPath)[0]
	assert.Equal(t, "scale(float*, int)", r.Kernel.Name)
	assert.Equal(t, &record.Lane{Workgroup: [3]uint32{1, 0, 0}, WorkItem: [3]uint32{36, 0, 0}}, r.Lane)
	found := sarifResults(t, sarifPath)[0]
	var places []string
	for _, location := range append(found.Locations, found.RelatedLocations...) {
		places = append(places, filepath.Base(sarifPlace(location)))
	}
	assert.Equal(t, []string{result.Location("store"), result.Location("launch"), result.Location("allocate")}, places)
}

func TestFormatsAfterACleanRun(t *testing.T) {
	t.Parallel()
	for _, clean := range []harness.Program{findingsProgram(t), {Path: "true"}} {
		program, jsonPath, sarifPath := writingFiles(t, clean)
		program.Run(t, "clean").Clean()
		assert.Empty(t, sarifResults(t, sarifPath))
		harness.Hsasan(t, "report", jsonPath).Clean().Prints("No bugs")
	}
}

func TestFormatsSurviveAKill(t *testing.T) {
	t.Parallel()
	program, jsonPath, sarifPath := writingFiles(t, findingsProgram(t).Options("halt_on_error=0"))
	require.Equal(t, syscall.SIGKILL, program.Run(t, "overflow", "double-free", "kill").Signal)
	assert.Len(t, jsonRecords(t, jsonPath), 2)
	assert.Len(t, sarifResults(t, sarifPath), 2)
}

func TestFormatsSharedByProcesses(t *testing.T) {
	t.Parallel()
	script := findingsProgram(t).Through("sh", "-c", `for bug; do "$0" "$bug" & done; wait`)
	program, jsonPath, sarifPath := writingFiles(t, script)
	program.Run(t, "overflow", "double-free", "clean", "overflow", "overflow", "clean").Exits(1)

	assert.Len(t, jsonRecords(t, jsonPath), 4)
	counts := make(map[string]int)
	for _, result := range sarifResults(t, sarifPath) {
		counts[*result.RuleID] += *result.OccurrenceCount
	}
	assert.Equal(t, map[string]int{"heap-buffer-overflow": 3, "double-free": 1}, counts)
}

func TestFormatsOfAnEarlierRunAreKeptAndAPersonIsTold(t *testing.T) {
	t.Parallel()
	program, jsonPath, sarifPath := writingFiles(t, findingsProgram(t))
	program.Run(t, "overflow").Exits(1)
	program.Run(t, "clean").Clean()
	assert.Len(t, jsonRecords(t, jsonPath), 1)
	assert.Len(t, sarifResults(t, sarifPath), 1)

	onTerminal := bareTool(t, "python3").Run(t, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", harness.CLI(t), "run", "--sarif", sarifPath, "true")
	onTerminal.Prints("adding to the reports that are already in " + sarifPath)
}

func TestFormatsOnAPipe(t *testing.T) {
	t.Parallel()
	result := findingsProgram(t).Options("sarif=/dev/stdout").Run(t, "overflow").Exits(1)
	assert.Len(t, sarifResults(t, writeText(t, filepath.Join(t.TempDir(), "piped.sarif"), result.Stdout, 0o644)), 1)
}

func TestFormatsLogOnlyWhenThereIsSomethingToSay(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	program := findingsProgram(t).Preloaded().Dir(directory).Options("log_path=log")
	program.Run(t, "clean").Clean()
	assert.Empty(t, program.Run(t, "chdir", "overflow").Exits(1).Stderr)

	logs, err := filepath.Glob(filepath.Join(directory, "*"))
	require.NoError(t, err)
	require.Len(t, logs, 1)
	assert.Contains(t, readText(t, logs[0]), "=="+strings.TrimPrefix(filepath.Base(logs[0]), "log.")+"==ERROR: AddressSanitizer")
}
