package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func bareTool(t *testing.T, name string) harness.Program {
	t.Helper()
	return harness.Program{Path: harness.Tool(t, name)}.Bare()
}

func projectScript(t *testing.T, path string) harness.Program {
	t.Helper()
	return harness.Program{Path: filepath.Join(harness.Root(t), path)}.Bare()
}

// publicDirectory is outside the checkout, open to every user, and has a space in its name.
func publicDirectory(t *testing.T) string {
	t.Helper()
	directory := filepath.Join(t.TempDir(), "shared space")
	require.NoError(t, os.Mkdir(directory, 0o700))
	for path, mode := range map[string]os.FileMode{directory: 0o777, filepath.Dir(directory): 0o755, filepath.Dir(filepath.Dir(directory)): 0o755} {
		require.NoError(t, os.Chmod(path, mode))
	}
	return directory
}

// unprivileged runs the program as nobody when the tests run as root.
func unprivileged(t *testing.T, path string) harness.Program {
	t.Helper()
	program := harness.Program{Path: path}.Bare().Dir("/")
	if os.Geteuid() != 0 {
		return program
	}
	return program.Through(harness.Tool(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups")
}

// requireWorkingPrefix has an ordinary user find a bug with what is installed there.
func requireWorkingPrefix(t *testing.T, prefix string) {
	t.Helper()
	assert.FileExists(t, filepath.Join(prefix, "include", "hsasan.h"))
	program := findingsProgram(t)
	app := writeText(t, filepath.Join(publicDirectory(t), "app"), readText(t, program.Path), 0o755)
	hsasan := unprivileged(t, filepath.Join(prefix, "bin", "hsasan")).Markers(program)
	hsasan.Run(t, "run", "--device=mock", app, "clean").Clean().Prints("done")
	hsasan.Run(t, "run", "--device=mock", app, "overflow").Report("heap-buffer-overflow").Summary("copy")
}

func TestInstallAsAUserThenMoveThePrefix(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	public := publicDirectory(t)
	for _, file := range []string{"scripts/install.sh", "cbridge/include/hsasan.h"} {
		writeText(t, filepath.Join(public, file), readText(t, filepath.Join(harness.Root(t), file)), 0o755)
	}
	for _, file := range []string{harness.CLI(t), harness.Library(t)} {
		writeText(t, filepath.Join(public, "build", filepath.Base(file)), readText(t, file), 0o755)
	}
	install := unprivileged(t, filepath.Join(public, "scripts/install.sh")).Dir(public)
	install.Run(t, "--from", "build", "/proc/hsasan").Exits(2).Says("cannot write to /proc/hsasan/bin")
	install.Run(t).Exits(2).Says("usage:")
	install.Run(t, "--from", "build", "first").Clean()

	moved := filepath.Join(public, "moved: $LIB here")
	require.NoError(t, os.Rename(filepath.Join(public, "first"), moved))
	requireWorkingPrefix(t, moved)

	link := filepath.Join(public, "hsasan")
	require.NoError(t, os.Symlink(filepath.Join(moved, "bin", "hsasan"), link))
	unprivileged(t, link).Run(t, "run", "true").Clean()
	require.NoError(t, os.Remove(filepath.Join(moved, "lib", "libhsasan.so")))
	unprivileged(t, link).Run(t, "run", "true").Exits(4).Says("libhsasan.so is not in", "HSASAN_LIBRARY")
}

func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	// A repository of the working tree, so that this tests today's files and not the last commit's.
	origin, public := t.TempDir(), publicDirectory(t)
	git := bareTool(t, "git").Env("GIT_CONFIG_GLOBAL=/dev/null")
	git.Run(t, "init", "-q", origin).Exits(0)
	snapshot := git.Env("GIT_DIR="+filepath.Join(origin, ".git"), "GIT_WORK_TREE="+harness.Root(t)).Dir(harness.Root(t))
	snapshot.Run(t, "add", "--all").Exits(0)
	snapshot.Run(t, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Snapshot").Exits(0)

	clone := filepath.Join(public, "my clone")
	git.Run(t, "clone", "-q", "file://"+origin, clone).Exits(0)
	harness.Program{Path: filepath.Join(clone, "scripts", "install.sh")}.Bare().Dir(public).Run(t, "prefix").Exits(0)
	assert.Empty(t, git.Dir(clone).Run(t, "status", "--porcelain", "--ignored").Stdout)
	require.NoError(t, os.RemoveAll(clone))
	requireWorkingPrefix(t, filepath.Join(public, "prefix"))
}

func TestInstallFromReleasePackages(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	dpkg, public := bareTool(t, "dpkg-deb"), publicDirectory(t)
	projectScript(t, "scripts/release.sh").Run(t, "--from", filepath.Dir(harness.CLI(t)), public).Exits(0)
	bareTool(t, "sha256sum").Dir(public).Run(t, "--check", "SHA256SUMS").Clean()
	only := func(pattern string) string {
		matches, err := filepath.Glob(filepath.Join(public, pattern))
		require.NoError(t, err)
		require.Len(t, matches, 1)
		return matches[0]
	}

	unprivileged(t, harness.Tool(t, "tar")).Dir(public).Run(t, "-xzf", only("*.tar.gz")).Clean()
	requireWorkingPrefix(t, only("hsasan-*-linux-amd64"))

	dpkg.Run(t, "--field", only("*.deb")).Clean().Prints("Package: hsasan", "Depends: libc6 (>= 2.")
	dpkg.Run(t, "--extract", only("*.deb"), filepath.Join(public, "root")).Clean()
	requireWorkingPrefix(t, filepath.Join(public, "root", "usr"))
	assert.Contains(t, readText(t, only("root/usr/share/doc/hsasan/THIRD-PARTY-LICENSES")), "==== github.com/ebitengine/purego@")
}
