package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func guestLibrary(t *testing.T, rt harness.Runtime, source string, flags ...string) harness.Program {
	t.Helper()
	return rt.BuildFixture(t, harness.Fixture{Sources: []string{"guest/" + source}, Shared: true, Flags: flags})
}

func TestGuestInALibrary(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		plain, early := guestLibrary(t, rt, "library.c"), guestLibrary(t, rt, "library.c", "-DIN_CONSTRUCTOR")
		host := guest(t, rt, "host.c").Markers(plain)
		t.Run("loaded twice with RTLD_LOCAL", func(t *testing.T) { requireGoodGuest(t, host, plain.Path, plain.Path) })
		t.Run("constructor under dlopen", func(t *testing.T) { requireGoodGuest(t, host, early.Path) })
		t.Run("constructor before ours", func(t *testing.T) {
			linked := harness.Fixture{Sources: []string{"guest/host.c"}, Libraries: []harness.Program{early}}
			requireGoodGuest(t, rt.BuildFixture(t, linked).Preloaded())
		})
	})
}

// bundledCopy is the runtime under another name and soname, as in a Python wheel.
func bundledCopy(t *testing.T, rt harness.Runtime) string {
	t.Helper()
	const soname, renamed = "libhsa-runtime64.so.1", "libhsa-runtime64-a.so" // of the same length
	content, err := os.ReadFile(rt.File(t, rt.HSALibrary()))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), renamed)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(soname), []byte(renamed)), 0o755))
	return path
}

func TestGuestThatUsesDlsym(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := guest(t, rt, "by_dlsym.c")
		t.Run("installed", func(t *testing.T) { requireGoodGuest(t, program, rt.HSALibrary()) })
		t.Run("unloaded between uses", func(t *testing.T) { requireGoodGuest(t, program, rt.HSALibrary(), "unload") })
		t.Run("bundled", func(t *testing.T) {
			requireGoodGuest(t, program.Env("LD_LIBRARY_PATH="+rt.LibraryDirectory()), bundledCopy(t, rt))
		})
	})
}

func TestGuestWithoutARuntime(t *testing.T) {
	t.Parallel()
	rt, directory := harness.Default(), t.TempDir()
	// A library of that name with nothing of HSA in it hides the installed one.
	require.NoError(t, os.Symlink(guestLibrary(t, rt, "tool.c").Path, filepath.Join(directory, "libhsa-runtime64.so.1")))
	guest(t, rt, "by_dlsym.c").Env("LD_LIBRARY_PATH="+directory).Run(t).
		Exits(0).Prints("absent").Says("libhsa-runtime64", "install")
}

func TestGuestKeepsItsOwnTool(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := guest(t, rt, "by_dlsym.c").Env("HSA_TOOLS_LIB=" + guestLibrary(t, rt, "tool.c").Path)
		program.Run(t, rt.HSALibrary()).Clean().Prints("tool loaded", "worked")
		program.Env(guestBug).Run(t, rt.HSALibrary()).Prints("tool loaded").Report("heap-buffer-overflow").Summary("upload")
	})
}

func TestGuestInPython(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		python, script := rt.Installed(t, "python3"), harness.Testdata(t, "guest/ctypes_guest.py")
		for _, order := range []string{"fork_first", "fork_last"} {
			python.Run(t, script, order).Clean().Prints("worked")
			python.Env(guestBug).Run(t, script, order).Report("heap-buffer-overflow").Says("WRITE of size 101")
		}
	})
}

func TestGuestInAGoProgram(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "gohost")
	output, err := exec.Command("go", "build", "-o", path, "./testdata/guest/gohost").CombinedOutput()
	require.NoError(t, err, "%s", output)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		host, library := rt.Program(path).Preloaded(), guestLibrary(t, rt, "library.c")
		// One time in four the host's heap is where shadow memory belongs, and there is a notice.
		host.Run(t, library.Path).Exits(0).NoReport().Prints("worked")
		host.Markers(library).Env(guestBug).Run(t, library.Path).Report("heap-buffer-overflow").Summary("upload")
	})
}
