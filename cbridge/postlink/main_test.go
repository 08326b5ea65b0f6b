package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// built is the library as the build leaves it.
func built(t *testing.T) *library {
	t.Helper()
	data, err := os.ReadFile(harness.Library(t))
	require.NoError(t, err)
	lib, err := parse(data)
	require.NoError(t, err)
	return lib
}

// postlinked runs postlink on a copy of a library.
func postlinked(t *testing.T, data []byte) ([]byte, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libhsasan.so")
	require.NoError(t, os.WriteFile(path, data, 0o644))
	failure := run(path)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	return after, failure
}

func (l *library) mustVariable(t *testing.T, name string) []byte {
	t.Helper()
	variable, err := l.variable(name)
	require.NoError(t, err)
	return variable
}

func TestEveryRelocationIsTheLoadersOrOurs(t *testing.T) {
	lib := built(t)
	var deferred deferredRelocations
	_, err := binary.Decode(lib.mustVariable(t, "hsasan_deferred_relocations"), binary.LittleEndian, &deferred)
	require.NoError(t, err)
	table, size := lib.Section(".rela.dyn"), uint64(binary.Size(elf.Rela64{}))
	start, err := lib.DynValue(elf.DT_RELA)
	require.NoError(t, err)
	length, err := lib.DynValue(elf.DT_RELASZ)
	require.NoError(t, err)
	assert.Equal(t, table.Addr, deferred.Table)
	assert.Equal(t, deferred.Table+deferred.Count*size, start[0], "the loader starts where we stop")
	assert.Equal(t, table.Addr+table.Size, start[0]+length[0])
	assert.Less(t, length[0]/size, deferred.Count/10, "the loader is left few")

	relocations := make([]elf.Rela64, table.Size/size)
	_, err = binary.Decode(lib.section(".rela.dyn"), binary.LittleEndian, relocations)
	require.NoError(t, err)
	for i, r := range relocations {
		require.Equal(t, uint64(i) < deferred.Count, lib.canWait(r), "relocation %d", i)
	}
}

func TestUndoneChangesAreMadeAgainAndOnlyOnce(t *testing.T) {
	lib := built(t)
	want := bytes.Clone(lib.data)
	again, err := postlinked(t, want)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, again))

	const entrySize, unblock = 24, 1 << 7
	lib.mustVariable(t, "runtime.sigtable")[syscall.SIGCHLD*entrySize] |= unblock
	deferred := lib.mustVariable(t, "hsasan_deferred_relocations")
	lib.skipRelocations(-binary.LittleEndian.Uint64(deferred[8:]))
	clear(deferred)
	redone, err := postlinked(t, lib.data)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, redone))
}

func TestRefusalsLeaveTheFileAlone(t *testing.T) {
	t.Setenv(untestedVariable, "")
	future := strings.Replace(runtime.Version(), "go1.", "go9.", 1)
	for want, damage := range map[string]func(*library){
		"not been tested with " + future: func(l *library) {
			copy(l.data, bytes.ReplaceAll(l.data, []byte(runtime.Version()), []byte(future)))
		},
		"sigtable in a new way": func(l *library) { clear(l.mustVariable(t, "runtime.sigtable")) },
		"linked with defer.ld": func(l *library) {
			clear(l.mustVariable(t, "hsasan_deferred_relocations"))
			clear(l.section(".rela.dyn"))
		},
		"magic": func(l *library) { clear(l.data[:4]) },
	} {
		lib := built(t)
		damage(lib)
		after, err := postlinked(t, lib.data)
		assert.ErrorContains(t, err, want)
		assert.True(t, bytes.Equal(lib.data, after), want)
	}
}

func TestReleases(t *testing.T) {
	t.Setenv(untestedVariable, "")
	for goVersion, tested := range map[string]bool{
		"go1.26.0": true, "go1.26.99": true, "go1.26.3 X:nodwarf5": true, "go1.26.3-X:nodwarf5": true,
		"go1.25.9": false, "go1.99rc1": false, "go1.260": false, "devel go1.99-0123abcd": false,
	} {
		if tested {
			assert.NoError(t, checkRelease(goVersion))
			assert.Equal(t, "auto", toolchainFor(goVersion))
		} else {
			assert.ErrorContains(t, checkRelease(goVersion), "GOTOOLCHAIN="+toolchainFor(goVersion))
			assert.True(t, isTested(toolchainFor(goVersion)))
		}
	}
	t.Setenv(untestedVariable, "1")
	assert.NoError(t, checkRelease("go1.99.0"))
}
