package main

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeGoogleTest acts out each test of its filter, by the start of the test's name.
const fakeGoogleTest = `
for name in $(echo "${1#--gtest_filter=}" | tr : ' '); do
	case $name in absent*) continue ;; esac
	echo "[ RUN      ] $name"
	case $name in
	fails*) printf 'Expected 1\n[  FAILED  ] %s, where GetParam() = 3 (0 ms)\n' "$name"; status=1; continue ;;
	skips*) echo "[  SKIPPED ] $name (0 ms)"; continue ;;
	crashes*) kill -SEGV $$ ;;
	quits*) exit 0 ;;
	reports*) echo 'SUMMARY: AddressSanitizer: wild-access in k' >&2; exit 86 ;;
	recovers*) echo 'SUMMARY: AddressSanitizer: double-free in f' >&2; status=86 ;;
	logs*) exit 86 ;;
	leaks*) status=86 ;;
	lacks*) echo 'hsasan: no v_foo' >&2; exit 3 ;;
	spins*) sh -c 'while :; do :; done' ;;
	sleeps*) sleep 100 ;;
	floods*) head -c 400000 /dev/zero | tr '\0' x; echo "[  FAILED  ] $name"; status=1; continue ;;
	esac
	printf '\033[0;32m[       OK ] \033[m%s (1 ms)\n' "$name"
done
exit ${status:-0}`

// fakeRow is a library whose root and hsasan are scripts that only run a shell program.
func fakeRow(t *testing.T, d dialect, script string, names ...string) *row {
	t.Helper()
	directory := t.TempDir()
	for name, text := range map[string]string{
		"rocm-root.sh": `shift 2; exec "$@"`,
		"hsasan":       `while [ "$1" != -- ]; do shift; done; shift; exec "$@"`,
		"program":      script,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	}
	m := &machine{settings: settings{arch: "gfx90a", timeout: time.Minute}, scripts: directory, build: directory}
	r := &row{workspace: &workspace{m, &library{name: "fake", release: "7.2"}, directory}}
	p := &program{path: filepath.Join(directory, "program"), dialect: d}
	for _, name := range names {
		r.sample = append(r.sample, test{name: name, routine: "r", program: p})
	}
	return r
}

// runFake returns "outcome: detail" for each test.
func runFake(t *testing.T, r *row) map[string]string {
	t.Helper()
	runRows(t.Context(), []*row{r}, 2, newProgress(io.Discard))
	require.NoError(t, r.err)
	text, err := os.ReadFile(filepath.Join(r.directory, "results.jsonl"))
	require.NoError(t, err)

	results := map[string]string{}
	for line := range strings.Lines(string(text)) {
		var result resultLine
		require.NoError(t, json.Unmarshal([]byte(line), &result))
		require.NotContains(t, results, result.Test, "counted twice")
		results[result.Test] = strings.TrimSuffix(result.Outcome+": "+result.Detail, ": ")
	}
	return results
}

func TestNoTestLosesTheOthersOfItsBatch(t *testing.T) {
	r := fakeRow(t, googleTest{}, fakeGoogleTest,
		"a.1", "fails.1", "skips.1", "crashes.1", "a.2", "reports.1", "lacks.1", "quits.1", "logs.1", "recovers.1", "a.3")
	assert.Equal(t, map[string]string{
		"a.1": "passed", "a.2": "passed", "a.3": "passed", "skips.1": "skipped",
		"fails.1":    "wrong: the library's check failed",
		"crashes.1":  "wrong: the program ended with signal: segmentation fault",
		"quits.1":    "wrong: the program ended without giving a result",
		"reports.1":  "reported: wild-access in k",
		"recovers.1": "reported: double-free in f",
		"logs.1":     "reported: see hsasan's log",
		"lacks.1":    "unsupported: no v_foo",
	}, runFake(t, r))
	assert.Equal(t, 6, r.processes, "one, and another after each test that stopped it")
}

func TestReportAtExitCounts(t *testing.T) {
	results := runFake(t, fakeRow(t, googleTest{}, fakeGoogleTest, "a.1", "leaks.1"))
	assert.Equal(t, map[string]string{"a.1": "passed", "leaks.1": "reported: see hsasan's log, after the test"}, results)
}

func TestTestThatNeverRunsDoesNotPass(t *testing.T) {
	results := runFake(t, fakeRow(t, googleTest{}, fakeGoogleTest, "absent.1", "a.1"))
	assert.Equal(t, map[string]string{"a.1": "passed", "absent.1": "wrong: the program did not run it, before any test"}, results)
}

func TestProgramThatCannotStartIsTriedOnce(t *testing.T) {
	r := fakeRow(t, googleTest{}, "echo 'hsasan: no code'; exit 3", "a.1", "a.2")
	const want = "unsupported: no code, before any test"
	assert.Equal(t, map[string]string{"a.1": want, "a.2": want}, runFake(t, r))
	assert.Equal(t, 1, r.processes)
}

func TestTimeouts(t *testing.T) {
	for _, name := range []string{"spins.1", "sleeps.1"} {
		r := fakeRow(t, googleTest{}, fakeGoogleTest, name, "a.1")
		r.timeout = 200 * time.Millisecond
		results := runFake(t, r)
		assert.Regexp(t, "^timed out", results[name])
		assert.Equal(t, "passed", results["a.1"])
	}
}

func TestTimeCountsDescendants(t *testing.T) {
	p, err := startProcess(t.Context(), []string{"sh", "-c", "sh -c 'while :; do :; done'; true"})
	require.NoError(t, err)
	assert.Eventually(t, func() bool { return p.cpuTime() > 100*time.Millisecond }, time.Minute, 20*time.Millisecond)
	p.kill()
	_, open := <-p.lines
	assert.False(t, open)
}

func TestFailureLogRepeatsTheTest(t *testing.T) {
	r := fakeRow(t, googleTest{}, fakeGoogleTest, "a.1", "fails.it's", "floods.1")
	runFake(t, r)
	log, err := os.ReadFile(filepath.Join(r.directory, "failure-1.log"))
	require.NoError(t, err)
	assert.Contains(t, string(log), "Expected 1")
	assert.NotContains(t, string(log), "a.1")

	output, _ := exec.Command("sh", "-c", strings.Split(string(log), "\n")[4]).Output()
	assert.Equal(t, "[ RUN      ] fails.it's\nExpected 1\n[  FAILED  ] fails.it's, where GetParam() = 3 (0 ms)\n", string(output))

	log, err = os.ReadFile(filepath.Join(r.directory, "failure-2.log"))
	require.NoError(t, err)
	assert.Less(t, len(log), maxTestOutput+4096)
	assert.Contains(t, string(log), "left out")
}

func TestBackendOpsBlamesTheNextTest(t *testing.T) {
	const script = `for name in $(echo "$5" | tr , ' '); do
		case $name in
		BAD*) printf '[BAD] ERR = 1 > 0   %s: \033[1;31mFAIL\033[0m\n' "$name"; status=1 ;;
		NO*) echo "  $name: not supported [ROCm0] " ;;
		OVER*) echo 'SUMMARY: AddressSanitizer: wild-access in k'; exit 86 ;;
		*) printf '  %s: \033[1;32mOK\033[0m\n' "$name" ;;
		esac
	done; exit ${status:-0}`
	assert.Equal(t, map[string]string{
		"ADD(n=1)": "passed", "ADD(n=2)": "passed", "NO(n=1)": "skipped",
		"BAD(n=1)": "wrong: the library's check failed", "OVER(n=1)": "reported: wild-access in k",
	}, runFake(t, fakeRow(t, backendOps{}, script, "ADD(n=1)", "OVER(n=1)", "BAD(n=1)", "NO(n=1)", "ADD(n=2)")))
}

func TestMIOpenDriverMustVerifyEverything(t *testing.T) {
	const script = `case $1 in
		good) echo 'Forward Verifies OK'; echo 'Backward Verifies OK' ;;
		half) echo 'Forward FAILED: 3'; echo 'Backward Verifies OK' ;;
		dies) echo 'Forward Verifies OK'; exit 1 ;;
		esac`
	assert.Equal(t, map[string]string{
		"good -n 1": "passed",
		"half":      "wrong: Forward FAILED: 3",
		"dies":      "wrong: the program ended with exit status 1",
		"silent":    "wrong: the program ended without giving a result",
	}, runFake(t, fakeRow(t, miopenDriver{}, script, "good -n 1", "half", "dies", "silent")))
}
