package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// debianRoot names a root of scripts/rocm-root.sh by its ROCm release. The empty name is the machine itself.
type debianRoot string

// outside is where the machine has the root's file.
func (r debianRoot) outside(path string) string {
	if r == "" {
		return path
	}
	return filepath.Join(cachePath("roots"), string(r), path)
}

// enter is the start of a command line that runs in the root.
func (r debianRoot) enter(t testing.TB) []string {
	t.Helper()
	if r == "" {
		return nil
	}
	line := []string{rootScript(Root(t)), "run", string(r)}
	if prebuilt := os.Getenv("HSASAN_TEST_BUILD"); prebuilt != "" {
		directory, err := filepath.Abs(prebuilt)
		require.NoError(t, err)
		return append([]string{"env", "HSASAN_ROOT_SHARE=" + directory}, line...)
	}
	return line
}

// tool finds a command, or calls Missing. A root has one clang, which stands in for clang-19.
func (r debianRoot) tool(t testing.TB, name string) string {
	t.Helper()
	if r == "" {
		return Tool(t, name)
	}
	pattern := strings.NewReplacer(Clang19, "hipcc", "clang-19", "clang-[0-9]*").Replace(name)
	matches, _ := filepath.Glob(r.outside(filepath.Join("/usr/bin", pattern)))
	if len(matches) == 0 {
		Missing(t, fmt.Sprintf("%s in the root of ROCm %s", name, r))
	}
	return filepath.Join("/usr/bin", filepath.Base(matches[0]))
}

func rootScript(checkout string) string { return filepath.Join(checkout, "scripts", "rocm-root.sh") }

// canEnterRoots returns the reason if this user or machine cannot.
var canEnterRoots = sync.OnceValue(func() error {
	checkout, err := findRoot()
	if err != nil {
		return err
	}
	reason, err := exec.Command(rootScript(checkout), "check").Output()
	if len(reason) > 0 {
		return errors.New(strings.TrimSpace(string(reason)))
	}
	return err
})
