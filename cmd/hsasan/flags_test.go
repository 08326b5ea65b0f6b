package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/options"
)

func TestRunFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--device=mock --detect-leaks -- app -x": "device=mock detect_leaks=1 | app -x",
		"-device mock --redzone 64 app --json=x": "device=mock redzone=64 | app --json=x",
		"--detect_leaks true":                    "detect_leaks=1 | true",
		"--halt-on-error 0 --no-mock-checks app": "halt_on_error=0 mock_checks=0 | app",
		"--no-color --json=a:b,c -- --app":       "color=never json='a:b,c' | --app",
	} {
		settings, program, err := parseRunFlags(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, want, strings.Join(settings, " ")+" | "+strings.Join(program, " "))
	}
}

func TestWrongRunFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--detect-leak app": "unknown option --detect-leak; the nearest is --detect-leaks",
		"--no-json app":     "unknown option --no-json",
		"--device=gpu app":  `bad value "gpu" for --device: want auto, real or mock`,
		"--json -- app":     "--json needs a value",
		"--redzone":         "--redzone needs a value",
		"--detect-leaks --": "no program to run",
	} {
		_, _, err := parseRunFlags(strings.Fields(line))
		assert.ErrorContains(t, err, want)
	}
}

func TestReportFlagsGoAnywhere(t *testing.T) {
	request, err := parseReportFlags(strings.Fields("a --format JUnit - -o=out.xml -- --b"))
	require.NoError(t, err)
	assert.Equal(t, "junit", request.format.Name)
	assert.Equal(t, "out.xml", request.output)
	assert.Equal(t, []string{"a", "-", "--b"}, request.files)

	for line, want := range map[string]string{
		"--format=sarf a": "the nearest is sarif",
		"--sarif=x a":     "write --format=sarif --output=PATH",
		"--out=x a":       "the nearest is --output",
		"--format=text":   "no files",
	} {
		_, err := parseReportFlags(strings.Fields(line))
		assert.ErrorContains(t, err, want)
	}
}

func TestHelpHasEveryOptionAndFitsATerminal(t *testing.T) {
	for _, option := range new(options.Options).All() {
		assert.Regexp(t, "  "+flagName(option.Key)+`\s`, runHelp())
	}
	for line := range strings.SplitSeq(runHelp()+reportHelp(), "\n") {
		assert.LessOrEqual(t, len(line), helpWidth, line)
	}
}
