// Package harness supports the end-to-end tests: it builds the product, compiles the programs
// in testdata, runs them on each ROCm release and checks their reports.
//
//	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
//		program := rt.Build(t, "copy.c")
//		program.Run(t, "fits").Clean()
//		program.Run(t, "overflow").Report("heap-buffer-overflow").Summary("bad-copy").Allocated("buffer")
//	})
//
// "bad-copy" is a marker: it stands for the source line with the comment "// @bad-copy".
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root is the top directory of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	require.NoError(t, err)
	return root
}

// CLI is the path of the hsasan command, which is built on first use.
func CLI(t testing.TB) string { t.Helper(); return productFile(t, "hsasan") }

// Library is the path of libhsasan.so, which is built on first use.
func Library(t testing.TB) string { t.Helper(); return productFile(t, "libhsasan.so") }

// Missing skips the test for want of something that could be installed. In CI it fails the test.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing, and CI runs every test", what)
	}
	t.Skipf("%s is missing; scripts/test.sh installs what it can", what)
}

// Tool finds a command on PATH, or calls Missing.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// RealDevice reports whether the suite runs on the host's GPU.
func RealDevice() bool { return os.Getenv("HSASAN_TEST_DEVICE") == "real" }

// MockOnly skips the test on a real GPU.
func MockOnly(t testing.TB) {
	t.Helper()
	if RealDevice() {
		t.Skip("needs the mock device")
	}
}

func productFile(t testing.TB, name string) string {
	t.Helper()
	directory, err := buildProduct()
	require.NoError(t, err)
	return filepath.Join(directory, name)
}

var buildProduct = sync.OnceValues(func() (string, error) {
	if prebuilt := os.Getenv("HSASAN_TEST_BUILD"); prebuilt != "" {
		return filepath.Abs(prebuilt)
	}
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	if output, err := exec.Command(filepath.Join(root, "scripts", "build.sh")).CombinedOutput(); err != nil {
		return "", fmt.Errorf("scripts/build.sh: %w\n%s", err, output)
	}
	return filepath.Join(root, "build"), nil
})

var findRoot = sync.OnceValues(func() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for directory := start; directory != "/"; directory = filepath.Dir(directory) {
		if exists(filepath.Join(directory, "go.mod")) {
			return directory, nil
		}
	}
	return "", fmt.Errorf("no go.mod in or above %s", start)
})

// cachePath names something in the directory that scripts/deps.sh installs into.
func cachePath(name string) string {
	base, err := os.UserCacheDir()
	if err != nil {
		base = os.TempDir()
	}
	return filepath.Join(base, "hsasan", name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
