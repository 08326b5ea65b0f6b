package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRememberUntilTheFileChanges(t *testing.T) {
	w := &workspace{machine: &machine{cache: t.TempDir()}}
	file := filepath.Join(t.TempDir(), "program")
	ask := func(content, answer string) string {
		if content != "" {
			require.NoError(t, os.WriteFile(file, []byte(content), 0o644))
		}
		got, err := w.remember("q", file, func() ([]byte, error) { return []byte(answer), nil })
		require.NoError(t, err)
		return string(got)
	}
	assert.Equal(t, "first", ask("old", "first"))
	assert.Equal(t, "first", ask("", "second"))
	assert.Equal(t, "third", ask("newer", "third"))
	w.arch = "gfx942"
	assert.Equal(t, "fourth", ask("", "fourth"))
}

func TestResetEmptiesOnlyOurOwnDirectory(t *testing.T) {
	w := &workspace{directory: filepath.Join(t.TempDir(), "rocblas")}
	file := filepath.Join(w.directory, "file")
	require.NoError(t, w.reset())
	require.NoError(t, os.WriteFile(file, nil, 0o644))
	require.NoError(t, w.reset())
	assert.NoFileExists(t, file)

	require.NoError(t, os.Rename(filepath.Join(w.directory, ownDirectory), file))
	assert.ErrorIs(t, w.reset(), os.ErrExist)
	assert.FileExists(t, file)
}
