package options_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/interposer/options"
)

// answerEach prints the C side's reading of each text on the standard input. Texts end with a null.
const answerEach = `#include "checks_option.c"
#include <stdio.h>
int main(void) {
    char *text = NULL;
    for (size_t size = 0; getdelim(&text, &size, 0, stdin) > 0; fflush(stdout))
        printf("%s %s\n", hsasan_checks_option(text) ? "true" : "false", hsasan_host_buffers_option(text) ? "true" : "false");
}`

func TestCReadsChecksAsParseDoes(t *testing.T) {
	source, program := filepath.Join(t.TempDir(), "main.c"), filepath.Join(t.TempDir(), "main")
	require.NoError(t, os.WriteFile(source, []byte(answerEach), 0o644))
	output, err := exec.Command("cc", "-D_GNU_SOURCE", "-I../../cbridge", "-o", program, source).CombinedOutput()
	require.NoError(t, err, "%s", output)
	command := exec.Command(program)
	questions, err := command.StdinPipe()
	require.NoError(t, err)
	answers, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	defer func() { _, _ = questions.Close(), command.Wait() }()

	setting := rapid.StringMatching(`(-{0,2}(checks|CHECKS|mock_checks|thorough|check_host_buffers|Check-Host-Buffers)(=| = |\t=)(0|1|Off|true|no|FALSE|"0"|'o'"ff")` +
		`|--checks|log_path=(x|'a checks=0'|"'checks=0"|a'|checks=0|)|json = checks=0)[:, \n]{1,2}`)
	lines := bufio.NewScanner(answers)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "\ufeff", " "}).Draw(t, "start") + strings.Join(rapid.SliceOfN(setting, 0, 4).Draw(t, "settings"), "")
		o := options.Default()
		require.NoError(t, o.Parse(text))
		_, err := fmt.Fprint(questions, text, "\x00")
		require.NoError(t, err)
		require.True(t, lines.Scan())
		require.Equal(t, fmt.Sprint(o.Checks, o.Checks && o.CheckHostBuffers), lines.Text())
	})
}
