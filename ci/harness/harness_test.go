package harness

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recorder notes a failure in place of failing the test.
type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Errorf(string, ...any) { r.failed = true }
func (r *recorder) FailNow()              { r.failed = true; runtime.Goexit() }
func (r *recorder) Fatalf(string, ...any) { r.FailNow() }

func fails(t *testing.T, assertion func(t testing.TB)) bool {
	t.Helper()
	record, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		assertion(record)
	}()
	<-done
	return record.failed
}

func TestAssertionsAcceptOnlyWhatIsTrue(t *testing.T) {
	const kind = "heap-buffer-overflow"
	program := Default().Build(t, "fake_report.c").Bare()
	program.Run(t).Clean().NoReport()
	program.Run(t, "report").Report(kind).Summary("access").Access("access").Allocated("allocation").Says("READ of size 4")

	for name, assertion := range map[string]func(Result){
		"clean":          func(r Result) { r.Clean() },
		"no report":      func(r Result) { r.NoReport() },
		"other kind":     func(r Result) { r.Report("double-free") },
		"summary":        func(r Result) { r.Report(kind).Summary("allocation") },
		"access":         func(r Result) { r.Report(kind).Access("allocation") },
		"allocated":      func(r Result) { r.Report(kind).Allocated("access") },
		"freed":          func(r Result) { r.Report(kind).Freed("allocation") },
		"unknown marker": func(r Result) { r.Report(kind).Access("acc") },
	} {
		assert.True(t, fails(t, func(t testing.TB) { assertion(program.Run(t, "report")) }), name)
	}
}

func TestHangFailsTheTest(t *testing.T) {
	program := Default().Build(t, "fake_report.c").Bare().Timeout(50 * time.Millisecond)
	assert.True(t, fails(t, func(t testing.TB) { program.Run(t, "hang") }))
}

func TestCacheSeesHeadersAndFlags(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "with space")
	require.NoError(t, os.Mkdir(directory, 0o755))
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o644))
	}
	write("main.c", "#include \"outer.h\"\nint main(void) { return INNER + FLAG; }\n")
	write("outer.h", "#include \"inner.h\"\n")
	build := func(flag string) Program { return Default().Build(t, filepath.Join(directory, "main.c"), flag).Bare() }

	write("inner.h", "#define INNER 1\n")
	build("-DFLAG=10").Run(t).Exits(11)
	build("-DFLAG=20").Run(t).Exits(21)
	write("inner.h", "#define INNER 2\n")
	build("-DFLAG=10").Run(t).Exits(12)
}
