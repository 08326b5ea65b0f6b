package sarif

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/interposer/report/record"
)

// bug makes a result of about 10 KiB. Its names imitate the file's own syntax.
func bug(number int) record.Record {
	frame := record.Frame{Function: "f" + idMark + `0"` + resultEnd + ending, File: "src/main.hip", Line: number + 1}
	return record.Record{
		Type: record.TypeReport, ID: fmt.Sprint(number), Count: 1, Kind: "double-free",
		Location: &frame, Stack: slices.Repeat([]record.Frame{frame}, 14),
	}
}

func addBugs(t require.TestingT, file *File, from, to int) {
	for number := from; number < to; number++ {
		require.NoError(t, file.Add([]record.Record{bug(number)}))
	}
}

func encoded(log *Log) []byte {
	text, _ := log.Encode()
	return text
}

func load(t require.TestingT, path string) *Log {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	log := new(Log)
	require.NoError(t, json.Unmarshal(text, log))
	return log
}

func TestWritersThatShareAFileMakeOneLog(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		directory := t.TempDir()
		path, want := filepath.Join(directory, "a.sarif"), New()
		writers := []*File{NewFile(path), NewFile(path), NewFile(path)}
		for number := range 7 { // which makes the file large
			want.Add([]record.Record{bug(number)})
		}
		require.Greater(rt, len(encoded(want)), smallFile)
		require.NoError(rt, os.WriteFile(path, encoded(want), 0o644))
		for range rapid.IntRange(1, 8).Draw(rt, "steps") {
			r, rank := bug(rapid.IntRange(5, 20).Draw(rt, "bug")), rapid.IntRange(0, 2).Draw(rt, "rank")
			r.Process.Rank, r.Kind = &rank, rapid.SampledFrom([]string{r.Kind, r.Kind, r.Kind, "leak"}).Draw(rt, "kind")
			require.NoError(rt, writers[rank].Add([]record.Record{r}))
			if want.Add([]record.Record{r}); rapid.IntRange(0, 5).Draw(rt, "exits") == 0 {
				require.NoError(rt, writers[rank].Close())
				writers[rank] = NewFile(path)
			}
		}
		for _, writer := range writers {
			require.NoError(rt, writer.Close())
		}
		text, err := os.ReadFile(path)
		require.NoError(rt, err)
		require.True(rt, bytes.Equal(encoded(want), text))
		left, err := os.ReadDir(directory)
		require.NoError(rt, err)
		require.Len(rt, left, 1)
	})
}

// moved counts the bytes that this process has read and written.
func moved(t *testing.T) int64 {
	t.Helper()
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skipf("this kernel does not count them: %v", err)
	}
	var read, written int64
	_, err = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &read, &written)
	require.NoError(t, err)
	return read + written
}

func TestALateBugCostsWhatAnEarlyOneDoes(t *testing.T) {
	file := NewFile(filepath.Join(t.TempDir(), "a.sarif"))
	cost := func(from int) int64 {
		before := moved(t)
		addBugs(t, file, from, from+20)
		return moved(t) - before
	}
	addBugs(t, file, 0, 20)
	early := cost(20)
	addBugs(t, file, 40, 200)
	assert.Less(t, cost(200), early*5/4)
	assert.Len(t, load(t, file.out.Path).Runs[0].Results, 220)
}

const victimVariable = "HSASAN_TEST_SARIF_VICTIM"

func TestAKillLosesNothing(t *testing.T) {
	if path := os.Getenv(victimVariable); path != "" {
		for number, file := 0, NewFile(path); number < 500; number++ {
			addBugs(t, file, number, number+1)
			fmt.Println("added")
		}
		return
	}
	for round := range 10 {
		path := filepath.Join(t.TempDir(), "a.sarif")
		victim := exec.Command(os.Args[0], "-test.run=^TestAKillLosesNothing$")
		victim.Env = append(os.Environ(), victimVariable+"="+path)
		output, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())
		added := 0
		for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() == "added"; {
			if added++; added == 2+2*round {
				time.Sleep(time.Duration(round) * 100 * time.Microsecond)
				require.NoError(t, victim.Process.Kill())
			}
		}
		_ = victim.Wait() // it was killed
		results := len(load(t, path).Runs[0].Results)
		require.GreaterOrEqual(t, results, added)

		// The next run finds whatever was left beside the file.
		addBugs(t, NewFile(path), 1000, 1002)
		require.Len(t, load(t, path).Runs[0].Results, results+2)
	}
}

func TestFilesThatOthersLeft(t *testing.T) {
	earlier := New()
	for number := range 10 {
		earlier.Add([]record.Record{bug(number)})
	}
	whole := encoded(earlier)
	reformatted, err := json.Marshal(earlier)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		text []byte
		kept int
	}{
		"by an earlier run": {whole, 10},
		"by a formatter":    {reformatted, 10},
		"cut short":         {whole[:len(whole)-100], 9},
		"by another tool":   {bytes.Replace(whole, []byte(`"hsasan"`), []byte(`"other"`), 1), 0},
		"not SARIF":         {bytes.Repeat([]byte("text"+ending), smallFile), 0},
	} {
		path := filepath.Join(t.TempDir(), "a.sarif")
		require.NoError(t, os.WriteFile(path, c.text, 0o644))
		require.NoError(t, Update(path, []record.Record{bug(100)}), name)
		assert.Len(t, load(t, path).Runs[0].Results, c.kept+1, name)
	}
}

func TestAFileThatIsDeletedOrCannotBeSwapped(t *testing.T) {
	directory := t.TempDir()
	path, link := filepath.Join(directory, "a.sarif"), filepath.Join(t.TempDir(), "link.sarif")
	require.NoError(t, os.Symlink(path, link))
	file := NewFile(link)
	addBugs(t, file, 0, 10)
	require.NoError(t, os.Remove(path))
	addBugs(t, NewFile(path), 100, 115)
	addBugs(t, file, 0, 2)
	assert.Len(t, load(t, path).Runs[0].Results, 17)

	require.NoError(t, file.Close())
	require.NoError(t, os.MkdirAll(filepath.Join(directory, ".a.sarif.next", "in the way"), 0o755))
	addBugs(t, file, 200, 203)
	assert.Len(t, load(t, path).Runs[0].Results, 20)
}

func TestWhatWasNotCheckedFailsTheRun(t *testing.T) {
	placed, nowhere := bug(1), record.Record{Type: record.TypeReport, ID: "2", Count: 1, Kind: "unsupported", Message: "no queue", Unsupported: true}
	placed.Unsupported, placed.Message, placed.Hints = true, "no code", []string{"Rebuild."}
	log := New()
	log.Add([]record.Record{placed, nowhere, nowhere})
	assert.Equal(t, []invocation{{Notifications: []notification{{"error", message{"no code. Rebuild."}}, {"error", message{"no queue."}}}}}, log.Runs[0].Invocations)
	assert.Len(t, log.Runs[0].Results, 1, "code scanning refuses a result with no location")
}

func BenchmarkDistinctBugs(b *testing.B) {
	for _, count := range []int{200, 2000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				addBugs(b, NewFile(filepath.Join(b.TempDir(), "a.sarif")), 0, count)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/bug")
		})
	}
}
