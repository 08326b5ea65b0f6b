package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/record"
	"github.com/hsasan/hsasan/interposer/report/sarif"
)

// open makes a sink that logs to log.PID in the working directory, which the test has changed.
func open(t *testing.T, settings string, environment map[string]string) *Sink {
	t.Helper()
	o := options.Default()
	require.NoError(t, o.Parse("log_path=log:source_root="+projectRoot+":"+settings))
	sink, err := Open(o, func(name string) string { return environment[name] })
	require.NoError(t, err)
	return sink
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func logged(t *testing.T) string { t.Helper(); return read(t, fmt.Sprint("log.", os.Getpid())) }

func records(t *testing.T, path string) []record.Record {
	t.Helper()
	var all []record.Record
	for line := range strings.Lines(read(t, path)) {
		var r record.Record
		require.NoError(t, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}

func sarifLog(t *testing.T, path string) *sarif.Log {
	t.Helper()
	var log sarif.Log
	require.NoError(t, json.Unmarshal([]byte(read(t, path)), &log))
	return &log
}

func TestCleanRunLeavesOnlyWhatWasAskedFor(t *testing.T) {
	t.Chdir(t.TempDir())
	sink := open(t, "json=a.json:sarif=a.sarif", nil)
	assert.False(t, sink.Leaks(nil))
	sink.Progress("running")
	sink.Close()

	assert.False(t, sink.Reported())
	names, err := filepath.Glob("*")
	require.NoError(t, err)
	assert.Equal(t, []string{"a.json", "a.sarif"}, names)
	assert.Empty(t, read(t, "a.json"))
	assert.Contains(t, read(t, "a.sarif"), `"results": []`)
}

func TestDuplicatesAreCounted(t *testing.T) {
	t.Chdir(t.TempDir())
	sink := open(t, "halt_on_error=0:json=a.json:sarif=a.sarif", nil)
	var threads sync.WaitGroup
	for i := range 8 {
		threads.Go(func() {
			r := kernelOverflow()
			r.Address += Address(i)
			r.Stack[1].PC += Address(i) // as in an unrolled loop
			r.Stack[1].Offset += uint64(i)
			assert.True(t, sink.Emit(r))
		})
	}
	threads.Wait()
	sink.Emit(doubleFree())
	assert.Len(t, records(t, "a.json"), 2, "reports must not wait for Close")
	assert.Len(t, sarifLog(t, "a.sarif").Runs[0].Results, 2)
	sink.Close()
	sink.Close()

	assert.Equal(t, 2, strings.Count(logged(t), "ERROR: "))
	assert.True(t, strings.HasSuffix(logged(t), "==hsasan: 2 distinct bugs, 9 errors in all:\n"+
		"    8 times: heap-buffer-overflow /project/src/main.hip:9 in saxpy(float*)\n"+
		"    1 time: double-free /project/src/main.hip:41 in main\n"), logged(t))
	lines := records(t, "a.json")
	require.Len(t, lines, 3)
	assert.Equal(t, record.Record{Version: 1, Type: record.TypeRepeats, ID: lines[0].ID, Count: 7, Process: lines[0].Process}, lines[2])
	assert.Equal(t, 8, sarifLog(t, "a.sarif").Runs[0].Results[0].OccurrenceCount)
}

func TestDifferentBugsAreNotDuplicates(t *testing.T) {
	otherLine, otherDirection, otherBuffer := kernelOverflow(), kernelOverflow(), damagedRedzone()
	otherLine.Stack[1].Line++
	otherDirection.Access.Direction = Read
	otherBuffer.Regions[0].Allocated = calledFromMain("hipMalloc", 22)
	throughWrapper := func(line int) *Report {
		return &Report{Kind: DoubleFree, Stack: Stack{at("release", "/project/util.c", 3), at("main", "/project/main.c", line)}}
	}
	seen := make(map[string]bool)
	for _, r := range append(sampleReports(), otherLine, otherDirection, otherBuffer, throughWrapper(1), throughWrapper(2)) {
		id := r.identity(projectRoot)
		assert.False(t, seen[id], "%+v", r)
		seen[id] = true
	}
}

func TestRecordOfAKernelReport(t *testing.T) {
	t.Chdir(t.TempDir())
	open(t, "json=out/%r-%%.json:color=always", map[string]string{"SLURM_PROCID": "0", "OMPI_COMM_WORLD_RANK": "3"}).Emit(kernelOverflow())

	r := records(t, "out/3-%.json")[0]
	assert.Equal(t, "heap-buffer-overflow src/main.hip:9 in saxpy(float*)", r.Summary)
	assert.Equal(t, "heap-buffer-overflow: WRITE of size 4, 0 bytes after a 400-byte region, in saxpy(float*)", r.Message)
	assert.Equal(t, &record.Frame{PC: "0x401009", Function: "saxpy(float*)", File: "src/main.hip", Line: 9, Column: 5, Module: "app", Offset: "0x1000"}, r.Location)
	assert.Equal(t, new(3), r.Process.Rank)
	assert.True(t, r.Stack[0].Runtime)
	assert.Equal(t, int64(400), r.Regions[0].Offset)
	assert.NotContains(t, read(t, "out/3-%.json"), projectRoot)
	assert.NotContains(t, r.Text, "\x1b")
	assert.Contains(t, logged(t), "\x1b[1;31m==")
}

func TestSinksShareFilesAndLoseNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	const ranks, each = 6, 5
	var processes sync.WaitGroup
	for rank := range ranks {
		processes.Go(func() {
			sink := open(t, "json=all.json:sarif=all.sarif", map[string]string{"PMI_RANK": fmt.Sprint(rank)})
			sink.Emit(doubleFree())
			for i := range each {
				sink.Emit(&Report{Kind: BadFree, Stack: calledFromMain("hipFree", 100+rank*each+i).Stack})
			}
		})
	}
	processes.Wait()
	assert.Len(t, records(t, "all.json"), ranks*(1+each))
	results := sarifLog(t, "all.sarif").Runs[0].Results
	require.Len(t, results, 1+ranks*each)
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, results[0].Properties.Ranks)
}

func TestAmendAddsOnlyTheRegionToTheText(t *testing.T) {
	t.Chdir(t.TempDir())
	sink := open(t, "json=a.json", nil)
	sink.Amend(doubleFree())
	assert.True(t, sink.Reported())
	assert.Regexp(t, `^==\d+==hsasan: [^\n]*:\n0x5000 is located `, logged(t))
	assert.NotContains(t, logged(t), "ERROR")
	assert.Equal(t, "double-free", records(t, "a.json")[0].Kind)
}

func TestPathsSurviveAChangeOfDirectory(t *testing.T) {
	start := t.TempDir()
	t.Chdir(start)
	sink := open(t, "log_path=run.%p.txt", nil)
	t.Chdir(t.TempDir())
	sink.Notice("%d GPUs\n", 2)
	assert.Equal(t, fmt.Sprintf("==%d==hsasan: 2 GPUs\n", os.Getpid()), read(t, fmt.Sprintf("%s/run.%d.txt", start, os.Getpid())))
}

func TestUnusableFilesStopTheStart(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("file", nil, 0o644))
	for settings, want := range map[string]string{
		"json=file/a.json":     "cannot write the json file",
		"sarif=.":              "cannot write the sarif file",
		"json=a:sarif=a":       "json and sarif both name",
		"suppressions=no.supp": "no.supp: no such file",
	} {
		o := options.Default()
		require.NoError(t, o.Parse(settings))
		_, err := Open(o, func(string) string { return "" })
		assert.ErrorContains(t, err, want)
	}
}
