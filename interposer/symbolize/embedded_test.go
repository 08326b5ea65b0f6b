package symbolize

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLinesOfPlainAndPreprocessedText(t *testing.T) {
	assert.Equal(t, "second", lineOf("\ufefffirst\r\nsecond \r\n", "a.hip", 2))
	assert.Empty(t, lineOf("first\n", "a.hip", 2))

	const preprocessed = `# 1 "/tmp/comgr-1-2/input/a.hip"
# 1 "/tmp/comgr-1-2/include/sub/a.h" 1
in the header
# 2 "/tmp/comgr-1-2/input/a.hip" 2
second

# 40 "/tmp/comgr-1-2/input/a.hip"
fortieth`
	assert.Equal(t, "in the header", lineOf(preprocessed, "sub/a.h", 1))
	assert.Equal(t, "second", lineOf(preprocessed, "a.hip", 2))
	assert.Equal(t, "fortieth", lineOf(preprocessed, "a.hip", 40))
	assert.Empty(t, lineOf(preprocessed, "a.hip", 1))
}

func TestNamesOfRunTimeCodeAreTheSameInEachRun(t *testing.T) {
	assert.Equal(t, "CompileSource", runTimeName("/tmp/comgr-1-2/input/CompileSourceiNyuj3"))
	assert.Equal(t, "CompileSources.hip", runTimeName("/tmp/comgr-1-2/input/CompileSources.hip"))
}
