package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestMockProfileAndVectors(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	kernels := harness.Default().BuildFixture(t, harness.Fixture{
		Sources: []string{"mock/kernels.hip"}, Compiler: "hipcc", Archs: []string{"gfx90a"}, Flags: []string{"-O2"},
	})
	profile := func(vectors string) string {
		path := filepath.Join(t.TempDir(), "profile")
		runCases(t, kernels.Env("HSASAN_MOCK_PROFILE="+path, "HSASAN_MOCK_VECTORS="+vectors), "barriers").Clean()
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	require.Contains(t, profile("avx2"), "translating\t")
	interpreted := profile(" Portable")
	require.Contains(t, interpreted, "cold s_barrier\t")
	require.NotContains(t, interpreted, "translating")

	runCases(t, kernels.Env("HSASAN_MOCK_VECTORS=sse", "HSASAN_MOCK_PROFILE="+t.TempDir()), "barriers").Exits(0).
		Says("ignoring HSASAN_MOCK_VECTORS=sse: it may be portable, AVX2 or AVX512", "ignoring HSASAN_MOCK_PROFILE: ", "is a directory")
}
