package gpucode_test

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/gpucode"
	"github.com/hsasan/hsasan/internal/target"
)

func TestArchivesAreCurrent(t *testing.T) {
	const advice = "run go generate ./internal/gpucode"
	for name, objectFor := range map[string]func(string) []byte{"copy": gpucode.Copy, "selftest": gpucode.Selftest} {
		source, err := os.ReadFile(name + ".hip")
		require.NoError(t, err)
		archive, err := zip.OpenReader("zz_" + name + ".zip")
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(source)), archive.Comment, advice)
		require.NoError(t, archive.Close())
		for _, arch := range target.Names() {
			object, err := codeobject.Parse(objectFor(arch))
			require.NoError(t, err, "%s for %s: %s", name, arch, advice)
			require.True(t, object.HasDebugInfo)
		}
		require.Nil(t, objectFor("gfx803"))
	}
}
