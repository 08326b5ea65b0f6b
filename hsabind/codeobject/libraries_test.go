package codeobject

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// requireSameAsLoader compares Libraries with what ld.so itself resolves, and returns the former.
func requireSameAsLoader(t *testing.T, program, libraryPath string) map[string]string {
	t.Helper()
	trace := exec.Command(program)
	trace.Env = []string{"LD_TRACE_LOADED_OBJECTS=1", "LD_LIBRARY_PATH=" + libraryPath}
	output, err := trace.Output()
	require.NoError(t, err)
	want := map[string]string{}
	for line := range strings.Lines(string(output)) {
		if name, rest, ok := strings.Cut(strings.TrimSpace(line), " => "); ok {
			path, _, _ := strings.Cut(rest, " (0x")
			want[name] = canonical(path)
		}
	}

	libraries, err := Libraries(program, func(name string) string {
		return map[string]string{"LD_LIBRARY_PATH": libraryPath}[name]
	})
	require.NoError(t, err)
	got := map[string]string{}
	for _, library := range libraries {
		if !strings.HasPrefix(library.Name, "ld-linux") && !filepath.IsAbs(library.Name) { // the trace has no "=>" for these
			got[library.Name] = canonical(library.Path)
		}
	}
	require.Equal(t, want, got)
	return got
}

// canonical is "" for a library that was not found.
func canonical(path string) string {
	if path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

func TestLibrariesFollowTheLoadersRules(t *testing.T) {
	root := filepath.Join(canonical(t.TempDir()), "with space")
	link := func(output string, flags ...string) string {
		path := filepath.Join(root, output)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		run(t, "cc", append([]string{"testdata/openmp.c", "-o", path, "-Wl,--no-as-needed", "-L" + root + "/lib", "-Wl,-rpath-link," + root + "/lib"}, flags...)...)
		return path
	}
	inner := link("lib/libinner.so", "-shared")
	outer := link("lib/libouter.so", "-shared", "-linner")
	other := link("other/libouter.so", "-shared")
	rpath := link("bin/rpath", "-louter", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib")
	runpath := link("bin/runpath", "-louter", "-Wl,--enable-new-dtags,-rpath,${ORIGIN}/../lib")
	symlink := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(rpath, symlink))

	assert.Equal(t, inner, requireSameAsLoader(t, symlink, "")["libinner.so"], "RPATH is inherited")
	assert.Empty(t, requireSameAsLoader(t, runpath, "")["libinner.so"], "RUNPATH is not")
	assert.Equal(t, outer, requireSameAsLoader(t, rpath, root+"/other")["libouter.so"], "RPATH beats LD_LIBRARY_PATH")
	assert.Equal(t, other, requireSameAsLoader(t, runpath, "/none;"+root+"/other")["libouter.so"], "RUNPATH does not")
}

func TestInProgramIncludesLibraries(t *testing.T) {
	for _, rt := range []harness.Runtime{harness.Debian(), harness.ROCm6()} { // the others are in roots of their own
		library := rt.BuildFixture(t, harness.Fixture{
			Sources: []string{"program.hip"}, Shared: true,
			Archs: []string{"gfx90a:xnack+"}, Flags: []string{"-Xarch_device", "-fsanitize=address"},
		})
		program := rt.BuildFixture(t, harness.Fixture{Sources: []string{"openmp.c"}, Libraries: []harness.Program{library}})
		assert.Equal(t, canonical(rt.HSALibrary()), requireSameAsLoader(t, program.Path, "")["libhsa-runtime64.so.1"])

		entries, err := InProgram(program.Path, func(string) string { return "" })
		require.NoError(t, err)
		require.Len(t, entries, 1)
		assert.Equal(t, library.Path, entries[0].Path)
		assert.True(t, NeedsXNACK(entries))
	}
}

func TestConfiguredDirectories(t *testing.T) {
	root := t.TempDir()
	main := filepath.Join(root, "ld.so.conf")
	require.NoError(t, os.WriteFile(main, []byte("# comment\n/first \n\ninclude *.conf\n/last # why\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(root, "rocm.conf"), []byte("/opt/rocm/lib\r\n"), 0o644))
	assert.Equal(t, []string{"/first", "/opt/rocm/lib", "/last"}, configuredDirectories(main, map[string]bool{}))
}
