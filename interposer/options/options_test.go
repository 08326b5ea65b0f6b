package options_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/mock/isa"
)

func from(hsasan, asan string) (options.Options, error) {
	return options.FromEnvironment(func(name string) string {
		return map[string]string{options.Variable: hsasan, options.ASanVariable: asan}[name]
	})
}

func TestSyntaxAsPeopleTypeIt(t *testing.T) {
	want := options.Default()
	want.Device, want.DetectLeaks, want.Redzone = options.DeviceMock, true, 64
	for _, text := range []string{
		"device=mock:detect_leaks=1:redzone=64",
		"device=mock,detect_leaks=true, redzone=0x40,",
		"\ufeff\r\n  device=mock\r\n\tdetect_leaks=YES\r\n\r\nredzone=064\r\n",
		`::DEVICE="Mock" detect-leaks='on' redzone = 64`,
		"--device=mock --detect-leaks --redzone=64",
		"device=real:redzone=64:detect_leaks=1:device=mock:log_path= mock_arch=auto",
	} {
		got, err := from(text, "")
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, got, "%q", text)
	}
}

func TestMistakesAreNamedWithTheNearestValidOne(t *testing.T) {
	for text, want := range map[string]string{
		"detect_leak=1":           `unknown option "detect_leak"; the nearest is detect_leaks`,
		"leaks=1":                 "the nearest is detect_leaks",
		"exit_code=3":             "the nearest is exitcode",
		"device=mokc":             `bad value "mokc" for device: want auto, real or mock; the nearest is mock`,
		"mock_arch=gfx940":        "the nearest is gfx9",
		"redzone=100":             "want a power of two, 16 to 1048576; the nearest is 128",
		"redzone=8":               "the nearest is 16",
		"redzone=1k":              "want a whole number",
		"mock_gpus=9":             "want 1 to 8; the nearest is 8",
		"quarantine_size_mb=-1":   "the nearest is 0",
		"exitcode=0":              "want 1 to 255",
		"detect_leaks=2":          "want 0 or 1",
		"detect_leaks":            "detect_leaks has no value",
		"json='a b":               "the value of json has no closing quote",
		"log_path=/my logs/run":   "if it is part of the value of log_path, quote that value",
		"mock_arch=gfx90a:xnack+": `unknown option "xnack+"`,
	} {
		_, err := from(text, "")
		require.ErrorContains(t, err, want, text)
		require.ErrorContains(t, err, "HSASAN_OPTIONS: ")
	}
}

func TestOnlyExitAndPresentationComeFromASan(t *testing.T) {
	got, err := from("color=never", "log_path='/a b/log':halt_on_error=0:color=always:exitcode=0:"+
		"detect_leaks=1:redzone=16:suppressions=asan.supp:detect_stack_use_after_return=1:junk")
	require.NoError(t, err)
	want := options.Default()
	want.LogPath, want.HaltOnError, want.Color = "/a b/log", false, options.ColorNever
	assert.Equal(t, want, got)
}

func TestPathsAreResolved(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "100%p")
	require.NoError(t, os.Mkdir(directory, 0o755))
	t.Chdir(directory)
	o := options.Options{JSON: "out/%p.json", Suppressions: "known.supp", LogPath: "stdout", SARIF: "~/a.sarif"}
	require.NoError(t, o.ResolvePaths(func(string) string { return "/home/me" }))
	assert.Equal(t, options.Options{
		JSON: filepath.Dir(directory) + "/100%%p/out/%p.json", Suppressions: directory + "/known.supp",
		LogPath: "stdout", SARIF: "/home/me/a.sarif",
	}, o)
}

func TestMockArchsAreTheMocks(t *testing.T) {
	var archs []string
	for _, arch := range isa.Archs() {
		archs = append(archs, string(arch))
	}
	assert.ElementsMatch(t, archs, options.MockArchs())
}

// Whatever parses must survive the trip from "hsasan run" to the library.
func FuzzSettingsRoundTrip(f *testing.F) {
	f.Add("device=mock:redzone=32", `it's "a", b: c`)
	f.Add("", "")
	f.Fuzz(func(t *testing.T, text, path string) {
		sent := options.Default()
		_ = sent.Parse(text)
		sent.JSON = path
		var received options.Options
		for _, option := range sent.All() {
			require.NoError(t, received.Parse(option.Setting()))
		}
		require.EqualExportedValues(t, sent, received)
	})
}

func TestThoroughYieldsToExplicitSettings(t *testing.T) {
	for text, want := range map[string]bool{
		"thorough=1": true, "thorough=1:detect_races=0": false, "detect_races=0:thorough=1": false,
		"detect_races=1:thorough=0": true, "thorough=1:thorough=0": false,
	} {
		o := options.Default()
		require.NoError(t, o.Parse(text))
		assert.Equal(t, want, o.DetectRaces, text)
		assert.False(t, o.DetectLeaks, text)
	}
}
