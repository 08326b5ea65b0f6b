package merge

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/report/record"
)

func hit(id string, rank int) record.Record {
	return record.Record{
		Version: record.Version, Type: record.TypeReport, ID: id, Count: 1,
		Process: record.Process{PID: 100 + rank, Host: "node7", Rank: &rank},
		Kind:    "double-free", Summary: "double-free " + id + ".c:3 in f", Text: "text of " + id + "\n",
		Location: &record.Frame{PC: "0x1", File: id + ".c", Line: 3},
	}
}

func render(t *testing.T, format string, records ...record.Record) string {
	t.Helper()
	f, err := FindFormat(format)
	require.NoError(t, err)
	text, err := f.Render(records)
	require.NoError(t, err)
	return string(text)
}

func TestTextSaysWhoHitEachBug(t *testing.T) {
	repeats, unranked := hit("a", 3), hit("b", 0)
	repeats.Type, repeats.Count = record.TypeRepeats, 9
	unranked.Process = record.Process{PID: 7, Program: "app"}
	assert.Equal(t, "text of a\nHit 11 times, by ranks 1, 3 on node7.\n\n"+
		"text of b\nHit 2 times, by rank 2 on node7 and app (pid 7).\n\n"+
		"2 distinct bugs, 13 errors in all:\n"+
		"    double-free a.c:3 in f\n        11 times, by ranks 1, 3 on node7\n"+
		"    double-free b.c:3 in f\n        2 times, by rank 2 on node7 and app (pid 7)\n",
		render(t, "text", hit("a", 3), unranked, repeats, hit("a", 1), hit("b", 2)))
	assert.Equal(t, "ranks 0, 1, 2, 3, 5-9, 11", rankList([]int{0, 1, 2, 3, 5, 6, 7, 8, 9, 11}))
}

// awkward has every character that means something to one of the formats.
func awkward() record.Record {
	r := hit("a", 0)
	r.Location.File = "dir, 100%/a:b.c"
	r.Summary = "double-free in operator|<T&>(*p) `x` [l](u) __x @me\x00"
	r.Message = "first\n::warning::second 50%"
	r.Text = "]]> </failure> ``` </details>\n"
	return r
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	twin := awkward()
	twin.ID = "twin"
	var suites junitSuites
	require.NoError(t, xml.Unmarshal([]byte(render(t, "junit", awkward(), twin)), &suites))
	require.Len(t, suites.Suite.Cases, 2)
	assert.Equal(t, 2, suites.Failures)
	assert.NotEqual(t, suites.Suite.Cases[0].Name, suites.Suite.Cases[1].Name)
	assert.Equal(t, awkward().Text+"Hit 1 time, by rank 0 on node7.\n", suites.Suite.Cases[0].Failure.Text)
	assert.Contains(t, render(t, "junit"), `tests="1" failures="0"`)
}

func TestAnnotationIsOneCommand(t *testing.T) {
	assert.Equal(t, "::error file=dir%2C 100%25/a%3Ab.c,line=3,title=hsasan%3A double-free::"+
		"first%0A::warning::second 50%25%0AHit 1 time, by rank 0 on node7.\n", render(t, "github", awkward()))
}

func TestBugInADependencyIsAnnotatedInTheProject(t *testing.T) {
	r := hit("a", 0)
	r.Location = &record.Frame{File: "/opt/blas/gemm.hip", Line: 9}
	r.Stack = []record.Frame{*r.Location}
	assert.True(t, strings.HasPrefix(render(t, "github", r), "::error title="))
	r.Kernel = &record.Kernel{Launch: &record.Trace{Stack: []record.Frame{{File: "stub.hip", Line: 1, Runtime: true}, {File: "main.c", Line: 30}}}}
	assert.True(t, strings.HasPrefix(render(t, "github", r), "::error file=main.c,line=30,"))
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	text := render(t, "markdown", awkward())
	assert.Contains(t, text, "| double-free | in operator&#124;&#60;T&#38;&#62;(&#42;p) &#96;x&#96; &#91;l&#93;(u) &#95;&#95;x &#64;me  |")
	assert.Contains(t, text, "\n``````text\n"+awkward().Text+"``````\n")
}

func TestMarkdownFitsAJobSummary(t *testing.T) {
	var records []record.Record
	for i := range 300 {
		r := hit(strings.Repeat("x", 1+i), 0)
		r.Text = strings.Repeat("frame\n", 2000)
		records = append(records, r)
	}
	text := render(t, "markdown", records...)
	assert.Less(t, len(text), 1<<20)
	assert.Contains(t, text, "reports are left out for length")
}

func TestReadTakesFilesAsToolsLeaveThem(t *testing.T) {
	want := []record.Record{hit("a", 0), hit("b", 1)}
	lines := string(record.Lines(want))
	array, err := json.MarshalIndent(want, "", "  ")
	require.NoError(t, err)
	for _, text := range []string{
		lines, strings.TrimSpace(lines), string(array),
		"\ufeff" + strings.ReplaceAll(lines, "\n", " \r\n\r\n\ufeff"),
		strings.ReplaceAll(lines, `,"kind"`, ",\n  \"added_later\": [1],\n  \"kind\""),
	} {
		got, err := Read("in", strings.NewReader(text), func(message string) { t.Error(message) })
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestLineCutAnywhereLosesOnlyItself(t *testing.T) {
	line := string(record.Lines([]record.Record{hit("a", 0)}))
	for cut := 2; cut < len(line)-1; cut++ {
		var warnings []string
		got, err := Read("in", strings.NewReader(line+line[:cut]+"\n"+line), func(message string) { warnings = append(warnings, message) })
		require.NoError(t, err, line[:cut])
		require.Len(t, got, 2)
		require.Equal(t, []string{"in:2: skipped a line that is cut short, as if its writer was killed"}, warnings)
	}
}

func TestWrongFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\n=====\n==1==ERROR: AddressSanitizer": "in:2: not JSON",
		`{"version":"2.1.0","runs":[]}`:         "this is SARIF",
		`{"version":2}`:                         "version is 2, and this hsasan reads version 1",
		`{"name":"package"}`:                    "it has no version",
		`{"version":1,"type":"report"}`:         "missing or wrong",
		`{"version":1,}`:                        "not valid JSON",
		strings.Repeat("[", 100_000):            "exceeded max depth",
	} {
		_, err := Read("in", strings.NewReader(text), func(string) {})
		assert.ErrorContains(t, err, want)
	}
}

func TestFileNamedTwiceCountsOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("0.json", record.Lines([]record.Record{hit("a", 0)}), 0o644))
	require.NoError(t, os.WriteFile("log.txt", []byte("text"), 0o644))
	records, err := ReadFiles([]string{".", "./0.json"}, nil)
	require.NoError(t, err)
	assert.Len(t, records, 1)
}

func FuzzReadAndRender(f *testing.F) {
	full := awkward()
	full.Regions = []record.Region{{Allocated: &record.Trace{Stack: []record.Frame{{File: "a.c", Line: 1}}}}}
	f.Add(string(record.Lines([]record.Record{full, hit("b", 1)})))
	f.Fuzz(func(t *testing.T, text string) {
		records, _ := Read("in", strings.NewReader(text), func(string) {})
		require.True(t, json.Valid([]byte(render(t, "sarif", records...))))
		require.NoError(t, xml.Unmarshal([]byte(render(t, "junit", records...)), new(junitSuites)))
		require.Equal(t, len(Bugs(records)), strings.Count(render(t, "github", records...), "\n"))
		require.NotEmpty(t, render(t, "markdown", records...))
	})
}
