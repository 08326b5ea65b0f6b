package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArguments(t *testing.T) {
	for _, line := range []string{
		"7 gfx942 --detect-leaks --redzone=64",
		"--arch GFX942 --detect-leaks redzone=64 --seed=7",
		"seed=7 mock_arch=gfx942 -- --detect-leaks --redzone=64",
	} {
		s, err := parseArguments(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, seed(7), s.seed, line)
		assert.Equal(t, "gfx942", s.arch, line)
		assert.Equal(t, []string{"--detect-leaks", "--redzone=64"}, s.hsasan, line)
		assert.Equal(t, libraries, s.libraries)
	}

	s, err := parseArguments([]string{"--libraries", "rocblas, MIOPEN,rocBLAS", "--share=10%", "--timeout", "5", "--routines=gemm",
		"halt_on_error=0:log_path=/a:b/c_d"})
	require.NoError(t, err)
	assert.Equal(t, []*library{&rocBLAS, &miopen}, s.libraries)
	assert.Equal(t, 0.1, s.share)
	assert.Equal(t, 5*time.Second, s.timeout)
	assert.True(t, s.routines.MatchString("GEMM_EX"))
	assert.Equal(t, []string{"--halt-on-error=0", "--log-path=/a:b/c_d"}, s.hsasan)
}

func TestWrongArguments(t *testing.T) {
	for line, message := range map[string]string{
		"seven":              `"seven" is not a seed`,
		"--arch mi200":       `"mi200" is not an architecture`,
		"--libraries cublas": `no library "cublas"; they are rocSOLVER, `,
		"--share 0":          "not a share",
		"--share NaN":        "not a share",
		"--jobs 0":           "not a number of jobs",
		"--timeout -1":       "not a number of seconds",
		"--routines (":       "--routines: ",
		"--seed":             "--seed needs a value",
		"1 --redzone 64":     "write hsasan's options with =",
	} {
		_, err := parseArguments(strings.Fields(line))
		assert.ErrorContains(t, err, message, line)
	}
}
