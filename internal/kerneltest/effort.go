package kerneltest

import (
	"runtime/debug"
	"slices"
	"testing"
)

// Brief reports whether tests should try few cases: with -short, or under the race detector,
// which makes the interpreter ten times slower. scripts/test.sh runs them again without it.
func Brief() bool {
	info, ok := debug.ReadBuildInfo()
	return testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
