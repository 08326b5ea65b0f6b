package outfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/report/outfile"
)

func TestAppendEndsTheLineOfAKilledWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "reports.json")
	require.NoError(t, outfile.Append(path, []byte(`{"cut`)))
	require.NoError(t, outfile.Append(path, []byte("{}\n")))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "{\"cut\n{}\n", string(content))
}

func TestRewriteKeepsTheLinkAndTheMode(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("target", []byte("old"), 0o600))
	require.NoError(t, os.Chmod("target", 0o640))
	require.NoError(t, os.Symlink("target", "link"))
	require.NoError(t, outfile.Rewrite("link", func(old []byte) ([]byte, error) { return append(old, " and new"...), nil }))

	content, err := os.ReadFile("target")
	require.NoError(t, err)
	assert.Equal(t, "old and new", string(content))
	info, err := os.Stat("target")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, entries, 2)
}
