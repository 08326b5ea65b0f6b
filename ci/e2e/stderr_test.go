package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestReportsStayOutOfAFileThatTookDescriptor2(t *testing.T) {
	t.Parallel()
	program := harness.Default().Build(t, "stderr.c").Options("device=auto", "verbosity=1")
	startedWithout := program.Through("sh", "-c", `exec "$0" "$@" 2>&-`)
	for cases, p := range map[string]harness.Program{"close,open": program, "started,fclose,open": program, "open": startedWithout} {
		directory := t.TempDir()
		p.Dir(directory).Run(t, cases+",bug").Report("double-free")
		p.Dir(directory).Preloaded().Run(t, cases).Exits(0)
		p.Dir(directory).Preloaded().Run(t, cases+",bug").Exits(1).NoReport()
		assert.Empty(t, readText(t, filepath.Join(directory, "data")), cases)
		logs, err := filepath.Glob(filepath.Join(directory, "hsasan.log.*"))
		require.NoError(t, err)
		require.Len(t, logs, 1, cases)
		assert.Contains(t, readText(t, logs[0]), "SUMMARY: AddressSanitizer: double-free", cases)
	}
}

func TestReportsFollowARedirection(t *testing.T) {
	t.Parallel()
	program := harness.Default().Build(t, "stderr.c")
	for _, cases := range []string{"dup2", "started,freopen", "close,dup2"} {
		directory := t.TempDir()
		program.Dir(directory).Run(t, cases+",bug").Exits(1).NoReport()
		assert.Contains(t, readText(t, filepath.Join(directory, "data")), "double-free", cases)
	}
	program.Dir(t.TempDir()).Preloaded().Run(t, "child_redirects,bug").Report("double-free")
}
